"""Objects, closures, recursion, containers and exceptions, each compared with CPython by test_objects.py."""

import collections
import dataclasses
import enum
import functools
import itertools
import numbers
import operator
import types
import typing
import warnings

import numpy as np

from agree import calls


def ramp(n):
    return np.arange(n) * 0.75 - 2


def shuffled(n):
    return np.random.default_rng(n).permutation(n) * 0.5


class Body:
    gravity = 9.81

    def __init__(self, n, mass=2.0):
        self.x = ramp(n)
        self.mass = mass
        self.t = 0
        self.history = []
        self.__secret = 3

    @property
    def weight(self):
        return self.mass * self.gravity

    @weight.setter
    def weight(self, value):
        self.mass = value / self.gravity

    @functools.cached_property
    def size(self):
        return len(self.x)

    @staticmethod
    def halve(x):
        return x / 2

    @classmethod
    def heavy(cls, n):
        return cls(n, mass=cls.gravity)

    def force(self):
        return -self.weight * self.x + self.__secret

    def step(self, dt):
        self.x = self.x + dt * self.force()
        self.t += dt
        self.history.append(self.t)

    def __call__(self, k):
        return self.x * k


class Damped(Body):
    def __init__(self, n, drag):
        super().__init__(n)
        self.drag = drag

    def force(self):
        return super().force() - self.drag * self.halve(self.x)


class Vector:
    __slots__ = ("x", "y")

    def __init__(self, x, y):
        self.x, self.y = x, y

    def __add__(self, other):
        return Vector(self.x + other.x, self.y + other.y)

    def __mul__(self, k):
        return Vector(self.x * k, self.y * k)

    __rmul__ = __mul__

    def __neg__(self):
        return -1 * self

    def __len__(self):
        return 2

    def __getitem__(self, i):
        return (self.x, self.y)[i]


@dataclasses.dataclass
class Settings:
    rate: float
    steps: int = 3
    log: list = dataclasses.field(default_factory=list)
    twice: float = dataclasses.field(init=False)

    def __post_init__(self):
        self.twice = 2 * self.rate


@dataclasses.dataclass(frozen=True, slots=True)
class Bounds:
    low: float
    high: float = 1.0


Point = collections.namedtuple("Point", "x y", defaults=[0.5])


class Fit(typing.NamedTuple):
    slope: float
    residuals: np.ndarray

    def worst(self):
        return np.abs(self.residuals).max()


class Mode(enum.Enum):
    FAST = "fast"
    EXACT = "exact"


class Order(enum.IntEnum):
    LINEAR = 1
    CUBIC = 3


@calls(lambda: (Body(5), 4), lambda: (Body(9, 1.0), 0), lambda: (Damped(4, 0.3), 20))
def methods_change_their_object(body, steps):
    for _ in range(steps):
        body.step(0.01)
    body.weight = 3.0
    return body.x, body.t, body.size, body(2), body


@calls(lambda: (Body(5), 2), lambda: (Body(5), 7), lambda: (Body(5), -1))
def changes_before_an_exception_are_kept(body, i):
    body.t = 1
    body.x = body.x * 2
    for k in range(3):
        body.t += 1
        body.x[k] = body.x[i + k * k]
        body.extra = k
    if body.x[i] > -1.5:
        raise ValueError(f"{body.x} is too large at {i}")
    body.t = 99


def twice_over(body):
    return body, body


@calls(lambda: (Body(3), Body(3)), lambda: twice_over(Body(3)), lambda: (Body(3), Body(3)))
def one_object_may_be_passed_twice(a, b):
    a.mass = 5.0
    return b.mass, a is b


@calls(lambda: (ramp(5), True), lambda: (ramp(0), False))
def objects_are_made_in_loops_and_branches(a, flag):
    total = Vector(0.0, 0.0)
    for x in a:
        total = total + 2 * Vector(x, 1.0)
    other = Body.heavy(2) if flag else Damped(3, 0.5)
    return -total, total[1], len(total), other, other.force()


@calls(lambda: (Settings(0.5), Bounds(-1.0), Point(1, 2.0), Fit(2.0, ramp(4))))
def records_pass_in_and_out(settings, bounds, point, fit):
    made = Settings(settings.twice, steps=point.x)
    made.log.append(bounds.high)
    x, y = point
    wider = dataclasses.replace(bounds, high=fit.worst())
    return made, wider, Point(y), point._replace(x=x + 1), Fit(slope=1, residuals=fit[1] * 2), point._asdict()


@calls(
    lambda: (types.SimpleNamespace(a=1.5), Mode.FAST, Order.CUBIC),
    lambda: (Body(2), Mode.EXACT, Order.LINEAR),
)
def namespaces_enums_and_introspection(thing, mode, order):
    scale = getattr(thing, "a", 7) if mode is Mode.FAST else order.value
    made = types.SimpleNamespace(scale=scale, name=mode.name.lower())
    kinds = hasattr(thing, "x"), callable(thing), isinstance(thing, Body), isinstance(scale, numbers.Integral)
    return made, kinds, mode == Mode.EXACT, order >= 2, type(scale) is float, type(thing).__name__, mode


def make_counter(start):
    count = start

    def advance(by=start * 2):
        nonlocal count
        count += by
        return count

    return advance, lambda: count


def scaled_by(factor):
    def decorate(function):
        @functools.wraps(function)
        def wrapper(*args, **kwargs):
            return factor * function(*args, **kwargs)

        return wrapper

    return decorate


@scaled_by(3)
def line(x, slope=1, *, offset=0):
    return slope * x + offset


def make_wave(k):
    return lambda x: x * k + 1


@calls(
    lambda: (ramp(5), functools.partial(line, slope=2), Body(2).halve),
    lambda: (ramp(0), functools.partial(line, offset=1.5), Body(2).__call__),
)
def closures_and_partials(a, given, method):
    total = 0

    def add(x):
        nonlocal total
        total += x

    @scaled_by(2)
    def inner(x):
        return x + total

    wave = make_wave(3)
    for x in a:
        if x > -1:
            add(wave(x))
    advance, current = make_counter(2)
    advance()
    advance(1)
    options = {"slope": 4, "offset": total}
    lambdas = [lambda x, k=k: x * k for k in (1, 2)]
    own = functools.partial(line, a, offset=1)
    return inner(1), current(), line(a, **options), given(a), own(slope=2), method(4), lambdas[0](3)


def fibonacci(n):
    return n if n < 2 else fibonacci(n - 1) + fibonacci(n - 2)


def is_even(n):
    return True if n == 0 else is_odd(n - 1)


def is_odd(n):
    return False if n == 0 else is_even(n - 1)


def power(x, n):
    if n == 0:
        return 1
    half = power(x, n // 2)
    return half * half * x if n % 2 else half * half


@calls(lambda: (15, 1.5), lambda: (0, 2.0), lambda: (1, 2.0))
def recursion_on_numbers(n, x):
    return fibonacci(n), is_even(n), power(x, n)


@calls(lambda: (50,), lambda: (-1,))
def endless_recursion_raises(n):
    return is_even(n)


def quicksort(a, low, high):
    if low >= high:
        return
    split = low
    for i in range(low, high):
        if a[i] < a[high]:
            a[i], a[split] = a[split], a[i]
            split += 1
    a[high], a[split] = a[split], a[high]
    quicksort(a, low, split - 1)
    quicksort(a, split + 1, high)


@calls(lambda: (shuffled(200),), lambda: (shuffled(1),))
def recursion_changes_an_array(a):
    quicksort(a, 0, len(a) - 1)


@calls(lambda: (ramp(16) + 0j,), lambda: (ramp(1) + 0j,), rtol=1e-13)
def recursive_fft(x):
    n = len(x)
    if n == 1:
        return x
    even, odd = recursive_fft(x[::2]), recursive_fft(x[1::2])
    twiddled = np.exp(-2j * np.pi * np.arange(n // 2) / n) * odd
    return np.concatenate([even + twiddled, even - twiddled])


def nested_total(value):
    return sum(nested_total(each) for each in value) if isinstance(value, tuple) else value


def subsets(n):
    if n == 0:
        return [()]
    rest = subsets(n - 1)
    return rest + [(*each, n) for each in rest]


@calls(lambda: (ramp(9), 3))
def recursion_that_unrolls(a, n):
    def search(low, high):
        middle = (low + high) // 2
        if high - low < 2:
            return low
        return search(middle, high) if a[middle] <= 0 else search(low, middle)

    return nested_total((1, (2, (n, 4.5)), 5)), subsets(n), search(0, len(a))


@calls(
    lambda: ({"a": 1.5, "v": ramp(3)}, 2), lambda: ({"a": 2, "b": 3, "v": ramp(2)}, 4), lambda: ({"a": 1}, 3)
)
def dicts_with_known_keys(given, order):
    stencil = {2: [1, -1], 4: [1, -8, 8, -1]}[order]
    result = dict(total=given["a"] + given.get("b", 10), v=given["v"] * 2)  # noqa: C408
    for i in range(order):
        result["total"] += i
    if result["total"] > 12:
        result["large"] = True
    given["calls"] = given.pop("a")
    return (
        result,
        {k + "2": v * 2 for k, v in given.items()},
        {**given, "n": len(result)},
        "b" in given,
        stencil,
    )


@calls(
    lambda: (np.arange(500) ** 2 % 91, {}),
    lambda: (np.arange(0), {3: 1}),
    lambda: (np.arange(9), dict.fromkeys(range(99), 1)),
)
def hash_tables(a, tally):
    counts = {}
    seen = set()
    for i, x in enumerate(a):
        counts[x] = counts.get(x, 0) + 1
        seen.add((int(x) % 5, i % 2))
        tally[int(x)] = tally.get(int(x), 0) + 2
    counts.pop(1, None)
    total = 0
    for key, count in counts.items():
        total += key * count
    halves = {i: i / 2 for i in range(len(a)) if i not in counts}
    return (
        counts,
        len(seen),
        (0, 1) in seen,
        total,
        halves,
        sorted({x % 7 for x in a}),
        max(counts, key=counts.get, default=-1),
    )


@calls(lambda: (np.arange(3), 1), lambda: (np.arange(3), 5))
def a_missing_key_raises(a, key):
    return {x: x * x for x in a}[key]


def record(log, x):
    log.append(x)


@calls(
    lambda: (shuffled(300).tolist(), [1.0]),
    lambda: (shuffled(3).tolist(), []),
    lambda: (list(range(99, 0, -1)), []),
)
def lists_are_changed_by_the_callee(values, log):
    alias = log
    for i in range(1, len(values)):
        if values[i] < values[i - 1]:
            values[i], values[i - 1] = values[i - 1], values[i]
            record(alias, i)
    made = []
    same = made
    made += [1, 2]
    record(same, 3)
    del same[0]
    return np.array(values) * 2, made, values, made is same


@calls(lambda: (shuffled(40), 3), lambda: (shuffled(0), 1))
def sorting_and_iterators(a, n):
    ranked = sorted(range(len(a)), key=lambda i: a[i] // 4, reverse=True)
    pairs = sorted([(x % 3, -x) for x in a])
    values = [x * 2 for x in a]
    values.sort()
    total = 0
    for i, j in itertools.product(range(n), (2, 5)):
        total += i * j
    low, high = sorted((n, 2))
    large = list(filter(lambda x: x > 17, map(lambda x, y: x + y, a, a)))
    tests = any(x > 3 for x in a), all(a[i] > -1 for i in range(len(a) + 1) if i < len(a))
    return ranked, pairs, values, total, low, high, large, tests, functools.reduce(operator.add, a, 1)


@calls(lambda: (ramp(24).reshape(2, 3, 4), 1), lambda: (ramp(6).reshape(2, 3), -1))
def lists_of_axes_and_slices(a, axis):
    index = []
    for i in range(a.ndim):
        index.append(slice(1, None) if i == axis % a.ndim else slice(None))
    shape = list(a.shape)
    shape.pop(axis)
    others = tuple(i for i in range(a.ndim) if i != axis % a.ndim)
    return a[tuple(index)], np.zeros(shape), a.sum(axis=others)


@calls(
    lambda: (ramp(5), "Linear"),
    lambda: (ramp(5), "cubic-b"),
    lambda: (ramp(2), None),
    lambda: (ramp(2), "odd"),
)
def strings_match_and_imports(a, kind):
    import math

    from numpy import linalg as la

    match kind and kind.lower().split("-")[0]:
        case "linear" | "flat":
            result = a * math.pi
        case None:
            result = la.norm(a[:1])
        case name if name.startswith("cub") and "ub" in name[1:]:
            result = a * 3
        case _:
            message = "unknown kind {!r} for {n} items".format(kind, n=len(a))  # noqa: UP032
            raise ValueError(message + "; sorry") from None
    return result, f"{len(a):03d} items" + "!"


@calls(lambda: (ramp(9),), lambda: (ramp(1),))
def the_walrus(a):
    i = 0
    last = None
    while (left := len(a) - i) > 2:
        i += 2
    if len(a) > 3 and (last := a[3]) > 0:
        i += 1
    return left, i, last, [y for x in a if (y := x * 2) > 0]


@calls(lambda: (ramp(5), 2, 1), lambda: (ramp(5), 9, 1), lambda: (ramp(5), 1, 0), lambda: (ramp(5), 3, 2))
def exceptions_are_caught(a, i, divisor):
    trail = 0
    for k in range(3):
        try:
            value = a[i + k]
            trail += 6 // divisor
            if value > 0.9:
                raise KeyError(k)
        except IndexError:
            trail += 100
            continue
        except ZeroDivisionError as error:
            raise RuntimeError("no divisor") from error
        except LookupError:
            break
        else:
            trail += 1000
        finally:
            a[0] += 1
    try:
        return trail, a[np.array([i, 0])]
    except IndexError:
        return trail, None


@calls(lambda: (ramp(5),))
def quiet_warnings(a):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", RuntimeWarning)
        return a / a[2]


@calls(lambda: (ramp(3),))
def a_lambda_sees_the_last_item(a):
    listed = [lambda x: x * k for k in range(3)]  # noqa: B023
    paired = tuple(lambda x: x + k for k in (1, 5))  # noqa: B023
    return listed[0](a), paired[0](a)


@calls(lambda: (np.ones((1, 3)),), lambda: (np.ones((2, 1)),), lambda: (np.ones((2, 3)),))
def an_axis_of_one_has_no_order(a):
    made = np.hstack([a.T, a.T]), np.vstack([a.T, a.T]), np.pad(a.T, 1), np.tile(a.T, 1), np.tile(a.T, (2, 1))
    for each in made:
        each.ravel()[:] = 0
    return made
