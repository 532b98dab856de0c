"""Evenly spaced values, and grids."""

from catalogue import Calls

CASES = {
    "numpy.arange": "F(size); F(7, -n, -2); F(0.1, n, 0.3); F(n, dtype=np.float32); F(stop=n); F(1, n, 0)",
    "numpy.linspace": """
        F(0, x, size); F(0, 1, n, endpoint=False); F(2, 2, 1); F(0, 10, 4, dtype=int); F(1, 2, retstep=True)
        F(0, 1, n - 2, retstep=True); F(k, 7, 5); F(0.5, k, n, False, True, axis=1); F(k, k[::-1], 0)
        F(single[0], 2, 4); F(1j, 2, 5); F((0, 1), [1, 1], n); F(0, 1, -n)
    """,
    "numpy.logspace": Calls("F(0, 2, size); F(0, n, 4, base=2); F(k, 2, n, False, axis=-1)", ulps=4),
    "numpy.geomspace": Calls(
        "F(1, 1000, size); F(-n, -0.5, 4, False); F(j[:2], 9, n, axis=1); F(2, 8, 1); F(2, 8, 0); F(0, n)",
        ulps=16,
    ),
    "numpy.meshgrid": """
        F(row, column); F(v, k, row, indexing='ij'); F(v, k, sparse=True); F(v, k, copy=False); F(m, n); F(v)
    """,
    "numpy.indices": "F((side, side)); F((2, n, 1), float); F((2, n), sparse=True)",
    "numpy.fromfunction": "F(lambda r, c: r - n * c, (side, side)); F(lambda r: r // 2, (n,), dtype=int)",
    "numpy.ix_": "m[F(column > 0, row > 0)]; F(k, [0, 1]); F(m)",
    "numpy.mgrid[] numpy.ogrid[]": """
        F[0:side, 0:side]; F[1:6:2, n:0:-1]; F[:n]; F[0:1:0.3]; F[-1:1:5j]; F[-1:x:4j, 0:2:0.7]; F[1:2:1j, :2]
        F[0:n:0, :2]; F[n:0, :2]
    """,
    "numpy.r_[]": "F[0, a, b]; F[k, n, [2.5]]; F[1:n, 0, 9:0:-4]; F[0:1:5j, 0.5:2]; F[m, p]; F[m, v]",
    "numpy.c_[]": "F[a, b]; F[column, m]; F[0:4, k]",
}
