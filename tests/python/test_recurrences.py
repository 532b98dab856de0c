"""Recurrences in the styles that people write them in: each gets its steps, and agrees with NumPy."""

import numpy as np
import pytest

import thalweg
from agree import difference

# Below the strategies' thresholds, in one strip, and across several strips and tiles.
SIZES = [(3, 4), (33, 41), (150, 139)]
CASES = {}


def case(step, make, rtol=0.0, sizes=SIZES):
    """`step` must be in the schedule. With rtol 0 the order of operations must be kept."""

    def mark(function):
        CASES[function.__name__] = (function, step, make, rtol, sizes)
        return function

    return mark


def grid(rng, n, m):
    return (rng.random((n, m)),)


def texts(rng, n, m):
    return rng.integers(0, 4, n).astype(np.uint8), rng.integers(0, 4, m).astype(np.uint8)


def definite(rng, n, _):
    a = rng.random((n, n))
    return (a @ a.T + n * np.eye(n),)


@case("privatise", grid)
def two_way_filter(x):
    forward = np.empty_like(x)
    y = np.empty_like(x)
    forward[:, 0] = x[:, 0]
    for j in range(1, x.shape[1]):
        forward[:, j] = 0.3 * x[:, j] + 0.7 * forward[:, j - 1]
    y[:, -1] = forward[:, -1]
    for j in range(x.shape[1] - 2, -1, -1):
        y[:, j] = 0.3 * forward[:, j] + 0.7 * y[:, j + 1]
    return y


@case("wavefront", lambda rng, n, m: (rng.random((n, m)).astype(np.float32),))
def tridiagonal_systems(d):
    x = np.empty_like(d)
    c = np.empty(d.shape[1], d.dtype)
    for s in range(len(d)):
        c[0] = 0.25
        x[s, 0] = d[s, 0] / 4
        for i in range(1, len(c)):
            c[i] = 1 / (4 - c[i - 1])
            x[s, i] = (d[s, i] - x[s, i - 1]) * c[i]
        for i in range(len(c) - 2, -1, -1):
            x[s, i] -= c[i] * x[s, i + 1]
    return x


@case("spread", lambda rng, n, m: (rng.random(n + m), n))
def lagged_products(x, lags):
    out = np.zeros(lags)
    for k in range(lags):
        for i in range(len(x) - k):
            out[k] += x[i] * x[i + k]
    return out


@case("check_first", lambda rng, n, m: (*texts(rng, n, m), rng.integers(-3, 5, (4, 4))))
def local_alignment(a, b, scores):
    h = np.zeros((len(a) + 1, len(b) + 1), np.int64)
    best = 0
    for i in range(1, len(a) + 1):
        for j in range(1, len(b) + 1):
            match = h[i - 1, j - 1] + scores[a[i - 1], b[j - 1]]
            h[i, j] = max(0, match, h[i - 1, j] - 2, h[i, j - 1] - 2)
            best = max(best, h[i, j])
    return best, h


@case("prune", grid)
def cheapest_path(c):
    d = np.empty_like(c)
    for i in range(c.shape[0]):
        for j in range(c.shape[1]):
            if i == 0 or j == 0:
                d[i, j] = c[i, j] * (i + j)
            else:
                d[i, j] = c[i, j] + min(d[i - 1, j], d[i, j - 1])
    return d


@case("wavefront", grid)
def relaxation(u):
    change = 0.0
    for i in range(1, u.shape[0] - 1):
        for j in range(1, u.shape[1] - 1):
            old = u[i, j]
            u[i, j] = 0.25 * (u[i - 1, j] + u[i + 1, j] + u[i, j - 1] + u[i, j + 1])
            change = max(change, abs(u[i, j] - old))
    return change


@case("wavefront", grid)
def error_diffusion(x):
    for i in range(x.shape[0] - 1):
        for j in range(1, x.shape[1] - 1):
            error = x[i, j] - (1.0 if x[i, j] > 0.5 else 0.0)
            x[i, j] -= error
            x[i, j + 1] += error * 0.5
            x[i + 1, j - 1] += error * 0.25
            x[i + 1, j] += error * 0.25


@case("roll_diagonally", texts, sizes=[*SIZES, (800, 66)])
def edit_distance(a, b):
    last = np.arange(len(b) + 1)
    row = np.zeros_like(last)
    for i in range(len(a)):
        row[0] = i + 1
        for j in range(len(b)):
            row[j + 1] = min(last[j + 1] + 1, row[j] + 1, last[j] + (a[i] != b[j]))
        last, row = row, last
    return last, row


@case("roll_diagonally", lambda rng, n, m: (rng.random(n), rng.random(m)))
def time_warping(x, y):
    start = np.full(len(y) + 1, np.inf)
    start[0] = 0
    last = start
    for value in x:
        row = np.full(len(y) + 1, np.inf)
        for j in range(1, len(y) + 1):
            row[j] = abs(value - y[j - 1]) + min(last[j], last[j - 1], row[j - 1])
        last = row
    return last, start


@case("turn_rows", definite, sizes=[(3, 0), (33, 0), (50, 0)])
def cholesky_in_loops(a):
    low = np.zeros_like(a)
    for i in range(len(a)):
        for j in range(i + 1):
            total = 0.0
            for k in range(j):
                total += low[i, k] * low[j, k]
            low[i, j] = np.sqrt(a[i, i] - total) if i == j else (a[i, j] - total) / low[j, j]
    return low


@case("start_sums", definite, rtol=1e-13)
def cholesky_by_columns(a):
    for j in range(len(a)):
        a[j, j] = np.sqrt(a[j, j] - np.sum(a[j, :j] ** 2))
        for i in range(j + 1, len(a)):
            a[i, j] = (a[i, j] - np.sum(a[i, :j] * a[j, :j])) / a[j, j]


@case("cut_reversed", definite, rtol=1e-13)
def back_substitution(u):
    x = np.ones(len(u))
    for i in range(len(u) - 1, -1, -1):
        x[i] = (x[i] - u[i, i + 1 :] @ x[i + 1 :]) / u[i, i]
    return x


@case("carve", lambda rng, n, _: (rng.random((n, n)) - 0.01,))
def shortest_paths(d):
    for k in range(len(d)):
        d[:] = np.minimum(d, d[:, k, None] + d[k])


@case("tabulate_bits", lambda rng, n, m: (rng.integers(0, 256, n * m).astype(np.uint8), 0xEDB88320))
def checksum(data, polynomial):
    crc = 0xFFFFFFFF
    for byte in data:
        crc ^= int(byte)
        for _ in range(8):
            crc = (crc >> 1) ^ polynomial if crc & 1 else crc >> 1
    return crc


@case("roll_diagonally", texts)
def padded_subsequence(a, b):
    last, now = np.full(len(b) + 3, 7), np.full(len(b) + 3, 9)
    for i in range(len(a)):
        now[:] = 0
        for j in range(1, len(b) + 1):
            now[j] = last[j - 1] + 1 if a[i] == b[j - 1] else max(last[j], now[j - 1])
        last, now = now, last
    return last, now


@pytest.mark.parametrize("name", CASES)
def test_is_scheduled_and_agrees(name):
    function, step, make, rtol, sizes = CASES[name]
    compiled = thalweg.native(strict=True)(function)
    for size in reversed(sizes):
        arguments, expected = (make(np.random.default_rng(1), *size) for _ in range(2))
        assert difference(compiled(*arguments), function(*expected), rtol) is None
        assert difference(arguments, expected, rtol) is None
    assert f" {step}(" in compiled.schedule(*make(np.random.default_rng(1), *sizes[-1]))


def test_a_bad_score_index_is_the_first_one():
    a, b, scores = CASES["local_alignment"][2](np.random.default_rng(1), 60, 70)
    a[30], b[50] = 7, 9
    with pytest.raises(IndexError, match="index 9 is out of bounds for axis 1"):
        thalweg.native(strict=True)(local_alignment)(a, b, scores)


def knapsack(weights, values, capacity):
    best = np.zeros(capacity + 1, values.dtype)
    for i in range(len(weights)):
        for c in range(capacity, weights[i] - 1, -1):
            best[c] = max(best[c], best[c - weights[i]] + values[i])
    return best


@pytest.mark.parametrize("dtype", [np.int32, np.int64])
def test_a_descending_knapsack_is_vectorised(dtype):
    weights, values = np.random.default_rng(1).integers(0, 40, (2, 30)).astype(dtype)
    compiled = thalweg.native(strict=True)(knapsack)
    assert difference(compiled(weights, values, 203), knapsack(weights, values, 203), 0) is None
    assert str(compiled.explain(weights, values, 203)).count(" lanes") >= 1
    weights[3] = -2
    with pytest.raises(IndexError):
        compiled(weights, values, 203)


def growing_scratch(x):
    n, m = x.shape
    y = np.zeros((n, m))
    for i in range(n):
        for t in range(1, 5 + m // 20):
            w = np.empty(t + m)
            w[0] = 1.0
            for j in range(1, m):
                w[j] = w[j - 1] * 0.5 + x[i, j]
            for j in range(1, m):
                y[i, j] += y[i, j - 1] * 0.25 + w[m - j]
    return y


def test_scratch_may_grow_with_an_inner_loop():
    x = np.random.default_rng(1).random((40, 50))
    assert difference(thalweg.native(strict=True)(growing_scratch)(x), growing_scratch(x), 0) is None


def discounted_paths(count, steps):
    out = np.empty(count)
    for p in range(count):
        w = np.empty(steps)
        w[0] = p
        for t in range(1, steps):
            w[t] = w[t - 1] * 0.5 + p
        s = 0.0
        for t in range(steps - 1, -1, -1):
            s = s * 0.5 + w[t]
        out[p] = s
    return out


def test_rows_run_together_only_while_their_scratch_is_short():
    compiled = thalweg.native(strict=True)(discounted_paths)
    for steps in (50, 20_000):
        assert difference(compiled(9, steps), discounted_paths(9, steps), 0) is None
    before, spread, _ = compiled.schedule(9, 50).partition(" spread(")
    assert spread
    assert any(" specialise(" in line and "steps" in line for line in before.splitlines())
