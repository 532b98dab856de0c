"""The decorator: versions, staleness, falling back, errors and what it shows."""

import gc
import importlib.util
import pickle
import traceback
import warnings
import weakref

import numpy as np
import pytest

import thalweg
from expressions import define

strict = thalweg.native(strict=True)


@thalweg.native
def smooth(a):
    """Averages neighbours."""
    return 0.5 * (a[1:] + a[:-1])


def load(path):
    spec = importlib.util.spec_from_file_location("loaded", path)
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def test_it_looks_like_the_function():
    assert (smooth.__name__, smooth.__doc__) == ("smooth", "Averages neighbours.")
    assert pickle.loads(pickle.dumps(smooth)) is smooth
    assert smooth(a=np.arange(3.0)).tolist() == [0.5, 1.5]


def test_new_sizes_and_values_do_not_recompile():
    f = strict(define("def f(a, b, n):\n    return a[1:-1, :n] * b[:n] + n\n"))
    for rows, columns, n in [(5, 4, 2), (90, 31, 31), (2, 7, 0), (1000, 64, 5)]:
        a, b = np.ones((rows, columns)), np.arange(columns)
        assert np.array_equal(f(a, b, n), f.__wrapped__(a, b, n))
    assert f._version_count() == 1


def test_versions_stop_growing_once_guards_keep_failing():
    f = strict(define("def f(a, i, j, k, m):\n    return a[i:j].sum() + a[k:m].sum()\n"))
    a = np.arange(6.0)
    for bounds in np.random.default_rng(0).integers(-9, 9, (300, 4)).tolist():
        assert f(a, *bounds) == f.__wrapped__(a, *bounds)
    assert f._version_count() <= 6


def test_nothing_that_it_reads_goes_stale():
    helpers = define("def f(x, by=2):\n    return x * by\n")
    outer = define(
        "def f(w):\n    return lambda a: helper(a) + TABLE[1] + w\n", helper=helpers, TABLE=np.ones(2)
    )
    plain = outer(10)
    f, scope = strict(plain), plain.__globals__
    changes = [
        lambda: scope["TABLE"].fill(5),
        lambda: scope.update(TABLE=(0, 0.25)),
        lambda: setattr(helpers, "__defaults__", (3.5,)),
        lambda: setattr(plain.__closure__[0], "cell_contents", 1j),
        lambda: setattr(helpers, "__code__", define("def f(x, by):\n    return x - by\n").__code__),
        lambda: scope.update(helper=np.sqrt),
    ]
    seen = {complex(f(np.float64(4)))}
    for change in changes:
        change()
        assert f(np.float64(4)) == plain(np.float64(4))
        seen.add(complex(f(np.float64(4))))
    assert len(seen) == len(changes) + 1


def test_a_shadowed_builtin_is_noticed():
    f = strict(define("def f(x):\n    return abs(x)\n"))
    assert f(-2) == 2
    f.__wrapped__.__globals__["abs"] = define("def f(x):\n    return x - 1\n")
    assert f(-2) == -3


def test_results_are_the_arguments_their_views_or_their_own():
    f = strict(define("def f(a):\n    return a, a[1:], a + 1, np.broadcast_to(a, (2, 4))\n"))
    a = np.arange(4.0)
    same, view, fresh, stretched = f(a)
    assert same is a and view.base is a
    assert fresh.flags.owndata and fresh.base is None and not stretched.flags.writeable
    fresh.resize(6, refcheck=False)
    assert fresh.tolist() == [1, 2, 3, 4, 0, 0]
    first, (second,) = strict(define("def f(a):\n    b = -a\n    return b, (b,)\n"))(a)
    assert first is second


def test_results_keep_numpys_memory_order():
    f = strict(define("def f(a, c):\n    return a * 2, a + c, a.copy(), np.zeros_like(a), a.T.sum(0)\n"))
    a = np.ones((3, 4, 5)).transpose(2, 0, 1)
    assert [x.strides for x in f(a, a.copy())] == [x.strides for x in f.__wrapped__(a, a.copy())]
    f = strict(define("def f(b):\n    return np.roll(b, 1, 0), np.concatenate((b, b)), b + 1\n"))
    b = np.broadcast_to(np.arange(3.0), (4, 3))
    assert [x.strides for x in f(b)] == [x.strides for x in f.__wrapped__(b)]


def test_an_unsupported_line_warns_once_and_runs_once(capsys):
    plain = define("def f(a):\n    a += 1\n    print('hello')\n    return a\n")
    f, a = thalweg.native(plain), np.zeros(2)
    with warnings.catch_warnings(record=True, action="always") as caught:
        f(a), f(a), f(a.astype(int))
    assert [(w.category, w.lineno) for w in caught] == [(thalweg.FallbackWarning, 3)]
    assert a.tolist() == [2, 2] and capsys.readouterr().out == "hello\n" * 3
    assert "builtins.print" in f.explain(a)
    with pytest.raises(thalweg.UnsupportedError, match=r":3: .*print"):
        strict(plain)(a)
    assert a.tolist() == [2, 2]


def test_a_branch_that_is_not_taken_need_not_compile():
    f = thalweg.native(
        define("def f(x, verbose=False):\n    if verbose:\n        print(x)\n    return x + 1\n")
    )
    with pytest.warns(thalweg.FallbackWarning):
        assert f(1, True) == 2
    assert f(1, False) == 2 and f._version_count() == 2


def test_a_huge_integer_is_left_to_cpython_if_nothing_was_written():
    with pytest.warns(thalweg.FallbackWarning):
        assert thalweg.native(define("def f(n):\n    return 3**n\n"))(50) == 3**50
    with pytest.raises(OverflowError):
        thalweg.native(define("def f(a, n):\n    a[0] += 1\n    return 3**n\n"))(np.zeros(1), 50)


def test_an_error_has_its_message_and_line():
    with pytest.raises(IndexError, match="index 7 is out of bounds for axis 1 with size 3") as caught:
        strict(define("def f(a, j):\n    b = a * 2\n    return b[0, j]\n"))(np.ones((2, 3)), 7)
    assert traceback.extract_tb(caught.tb)[-1].line == "return b[0, j]"


def test_a_certain_overflow_is_left_to_cpython_even_after_a_write():
    with pytest.warns(thalweg.FallbackWarning, match="beyond 64 bits"):
        assert thalweg.native(define("def f(a):\n    a[0] = 1\n    return 7**90 % 10\n"))(np.zeros(1)) == 9


def test_a_raised_exception_is_the_users_own():
    class Rejected(Exception):
        pass

    source = "def f(a):\n    raise Rejected(f'{{}} \"*/ %s ß {a[1]:.2f} of {a.shape}', '%d' % 4)\n"
    with pytest.raises(Rejected) as caught:
        strict(define(source, Rejected=Rejected))(np.arange(3, dtype=np.float32))
    assert caught.value.args == ('{} "*/ %s ß 1.00 of (3,)', "4")


def test_an_edited_file_is_not_trusted(tmp_path):
    path = tmp_path / "edited.py"
    path.write_text("def f(x):\n    return x + 1\n")
    f = thalweg.native(load(path).f)
    path.write_text("def f(x):\n    return x + 20\n")
    with pytest.warns(thalweg.FallbackWarning, match="changed"):
        assert f(1) == 2


@pytest.mark.parametrize("encoding", ["utf-8-sig", "cp1251"])
def test_files_as_people_save_them(tmp_path, encoding):
    path = tmp_path / 'моя "модель" */ x.py'.replace("/", "")
    header = "# coding: cp1251\r\n" * (encoding == "cp1251")
    path.write_bytes(f"{header}def f(шаг, int):\r\n\treturn (шаг *\r\n  int[5])\r\n".encode(encoding))
    f = strict(load(path).f)
    assert f(2, np.arange(6)) == 10
    with pytest.raises(IndexError):
        f(2, np.arange(3))


@pytest.mark.parametrize(
    ("source", "reason"),
    [
        ("def f(x):\n    return " + " + ".join(["x"] * 600) + "\n", "nested"),
        ("def f(x):\n    return [f(x * 0.5)] if x else 0\n", "recurs"),
        (
            "def g0(x):\n    return x\n"
            + "".join(f"def g{i + 1}(x):\n    return g{i}(g{i}(x))\n" for i in range(30))
            + "f = g30\n",
            "200,000",
        ),
    ],
    ids=["depth", "recursion", "size"],
)
def test_limits_are_refused(source, reason):
    with pytest.raises(thalweg.UnsupportedError, match=reason):
        strict(define(source))(3)


def test_float_errors_are_raised_when_asked_for():
    f = thalweg.native(define("def f(a):\n    return 1 / a\n"))
    assert f(np.zeros(1)) == np.inf
    with (
        np.errstate(divide="raise"),
        pytest.warns(thalweg.FallbackWarning),
        pytest.raises(FloatingPointError),
    ):
        f(np.zeros(1))
    quiet = strict(define("def f(a):\n    with np.errstate(all='ignore'):\n        return 1 / a\n"))
    assert quiet(np.zeros(1)) == np.inf


def test_a_global_is_not_taken_for_a_local():
    source = "def f(x):\n    if False:\n        global total\n    total = x\n"
    plain = define(source)
    strict(plain)(7)
    assert plain.__globals__["total"] == 7


def test_explain_and_source():
    f = strict(
        define(
            "def f(a):\n    b = a * 2 + 1\n    for i in range(1, len(b)):\n"
            "        b[i] += b[i - 1]\n    return b\n"
        )
    )
    before, after = f.explain(np.ones(9)).split(":3: for i in")
    assert all(word in before for word in ("b = a * 2 + 1", "fused", "vectorised", "threaded"))
    assert "reads b where" in after
    assert "thalweg_cell" in f.source(np.ones(9)) and f.ir(np.ones(9)).startswith("thalweg 1")


def test_options_work_or_are_refused():
    plain = define("def f(a):\n    return a * a + a\n")
    a = np.linspace(0, 1, 999)
    assert np.array_equal(thalweg.native(target="sequential", strict=True)(plain)(a), plain(a))
    assert np.allclose(thalweg.native(fastmath=True, strict=True)(plain)(a), plain(a), rtol=1e-15)
    with pytest.raises(ValueError, match="sequential"):
        thalweg.native(target="abacus")


def test_a_function_in_a_cycle_is_collected():
    f = strict(define("def f(a):\n    return np.sqrt(a)\n"))
    f(4.0)
    f.__wrapped__.__globals__["compiled"] = f
    plain = weakref.ref(f.__wrapped__)
    del f
    gc.collect()
    assert plain() is None
