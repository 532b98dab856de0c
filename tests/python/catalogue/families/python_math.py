"""The functions of `math` and `cmath` on ordinary numbers. test_math.py has the special ones."""

import cmath  # noqa: F401
import math

from catalogue import Calls


def total(function, values):
    result = 0
    for value in values:
        result += abs(function(value))
    return result


def total_of_two(function, firsts, seconds):
    result = 0
    for first, second in zip(firsts, seconds):
        result += function(first, second)
    return result


def total_of_parts(function, values):
    result = 0.0
    for value in values:
        first, second = function(value)
        result += first + second
    return result


def near(text):
    return Calls(text, ulps=16, largest=10**6)


def named(module, names):
    return " ".join(f"{module}.{name}" for name in names.split())


CIRCULAR = "sqrt exp log log10 sin cos tan asin acos atan sinh cosh tanh asinh atanh isnan isinf isfinite"
REAL = "cbrt exp2 expm1 log2 log1p erf erfc gamma lgamma fabs ulp floor ceil trunc degrees radians"

CASES = {
    named("math", f"{CIRCULAR} {REAL}"): near("total(F, u); F(x); F(n); F(-n); F(s)"),
    "math.acosh": near("total(F, j); F(x)"),
    named("math", "frexp modf"): near("total_of_parts(F, a); F(x); F(n)"),
    named("math", "atan2 hypot copysign nextafter pow fmod remainder isclose"): near(
        "total_of_two(F, u, a + 9); F(x, n); F(s, 0)"
    ),
    "math.ldexp": near("total(lambda value: F(value, n), a); F(x, 2000); F(x, x); F(x, j[0])"),
    "math.hypot": near("F(x, n, s); F(); F(-x); F(x, n, x, n, x, n, x, n, x)"),
    "math.dist": near("F(a, b); F((x, 1, 2), (n, n, n)); F(v, [1, 2, 3, 4, 5]); F(a, v); F((), ())"),
    "math.fsum": near(
        "F(a); F(j); F([x, 1e100, n, -1e100]); F(()); F(odd); F(a[::-2]); F(range(n)); F(single[0])"
    ),
    "math.prod": near("F(1 + a / size); F(k); F([x, n], start=2); F(())"),
    named("math", "gcd lcm"): near("total_of_two(F, i, j); F(); F(-n); F(12, 18, -n); F(0, 0); F(x, 1)"),
    named("math", "comb perm"): near(
        "total_of_two(F, j + 9, j); F(n, 5); F(-n, 1); F(n, -1); F(n * 2**40, 1); F(x, 1)"
    ),
    "math.comb": "F(66, 30 + n); F(n * 2**40, n * 2**40 - 1)",
    named("math", "factorial isqrt perm"): near("total(F, j); F(17 + n); F(-n); F(x)"),
    named("cmath", f"{CIRCULAR} acosh phase"): near(
        "total(F, z.ravel() + 0.01); F(x); F(-n); F(x + 2j); F(0)"
    ),
    "cmath.log": near("F(x + 1j, n); F(x, 1); F(x, 0)"),
    "cmath.polar": near("total_of_parts(F, z.ravel()); F(x)"),
    named("cmath", "rect isclose"): near("total_of_two(F, u, a); F(x, x); F(n, x)"),
}
if hasattr(math, "sumprod"):
    CASES["math.sumprod"] = Calls(
        "F(a, b); F(i, j); F([x, 1e100, -1e100], [n, 1.0, 1.0]); F(a, v)", largest=10**6
    )
if hasattr(math, "fma"):
    CASES["math.fma"] = near("total(lambda value: F(value, x, n), a); F(x, n, s); F(math.inf, 0, x)")
