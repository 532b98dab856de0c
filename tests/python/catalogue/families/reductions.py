"""Reductions and running totals, with the forms that skip NaN."""

from catalogue import Calls

AXES = "F(t, (0, 2), keepdims=True); F(fortran, 0); F(t, -1); F(m, 2); F(e, 0); F(s)"
TERMS = "F(m, 1, initial=2, where=p > 0); F(e, 0, initial=1); F(a, where=mask)"
SPREAD = """F(a, ddof=24)
    F(m, 0, out=row * 1.0); F(m, 1, ddof=1); F(single, dtype=float); F(m, 0, where=p > -3); F(z, 1)"""
RUNNING = "F(t, 1); F(fortran, 0); F(m); F(e, 0); F(pixels, 1, 'u1'); F(u, out=u); F(m, 2)"

INPUTS = {
    "near_one": lambda d: d.laid_out(d.rng.uniform(1, 1 + 1 / d.size, d.size)),
    "ones": lambda d: d.laid_out(d.rng.random(d.size) < 2),
    "zeros": lambda d: d.laid_out(d.rng.random(d.size) < 0),
}

CASES = {
    "numpy.sum": Calls(f"F(a); {AXES}; {TERMS}; F(pixels, 0, 'u1'); F(single, 0, out=nans[0])", rtol=1e-15),
    "numpy.prod": Calls(f"F(near_one); {AXES}; {TERMS}; F(z, where=z.real > 0)", ulps=8),
    "numpy.min numpy.max": f"F(a); {AXES}; {TERMS}; F(m, 0, row); F(z); F(z * nans, 1); F(z, 0, initial=0)",
    "numpy.amin numpy.amax ndarray.min ndarray.max ndarray.sum": "F(a); F(m, 1, keepdims=True)",
    "ndarray.prod": Calls("F(near_one); F(m, 0)", ulps=8),
    "numpy.any ndarray.any": "F(zeros); F(m > 4, 0); F(a, where=mask); F(m, 1, out=column)",
    "numpy.all ndarray.all": "F(ones); F(m > -4, 0); F(mask, where=mask); F(e, keepdims=True)",
    "numpy.mean": Calls(f"F(a); {AXES}; F(m, 0, where=p > 0); F(single, 0, out=nans[0])", ulps=2),
    "numpy.var numpy.std": Calls(f"F(a); {AXES}; {SPREAD}; F(u, correction=1); F(u, mean=x)", rtol=1e-14),
    "ndarray.mean ndarray.var ndarray.std": Calls("F(a); F(m, 1)", rtol=1e-14),
    "numpy.argmin numpy.argmax": """
        F(a); F(t, 1); F(m, keepdims=True); F(z, 0); F(z * nans); F(m, 0, i[:6]); F(e)
    """,
    "ndarray.argmin ndarray.argmax": "F(pixels); F(a); F(mask)",
    "numpy.ptp": "F(a); F(t, (0, 1)); F(m, 0, row); F(z)",
    "numpy.count_nonzero": "F(a); F(t > 0, (0, 1), keepdims=True)",
    "number.sum number.prod number.min number.max number.any number.all number.mean": "F(s)",
    "numpy.trace ndarray.trace": "F(q); F(m, 1); F(t, -1, 1, 2); F(pixels, dtype='u1')",
    "numpy.apply_along_axis": "F(np.ptp, 1, m); F(lambda line: line[::2] * 2, 0, m)",
    "numpy.cumsum": f"F(a); {RUNNING}",
    "numpy.cumprod": Calls(f"F(near_one); {RUNNING}", ulps=8),
    "ndarray.cumsum ndarray.cumprod": "F(near_one)",
    "numpy.cumulative_sum numpy.cumulative_prod": """
        F(near_one); F(pixels, axis=1, include_initial=True); F(m); F(s)
        F(u[1:], out=u, include_initial=True)
    """,
    "numpy.nansum numpy.nanprod": Calls(
        "F(nans); F(a); F(nans * z, 0); F(nans, 1, 'f4', initial=2, where=p > 0)", 8
    ),
    "numpy.nanmin numpy.nanmax": "F(nans); F(a); F(nans[:1], 0); F(nans, 1, initial=0, where=p > 0); F(e, 0)",
    "numpy.nanmean numpy.nanvar numpy.nanstd": Calls(
        """
        F(nans); F(a); F(nans[:1], 0); F(nans * z, 1, keepdims=True); F(nans, where=p > 0)
        F(nans, 0, 'f8', u[:6])
        """,
        rtol=1e-14,
    ),
    "numpy.nanargmin numpy.nanargmax": "F(nans); F(a); F(nans, 1, keepdims=True); F(nans * np.nan, 0); F(e)",
    "numpy.nancumsum numpy.nancumprod": Calls("F(nans); F(m, 0); F(nans * z, 1); F(nans, 1, 'f4')", ulps=8),
}
