"""Loops that keep a running best, which must pick the iteration that CPython picks."""

import math

import numpy as np
import pytest

import agree
import thalweg
from agree import calls


def series(n, seed, kind):
    rng = np.random.default_rng(seed)
    values = rng.integers(-3, 4, n).astype(float) if kind != "distinct" else rng.standard_normal(n)
    if kind == "odd":
        values = rng.choice([np.nan, np.inf, 0.0, -0.0, 1.0], n)
    if kind == "hopeless":
        values = rng.choice([np.nan, np.inf], n)
    return values


SERIES = [
    lambda n=n, kind=kind: (series(n, n, kind),)
    for n in (0, 1, 7, 31, 32, 33, 100, 5000, 70_000)
    for kind in ("distinct", "ties", "odd", "hopeless")
]
SHORT = SERIES[4:28]


@calls(*SERIES)
def lowest(x):
    best, arg = np.inf, -1
    for i in range(len(x)):
        if x[i] < best:
            best, arg = x[i], i
    return best, arg, math.copysign(1.0, best)


@calls(*SERIES)
def highest_from_an_integer(x):
    best, arg, before = 0, -1, 0.0
    for i in range(1, len(x)):
        if x[i] == 3:
            continue
        if x[i - 1] != 1 and 2 * x[i] > best:
            best, arg, before = 2 * x[i], i, x[i - 1]
    return best, arg, before


@calls(*SERIES)
def last_of_equals(x):
    best, arg = np.inf, -1
    for i in range(len(x)):
        if x[i] <= best:
            best, arg = x[i], i
    return arg


@calls(*SERIES)
def last_allowed(x):
    best, arg = -np.inf, -1
    for i in range(1, len(x)):
        if x[i - 1] != 1 and -x[i] >= best:
            best, arg = -x[i], i
    return arg, math.copysign(1.0, best)


@calls(*[lambda n=n: (series(n * n, n, "distinct").reshape(n, n),) for n in (1, 2, 9, 70)])
def shortest_paths(weights):
    n = len(weights)
    distance = np.full(n, np.inf)
    distance[0] = 0
    done = np.zeros(n, np.bool_)
    previous = np.full(n, -1)
    for _ in range(n):
        u, best = -1, np.inf
        for v in range(n):
            if not done[v] and distance[v] < best:
                u, best = v, distance[v]
        if u < 0:
            break
        done[u] = True
        for v in range(n):
            if weights[u, v] > -0.1 and distance[u] + weights[u, v] < distance[v]:
                distance[v] = distance[u] + weights[u, v]
                previous[v] = u
    return distance, previous


@calls(*SERIES)
def records(x):
    best, count, previous = np.inf, 0, np.inf
    for i in range(len(x)):
        if x[i] < best:
            previous = best
            best = x[i]
            count += 1
    return count, previous


@calls(*SERIES)
def position_only(x):
    arg = 0
    for i in range(1, len(x)):
        if x[i] > x[arg]:
            arg = i
    return arg


@calls(*[lambda start=start: (series(50, 1, "ties"), start) for start in (0, -1, -50, -51, 49, 50)])
def position_from_anywhere(x, start):
    arg = start
    for i in range(len(x)):
        if x[i] < x[arg]:
            arg = i
    return arg


@calls(*SHORT)
def selection_sort(x):
    for i in range(len(x)):
        least = i
        for j in range(i + 1, len(x)):
            if x[j] < x[least]:
                least = j
        x[i], x[least] = x[least], x[i]
    return np.signbit(x)


@calls(*SHORT)
def partition(x):
    best = np.full(len(x), np.inf)
    best[0] = 0
    previous = np.zeros(len(x), np.int64)
    for end in range(1, len(x)):
        for start in range(end):
            cost = best[start] + (x[end] - x[start]) / (end - start)
            if cost < best[end]:
                best[end] = cost
                previous[end] = start
    return best, previous


@calls(*SHORT)
def best_among_its_candidates(x):
    middle = len(x) // 2
    for i in range(len(x)):
        if x[i] - 1 < x[middle]:
            x[middle] = x[i] - 1


@calls(*[lambda top=top: (np.arange(90) * 7 % top, np.arange(60, dtype=np.int32) % 9) for top in (60, 64)])
def through_indices(indices, weights):
    best, arg = weights[0], -1
    for i in range(len(indices)):
        if weights[indices[i]] > best:
            best, arg = weights[indices[i]], i
    return best, arg


@calls(*SHORT)
def signs(x):
    total = 0
    for i in range(len(x)):
        for j in range(i):
            if x[j] > x[i]:
                total += 1
            elif x[j] < x[i]:
                total -= 1
    return total


@calls(
    *[
        lambda n=n, low=low: (series(200, 2, "distinct"), np.linspace(low, 1.2, n))
        for n in (0, 3, 50)
        for low in (0.1, -2.0)
    ],
    rtol=1e-12,
)
def grid_search(x, rates):
    scores = np.zeros(len(rates))
    best, best_rate, skipped = -np.inf, 0.0, 0
    for j in range(len(rates)):
        if rates[j] > 1:
            skipped += 1
            continue
        floor = 1 - rates[j]
        level, score = 1.0, 0.0
        for value in x:
            score -= math.log(level) + value * value / level
            level = floor + rates[j] * value * value
        scores[j] = score + floor
        if score > best:
            best, best_rate = score, rates[j]
    return scores, best_rate, skipped


@calls(*[lambda bins=bins: (np.arange(24_000).reshape(1000, 24) ** 2 % 11, bins) for bins in (10, 11, 500)])
def fullest_bin(binned, bins):
    best, where = 0.0, 0
    for column in range(binned.shape[1]):
        counts = np.zeros(bins)
        for i in range(len(binned)):
            counts[binned[i, column]] += i
        for b in range(bins):
            if counts[b] > best:
                best, where = counts[b], column * bins + b
    return best, where


CASES = [value for value in list(vars().values()) if hasattr(value, "case")]


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize("function", CASES, ids=lambda function: function.__name__)
def test_agrees_with_cpython(function):
    assert agree.check(function, thalweg.native) is None


@pytest.mark.parametrize(
    "function", [lowest, last_allowed, highest_from_an_integer, position_only, partition]
)
def test_the_winner_is_found_first(function):
    assert "the best iteration is found first" in thalweg.native(function).explain(np.ones(100))


def test_work_after_a_continue_runs_ahead():
    assert "runs ahead" in thalweg.native(grid_search).explain(np.ones(100), np.ones(50))


def test_a_pivot_may_come_from_data():
    assert "either side of its pivot" in thalweg.native(shortest_paths).explain(np.ones((9, 9)))
