"""Other shapes and orders for the same elements."""

CASES = {
    "numpy.reshape ndarray.reshape": """
        F(m, -1); F(t, (n, -1)); F(m, (2, -1), order='F'); F(fortran, -1, order='A'); F(fortran, (2, -1))
        F(m, -1, copy=True); F(m[:, ::2], (2, 2, -1)); F(m, (5, 5)); F(m, (-1, -1)); F(e, (0, -1))
    """,
    "number.reshape": "F(s, 1, 1); F(s, -1)",
    "numpy.ravel ndarray.ravel ndarray.flatten": """
        F(fortran); F(m); F(m, 'F'); F(fortran, 'A'); F(t.transpose(1, 0, 2), 'K'); F(a[::2])
    """,
    "number.ravel number.flatten number.squeeze": "F(s)",
    "numpy.transpose ndarray.transpose": "F(m); F(t, (1, 0, 2)); F(t, range(3)); F(v); F(t, (0, 0, 1))",
    "numpy.swapaxes ndarray.swapaxes": "F(t, 0, -1); F(m, 0, 2)",
    "numpy.matrix_transpose": "F(t); t.mT; F(v)",
    "numpy.moveaxis": "F(t, 0, -1); F(t, [0, 1], [-1, -2]); F(t, 0, 3); F(t, (0, 1), 2)",
    "numpy.rollaxis": "F(t, 2); F(t, 0, 3); F(t, 0, -1); F(t, 1, 1); F(t, 0, 4)",
    "numpy.expand_dims": "F(m, 0); F(m, (0, -1)); F(x, 0); F(v, 2)",
    "numpy.squeeze ndarray.squeeze": "F(m[None]); F(t[:1, :, :1], axis=2); F(m); F(m, 0)",
    "numpy.flip": "F(m); F(t, (0, 2)); F(m, -1); F(m, 2)",
    "numpy.flipud numpy.fliplr": "F(m); F(v)",
    "numpy.rot90": "F(m); F(t, -n + 1); F(t, n, (2, 1)); F(m, 4); F(v); F(m, 1, (0, -2))",
    "numpy.atleast_1d numpy.atleast_2d numpy.atleast_3d": "F(a); F(x); F(m); F(t, [1, n], s)",
    "numpy.broadcast_to": "F(a, (2, size)); F(x, n); F(column[:, None], m.shape); F(v, (2, 4))",
    "numpy.broadcast_arrays": "F(m, row); F(column[:, None], row, x); F(a, b); F(v, k)",
    "numpy.broadcast_shapes": "F(m.shape, row.shape); F((n, 1), 5, ()); F((2,), (n,))",
    "numpy.lib.stride_tricks.as_strided": """
        F(u, (size - 2, 3), (8, 8)); F(m, (2, 2, 2), m.strides + m.strides[:1], writeable=False).copy()
        F(k, (2, n), (4, 0)); F(k, (2, 2), (4,))
    """,
}
