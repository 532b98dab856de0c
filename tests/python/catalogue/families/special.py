import numpy as np
import scipy.special

from catalogue import Calls


def special(names):
    return " ".join(f"scipy.special.{name}" for name in names.split())


def each(function, values):
    results = np.empty(len(values))
    for i in range(len(values)):
        results[i] = function(values[i])
    return results


def bessel_series(x, terms):
    total = 0.0
    for order in range(terms):
        total += scipy.special.jv(order, x)
    return total


UNARY = "F(odd); F(single); F(pixels); F(x); F(n); F(fortran); F(a, out=b); each(F, v)"
BINARY = "F(m, row); F(single, x); F(n, j); F(odd, a); F(x, n); F(m, column); F(a, u, out=b)"
AXES = "F(m, 1); F(t, axis=(0, 2)); F(single, -1); F(j); F(odd); F(nans, 0); F(fortran, 0); F(m, 2); F(a[:0])"

CASES = {
    special("expit log_expit erf"): Calls(f"F(a); F(a * 200); {UNARY}", ulps=4),
    special("logit entr log1p"): Calls(f"F(u); F(u * 1e-310); F(-0.0); F(1.0); {UNARY}", ulps=4),
    special("erfc ndtr"): Calls(f"F(a); {UNARY}", ulps=1),
    special("xlogy xlog1py huber"): Calls(f"F(a, u); F(0, odd); {BINARY}", ulps=4),
    special("gamma gammaln digamma j0 i0e erfcx log_ndtr exp1"): "F(a); F(single); F(j); F(x)",
    special("ndtri erfinv ellipk"): "F(u); F(odd); F(z)",
    special("jv beta gammainc binom"): Calls(
        f"F(j, u); F(z, 1); {BINARY}; bessel_series(x, n)", largest=10**6
    ),
    special("eval_legendre"): "F(j, u); F(n, x); F(x, single); F(n, u, dtype=np.float64); F(n)",
    special("sici fresnel"): "F(a); F(x); F(z); F(u, out=(a, b))",
    special("hyp2f1"): Calls("F(x, 1, 2.5, u); F(row, 1, m, x)", largest=10**6),
    special("zeta"): Calls("F(u + 1); F(j + 1, u)", largest=10**6),
    special("softplus"): Calls("F(a); F(single); F(x)", ulps=4),
    special("softmax log_softmax"): Calls(f"F(a); {AXES}", ulps=8, rtol=1e-15),
    special("logsumexp"): Calls(
        f"""F(a); {AXES}; F(x); F(e, 0); F(e, 1); F(m, 0, keepdims=True); F(a, b=u); F(m, 1, p); F(a - np.inf)
        F(m, 1, p, return_sign=True); F(odd, b=mask); F(a, b=0); F(a[:0], return_sign=True); F([x, 800.0])""",
        ulps=8,
        rtol=1e-14,
    ),
    special(
        "comb perm"
    ): "F(j + 9, j); F(k, n); F(a, u); F(9, n); F(n, 9); F(20, n, exact=True); F(-n, 1, exact=True)",
    "scipy.special.comb": "F(j, j - 2, repetition=True); F(n, 4, exact=True, repetition=True)",
    special(
        "factorial"
    ): "F(j); F(k); F(odd); F(fortran); F(single); F(n); F(-x); F(n, True); F(-n, exact=True)",
}
