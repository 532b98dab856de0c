"""Functions that are compiled only in parts."""

import asyncio
import gc
import inspect
import threading
import traceback
import warnings
import weakref

import numpy as np
import pytest

import partial_cases
import thalweg
from agree import outcome
from expressions import define

pytestmark = pytest.mark.filterwarnings("ignore::thalweg.FallbackWarning")


def observe(function):
    log, a = partial_cases.Log(), np.arange(5.0)
    result, error = outcome(function, (log, a))
    return repr(list(result) if inspect.isgenerator(result) else result), type(error), log.entries, a.tolist()


def region_count(function, *arguments):
    return function.explain(*arguments).count("compiled: region")


@pytest.mark.parametrize("name", [name for name, f in vars(partial_cases).items() if hasattr(f, "regions")])
def test_case(name):
    plain = getattr(partial_cases, name)
    compiled, expected = thalweg.native(plain), observe(plain)
    # The first call finds the regions, and later ones run other code around them.
    for _ in range(6):
        assert observe(compiled) == expected
    assert region_count(compiled, partial_cases.Log(), np.arange(5.0)) >= plain.regions


def test_random_programs(run_python):
    assert "0 wrong" in run_python("-m", "random_programs.opaque", "0:16")


SHOWN = """def f(a):
    b = a * a + 1
    print(b[0])
    c = np.array(sorted(b, key=repr))
    return c * 2 - b
"""


def test_explain_shows_the_borders_and_runs_nothing(capsys):
    f, a = thalweg.native(define(SHOWN)), np.ones(3)
    before = f.explain(a)
    assert capsys.readouterr().out == ""
    assert "region 1, line" in before and "CPython: cannot compile a call of builtins.print" in before
    assert "not reached yet" in before.split(":5: return")[1]
    f(a)
    after = f.explain(a)
    assert capsys.readouterr().out == "2.0\n"
    assert "compiled: region 2" in after.split(":4: c =")[1] and "vectorised" in after.split(":5: return")[1]
    assert "not reached" not in after


def test_the_warning_names_the_part_and_strict_raises(capsys):
    with warnings.catch_warnings(record=True, action="always") as caught:
        f = thalweg.native(define(SHOWN))
        f(np.ones(3)), f(np.ones(3))
    (warning,) = caught
    assert warning.lineno == 3 and "that part of f runs under CPython" in str(warning.message)
    capsys.readouterr()
    with pytest.raises(thalweg.UnsupportedError, match="print"):
        thalweg.native(strict=True)(define(SHOWN))(np.ones(3))
    assert capsys.readouterr().out == ""


def test_the_first_call_has_the_bits_of_later_ones():
    f = thalweg.native(
        define("def f(a):\n    b = opaque(a)\n    return np.exp(b * b).sum()\n", opaque=np.vectorize(abs))
    )
    a = np.random.default_rng(0).random(10_001)
    assert len({f(a) for _ in range(4)}) == 1 and region_count(f, a) == 1


def test_tracebacks_end_at_the_failing_line():
    source = (
        "def f(a, i, text):\n    float(text.strip('\\0'.lower()))\n    b = a * 2 + 1\n    return b[i] * a\n"
    )
    f = thalweg.native(define(source.replace("float(", "print(end=''); float(")))
    for _ in range(3):
        f(np.ones(2), 0, "1")
        for arguments, line in [((5, "1"), 4), ((0, "x"), 2)]:
            with pytest.raises((IndexError, ValueError)) as caught:
                f(np.ones(2), *arguments)
            last = traceback.extract_tb(caught.tb)[-1]
            assert (last.name, last.lineno) == ("f", line)


def test_defaults_globals_and_code_are_never_stale():
    plain = define(
        "def f(a, by=2, *, plus=1):\n    print(end='')\n    return a * by + plus + SHIFT\n", SHIFT=0
    )
    f, a = thalweg.native(plain), np.ones(2)
    changes = [
        lambda: setattr(plain, "__defaults__", (3,)),
        lambda: plain.__kwdefaults__.update(plus=5),
        lambda: plain.__globals__.update(SHIFT=0.5),
        lambda: setattr(plain, "__code__", define("def f(a, by, *, plus):\n    return repr(by)\n").__code__),
    ]
    for change in changes:
        f(a), f(a)
        change()
        assert repr(f(a)) == repr(plain(a))
    with pytest.raises(TypeError, match=r"f\(\) .*unexpected keyword"):
        f(a, minus=1)


def test_what_cannot_pay_is_not_compiled():
    source = """def f(a):
    total = 0.0
    for i in range(len(a)):
        total += a[i] * 2
        print(end="")
        if i % 100 == 99:
            a = a * a + 1
    return total, a[1:], np.sqrt(a)
"""
    f, a = thalweg.native(define(source)), np.ones(5)
    f(a)
    assert region_count(f, a) == 0 and "would gain nothing" in f.explain(a)
    f(np.ones(100))
    assert region_count(f, a) == 1


def test_a_loop_is_compiled_once_its_print_is_ruled_out():
    source = """def f(a, verbose):
    print(end="")
    for i in range(1, len(a)):
        a[i] += a[i - 1]
        if verbose:
            print(i)
"""
    f, a = thalweg.native(define(source)), np.ones(3)
    f(a, 1)
    assert region_count(f, a, 0) == 0
    f(a, 0)
    assert region_count(f, a, 0) == 1 and a.tolist() == [1, 3, 6]


def test_new_types_at_every_call_stop_being_compiled():
    f = thalweg.native(define("def f(a, g, label):\n    print(end=label[:0])\n    return g(a) * 2 + 1\n"))
    a = np.ones(2)
    for i in range(40):
        assert f(a, lambda x, i=i: x + i, f"call {i}")[0] == 2 * i + 3
    assert f._version_count() == 8 and "keeps meeting new types" in f.explain(a, lambda x: x, "")


def test_the_search_is_not_quadratic(monkeypatch):
    from thalweg._partial.outline import Outline

    surveyed, make = [], Outline.__init__
    monkeypatch.setattr(
        Outline, "__init__", lambda self, *args: surveyed.append(len(args[2])) or make(self, *args)
    )
    totals = []
    for count in (20, 80):
        thalweg.native(define("def f(x):\n" + "    x = x + 1\n    print(end='')\n" * count))(1)
        totals.append(sum(surveyed))
        surveyed.clear()
    assert totals[1] < 4.5 * totals[0]


def test_coroutines_lambdas_and_threads():
    a = np.arange(3.0)
    waiting = thalweg.native(
        define("async def f(a):\n    return await sleep(0, a * a + 1) * 2\n", sleep=asyncio.sleep)
    )
    assert asyncio.run(waiting(a)).tolist() == [2, 4, 10] and region_count(waiting, a) == 1
    f, results = thalweg.native(define("f = lambda a: (a * a + 1, id(a))[0] * 2\n")), []
    threads = [threading.Thread(target=lambda: results.extend(f(a)[2] for _ in range(50))) for _ in range(4)]
    for action in ("start", "join"):
        for thread in threads:
            getattr(thread, action)()
    assert results == [10] * 200 and region_count(f, a) >= 1


def test_a_split_function_is_collected():
    f = thalweg.native(define(SHOWN.replace("b[0]", "end=''")))
    f(np.ones(2)), f(np.ones(2))
    f.__wrapped__.__globals__["compiled"] = f
    plain = weakref.ref(f.__wrapped__)
    del f
    gc.collect()
    assert plain() is None


def test_pandas_and_scipy():
    pd, ndimage = pytest.importorskip("pandas"), pytest.importorskip("scipy.ndimage")
    source = """def f(table, limit):
    x = table["x"].values * 2 + 1
    floor = limit * x.min() - 1
    y = table["x"] * 2 + x
    return ndimage.median_filter(x * x - 1, 3) * x + 2, y, table.query("x > @floor")
"""
    plain, table = define(source, ndimage=ndimage), pd.DataFrame({"x": np.arange(6.0)})
    f = thalweg.native(plain)
    assert repr(f(table, 3)) == repr(f(table, 3)) == repr(plain(table, 3))
    assert region_count(f, table, 3) == 3
