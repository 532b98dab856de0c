"""Finding positions, and reading and writing the elements at them."""

from catalogue import Calls

CASES = {
    "numpy.take ndarray.take": """
        F(a, i); F(m, k, 1); F(m, n); F(fortran, [[0, 1], [2, 1]], axis=0); F(v, k * 9, mode='wrap'); F(v, [])
        F(v, k * 9, mode='clip'); F(v, k, out=v[1:].copy()); F(v, k * 9); F(e, k, mode='wrap')
    """,
    "numpy.compress": "F(mask, a); F([0, 1], m, 0); F(row > 0, m, axis=1); F(k, m); F(mask, v); F(m, m)",
    "ndarray.compress": "F(a, mask); F(m, [True, False, True], 1)",
    "numpy.extract": "F(mask, a); F(pixels % 2, fortran); F(k, v); F(j, v)",
    "numpy.take_along_axis": """
        F(a, i, 0); F(m, k[:, None], 1); F(m, k, None); F(m, pixels % 4, axis=0); F(v, k + 2, 0); F(m, k, 0)
    """,
    "numpy.choose ndarray.choose": """
        F(j % 2, (a, b)); F(k, [1, x, 3], mode='wrap'); F(k, m.T, mode='clip'); F(mask, [0, a]); F(k, (1, 2))
    """,
    "numpy.put_along_axis": "F(a, i, b, 0); F(m, k[:, None], 9, 1); F(v, k + 2, 0, 0)",
    "numpy.put ndarray.put": """
        F(a, i, b); F(m.T, k, [7, 8]); F(v, n, 2); F(v, k * 9, k, 'wrap'); F(v, k * 9, 1, mode='clip')
        F(v, k, []); F(v, k, v); F(v, [0, 5, 1], 9); F(e, 0, 1)
    """,
    "numpy.putmask numpy.place": """
        F(a, mask, b); F(m.T, mask, v); F(a, j % 2, 0); F(a, mask, [1, 2]); F(a, mask, []); F(v, mask, 1)
        F(i, mask, u)
    """,
    "numpy.copyto": """
        F(a, b); F(m, row); F(a, b, where=mask); F(k, u[:4] * 9, 'unsafe'); F(a, a[::-1]); F(k, 0.5); F(v, k)
    """,
    "numpy.nonzero ndarray.nonzero numpy.flatnonzero": Calls(
        "F(mask); F(pixels % 2); F(e)", same_order=False
    ),
    "numpy.argwhere": Calls("F(mask); F(pixels > 99); F(e)", same_order=False),
    "numpy.unravel_index": Calls(
        "F(i, (side + 1, side)); F(7, t.shape); F(i, t.shape, order='F'); F(k, (2, 2))", same_order=False
    ),
    "numpy.ravel_multi_index": """
        F((i, j), (size, 9)); F((1, 2), (n, 4), order='F'); F((k, k), (2, n), ('clip', 'wrap'))
        F(np.array([[0, 1], [2, 1]]), (2, n)); F((k, 0), (4, 4)); F((k,), (4, 4))
    """,
}
