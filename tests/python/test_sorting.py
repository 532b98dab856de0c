"""Sorts, medians, quantiles and unique values."""

import numpy as np
import pytest
import threadpoolctl

import thalweg
from agree import difference
from expressions import departures, split

RANDOM = np.random.default_rng(2)
ARGUMENTS = {
    "x": RANDOM.normal(size=101),
    "s": np.array([0.0, np.nan, -np.inf, -0.0, 3, -np.nan, np.inf, 0.0, -5e-324, 3]),
    "m": np.where(RANDOM.random((6, 7)) < 0.1, np.nan, RANDOM.normal(size=(6, 7))),
    "t": RANDOM.normal(size=(3, 4, 5)),
    "k": RANDOM.integers(-128, 128, (9, 8)).astype(np.int8),
    "q": 30,
}

SORTS = """
    np.sort(s); np.sort(s.astype('f4')); np.signbit(np.sort(s, kind='stable')); np.sort(m, 0); np.sort(m.T)
    np.sort(t, None); np.sort(t, 1); np.sort(k); np.sort(k > 0); np.sort(k.astype('u8')); np.sort(x[:0])
    np.sort(x, 1); np.sort(x[0]); (m[::2].sort(0), m); np.argsort(x)[::-1]; np.argsort(s, kind='stable')
    k.argsort(0, stable=True); np.argsort(t.T, 1); np.argsort(t, None); np.argsort(m[:0]); np.unique(s)
    np.unique(s, True, True, True); np.unique(k, return_inverse=True); np.unique(k > 0, return_counts=True)
    np.unique(x[:0], True, True, True); np.isin(k, [3, -7, 300, 12]); np.isin(k.T, k[0], invert=True)
    np.isin(s, s[:4]); np.isin(s, x[:0]); np.isin(q, k); np.isin(k > 0, [True]); np.isin(k, s)
"""

RANKS = """
    np.median(x); np.median(x[1:].astype('f4')); np.median(m, 0); np.median(t.T, 1); np.median(k)
    np.median(t, (0, 2), keepdims=True); np.median(m[:0], 0); np.median(x[x > 9]); np.median(k > 0, 1)
    np.median(t, 3); np.percentile(x, q); np.percentile(m, [0, q, 99.5, 100], 1); np.percentile(k, q, 0)
    np.quantile(t, (0.1, 0.75), (0, 1), keepdims=True); np.percentile(x.astype('f4'), 25)
    np.quantile(x.astype('f4'), [0.333]); np.percentile(x, q + 71); np.quantile(x, s[1])
    np.quantile(x[:0], 0.5)
    np.percentile(s[2:5], [0, 50, 100]); np.nanmedian(m, 1); np.nanmedian(s[1:2]); np.nanpercentile(m, q, 0)
    np.nanquantile(m, [0.2, 1]); np.percentile(x[x > 0], 95); np.quantile(t.T, [0.2, 0.4], 1)
    np.signbit(np.median(s[3:4])); np.signbit(np.nanmedian(-0.0 * t * t, 1))
"""


@pytest.mark.parametrize("cases", [SORTS, RANKS], ids=["sorts", "ranks"])
def test_results_are_exact(cases):
    assert not departures(split(cases), ARGUMENTS)


def everything(a):
    ranks = np.median(a, axis=1), np.percentile(a, [1, 40, 99.9], axis=1)
    return np.sort(a), np.argsort(a, kind="stable"), ranks, np.unique(a, True, True, True)


@pytest.mark.parametrize("dtype", ["f8", "f4", "i2"])
def test_rows_that_are_split_and_shared(dtype):
    compiled = thalweg.native(strict=True)(everything)
    for shape in [(1, 70_001), (5, 3000), (300, 70), *((1003, n) for n in (2, 3, 9, 16, 25, 32, 33, 64))]:
        noise = RANDOM.normal(size=shape)
        # In the last, keys differ only in the bits that make room for positions.
        for values in (noise * 999, noise.round(), noise * 0, np.sort(noise), np.sign(noise) + noise * 1e-13):
            a = values.astype(dtype)
            assert difference(compiled(a), everything(a), 0) is None


def sorted_and_parted(a, k):
    parted = np.partition(a, k)
    return np.sort(a), parted[k], parted[: k + 1].max(), parted[k:].min(), np.sort(parted)


@pytest.mark.parametrize("threads", [2, 5])
def test_threads_share_the_split_of_one_long_row(threads):
    compiled = thalweg.native(strict=True)(sorted_and_parted)
    noise = RANDOM.normal(size=900_001)
    with threadpoolctl.threadpool_limits(threads, "openmp"):
        for a in (noise, noise.round(), np.sort(noise), -np.sort(noise), np.roll(np.sort(noise), 300_000)):
            for k in (0, 9000, 450_000, 700_000, 900_000):
                assert difference(compiled(a, k), sorted_and_parted(a, k), 0) is None


def sort_rows(a):
    return np.sort(a), np.argsort(a, kind="stable")


@pytest.mark.parametrize("dtype", ["f8", "u4", "i2"])
def test_the_network_of_every_length(dtype):
    compiled = thalweg.native(strict=True)(sort_rows)
    for length in range(2, 259):
        a = RANDOM.uniform(0, 999, (35, length)).astype(dtype)
        assert difference(compiled(a), sort_rows(a), 0) is None


def in_loops(a, width):
    out = np.zeros(a.shape)
    for i in range(a.shape[0]):
        for j in range(a.shape[1]):
            window = a[max(i - width, 0) : i + width, j : j + width]
            out[i, j] = np.median(window) + np.sort(a[i])[j] + a[:, j].argsort()[0] + len(np.unique(window))
        out[i].sort()
        out[i] -= np.percentile(out[i], 10 + i)
    return out


def test_sorting_inside_loops():
    compiled = thalweg.native(strict=True)(in_loops)
    a = RANDOM.normal(size=(40, 50))
    for width in (2, 5):
        assert difference(compiled(a, width), in_loops(a, width), 0) is None
