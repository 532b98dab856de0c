"""Every ufunc and operator on every kind of type, at the values where they go wrong."""

import numpy as np
import pytest

from expressions import departures

DTYPES = "? i1 u1 i2 u4 i8 u8 f2 f4 f8 c8 c16".split()

EXACT_UNARY = """negative absolute fabs square conjugate invert logical_not isnan isinf isfinite signbit floor
    ceil trunc rint deg2rad rad2deg""".split()
EXACT_BINARY = """add subtract multiply divide floor_divide remainder fmod minimum maximum fmin fmax
    bitwise_and bitwise_or bitwise_xor left_shift right_shift logical_and logical_or logical_xor equal
    not_equal less less_equal greater greater_equal heaviside copysign""".split()
ELEMENTARY_UNARY = """sqrt cbrt exp exp2 expm1 log log2 log10 log1p sin cos tan arcsin arccos arctan sinh
    cosh tanh arcsinh arccosh arctanh""".split()
OPERATORS = "+ - * / // % & | ^ << >> < <= == !=".split()


def edges(dtype):
    dtype = np.dtype(dtype)
    if dtype.kind == "b":
        return np.array([False, True])
    if dtype.kind in "iu":
        limits = np.iinfo(dtype)
        return np.array([limits.min, limits.max, 0, 1, 2, 7, 64, 100, *[-1, -7] * (limits.min < 0)], dtype)
    limits = np.finfo(dtype)
    values = [0.0, -0.0, 1, -1, 0.1, -2.5, 3.5, 17.3, np.inf, -np.inf, np.nan, limits.max, limits.tiny]
    if dtype.kind == "f":
        return np.array(values, dtype)
    return np.array([complex(x, y) for x in values[1:11] for y in (0.0, -0.7, 2, np.inf, np.nan)], dtype)


def pairs(first, second):
    return {"a": edges(first)[:, None], "b": edges(second)}


@pytest.mark.parametrize("dtype", DTYPES)
def test_arithmetic_is_exact(dtype):
    calls = [f"np.{name}(b)" for name in EXACT_UNARY] + [f"np.{name}(a, b)" for name in EXACT_BINARY]
    assert not departures([*calls, "np.sign(b)" if dtype == "?" else "+b"], pairs(dtype, dtype))


@pytest.mark.parametrize("dtype", ["u1", "i2", "i8", "f2", "f4", "f8"])
def test_elementary_functions_are_within_4_ulp(dtype):
    calls = [f"np.{name}(b)" for name in [*ELEMENTARY_UNARY, "sign"]]
    calls += ["np.arctan2(a, b)", "np.hypot(a, b)", "np.logaddexp(a, b)", "np.float_power(a, b)", "a ** b"]
    calls += [f"b ** {exponent}" for exponent in (0, 1, 2, 3, 4, 5, 0.5, -0.5, -1.0, 1.5, -1.5, 2.0, -2.0)]
    assert not departures(calls, pairs(dtype, dtype), ulps=4)


@pytest.mark.parametrize("dtype", ["c8", "c16"])
def test_complex_functions(dtype):
    values = np.array([0.3 + 0.4j, -2 + 1j, 1j, -1.5 - 0.1j, 4], dtype)
    names = "sqrt exp log sin cos tan sinh cosh tanh arcsin arccos reciprocal angle".split()
    calls = [f"np.{name}(z)" for name in names] + [
        "z ** 2",
        "z ** -3",
        "z ** 0.5",
        "z ** z",
        "z ** n",
        "z[1] ** n",
    ]
    assert not departures(calls, {"z": values, "n": 5}, ulps=8)
    large = np.array([complex(np.log(np.finfo(dtype).max) + 0.25, 0.8)], dtype)
    parts = ["np.exp(z).real", "np.exp(z).imag"]
    assert not departures(parts, {"z": np.concatenate([edges(dtype), large])}, ulps=8)


@pytest.mark.parametrize("first", DTYPES)
def test_types_meet_as_in_numpy(first):
    arguments = {"a": edges(first)[:4, None]} | {f"b{i}": edges(each)[:4] for i, each in enumerate(DTYPES)}
    calls = [f"a {op} b{i}" for i in range(len(DTYPES)) for op in ("+", "<")]
    calls += [f"a {op} {literal}" for literal in ("True", "3", "-1", "2.5", "1j") for op in ("*", "<=")]
    assert not departures(calls, arguments)


@pytest.mark.parametrize("y", [0, 3, -0.5])
@pytest.mark.parametrize("x", [True, -7, 2**53 + 1, 0.0, -2.5, 1j])
def test_python_numbers(x, y):
    calls = [f"x {op} y" for op in OPERATORS] + ["-x", "abs(x)", "not x", "max(x, y)", "min(y, x)", "x and y"]
    calls += ["int(x)", "float(x)", "bool(x)", "complex(x)", "divmod(x, y)", "x == 2.0 ** 53"]
    assert not departures(calls, {"x": x, "y": y})


@pytest.mark.parametrize("x", [0.3, -1.0, 0.0, 800.0, float("inf"), float("nan"), 2, np.float32(0.5)])
def test_math_module(x):
    names = """sqrt exp expm1 log log2 log1p sin tan asin atan cosh tanh acosh atanh erf fabs floor ceil isnan
        isinf isfinite radians""".split()
    calls = [f"math.{name}(x)" for name in names]
    calls += [
        "math.pow(x, -0.5)",
        "math.log(8, x)",
        "math.atan2(x, 2)",
        "math.fmod(7, x)",
        "round(x)",
        "2.0 ** x",
    ]
    assert not departures(calls, {"x": x}, ulps=4)
