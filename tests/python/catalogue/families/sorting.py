"""Sorts, partitions, searches, sets and quantiles."""

import numpy as np

METHODS = """inverted_cdf averaged_inverted_cdf closest_observation interpolated_inverted_cdf hazen weibull
    median_unbiased normal_unbiased lower higher midpoint nearest"""
EACH_METHOD = "; ".join(
    f"F(m, [0, 0.125, 0.3, 0.5, 0.99, 1], 0, method='{each}')" for each in METHODS.split()
)


def sides(parted, k):
    """What a partition settles: the element of rank k, and which are on either side."""
    return np.sort(parted[..., :k]), parted[..., k].copy(), np.sort(parted[..., k + 1 :])


def parted_in_place(a, k):
    a.partition(k)
    found = a[k]
    a[:] = 0
    return found


INPUTS = {
    "labels": lambda d: d.laid_out(d.rng.integers(0, 3, (d.size // 3, 3))),
    "ties": lambda d: d.laid_out(
        np.round(d.with_specials(d.reals(d.size)) / 4) + 1j * d.reals(d.size).round()
    ),
    "others": lambda d: d.laid_out(d.rng.integers(0, d.size, d.size)),
}

CASES = {
    "numpy.sort": """
        F(a); F(t, 1); F(m, None); F(fortran, 0, 'stable'); F(odd.astype('f2')); F(ties); F(z * nans); F(e)
    """,
    "ndarray.sort": "F(a); F(m, 0); F(z)",
    "numpy.argsort ndarray.argsort": """
        F(u); F(m, 0, 'stable'); F(ties, stable=True); F(odd.astype('f2'), stable=True)
    """,
    "numpy.sort_complex": "F(z); F(a); F(pixels)",
    "numpy.lexsort": "F((a, j)); F(labels.T); F((m, p > 0), 0); F((a, ties)); F((a, v))",
    "numpy.partition": """
        F(a, size // 2)[size // 2]; sides(F(m, 2), 2); F(m, [-1, 1], 0)[1::2].copy(); F(m, n, None)[n]
        F(a, size)
        F(z, 0)[:, 0].copy(); F(e, 7, 0)
    """,
    "ndarray.partition": "parted_in_place(a, size // 2); F(v, [0, 1, 2, 3])",
    "numpy.argpartition ndarray.argpartition": """
        a[F(a, size // 2)[size // 2]]; sides(a[F(a, n)], n); np.sort(F(m, -1, 0), 0); a[F(a, [1, 5])[5]]
        sides(np.take_along_axis(t, F(t, 1), 2), 1); F(a, -size - 1); F(e, 0, 0)
    """,
    "numpy.searchsorted ndarray.searchsorted": """
        F(rising, u); F(rising, x, 'right'); F(u, m.real, sorter=np.argsort(u)); F(u, x, sorter=k)
        F(rising.astype('f2'), odd)
    """,
    "numpy.digitize": "F(u, rising); F(odd, [3, 1, 0], True); F(u, u)",
    "numpy.unique": """
        F(i); F(a, True, True, True); F(odd * nans.ravel(), equal_nan=False); F(z.round(), return_counts=True)
        F(labels, True, True, True, 0); F(t > 0, return_inverse=True, axis=-1); F(e, axis=1); F(nans, axis=0)
        F(m, axis=2)
    """,
    "numpy.unique_values": "F(u); np.sort(F(j))",
    "numpy.unique_counts numpy.unique_inverse numpy.unique_all": "F(i); F(m); F(j).values",
    "numpy.isin": """
        F(i, others); F(u, rising); F(pixels, [3, -7, 300], invert=True); F(i, k * 10**8); F(i, i[:0])
        F(n, j)
    """,
    "numpy.intersect1d": """
        F(i, others); F(a, m); F(i, j, return_indices=True); F(u, u[::-2], True, True); F(e, a)
    """,
    "numpy.union1d": "F(i, others); F(m, odd); F(e, e)",
    "numpy.setxor1d numpy.setdiff1d": "F(i, others); F(rising, odd); F(u, u[::2], True); F(e, e)",
    "numpy.median": """
        F(a); F(m, 0); F(t, (0, 2), keepdims=True); F(nans, 1, u[:4]); F(e, 0); F(single.astype('f2'))
    """,
    "numpy.nanmedian": "F(nans); F(nans, 1); F(nans[nans > 9]); F(a + 0, overwrite_input=True)",
    "numpy.percentile": """
        F(u, 30); F(m, [5, 50], 1, keepdims=True); F(single, x); F(nans, 25, 0, u[:6]); F(u, 101)
    """,
    "numpy.quantile": f"F(u, x); F(j, 1); F(single.astype('f2'), x, 1); F(z, x); {EACH_METHOD}",
    "numpy.nanpercentile": """
        F(nans, 30); F(nans, [10, 90], 0); F(nans[nans > 9], 50); F(j, 30, method='lower')
    """,
    "numpy.nanquantile": "F(nans, x); F(nans.astype('f4'), [x], 1); F(single * np.nan, [x], 0)",
}
