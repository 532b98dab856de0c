"""Functions that compile only in parts. Each takes `log`, which nothing can compile, and an array."""

import contextlib
import sys
import warnings
import weakref
from operator import call as opaque

import numpy as np

counter = 0


def regions(count):
    """Marks a case, which must have at least so many compiled regions."""

    def mark(function):
        function.regions = count
        return function

    return mark


@regions(2)
def within_an_expression(log, a):
    return (a * a + 1) * log(a * 2 - 3) - log(a) / 4


@regions(1)
def a_call_changes_an_earlier_operand(log, a):
    return (a * 2 + 1) + log.doubled(a) + a


@regions(1)
def an_update_reads_its_target_first(log, a):
    a[1] += log.doubled(a)[0]
    a[log(2) :] *= log(a)[2:] * 2 + 1
    log.total = 1
    log.total += log.counted()
    return log.total


@regions(1)
def tests_are_asked_once(log, a):
    b = a * a + 1
    if log.truth(True) and log.truth(False):
        return None
    if not (log.truth(False) or log.truth(True)):
        return None
    return b if log.truth(1) else log(a)


@regions(2)
def loops_are_left_from_regions(log, a):
    for i in range(9):
        log(i)
        b = a * i + 1
        if b[1] == 3:
            continue
        if b[1] > 5:
            break
        log(b)
    else:
        log("never")
    while log(b).max() < 500:
        b = b * 2 + 1
        for j in range(len(b)):
            if b[j] > 200:
                return i, j, b
    return None


@regions(1)
def an_inner_else_leaves_the_outer_loop(log, a):
    for i in range(5):
        log(i)
        for j in range(len(a)):
            if a[j] > 2 * i:
                break
        else:
            break
    return i, j


@regions(2)
def a_variable_may_stay_unbound(log, a):
    log(0)
    for i in range(len(a)):
        if a[i] > 1e9:
            found = i
    log(1)
    for x in a[:0]:
        log = x
    log(2)
    return found


@regions(1)
def a_variable_may_keep_its_object(log, a):
    best = marker = object()
    for x in a:
        if x > 1e9:
            best = x
    log(0)
    return best is marker


@regions(1)
def an_unbound_variable_may_go_unread(log, a):
    if log(False):
        weight = 2
    total = 0.0
    for i in range(len(a)):
        if i > 0:
            total += a[i] - previous  # noqa: F821
        if a[i] < -1:
            total *= weight
        previous = a[i]  # noqa: F841
    return total


@regions(1)
def deleted_variables_are_gone(log, a):
    b = log(a) + 1
    c = b * b + 2
    del b
    log(c)
    try:
        return b  # noqa: F821
    except UnboundLocalError:
        return c


@regions(1)
def lists_and_arrays_keep_their_identity(log, a):
    given = log([1.0, 2.0])
    same, b = given, a
    c = a * a + given[0]
    first = []
    second = first
    d = c
    log(0)
    for x in a:
        same.append(x * 2)
        second.append(x)
    log(given)
    return same is given, b is a, d is c, first is second, first


@regions(1)
def lists_are_built_in_a_region(log, a):
    limits = log([1.0, 3.0])
    low, high = [], []
    for x in a:
        if x < limits[0]:
            low.append(x)
        if x > limits[1]:
            high.append(x)
    log(low)
    return low, high, limits


@regions(1)
def containers_are_changed_in_place(log, a):
    items, table = log([1.0]), log({"k": 1.0})
    same_items, same_table = items, table
    log(0)
    b = a * a + 1
    items += [b[1]]
    items *= 2
    items[0] = b[2]
    table["k"] += b[3]
    other = table
    return same_items, same_table, items is same_items, other is table


@regions(1)
def an_error_has_its_own_message(log, a):
    try:
        return (a * a + 1)[log(7)] * a + a
    except IndexError as error:
        log(str(error))
    try:
        return (log(a) * 2 + 1).reshape(4)
    except ValueError as error:
        return str(error)


@regions(0)
def random_numbers_are_drawn_once(log, a):
    rng, i = log.keep(np.random.default_rng(1)), log(7)
    with contextlib.suppress(IndexError):
        b = rng.random(5) * a + 1
        log(b[i])
    return rng.random()


@regions(0)
def warnings_are_caught(log, a):
    with warnings.catch_warnings(action="error"):
        try:
            return 1 / (a * a) + 1
        except RuntimeWarning:
            return log("caught")


@regions(1)
def views_stay_views(log, a):
    b = a * 2 + 1
    v = b[1:]
    log.doubled(v)
    return b


@regions(1)
def a_handler_sees_earlier_assignments(log, a):
    total = stage = 0
    try:
        log(0)
        stage = 1
        for i in range(len(a) + 1):
            total += a[i] * 2
        stage = 2
    except IndexError as error:
        log((stage, i, total, type(error).__name__))
    finally:
        log(stage)
    return total


@regions(1)
def writes_before_an_error_happen_once(log, a):
    done = 0
    with contextlib.suppress(IndexError):
        for i in range(len(a) + 1):
            a *= a[0] + 2
            a += 1
            done = a[i]
    return done


@regions(1)
def finally_sees_a_return(log, a):
    try:
        b = a * 2 + 1
        return b * b
    finally:
        log(b)


@regions(2)
def closures_see_and_change_variables(log, a):
    scale = 1.0

    def bump():
        nonlocal scale
        scale += 1
        return log(scale)

    late = log.keep(lambda: b)
    b = a * scale + 1
    c = scale * bump() + scale * a * late()
    return c


@regions(1)
def a_nested_function_is_compiled_in_each_call(log, a):
    def term(x):
        return x * k

    k = log(2)
    total = 0.0
    for x in a:
        total += term(x)
    return total, term.__qualname__


@regions(1)
def a_closure_reads_what_a_region_assigns(log, a):
    k = 1
    get = log.keep(lambda: k)
    k = 5
    return a * get() + 1


@regions(1)
def globals_are_assigned(log, a):
    global counter
    counter = 0
    b = a * a + counter
    counter += log(2)
    return b * counter + 1


@regions(0)
def locals_are_looked_at(log, a):
    b = a * 2 + 1
    c = b * b
    return sorted(locals()), eval("c")


class Base:
    def scaled(self, a):
        return a * 3


class Derived(Base):
    def __init__(self, log):
        self.__log, self.__weight = log, 4

    def scaled(self, a):
        b = self.__log(a) * self.__weight + 1
        return super().scaled(b) * b - 2


@regions(1)
def methods_use_super_and_private_names(log, a):
    return log.keep(Derived)(log).scaled(a)


def noisy(log, a, depth=2):
    b = log(a) * 2 + 1
    return b if depth == 0 else noisy(log, b, depth - 1)


@regions(1)
def helpers_are_split_too(log, a):
    return noisy(log, a)


@regions(1)
def a_generator(log, a):
    for i in range(3):
        sent = yield a * i + 1
        log(sent)


@regions(1)
def the_frame_is_the_functions_own(log, a):
    b = a * a + 1
    return log.caller(), b


@regions(2)
def temporaries_are_let_go(log, a):
    alive = log.keep([])
    watch = log.keep(lambda x: alive.append(weakref.ref(x)))
    b = log(a).copy()
    watch(b)
    b = b * 2 + 1
    watch(log(0) + (a * a + 1))
    watch(a * a - 1)
    return b, [each() is None for each in alive]


@regions(1)
def an_integer_outgrows_a_region(log, a):
    log(0)
    n = 1
    for _ in range(len(a)):
        n *= 10**6
    return log(n)


@regions(1)
def float_errors_are_raised(log, a):
    b = a * 2 - 2
    try:
        with np.errstate(divide="raise"):
            return 1 / b + 1
    except FloatingPointError:
        return log("raised")


@regions(1)
def types_change_between_iterations(log, a):
    results = []
    for make in (np.array, np.ma.array, np.flip, np.float32, np.array):
        b = log.keep(make)(a[:1])
        results.append(repr(b * b + 1))
    return results


@regions(2)
def other_statements(log, a):
    import math as m

    class Box:
        size = len(a)

    match log((1, 2)):
        case (x, y) if x < y:
            b = a * x + y
    if (n := log(3)) > 2:
        b = b * n + m.pi
    return {"b": b, "name": Box.__qualname__, "text": f"{b[0]:.1f}", **log({"size": Box.size})}


class Log:
    def __init__(self):
        self.entries = []

    def __call__(self, value):
        self.entries.append(opaque(repr, value))
        return value

    def keep(self, value):
        opaque(repr, value)
        return value

    def doubled(self, a):
        np.multiply(self(a), 2, out=a)
        return a

    def counted(self):
        self.total = self(100)
        return 1

    def caller(self):
        frame = sys._getframe(1)
        return frame.f_code.co_name, frame.f_lineno

    def truth(self, value):
        return type("Truth", (), {"__bool__": lambda _: bool(self(value))})()
