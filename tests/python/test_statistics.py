"""Histograms, searches, covariances and np.linalg."""

import numpy as np
import pytest

import thalweg
from agree import difference
from expressions import define, departures, split

RANDOM = np.random.default_rng(1)
SQUARES = RANDOM.normal(size=(3, 5, 5))
ARGUMENTS = {
    # Tenths fall on edges, where only NumPy's own rounding gives the same bin.
    "x": RANDOM.integers(-30, 31, 500) / 10,
    "w": RANDOM.integers(-8, 8, 500) / 8,
    "u": RANDOM.integers(0, 256, (20, 30)).astype(np.uint8),
    "k": RANDOM.integers(0, 9, 500),
    "s": np.array([-2.0, -1, -1, 0.5, 3]),
    "t": SQUARES,
    "m": RANDOM.normal(size=(5, 5)),
    "z": SQUARES[1] + 1j * SQUARES[2],
    "n": 60,
}

BINS = """
    np.histogram(x, n); np.histogram(x.astype('f4'), n); np.histogram(x.astype('f4'), 30, (-1.5, 1.5))
    np.histogram(x, 20, (-1, 1), weights=w); np.histogram(k, 8, density=True); np.histogram(u, 256, (0, 256))
    np.histogram(u.astype('i1')); np.histogram(x[:0]); np.histogram(k * 0); np.histogram(x, s, weights=k)
    np.histogram(u, [0, 9, 255]); np.histogram(x / (x > 0), s); np.histogram(x, n - 60)
    np.histogram(x / 0); np.histogram(x, 3, (1, 0)); np.histogram(x, s[::-1]); np.histogram(x, weights=s)
    np.histogram(x * 1e-16 + 1, n); np.bincount(k); np.bincount(k, w, 12); np.bincount(u.ravel())
    np.bincount(k[:0]); np.bincount(k - 1); np.bincount(u); np.searchsorted(s, x); s.searchsorted(-1, 'right')
    np.searchsorted(s[:0], k); np.searchsorted(s, x / (x > 0)); np.digitize(x, s)
    np.digitize(x, s[::-1], right=True); np.digitize(x, w)
"""

CLOSE = """
    np.cov(m); np.cov(x, w); np.cov(x); np.cov(u, rowvar=False, bias=True); np.cov(z, ddof=2); np.corrcoef(u)
    np.corrcoef(x, k); np.average(x, weights=k); np.average(m, 0, s); np.average(m, 1); np.cov(t)
    np.average(x, weights=k * 0); np.linalg.inv(t); np.linalg.inv(z); np.linalg.solve(m, s)
    np.linalg.solve(t, m); np.linalg.solve(m, t); np.linalg.solve(t, s); np.linalg.solve(z, m.T)
    np.linalg.inv(m.astype('f4')); np.linalg.inv(u[:4, :4]); np.linalg.det(t); np.linalg.det(z)
    np.linalg.det(m * 0); np.linalg.slogdet(t)[1]; np.linalg.cholesky(t @ t.mT); np.linalg.inv(m[:0, :0])
    np.linalg.cholesky(z @ z.conj().T, upper=True); np.linalg.inv(u); np.linalg.inv(m * 0)
    np.linalg.cholesky(m); np.linalg.solve(m, x); np.linalg.inv(s)
"""


def test_bins_are_exact():
    assert not departures(split(BINS), ARGUMENTS)


def test_weighted_counts_of_no_values_are_integers():
    function = define(
        "def f(k, w, least):\n"
        "    w += 1\n"
        "    return np.bincount(k, w, 3), np.bincount(k[w > least], w[w > least], 2) * 2\n"
    )
    compiled = thalweg.native(strict=True)(function)
    for size, least in [(0, 0.0), (40, 1.0), (40, 9.0), (0, 0.0)]:
        k, w = ARGUMENTS["k"][:size], ARGUMENTS["w"][:size]
        assert not difference(compiled(k, w.copy(), least), function(k, w.copy(), least), 0)


def test_covariances_and_systems_agree_closely():
    assert not departures(split(CLOSE), ARGUMENTS, ulps=4096)


@pytest.mark.parametrize("dtype", [float, complex])
def test_factorisations_agree_across_block_boundaries(dtype):
    function = define(
        "def f(a, p, b):\n"
        "    sign, size = np.linalg.slogdet(a)\n"
        "    lower, upper = np.linalg.cholesky(p), np.linalg.cholesky(p, upper=True)\n"
        "    return np.linalg.solve(a, b), lower, upper, sign, size\n"
    )
    compiled = thalweg.native(strict=True)(function)
    random = np.random.default_rng(2)
    for size, sides in [(2, 2), (9, 40), (32, 3), (33, 17), (65, 2), (150, 70), (421, 33)]:
        a = random.normal(size=(size, size)).astype(dtype)
        a += 1j * a[::-1].T if dtype is complex else 0
        arguments = a, a @ a.conj().T + np.eye(size), random.normal(size=(size, sides))
        assert not difference(compiled(*arguments), function(*arguments), 1e-9)
    arguments[1][300, 300] = -1
    with pytest.raises(np.linalg.LinAlgError, match="positive definite"):
        compiled(*arguments)
    arguments[1][:], arguments[0][:, 200] = np.eye(size), 0
    with pytest.raises(np.linalg.LinAlgError, match="Singular"):
        compiled(*arguments)
