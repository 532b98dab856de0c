import dataclasses
import enum
import functools
import pickle
import sys
import types
import warnings

import numpy as np
import pytest

import agree
import object_cases
import thalweg
from object_cases import Body, ramp

CASES = [each for each in vars(object_cases).values() if hasattr(each, "case")]
strict = thalweg.native(strict=True)


def plain(value):
    """Nested tuples that say all that the value does, its classes and the order of its keys included."""
    if isinstance(value, functools.partial | types.MethodType | enum.Enum | type):
        return type(value)
    if isinstance(value, dict):
        return "dict", plain(list(value.items()))
    if isinstance(value, tuple | list):
        return type(value).__name__, *map(plain, value)
    if hasattr(value, "__dict__") or hasattr(value, "__slots__"):
        names = sorted(getattr(value, "__slots__", None) or vars(value))
        return type(value).__name__, *((name, plain(getattr(value, name))) for name in names)
    return value


@pytest.mark.parametrize("case", CASES, ids=lambda case: case.__name__)
def test_agrees_with_cpython(case):
    makers, rtol = case.case[:2]
    compiled = strict(case)
    for make in makers:
        expected_arguments, arguments = make(), make()
        want, want_error = agree.outcome(case, expected_arguments)
        got, error = agree.outcome(compiled, arguments)
        assert type(error) is type(want_error), error
        assert type(getattr(error, "__cause__", None)) is type(getattr(want_error, "__cause__", None))
        if type(error) in (ValueError, KeyError):
            assert error.args == want_error.args
        assert agree.difference(plain(got), plain(want), rtol) is None
        assert agree.difference(plain(arguments), plain(expected_arguments), rtol) is None


class Model:
    scale = 2

    def __init__(self):
        self.u = ramp(4)
        self.log = []

    def factor(self):
        return self.scale

    @strict
    def step(self):
        self.u = new = self.u * self.factor()
        self.log.append(new[0])
        return new


def test_a_method_is_never_stale(monkeypatch):
    model = Model()
    assert model.step() is model.u
    monkeypatch.setattr(Model, "scale", 3)
    assert model.step()[0] == -12
    model.scale = 0.5
    assert model.step()[0] == -6
    monkeypatch.setattr(Model, "factor", lambda self: -1)
    assert model.step()[0] == 6
    model.factor = lambda: 10
    assert model.step()[0] == 60
    assert model.log == [-4, -12, -6, 6, 60]


def test_a_growing_list_and_new_objects_need_no_new_version():
    Model().step()
    before = Model.step._version_count()
    model = Model()
    for _ in range(80):
        model.step()
    assert (Model.step._version_count(), len(model.log)) == (before, 80)


def test_bound_methods_and_callable_objects_can_be_decorated():
    body = Body(3)
    force, call = strict(body.force), strict(body)
    for body.mass in (1.0, 4.0):
        assert np.array_equal(force(), body.force())
    assert np.array_equal(call(2), body(2))


calls_so_far = 0


def test_globals_and_closure_variables_are_written():
    total = 0.0

    @strict
    def count(a):
        global calls_so_far
        nonlocal total
        calls_so_far += 1
        for x in a:
            total += x
        return a[calls_so_far]

    assert count(ramp(2)) == -1.25
    with pytest.raises(IndexError):
        count(ramp(2))
    assert (calls_so_far, total) == (2, -6.5)


def test_a_warning_is_given_only_on_its_path():
    @strict
    def checked(a):
        if a.min() < 0:
            warnings.warn(f"{a.min()} is negative", RuntimeWarning, stacklevel=2)
        return a * 2

    with warnings.catch_warnings(action="error"):
        checked(np.ones(3))
    with pytest.warns(RuntimeWarning, match="-2.0 is negative") as caught:
        assert checked(ramp(3))[0] == -4
    assert [each.filename for each in caught] == [__file__]


class Watched:
    def __getattribute__(self, name):
        return 1


@dataclasses.dataclass(frozen=True)
class Frozen:
    x: int


def grows_while_looping(items):
    for x in items:
        items.append(x)


def keys_in_either_order(a):
    made = {}
    for x in a:
        made["low" if x < 0 else "high"] = x
    return made


def assigns(thing):
    thing.x = 2


@pytest.mark.parametrize(
    ("function", "argument"),
    [
        (lambda thing: thing.x, Watched()),
        (assigns, Frozen(1)),
        (grows_while_looping, [1]),
        (keys_in_either_order, ramp(5)),
        (lambda items: list(items), {1, 2}),
    ],
)
def test_what_cannot_be_exact_is_refused(function, argument):
    with pytest.raises(thalweg.UnsupportedError):
        strict(function)(argument)


def fill_down(a, n):
    if n > 0:
        a[n] += np.array([n, 1, 2]).sum()
        fill_down(a, n - 1)


@pytest.mark.filterwarnings("ignore::thalweg.FallbackWarning")
def test_recursion_follows_a_raised_limit():
    usual, compiled = sys.getrecursionlimit(), thalweg.native(fill_down)
    try:
        for limit, function in (3000, strict(fill_down)), (3000, compiled), (20000, compiled):
            sys.setrecursionlimit(limit)
            a = np.zeros(limit - 300)
            function(a, len(a) - 1)
            assert a[1:].tolist() == list(range(4, len(a) + 3))
    finally:
        sys.setrecursionlimit(usual)


def test_a_strict_zip_raises_after_the_shortest():
    def add(a, b):
        for i, (x, y) in enumerate(zip(a, b, strict=True)):
            a[i] = x + y

    a = np.ones(3)
    strict(add)(a, np.ones(3))
    with pytest.raises(ValueError, match="shorter"), pytest.warns(thalweg.FallbackWarning):
        thalweg.native(add)(a, np.ones(2))
    assert a.tolist() == [3, 3, 2]


def test_isinstance_takes_any_of_numpys_classes():
    assert strict(lambda x: (isinstance(x, np.timedelta64), isinstance(x, (np.longdouble, int))))(1) == (
        False,
        True,
    )


def test_one_array_comes_back_as_one_object():
    @strict
    def pair(a, limit):
        first = second = a * 2
        for x in a:
            if x > limit:
                second = second * 2
        return first, second, first[:]

    for limit, is_same in (9, True), (0, False):
        first, second, view = pair(np.ones(2), limit)
        assert (first is second) == is_same and view is not first


def test_a_casting_error_pickles():
    with pytest.raises(TypeError) as caught:
        strict(lambda a: np.add(a, 0.5, out=a))(np.arange(2))
    copy = pickle.loads(pickle.dumps(caught.value))
    assert type(copy) is caught.type and str(copy) == str(caught.value)
