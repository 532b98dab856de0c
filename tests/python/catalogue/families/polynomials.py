"""Polynomials, in both of NumPy's orders."""

from catalogue import Calls

INPUTS = {
    "padded": lambda d: d.array(7) * [0, 0, 1, 1, 1, 0, 0],
    "short": lambda d: d.array(min(d.side, 100)) / 5,
}


def close(text, largest=10**7):
    return Calls(text, rtol=1e-11, largest=largest)


SERIES = "numpy.polynomial.polynomial."
CASES = {
    "numpy.roots": close(
        "F(short); F([1, -3, 2]); F(padded); F(z[0]); F(single[0]); F(k); F(v * 0); F([2, 0])", 10**4
    ),
    "numpy.poly": close("F(short); F(k); F(q); F(z[0]); F([1j, -1j, 2]); F(a[:0]); F(m)", 10**4),
    "numpy.polyadd numpy.polysub": "F(a, b); F(v, a); F(k, 2); F(z[0], v)",
    "numpy.polymul": close("F(a, v); F(padded, k); F(v * 0, 2); F(z[0], v)"),
    "numpy.polydiv": close("F(short, [2, 1]); F(v, a); F([1, 3, 2], [1, 1]); F(z[0], k); F(v, 2)", 10**4),
    "numpy.polyder": "F(a); F(k, 2); F(v, 7); F(v, -1)",
    "numpy.polyint": "F(a); F(k, 2, 3); F(single[0], 2, [1, 2]); F(v, 0); F(v, 3, [1, 2])",
    "numpy.polyfit": Calls(
        """
        F(u, a, n); F(u * 2 - 1, a, 9); F(row, m.T, 2); F(u, a, 1, w=j); F(u, a, 2, full=True)
        F(u, a, 1, cov=True)
        F(single[0], single[1], 1); F(row, z.T, 1, cov='unscaled'); F(u, v, 1); F(u, a, -1)
        """,
        rtol=1e-10,
    ),
    f"{SERIES}polyadd {SERIES}polysub": """
        F(a, b); F(padded, a); F(k, [1, 2]); F(v, v); F(z[0], 2); F(v, a[:0])
    """,
    f"{SERIES}polymul": close("F(a, v); F(padded, k); F(v * 0, 2)"),
    f"{SERIES}polydiv": close(
        "F(short, [1, 2]); F(v, a); F([2, 3, 1], [1, 1]); F(z[0], k); F(v, 2); F(v, 0)", 10**4
    ),
    f"{SERIES}polyval": close(
        "F(a, v); F(x, k); F(v, m); F(row, m, False); F([1, 2], z[0]); F(fortran, v); F(x, single[0])"
    ),
    f"{SERIES}polyder": close("F(a); F(k, 2, 0.5); F(v, 7)", 10**4),
    f"{SERIES}polyint": close(
        "F(a); F(k, 2, [1, 2], 0.5, 2); F([0], 2, 3); F(z[0], 0); F(v, 1, [1, 2])", 10**4
    ),
    "numpy.polynomial.polyutils.as_series": """
        F([a, b]); F((padded, k, 2)); F([padded, z[0]], False); F([mask])
    """,
    "numpy.polynomial.polyutils.trimseq": "F(a); F(padded); F(v * 0); F(a[:0])",
}
