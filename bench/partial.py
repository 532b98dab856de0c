"""Times functions that compile only in parts against the same functions undecorated."""

import argparse
import io
import statistics
import timeit
import warnings

import numpy as np
from scipy import ndimage

import thalweg

sink = io.StringIO()


def nothing_to_gain(a):
    return ndimage.uniform_filter1d(a, 3)


def one_quick_call(a):
    return a.tobytes()[:8]


def around_a_call(a):
    b = ndimage.uniform_filter1d(a * a + 2 * a, 3)
    return np.sqrt(b * b + 1) - a / 2


def short_regions(a):
    b = a * a + 1
    sink.tell()
    return b * 2 - a


def loop_after_print(a):
    print(end="", file=sink)
    total = 0.0
    for i in range(len(a)):
        total += a[i] * a[i]
    return total


def opaque_call_in_a_hot_loop(a):
    total = 0.0
    for i in range(min(len(a), 10_000)):
        total += a[i] * 2 + sink.tell()
    return total


def report(step):
    print(end="", file=sink)
    return step


def helper_in_a_hot_loop(a):
    count = 0
    for i in range(min(len(a), 10_000)):
        if report(i) % 2:
            count += 1
    return count


def stencil_with_progress(a):
    u = a.copy()
    for step in range(10):
        u[1:-1] = 0.25 * (u[2:] + u[:-2]) + 0.5 * u[1:-1]
        if step % 5 == 0:
            print(end="", file=sink)
    return u


PROGRAMS = [
    nothing_to_gain,
    one_quick_call,
    around_a_call,
    short_regions,
    loop_after_print,
    opaque_call_in_a_hot_loop,
    helper_in_a_hot_loop,
    stencil_with_progress,
]


def speedup(plain, size):
    a = np.random.default_rng(0).random(size)
    compiled = thalweg.native(plain)
    for _ in range(3):
        got = compiled(a)
    start = timeit.default_timer()
    want = plain(a)
    count = int(0.01 / (timeit.default_timer() - start)) + 1
    assert np.array_equal(got, want)
    timers = [timeit.Timer("f(a)", globals={"f": f, "a": a}) for f in (plain, compiled)]
    rounds = [[timer.timeit(count) for timer in timers] for _ in range(9 if count > 1 else 3)]
    return statistics.median(theirs / ours for theirs, ours in rounds)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sizes", nargs="*", type=int, default=[100, 10**4, 10**7])
    sizes = parser.parse_args().sizes
    warnings.simplefilter("ignore", thalweg.FallbackWarning)
    print(f"{'Speed against NumPy':28}", *(f"{size:>9}" for size in sizes))
    for plain in PROGRAMS:
        print(f"{plain.__name__:28}", *(f"{speedup(plain, size):8.2f}x" for size in sizes), flush=True)


if __name__ == "__main__":
    main()
