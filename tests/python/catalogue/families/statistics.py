"""Histograms, weighted averages and covariances."""

from catalogue import Calls

RULES = "; ".join(f"F(u, '{rule}')" for rule in ("auto", "fd", "doane", "scott", "rice", "sturges", "sqrt"))

INPUTS = {
    "points": lambda d: d.laid_out(d.reals((d.size // 3, 3))),
    "few": lambda d: d.laid_out(d.reals((4, d.size // 4))),
}

CASES = {
    "numpy.histogram": Calls(
        """
        F(u, 20); F(m.real, 4, (-1, 2), True); F(rising, [-2, 0, 1], weights=u); F(j, 'auto')
        F(u, 'fd', (2, 3))
        """,
        4,
    ),
    "numpy.histogram_bin_edges": f"""
        F(u, 20); {RULES}; F(single, 'auto', (-1, 1)); F(u[:0], 'rice'); F(u, 'fd', weights=u)
    """,
    "numpy.histogram2d": Calls(
        "F(u, rising); F(u, j, (2, [1, 4, 8]), density=True); F(i, j, 3, [(0, 9), None], weights=u); F(u, k)",
        8,
    ),
    "numpy.histogramdd": Calls(
        """
        F(points); F((u, j), [2, 3], density=True); F(u, n); F(points.astype('f4'), 2); F(points[:0], 2)
        F(points, 0)
        """,
        8,
    ),
    "numpy.bincount": Calls("F(j); F(j, u, 12); F(i[:0]); F(k)", ulps=4),
    "numpy.average": Calls(
        """
        F(a, weights=u); F(m, 1, u[:6], True); F(t, (2, 0), np.ones((4, 2)), keepdims=True)
        F(m, 0, returned=True)
        F(a, returned=True); F(m, weights=v); F(a, weights=u * 0); F(e, 1)
        """,
        rtol=1e-14,
    ),
    "numpy.cov": Calls(
        """
        F(few); F(a, b); F(m, rowvar=False, bias=True); F(a); F(m, fweights=j[:6])
        F(m, ddof=2, aweights=u[:6])
        F(a, b, fweights=j, aweights=u); F(single, dtype='f4'); F(a, fweights=u); F(a, aweights=-u)
        F(m, fweights=j)
        """,
        rtol=1e-13,
    ),
    "numpy.corrcoef": Calls("F(few); F(a, b); F(m, rowvar=False); F(single, dtype='f4')", rtol=1e-13),
}
