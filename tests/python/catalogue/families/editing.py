"""Copies with elements repeated, moved, put in or taken out."""

CASES = {
    "numpy.repeat ndarray.repeat": """
        F(a, 2); F(m, n, 1); F(a, j); F(m, k + 1, 0); F(m, 0); F(v, [2]); F(m, k, 0); F(v, -1)
    """,
    "numpy.tile": "F(a, 2); F(v, (2, n)); F(m, 2); F(x, n); F(m, (0, 1))",
    "numpy.resize": """
        F(row, size); F(m, (2, n)); F(fortran, (5, 7)); F(e, n); F(v, 0); F(x, (2, 2)); F(v, -1)
    """,
    "numpy.roll": """
        F(a, n); F(m, -1, 0); F(t, 23); F(m, (7, 1), (1, 0)); F(e, 1, 0); F(m, k[:2], 1); F(m, 1, 2)
    """,
    "numpy.insert": """
        F(a, n, 1); F(k, -1, [7, 8]); F(m, n, k, 1); F(fortran, 4, 0, 0); F(m, [1], column[:, None], 1)
        F(t, 1, m[:2, :4], 1); F(m, 2, n); F(a, i, b); F(v, [5, 0, -5, 2], k); F(m, (1, n), 9, axis=1)
        F(m, [0, 0], row, 0); F(v, slice(1, 4), [7, 8, 9]); F(v, [], 1); F(a, mask, 0)
        F(a, np.flatnonzero(mask), 1)
        F(k, 5, 0); F(v, [1, 6], 0); F(v, [1, 2], k)
    """,
    "numpy.delete": """
        F(a, n); F(m, -1, 1); F(fortran, 0, 0); F(m, 7); F(a, i); F(m, [0, 2, 0], 1); F(m, [1], 1); F(a, mask)
        F(a, slice(2, -n)); F(m, slice(None, None, -2), 1); F(v, slice(4, 1)); F(v, []); F(k, 4); F(v, [0, 5])
        F(v, mask)
    """,
    "numpy.trim_zeros": """
        F(j - 1); F(np.r_[0, 0, k, 0]); F(k[2:], 'f'); F(k[:3], 'b'); F(k * 0); F(k * 0, 'f'); F(k[:0])
        F(np.diag(k)[:, 1:3]); F(np.diag(k)[:, 1:3], axis=0)
    """,
}
