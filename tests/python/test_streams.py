"""Loops of masked reductions, pointwise time loops, divergent loops and narrow reductions."""

import math
import warnings

import numpy as np
import pytest

import thalweg
from agree import difference, outcome

RANDOM = np.random.default_rng(6)


def agrees(function, remark, *calls, rtol=0.0):
    compiled = thalweg.native(strict=True)(function)
    assert remark in compiled.explain(*calls[0])
    for arguments in calls:
        with warnings.catch_warnings(action="ignore"):
            want, want_error = outcome(function, arguments)
        got, error = outcome(compiled, arguments)
        assert repr(error) == repr(want_error)
        assert difference(got, want, rtol) is None


def binned(x, y, edges):
    means, counts = np.zeros(len(edges) - 1), np.zeros(len(edges) - 1, np.int64)
    for i in range(len(edges) - 1):
        inside = (edges[i] <= x) & (x < edges[i + 1])
        means[i], counts[i] = y[inside].mean(), inside.sum()
    return means, counts


def test_data_go_to_their_bins_whatever_the_edges():
    x, y = RANDOM.integers(-40, 400, 5000) / 8, RANDOM.normal(size=5000)
    x[:4], y[7] = [np.nan, np.inf, -np.inf, -0.0], np.inf
    even = np.arange(41.0)
    open_ended = np.array([-np.inf, *even[1:-1], np.inf])
    others = [open_ended, even**3 / 1000, even // 3, even[::-1].copy(), np.where(even == 9, np.nan, even)]
    calls = [(x, y, edges) for edges in [even, *others, even * 0, even[:3].copy()]]
    agrees(binned, "own bins", *calls, rtol=1e-14)


def test_a_bin_is_summed_as_accurately_as_pairwise():
    y = np.full(2_000_000, 0.1)
    means, _ = thalweg.native(strict=True)(binned)(y * 0, y, np.arange(33.0))
    assert means[0] == pytest.approx(0.1, rel=4e-16)


def spans(x, groups, count):
    out = np.empty(count)
    for group in range(count):
        out[group] = x[groups == group].std() + x[groups == group].max()
    return out


def test_an_empty_group_still_raises():
    x, groups = RANDOM.normal(size=3000), RANDOM.integers(-2, 24, 3000)
    agrees(spans, "own bins", (x, groups, 20), (x, groups, 30), rtol=1e-14)


def escape(c, steps, limit):
    z, last = c.copy(), np.zeros(c.shape, np.int64)
    for step in range(steps):
        inside = np.abs(z) < limit
        last[inside] = step
        z[inside] = z[inside] * z[inside] + c[inside]
    return z, last


@pytest.mark.parametrize("dtype", [np.complex64, np.complex128])
def test_magnitudes_near_the_limit_compare_as_in_numpy(dtype):
    circle = 2 * np.exp(1j * RANDOM.uniform(0, 7, 400))
    odd = [complex(np.inf, np.nan), complex(np.nan, 1), 1e30 + 1e30j, 1e-30j, 0, 2]
    c = np.concatenate([circle, circle * RANDOM.random(400), odd]).astype(dtype)
    limits = [2.0, 0.0, 1e-29, 2e30, -2.0, math.nan]
    agrees(escape, "stops changing", (c, 30, 2.0), (c, 0, 2.0), *[(c, 1, limit) for limit in limits])


def oscillate(x, v, steps):
    for _ in range(steps):
        x, v = x + 0.1 * v, v - 0.1 * x
    return x, v


def test_rebound_arrays_step_in_registers():
    x, v = RANDOM.normal(size=(2, 77))
    agrees(oscillate, "in registers", (x, v, 9), (x, v, 1), (x, v, 0))
    assert thalweg.native(strict=True)(oscillate)(x, v, 0)[0] is x


def hailstones(starts, most, table):
    out = np.zeros(len(starts), np.int64)
    for i in range(len(starts)):
        x = int(starts[i])
        for step in range(most):
            if x == 1:
                break
            x = 3 * x + 1 if x % 2 else x // 2
        out[i] = table[step] // (x - 5)
    return out


def test_a_loop_with_break_runs_on_vectors_and_raises_the_first_error():
    starts, table = np.arange(1, 90), np.arange(200) * 7
    calls = [(starts, 200, table), (starts, 200, table[:20]), (starts[10:], 4, table), (starts, 0, table)]
    compiled = thalweg.native(strict=True)(hailstones)
    assert "vectorised," in compiled.explain(*calls[0])
    for arguments in calls:
        with warnings.catch_warnings(action="ignore"):
            want, want_error = outcome(hailstones, arguments)
        got, error = outcome(compiled, arguments)
        assert str(error) == str(want_error)
        assert difference(got, want, 0) is None


def tallies(k, start):
    counts, shifted = np.zeros(7), np.full(7, start)
    for i in range(len(k)):
        counts[k[i] % 7] += 1
    for i in range(len(k)):
        shifted[k[i] % 7] += 1
    return counts, shifted


def test_a_float_histogram_is_parallel_only_while_it_is_exact():
    k = RANDOM.integers(0, 100, 200_000)
    agrees(tallies, "not parallel: an iteration reads shifted", (k, 2.0**53), (k, 0.1))
    assert "reads counts" not in thalweg.native(strict=True)(tallies).explain(k, 0.1)


def positions(a):
    return a.argmax(), a.argmin(axis=1), a[0].argmin()


@pytest.mark.parametrize("dtype", [np.uint8, np.int16, np.float32, np.float64])
def test_the_first_extreme_is_found_in_any_block(dtype):
    a = RANDOM.integers(1, 100, (3, 40000)).astype(dtype)
    late, level = a.copy(), np.zeros_like(a)
    late[:, [25000, 39999]], late[1:, [30001, 30002]] = 0, 120
    calls = [(a,), (late,), (level,), (a[:, :5].copy(),)]
    if a.dtype.kind == "f":
        holes = late.copy()
        holes[:, [33333, 38000]] = np.nan
        calls += [(holes,), (level + np.inf,)]
    agrees(positions, "then its position", *calls)


def exponential(x):
    return np.exp(x)


@pytest.mark.parametrize(("dtype", "reach"), [(np.float32, 110), (np.float64, 760)])
def test_exp_is_within_two_ulp(dtype, reach):
    odd = [np.nan, np.inf, -np.inf, 0.0, -0.0, 1e-30, 1e30, -1e30]
    x = np.concatenate([RANDOM.uniform(-reach, reach, 100_000), RANDOM.normal(size=100_000), odd]).astype(
        dtype
    )
    got = thalweg.native(strict=True)(exponential)(x)
    with warnings.catch_warnings(action="ignore"):
        exact = np.exp(x.astype(np.longdouble))
        want = exact.astype(dtype)
    finite = np.isfinite(want)
    np.testing.assert_array_equal(got[~finite], want[~finite])
    assert (np.abs(got[finite] - exact[finite]) <= 2 * np.spacing(want[finite])).all()


def test_a_stencil_that_reads_ahead_in_place_keeps_its_order_at_any_alignment():
    def smooth(v):
        for j in range(len(v) - 2):
            v[j] = v[j] + 2 * v[j + 1] + v[j + 2]

    compiled = thalweg.native(strict=True)(smooth)
    assert "lanes" in compiled.explain(np.zeros(3000))
    for start in range(8):
        v = RANDOM.normal(size=3000)[start:]
        want = np.concatenate([v[:-2] + 2 * v[1:-1] + v[2:], v[-2:]])
        compiled(v)
        np.testing.assert_array_equal(v, want)
