"""`math` and `cmath` against CPython, on special values and across their ranges."""

import cmath
import itertools
import math
import sys

import numpy as np
import pytest

import thalweg
from agree import outcome
from expressions import define

SIZES = [0.0, 5e-324, 1e-310, 1e-25, 0.3, 0.5, 1.0, 1.5, 2.0, 2.5, 23.0, 171.5, 171.7, 250.5, 710.0, 1e300]
REALS = [math.nan, *(sign * size for size in (*SIZES, sys.float_info.max, math.inf) for sign in (1, -1))]
PARTS = [
    math.nan,
    *(sign * size for size in (0.0, 1e-310, 0.5, 1.0, 3.0, 710.0, 1e308, math.inf) for sign in (1, -1)),
]
WHOLES = [0, 1, 2, -1, -6, 20, 21, 33, 67, 2**31, 2**62, -(2**62)]


def is_close(got, want, ulps, signed):
    if type(got) is not type(want):
        return False
    if isinstance(want, tuple):
        return all(is_close(g, w, ulps, signed) for g, w in zip(got, want, strict=True))
    if isinstance(want, complex):
        # C leaves open the sign of a part that stands beside a NaN or comes from one.
        return is_close((got.real, got.imag), (want.real, want.imag), ulps, signed and not cmath.isnan(want))
    if not isinstance(want, float) or math.isnan(want):
        return got == want or math.isnan(got) and math.isnan(want)
    if signed and math.copysign(1, got) != math.copysign(1, want):
        return False
    return abs(got) == abs(want) or abs(abs(got) - abs(want)) <= ulps * math.ulp(min(abs(want), 1e308))


def departures(expressions, inputs, ulps=0):
    """The expressions, over x, y and z, share one compiled function."""
    names = ", ".join("xyz"[: len(inputs[0])])
    branches = "".join(f"    if which == {i}: return {each}\n" for i, each in enumerate(expressions))
    plain = define(f"def f(which, {names}):\n{branches}", cmath=cmath)
    # Each value of a number would otherwise get a version that has only its branch.
    picks = define(f"def f(which, {names}):\n    return plain(which[0], {names})\n", plain=plain)
    native = thalweg.native(strict=True)(picks)
    found = []
    for (which, expression), arguments in itertools.product(enumerate(expressions), inputs):
        want, want_error = outcome(plain, (which, *arguments))
        got, error = outcome(native, (np.array([which]), *arguments))
        if isinstance(want, int) and abs(want) >= 2**63:
            want, want_error = None, OverflowError()
        signed = not any(isinstance(each, complex) and cmath.isnan(each) for each in arguments)
        if type(error) is not type(want_error) or not is_close(got, want, ulps, signed):
            found.append((expression, arguments, got or error, want or want_error))
    return found


def test_exact_functions_of_one_float():
    spread = np.random.default_rng(0).uniform(-180, 180, 500).tolist()
    inputs = [(x,) for x in REALS + spread + [x / 50 for x in spread]]
    assert not departures([f"math.{name}(x)" for name in ("gamma", "lgamma", "frexp", "modf", "ulp")], inputs)


def test_exact_functions_of_two_floats():
    expressions = [
        "math.remainder(x, y)",
        "math.fmod(x, y)",
        "math.nextafter(x, y)",
        "math.fsum((x, y, -x, y))",
    ]
    assert not departures(expressions, list(itertools.product(REALS, REALS)))


def test_ldexp_rounds_once():
    exponents = [0, 1, -1, 60, 1023, 1024, 2046, 2098, -1022, -1074, -1075, -1076, -2098, 2**40, -(2**40)]
    assert not departures(["math.ldexp(x, y)"], list(itertools.product([*REALS, 1 + 2**-52], exponents)))


def test_lengths_neither_overflow_nor_underflow():
    expressions = [
        "math.hypot(x, y, x)",
        "math.hypot(x, y, x, y, x, y, x, y, x)",
        "math.dist((x, 0, 0), (y, y, x))",
    ]
    assert not departures(expressions, list(itertools.product(REALS, REALS)), ulps=4)


def test_fsum_is_exact():
    rng = np.random.default_rng(0)
    native = thalweg.native(strict=True)(lambda terms: math.fsum(terms))
    ties = [np.array([1e16, sign, tail]) for sign in (1, -1) for tail in (0, 1e-16, -1e-16)]
    for terms in [*ties, *(rng.normal(size=n) * 2.0 ** rng.integers(-900, 900, n) for n in range(0, 300, 7))]:
        for each in (terms, np.concatenate([terms, -terms[::2]])):
            assert native(each) == math.fsum(each)


def test_integers_are_right_or_overflow():
    pairs = [(n, k) for n, k in itertools.product(WHOLES, WHOLES) if k < 100]
    assert not departures([f"math.{name}(x, y)" for name in ("comb", "perm", "gcd", "lcm")], pairs)


def varies_with_python(expression, z):
    """Older releases follow C99 where C11 differs, and take the underflow of a phase for an overflow."""
    sizes = sorted([abs(z.real), abs(z.imag)])
    if expression == "cmath.phase(x)":
        return sizes == [1e-310, 1e308]
    is_corner = (cmath.isnan(z) and 0 in sizes) or sizes == [math.inf, math.inf]
    return is_corner and expression in ("cmath.tan(x)", "cmath.tanh(x)", "cmath.acosh(x)")


@pytest.mark.parametrize(
    "names",
    [
        "sqrt exp log log10 phase polar isinf isnan isfinite",
        "sin cos tan asin acos atan sinh cosh tanh asinh acosh atanh",
    ],
)
def test_cmath(names):
    inputs = [(complex(x, y),) for x, y in itertools.product(PARTS, PARTS)]
    found = departures([f"cmath.{name}(x)" for name in names.split()], inputs, ulps=4)
    assert not [each for each in found if not varies_with_python(each[0], each[1][0])]


def test_cmath_of_two_numbers():
    expressions = ["cmath.rect(x, y)", "cmath.isclose(complex(x, y), complex(y, x), rel_tol=0.9)"]
    assert not departures(expressions, list(itertools.product(PARTS, PARTS)), ulps=4)
