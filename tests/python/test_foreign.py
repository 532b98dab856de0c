"""Other libraries' ufuncs, and the formulas and Fourier transforms that stand on them."""

import itertools
import warnings

import numpy as np
import pytest
import scipy.fft
import scipy.special
from numpy._core import _umath_tests

import thalweg
from agree import outcome
from expressions import define, mismatch

strict = thalweg.native(strict=True)


def apply(function, *arguments):
    return function(*arguments)


def test_every_ufunc_of_scipy_gives_its_own_values():
    fused = thalweg._core.defined_functions()
    ufuncs = {
        name: each
        for name, each in vars(scipy.special).items()
        if isinstance(each, np.ufunc) and f"scipy.special.{each.__name__}" not in fused
    }
    calls = [
        f"{name}({', '.join('xyxyxyx'[: each.nin])})"
        for name, each in ufuncs.items()
        if "l" not in each.types[-1]
    ]
    arguments = np.array([1.0, 2.0]), np.array([[2.0], [3.0]])
    for some in (calls[start : start + 40] for start in range(0, len(calls), 40)):
        function = define(f"def f(x, y):\n    return {', '.join(some)},\n", **ufuncs)
        with warnings.catch_warnings(action="ignore"):
            results = zip(some, strict(function)(*arguments), function(*arguments), strict=True)
        assert not {call: problem for call, got, want in results if (problem := mismatch(got, want, 0))}


def test_loops_are_chosen_as_numpy_chooses_them():
    values = [True, 2, 0.5, 1j, *(np.ones(1, each) for each in "?bhlQefdFD"), np.float32(2)]
    for function, count in [
        (scipy.special.gammaln, 1),
        (scipy.special.eval_legendre, 2),
        (scipy.special.jv, 2),
    ]:
        name = thalweg._foreign.name_of(function)
        for arguments in itertools.product(values, repeat=count):
            are_weak = [type(each) in (bool, int, float, complex) for each in arguments]
            found = thalweg._foreign.resolve(
                name, [np.asarray(each).dtype for each in arguments], are_weak, []
            )
            want, error = outcome(function, arguments)
            assert found == "TypeError" if error else found.dtypes[-1] == want.dtype, arguments


@pytest.mark.parametrize("target", ["openmp", "sequential"])
def test_large_batches_of_any_layout(target):
    def f(x, y):
        return (
            scipy.special.jv(y, x.T[::-1]),
            _umath_tests.inner1d(x, x[0]),
            _umath_tests.cross1d(x[..., :3], y[:3]),
        )

    x = np.random.default_rng(0).integers(0, 9, (7, 1001, 5)).astype(float)
    for got, want in zip(
        thalweg.native(f, strict=True, target=target)(x, np.arange(7.0)), f(x, np.arange(7.0))
    ):
        np.testing.assert_array_equal(got, want, strict=True)
        assert got.strides == want.strides


def test_where_leaves_the_rest_of_out():
    x, out, mask = np.arange(1.0, 9), np.zeros(8), np.arange(8) % 3 == 0
    assert strict(lambda x, out, mask: scipy.special.gamma(x, out=out, where=mask))(x, out, mask) is out
    np.testing.assert_array_equal(out, np.where(mask, scipy.special.gamma(x), 0))


def test_core_sizes_must_match():
    with pytest.raises(ValueError, match="core dimension"):
        strict(apply)(_umath_tests.inner1d, np.ones(3), np.ones(4))


def test_a_loop_that_needs_python_is_refused():
    with pytest.raises(thalweg.UnsupportedError):
        strict(apply)(np.frompyfunc(abs, 1, 1), np.ones(3))


@pytest.mark.parametrize("size", [3, 200_000])
def test_an_exception_leaves_a_loop_on_any_thread(size):
    """SciPy warns of an order that is no integer, and only the last one is such."""
    orders = np.ones(size)
    orders[-1] = 1.5
    with warnings.catch_warnings(action="error"), pytest.raises(RuntimeWarning, match="truncated"):
        strict(apply)(scipy.special.yn, orders, 2.0)


@pytest.mark.parametrize("function", [scipy.special.gamma, scipy.special.erf])
def test_scipys_errstate_is_kept(function):
    x = np.full(100_000, 0.5)
    x[-2:] = -1, np.nan
    native = thalweg.native(apply)
    for _ in range(2):
        assert not mismatch(native(function, x), function(x), 4)
        with warnings.catch_warnings(action="ignore"), scipy.special.errstate(all="raise"):
            with pytest.raises(scipy.special.SpecialFunctionError):
                native(function, x)


def test_scipy_is_not_imported(run_python, tmp_path):
    script = tmp_path / "script.py"
    script.write_text(
        "import math, sys, numpy as np, thalweg\n"
        "thalweg.native(strict=True)(lambda x: np.fft.fft(x) * math.gamma(x[0]))(np.ones(4))\n"
        "assert 'scipy' not in sys.modules\n"
    )
    run_python(str(script))


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_formulas_are_within_four_ulp(dtype):
    unary = "expit log_expit logit log1p entr erf erfc ndtr".split()
    calls = [f"{name}(x)" for name in unary] + [f"{name}(y, x)" for name in ("xlogy", "xlog1py", "huber")]
    function = define(f"def f(x, y):\n    return {', '.join(calls)}\n", **vars(scipy.special))
    rng = np.random.default_rng(0)
    tiny = 2.0 ** rng.uniform(np.finfo(dtype).minexp - 20, 0, 5000)
    specials = [0.0, -0.0, 1, -1, 0.5, np.nan, np.inf, -np.inf, 800, -800]
    x = np.concatenate([specials * 3, rng.random(50_000), rng.normal(0, 8, 50_000), tiny, -tiny, 1 - tiny])
    y = np.concatenate([np.repeat([0, np.nan, np.inf], len(specials)), rng.normal(size=len(x) - 30)])
    arguments = x.astype(dtype), y.astype(dtype)
    results = zip(calls, strict(function)(*arguments), function(*arguments), strict=True)
    assert not {call: problem for call, got, want in results if (problem := mismatch(got, want, 4))}


def transforms(fft, x, z, n):
    return fft.fft(z, n), fft.ifft(z[::-1], n), fft.rfft(x, n, norm="ortho"), fft.irfft(z, n), fft.ifft(x, n)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("fft", [np.fft, scipy.fft])
def test_long_transforms_are_split_without_loss(fft, dtype):
    rng = np.random.default_rng(0)
    x = rng.normal(size=20_000).astype(dtype)
    z = x + 1j * rng.normal(size=20_000).astype(dtype)
    native = strict(transforms)
    for n in (4096, 67 * 67, 65 * 66, 66 * 67, 10_007, 20_000, 3**10, 2**18):
        exact = transforms(np.fft, x.astype(np.longdouble), z.astype(np.clongdouble), n)
        for got, want, truth in zip(native(fft, x, z, n), transforms(fft, x, z, n), exact):
            assert got.dtype == want.dtype
            assert np.linalg.norm(got - truth) <= 1.5 * np.linalg.norm(want - truth)
    x[5] = z[5] = np.inf
    with np.errstate(invalid="ignore"):
        for got, want in zip(native(fft, x, z, 4096)[:4], transforms(fft, x, z, 4096)):
            np.testing.assert_array_equal(np.isfinite(got), np.isfinite(want))
