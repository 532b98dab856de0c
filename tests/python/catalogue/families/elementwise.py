"""The functions that act like ufuncs."""

from catalogue import Calls

CASES = {
    "numpy.where": "F(mask, a, b); F(m > 0, row, 0); F(mask); F(mask, 1, 2.5)",
    "numpy.clip ndarray.clip": """
        F(a, 1, 2); F(m, row, p); F(a, None, 1); F(a, min=1); F(a, 1, 2, a); F(a, 1, 2, b, where=mask)
        F(z, -1j, 2); F(pixels, -5, 300)
    """,
    "numpy.round numpy.around ndarray.round": """
        F(u, 2); F(a); F(u * 999, -1); F(j * 35, -1); F(j, 2); F(z, 1); F(u, n, u); F(single.T, 1); F(u, 400)
        F(z.T, 1)
    """,
    "number.round": "F(u[0], 2); F(s)",
    "numpy.polyval": "F(v, a); F([1, n], x); F(k, m)",
    "numpy.fix": "F(a); F(x); F(u * 9, u)",
    "numpy.isclose numpy.allclose": """
        F(u, u + 0); F(a, b, 0.5, 1); F(odd, odd, equal_nan=True); F(single, x); F(n, x); F(j, n, atol=1)
    """,
    "numpy.array_equal": "F(a, a + 0); F(a, b); F(m, a); F(odd, odd + 0, True); F(j, j[1:]); F(n, 3.0)",
    "numpy.array_equiv": "F(a, a + 0); F(m * 0, row * 0); F(m, column); F(m, m[:1])",
    "numpy.nan_to_num": "F(odd); F(a); F(odd, False, 1, 2, n); F(nans * z); F(odd.astype('f2')); F(s, nan=x)",
    "numpy.isposinf numpy.isneginf": "F(odd); F(a); F(odd, mask); F(x)",
    "numpy.iscomplex numpy.isreal": "F(z); F(z.real + 0j); F(m); F(x); F(s)",
    "numpy.real_if_close": "F(z); F(z.real + 1e-15j); F(a); F(z, 1e18); F(z * 0.01, 0.5)",
    "numpy.angle": Calls("F(z); F(z, True); F(a)", ulps=4),
    "numpy.sinc": Calls("F(a); F(0); F(z)", ulps=8),
    "numpy.i0": Calls("F(u * 20); F(j); F(single); F(x); F(odd); F(z)", ulps=8),
    "ndarray.conj ndarray.conjugate": "F(z); F(a)",
    "number.conj number.conjugate": "F(z[0, 0]); F(s)",
}
