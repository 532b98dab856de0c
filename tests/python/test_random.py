"""The order, state and locks of np.random. The catalogue has each distribution's arguments."""

import threading
import time
import warnings

import numpy as np
import pytest

import thalweg
from agree import difference, outcome
from expressions import define

strict = thalweg.native(strict=True)
SHARED = np.random.default_rng(5)
draw_shared = SHARED.normal


def assert_agrees(function, make, native=strict):
    """`make` gives fresh arguments, with a generator first. Its next draws tell its state."""
    results = []
    for each in (function, native(function)):
        arguments = make()
        value, error = outcome(each, arguments)
        rest = [each for each in arguments if isinstance(each, np.ndarray)]
        after = arguments[0].standard_normal(3), arguments[0].bytes(12)
        results.append((value, type(error), rest, after))
    assert not difference(results[1], results[0], 0), error


def mixed(rng, n):
    return rng.integers(0, 9, n, np.int32), rng.random(), rng.random(n, np.float32), rng.normal(size=n)


def mixed_legacy(state):
    return state.randn(3), state.randint(9), state.rand()


@pytest.mark.parametrize("kind", ["PCG64", "PCG64DXSM", "MT19937", "Philox", "SFC64"])
def test_every_bit_generator(kind):
    bits = getattr(np.random, kind)
    assert_agrees(mixed, lambda: (np.random.Generator(bits(1)), 701))
    assert_agrees(mixed_legacy, lambda: (np.random.RandomState(bits(1)),))


def unused_draws(rng, a):
    rng.random()
    rng.normal(size=a.shape)
    for _ in range(len(a)):
        rng.integers(9)
    return 0


def against_the_memory_order(rng, a):
    for j in range(a.shape[1]):
        for i in range(a.shape[0]):
            a[i, j] = rng.random()


def loops_that_could_fuse_or_split(rng, a):
    b = np.empty_like(a)
    for i in range(len(a)):
        a[i, 0] = rng.random()
    for i in range(len(a)):
        b[i] = a[i] * rng.normal()
        a[i, 1] = rng.exponential()
    return b, rng.random(a.shape).T + rng.random(a.shape[0])


def used_twice_or_in_part(rng, a):
    noise = rng.normal(size=a.shape[1])
    return a + noise, noise * noise, rng.random(a.size)[:3], rng.random() - rng.random()


def conditional_draws(rng, a):
    count = 0
    for i in range(a.size):
        if rng.random() < 0.5 and rng.random() < 0.5:
            count += rng.poisson(3) if i % 2 else 1
    while rng.random() < 0.99:
        count += 1
    return count


def raises_midway(rng, a):
    for i in range(len(a) + 5):
        a[i, 0] = rng.normal()
    return rng.random()


def bad_parameter_midway(rng, a):
    for i in range(len(a)):
        a[i] = rng.normal(0, 20 - i)


def own_generators(rng, a):
    for i in range(len(a)):
        own = np.random.default_rng(i)
        a[i] = own.normal(size=a.shape[1]) + own.random()
    own = np.random.default_rng(3)
    for i in range(len(a)):
        a[i, 0] = (own if i % 3 else rng).random()


ORDERED = [
    unused_draws,
    against_the_memory_order,
    loops_that_could_fuse_or_split,
    used_twice_or_in_part,
    conditional_draws,
    raises_midway,
    bad_parameter_midway,
    own_generators,
]


@pytest.mark.parametrize("function", ORDERED)
def test_draws_keep_their_order(function):
    assert_agrees(function, lambda: (np.random.default_rng(0), np.ones((300, 400))))


def test_generators_that_share_their_bits():
    def alternate(first, second, a):
        for i in range(len(a)):
            a[i] = first.random() - second.random()

    def shared():
        bits = np.random.MT19937(1)
        return np.random.Generator(bits), np.random.RandomState(bits), np.empty(99)

    compiled = strict(alternate)
    for make in (lambda: (np.random.default_rng(1), np.random.RandomState(1), np.empty(99)), shared):
        assert_agrees(alternate, make, lambda _: compiled)


def test_globals_and_bound_methods():
    def function(_):
        return SHARED.random(), draw_shared(1, 2), np.random.randn(3)

    def make():
        SHARED.bit_generator.state = np.random.PCG64(7).state
        np.random.seed(3)
        np.random.randn()
        return (SHARED,)

    assert_agrees(function, make)
    assert_agrees(function, lambda: (make(), np.random.mtrand._rand)[1:])


def test_the_global_bit_generator_may_be_replaced():
    def function():
        np.random.seed(1)
        return np.random.rand(2)

    compiled, before = thalweg.native(function), np.random.get_bit_generator()
    assert not difference(compiled(), function(), 0)
    np.random.set_bit_generator(np.random.PCG64(0))
    try:
        with warnings.catch_warnings(action="ignore"):
            assert not difference(compiled(), function(), 0)
    finally:
        np.random.set_bit_generator(before)


# Parameters on each side of the thresholds between the methods.
LEGACY_PATHS = """
    standard_gamma(u); standard_gamma(u * 50); beta(u, u[::-1]); beta(u / 999, 1e-3); beta(u * 3, 2)
    f(u * 9, 3)
    standard_t(u * 9); noncentral_chisquare(u * 2, u[::-1] * 30); noncentral_f(u * 2, 3, 2); wald(u, 2)
    vonmises(u * 9 - 4, 1e-9 / (u * u * u * u * u * u)); negative_binomial(u * 9, 0.3); geometric(u)
    zipf(1.2 + u); logseries(u)
    binomial(k, u); binomial(k * 999, u); binomial(10**5, 0.4, k.shape)
    hypergeometric(k, k[::-1], k // 2 + 1)
    hypergeometric(k, k[::-1], k); pareto(u * 5); weibull(u * 5); power(u * 5); rayleigh(u); lognormal(u)
"""


def test_long_legacy_streams():
    calls = [f"r.{each.strip()}" for line in LEGACY_PATHS.strip().splitlines() for each in line.split(";")]
    source = np.random.default_rng(0)
    inputs = source.uniform(0.01, 0.99, 50_000), source.integers(1, 200, 50_000)
    assert_agrees(
        define(f"def f(r, u, k):\n    return {', '.join(calls)}\n"),
        lambda: (np.random.RandomState(1), *inputs),
    )


def test_an_overflow_does_not_draw_twice():
    def function(rng, n):
        total = int(rng.integers(2, 9))
        for _ in range(n):
            total *= 1000
        return total

    rng, expected = np.random.default_rng(0), np.random.default_rng(0)
    with warnings.catch_warnings(action="ignore"):
        value, error = outcome(thalweg.native(function), (rng, 9))
    assert function(expected, 9) == value or isinstance(error, OverflowError)
    assert rng.bit_generator.state == expected.bit_generator.state


def test_a_call_waits_for_the_lock_and_gives_it_back():
    compiled = strict(lambda rng, scale: rng.normal(0, scale))
    rng, results = np.random.default_rng(0), []
    with pytest.raises(ValueError, match="scale"):
        compiled(rng, -1.0)
    compiled(rng, 1.0)
    thread = threading.Thread(target=lambda: results.append(compiled(rng, 1.0)), daemon=True)
    with rng.bit_generator.lock:
        thread.start()
        time.sleep(0.1)
        assert not results
    thread.join(30)
    assert results == [np.random.default_rng(0).normal(size=2)[1]]


def test_threads_share_a_generator():
    compiled = strict(lambda first, second: (first.random(50_000), second.random())[0])
    one, other, parts = np.random.default_rng(0), np.random.default_rng(1), []

    def work(first, second):
        parts.extend([compiled(first, second) for _ in range(10)])

    threads = [
        threading.Thread(target=work, args=pair, daemon=True) for pair in [(one, other), (other, one)] * 2
    ]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join(60)
    assert len(np.unique(parts)) == 40 * 50_000
    assert one.random() == np.random.default_rng(0).random(20 * 50_001 + 1)[-1]
