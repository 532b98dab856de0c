"""NumPy's functions and indexing, one expression a case."""

import numpy as np
import pytest

import thalweg
from expressions import departures, split

# Eighths, so that sums are exact in any order.
CUBE = np.random.default_rng(0).integers(-40, 40, (3, 4, 5)) / 8
ARGUMENTS = {
    "t": CUBE,
    "m": CUBE[0].copy(),
    "f": np.asfortranarray(CUBE[1]),
    "v": CUBE[2, 1].copy(),
    "z": CUBE[0] + 1j * CUBE[1],
    "k": np.array([3, -1, 0, 3], np.int32),
    "e": np.zeros((0, 3)),
    "n": 3,
}

CASES = {
    "creation": """
        np.zeros((n, 2), np.int16); np.ones(n, dtype=bool); np.full((2, n), 7); np.full(5, v, 'f4')
        np.zeros_like(f); np.ones_like(k, shape=(n,)); np.full_like(k, 2.9); np.array([[1, n], [2.5, v[0]]])
        np.array([v, v]); np.array(n); np.array([]); np.asarray(k, float); np.ascontiguousarray(f); f.copy()
        np.arange(n); np.arange(7, -n, -2); np.arange(0.1, n, 0.3); np.arange(n, dtype=np.float32)
        np.linspace(0.1, n, 7); np.linspace(0, 1, n, endpoint=False); np.linspace(2, 2, 1); np.eye(n, 4, 1)
        np.identity(n); np.tri(n); np.triu(m, 1); np.tril(t, -1); np.diag(v, -1); np.diag(m, 2)
        np.meshgrid(v, k); np.meshgrid(v, k, indexing='ij'); np.mgrid[0:n, 1:6:2]; np.ogrid[:n, :2]
        np.float32(0.1); np.uint8(k[1]); m.dtype.type(n); np.finfo(m.dtype).eps; np.iinfo(np.int16).min
        np.zeros(-n); np.uint8(-n); np.array([[1], [1, 2]]); np.arange(1, n, 0); v[0].item(); m.item()
        np.indices((2, n)); np.result_type(k, 1.5, 'f4'); np.logspace(0, 2, n, base=2)
    """,
    "shapes": """
        t.reshape(-1, 5); t.reshape((n, 20)); f.reshape(2, 10); m[:, ::2].reshape(2, 2, 3); f.ravel()
        m.reshape(10, 2, order='F'); t.flatten(); t.T; t.mT; t.transpose(1, 0, 2); np.swapaxes(t, 0, -1)
        np.moveaxis(t, 0, 2); np.expand_dims(m, (0, 2)); t[:1].squeeze(); np.flip(t, (0, 2)); np.fliplr(m)
        np.atleast_2d(v); np.broadcast_to(v, (2, 5)); t.diagonal(1, 2, 0); np.concatenate((m, f), 1)
        np.concatenate((v, k)); np.stack([m, f], -1); np.hstack((m, m[:, :1])); np.vstack((m, v))
        np.column_stack((k, m)); np.repeat(m, n, 1); np.repeat(k, 2); np.tile(v, (2, n)); np.roll(m, -1, 0)
        np.roll(t, 23); np.roll(m, (7, 1), (1, 0)); np.roll(e, 1, 0); np.take(m, k, axis=1); z.real; z.imag
        t.shape[1:]; t.size; len(t); t.ndim; m.dtype == np.float64; m.reshape(n, -1); m.reshape(-1, -1)
        np.concatenate((m, t)); np.stack((v, k)); t.transpose(0, 0, 1); np.swapaxes(m, 0, 2)
        e.reshape(0, -1); np.append(v, n); np.append(m, f, 0); np.dstack((m, f)); np.atleast_3d(v)
        np.rot90(m); np.rot90(t, -n + 1)
    """,
    "indexing": """
        t[1]; t[-1, n]; t[..., 1]; t[None, :, None, 2]; m[::-1, n::-2]; m[-99:99]; m[n:1]; v[-n]; m[k]
        m[:, k]; m[k, k]; m[k[:, None], [0, 4]]; t[[0, 1], :, [2, 3]]; t[1, :, k]; t[:, 1, k]; v[[]]
        m[m > 0]; t[t[:, :, 0] > 0]; t[:, m > 1]; m[k > 0, 1:]; np.nonzero(m > 1); np.flatnonzero(m)
        np.where(k); (1, 2.5, v)[n - 2]; m[4]; m[0, 0, 0]; v[k + 2]; v[k > 0]; v[1.0]; v[::0]; v[v]
    """,
    "reductions": """
        t.sum(); t.sum(1); np.sum(t, axis=(0, 2), keepdims=True); k.sum(); (m > 0).sum(0); z.sum(1)
        k.sum(dtype=np.int8); k.prod(); m.prod(1); f.min(0); t.max(-1); t.argmax(); f.argmin(); f.argmax(0)
        (m > 0).any(1); m.all(); np.count_nonzero(m > 1, axis=0); np.ptp(m, 1); k.mean(); m.mean(0)
        e.sum(0); np.add.reduce(m); np.maximum.reduce(t, 2); np.logical_or.reduce(m > 4); m.cumsum()
        f.cumsum(0); k.cumprod(); np.trace(m); np.diff(m); np.diff(k, 2); e.max(1); e.max(0); e.argmin()
        m.sum(2); np.maximum.accumulate(m, 1); np.add.accumulate(k); sum(v); sum(m, 1); sum(e); max(v)
        min(k); max(range(n)); min(e[:, 0]); any(k); all(k); all(m)
    """,
    "products": """
        m @ v; k @ m; v @ v; m @ f.T; t @ m.T; m.T @ t; t @ t.mT; t @ v; z @ z.T; z @ v; k @ k
        (m > 0) @ (f.T > 0); np.dot(t, t.mT); np.dot(m, 2); np.vdot(z, z); np.inner(m, f); np.outer(k, v)
        np.subtract.outer(v, m); e @ e.T; e.T @ e; m.astype('f2') @ m.T.astype('f2'); m @ m; v @ k
    """,
    "neighbours": """
        np.pad(m, 1); np.pad(k, (n, 0), constant_values=2.5); np.pad(f, ((0, 1), (2, n)), 'edge')
        np.pad(m, 1, constant_values=((1, 2), (3, 4))); np.pad(m, n, 'reflect'); np.pad(v, (9, 14), 'reflect')
        np.pad(m, 2, 'symmetric'); np.pad(k, 11, 'symmetric'); np.pad(m, (1, 2), 'wrap'); np.pad(k, 9, 'wrap')
        np.pad(k[:1], 2, 'reflect'); np.pad(e, 1, 'edge'); np.pad(v, -n); windows(v, n).sum(1); windows(k, 5)
        windows(m, (2, n)); windows(t[1:], 2, axis=1).max(-1); np.convolve(v, k); np.convolve(k, v, 'same')
        np.convolve(v, k, 'valid'); np.correlate(v, k, 'same'); np.correlate(k, v, 'same'); np.correlate(k, k)
        np.correlate(z[0], z[1, :2], 'full'); np.convolve(v, []); np.gradient(m); np.gradient(k, 0.3)
        np.gradient(f, 2, 0.7, edge_order=2); np.gradient(v[:1]); np.trapezoid(m, v)
        np.trapezoid(m, dx=2, axis=0); np.interp(m, np.arange(5) - 2, v); np.interp(0.3, [0, 1], [n, 7], 1, 2)
        np.interp(v, [1], [2], right=0); np.interp(v, k, v); np.polyval(v, m); np.polyval(k, n)
    """,
    "tensors": """
        np.einsum('ij,kj->ik', m, f); np.einsum('ij,j', m, v); np.einsum('...ij,...kj', t, m)
        np.einsum('ji', m); np.einsum('ii', m[:, 1:]); np.einsum('iij->ji', t[:, 1:])
        np.einsum('i,j->ij', k, v); np.einsum('i,i', k, v); np.einsum('ij,kj,k->i', m, f, k, optimize=True)
        np.einsum('ij, ij -> i', z, m[:1]); np.einsum('i->j', v); np.einsum('i', m); np.tensordot(t, m)
        np.tensordot(t, t, ([0, 2], [0, 2])); np.tensordot(k, v, 0); np.tensordot(m, k, (0, 0))
        np.tensordot(m, m, 1); np.cross(m[:, :3], k[1:]); np.kron(m, k); (t * 2).ravel() + t.T.reshape(-1)
        (t + 1).reshape(n, -1).sum(1); (m * 2).ravel() @ (f.T - 1).ravel()
    """,
    "selection": """
        np.take_along_axis(m, k[:, None], 1); np.take_along_axis(v, k + 2, 0)
        np.select([m > 1, m > 0], [v, 2], n); np.nansum(m / (m > 0) * (m > 0)); np.nanmax(np.sqrt(m), 0)
        np.nanmin(np.sqrt(-v * v - 1)); np.nanmean(k); np.nanmean(m / (m > 0) * (m > 0), 1, keepdims=True)
        np.nan_to_num(m / 0 * (f > 0), nan=2); np.unravel_index(t.argmax(), t.shape)
        np.unravel_index(k, (2, 2)); np.triu_indices(n, 1); np.tril_indices(n, m=2); np.split(m, 2)
        np.split(m, 2, 1); np.array_equal(m, f); np.array_equal(m, m + 0); np.array_equal(k, v)
    """,
    "recipes": """
        np.sum(m, where=m > 0); m.max(1, initial=0); e.min(0, initial=2); m.min(where=f > 0, initial=9)
        m.max(where=m > 0); k.prod(initial=2, where=k != 0); np.all(m, 0, where=v > 0); m.sum(where=k > 0)
        np.mean(m, 1, where=f > 0); np.histogram2d(v, v * v, (n, 2), weights=v); np.histogram2d(k, k * 0)
        np.histogram2d(v, -v, n, [[0, 2], [-3, 1]]); np.histogram2d(v, v, np.arange(4.0))
        np.histogram2d(v, k); np.nanargmax(np.sqrt(m), 1); np.nanargmin(np.sqrt(v)); np.nanargmin(v * np.nan)
        np.nancumsum(np.sqrt(m), 0); np.unwrap(v * 2.5); np.ediff1d(f); np.apply_along_axis(np.sum, 0, m)
        np.apply_along_axis(lambda r: r[1:] - r.max(), 0, m); math.factorial(n + 17); math.factorial(-n)
        math.isclose(v[0], v[0] + 1e-12); math.isclose(n, 4, abs_tol=0.5); n in k; 7 in v
    """,
    "editing": """
        np.insert(v, 0, 1.5); np.insert(k, -1, [7, 8]); np.insert(m, n, k, 1); np.insert(m, 4, 0, 0)
        np.insert(k, 5, 0); np.delete(v, -n); np.delete(m, 1, 1); np.delete(k, 4); np.r_[0, k, [2.5]]
        np.r_[k, n]; np.c_[k, m]; np.fromfunction(lambda i, j: i - n * j, (2, n)); m[np.ix_(k, v > 0)]
        np.argwhere(m > 1); np.diag_indices(n); np.repeat(v, [0, 2, 1, 0, n]); np.repeat(m, k + 1, 0)
        np.repeat(m, k, 0); np.meshgrid(v, k, sparse=True); np.diff(k, prepend=0)
        np.diff(m, axis=0, append=f); np.sum(m, 0, out=v * 0); np.cumsum(v, out=v * 0)
        np.sum(m, 1, out=v * 0); np.dot(m, v, out=k * 1.0); np.divide(m, f, out=m * 0, where=f > 0)
        (lambda a: (np.copyto(a, v), a))(m * 0); np.copyto(k * 0, 0.5); np.linalg.matrix_power(m[:, 1:], 5)
        math.prod(t.shape); math.gcd(-12, n * 6); math.isqrt(n**38 - 1); math.isqrt(-n)
    """,
    "elementwise": """
        np.where(m > 0, m, 0); np.where(n, 1, 2.5); np.clip(m, -1, v); k.clip(0, 2**40); m.clip(max=1)
        np.round(m / 3, 2); np.round(m); z.conj(); m.astype(np.int8); np.add(m, 1, out=f.copy()); m + [1, 2]
        np.add(k, 0.5, out=k.copy()); k ** -n; k.astype('u1') + 300; k & m[0, 0]; -(m > 0); bool(m)
        np.multiply(k, 9, dtype='f4'); np.isclose(m, m + f * 1e-5); np.allclose(k, k); np.divmod(m, k[0])
        isinstance(v[0], float); isinstance(k[0], (int, np.ndarray)); isinstance(n, np.integer)
        np.where(k > 0, k.astype('u1'), 300)
    """,
}


@pytest.mark.parametrize("group", CASES)
def test_agrees_exactly(group):
    assert not departures(split(CASES[group]), ARGUMENTS)


@pytest.mark.parametrize("degree", [0, 1, 3])
def test_polynomial_fits(degree):
    def fit(x, y, degree):
        return np.polyfit(x, y, degree)

    x = np.linspace(20, 90, 300)
    y = np.sin(x / 30)
    np.testing.assert_allclose(thalweg.native(strict=True)(fit)(x, y, degree), fit(x, y, degree), rtol=1e-9)


def test_norms():
    orders = ["np.linalg.norm(v, 1)", "np.linalg.norm(m, np.inf, 1)", "np.linalg.norm(k, 2)"]
    assert not departures([*orders, "np.linalg.norm(m, 'fro')", "round(v[0] / 3, 2)"], ARGUMENTS, ulps=2)


def test_statistics_agree_closely():
    expressions = [
        "t.var()",
        "m.std(0)",
        "k.std(ddof=1)",
        "z.var(1)",
        "z.mean()",
        "np.linalg.norm(z, axis=1)",
        "np.nanstd(np.sqrt(t), (0, 1), ddof=1)",
        "np.hamming(n + 4)",
        "np.sinc(v * 0.1)",
    ]
    assert not departures(expressions, ARGUMENTS, ulps=8)


@pytest.mark.parametrize("share", [0.01, 0.5, 1])
def test_long_masks(share):
    mask = np.random.default_rng(0).random((3, 333)) < share
    assert not departures(["np.nonzero(m)", "np.flatnonzero(m)"], {"m": mask})
