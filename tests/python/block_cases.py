"""Functions that split into blocks, each of a matrix `u`, another `v` like it, and a NumPy row `w`."""

import numpy as np

WEIGHTS = np.array([0.25, 0.5, 0.25])


def shrinking(u, v, w):
    return u[2:, 1:-1] - u[:-2, 1:-1] + v[1:-1, 2:]


def borders(u, v, w):
    out = np.zeros_like(u)
    out[1:-1, 1:-1] = u[2:, 1:-1] + u[:-2, 1:-1] + u[1:-1, 2:] + u[1:-1, :-2] - 4 * u[1:-1, 1:-1]
    out[0] = w
    out[:, -1] = out[:, -2]
    return out, np.sqrt((out * out).mean())


def loops(u, v, w):
    n, m = u.shape
    out = np.zeros((n, m))
    for i in range(1, n - 1):
        for j in range(m):
            out[i, j] = u[i - 1, j] * i + u[i + 1, j - 1] + v[i, (j + 1) % m]
            if out[i, j] < 0:
                out[i, j] = j
    return out


def neighbours(u, v, w):
    n, m = u.shape
    out = np.empty_like(u)
    for i in range(n):
        below = i + 1 if i < n - 1 else 0
        for j in range(m):
            total = 0.0
            for di in range(-1, 2):
                for dj in range(-1, 2):
                    total += u[(i + di) % n, (j + dj) % m]
            out[i, j] = total + v[below, min(j + 1, m - 1)]
    return out


def time_steps(u, v, w):
    u = u.copy()
    for _ in range(u.shape[0]):
        u[1:-1, 1:-1] = 0.25 * (u[2:, 1:-1] + u[:-2, 1:-1] + u[1:-1, 2:] + u[1:-1, :-2])
    return u


def periodic(u, v, w):
    for _ in range(3):
        u, v = v + 0.1 * (np.roll(u, 1, 0) + np.roll(u, -1, 1)), u
    return u, np.roll(v, 11, axis=0)


def padded(u, v, w):
    p = np.pad(u, 2, mode="wrap")
    return p[4:, 2:-2] - p[2:-2, :-4], np.pad(v, ((1, 0), (0, 2)), mode="reflect")


def calculus(u, v, w):
    return np.gradient(u, 0.5, axis=0), np.diff(v, 2, axis=1)


def broadcasting(u, v, w):
    return u * w + np.arange(u.shape[0])[:, None] - v[0] + u[3, 4]


def views(u, v, w):
    return (u + v)[::-1, 1::2].T, u, u.shape[0] * 2


def reductions(u, v, w):
    return u.sum(), u.min(), (u > 2).any(), u.var(), u.argmax(), (v > 0).sum(), u[u > 0].sum()


def axis_reductions(u, v, w):
    return u.mean(axis=0), (u * v).max(axis=1, keepdims=True), u.argmin(axis=0), u @ w


def phases(u, v, w):
    slope = u[1:] - u[:-1]
    return (slope - slope.mean(axis=0)) / slope.std()


def normalised(u, v, w):
    for _ in range(7):
        u = u * u + v
        u = u / np.abs(u).max()
    return u


def weighted(u, v, w):
    n = u.shape[0]
    out = np.zeros((n - 2, u.shape[1]))
    for k in range(len(WEIGHTS)):
        out += WEIGHTS[k] * u[k : n - 2 + k]
    return out


def python_numbers(u, v, w):
    count = 0
    for i in range(u.shape[0]):
        for j in range(u.shape[1]):
            if u[i, j] > v[i, j]:
                count += 1
    return count, float(u.max())


def guarded_ratio(u, v, w):
    total = v.sum()
    if total == 0:
        total = np.float64(1)
    return u / total


def joined(u, v, w):
    return np.concatenate([u, v * 2])


def counted(u, v, w):
    return np.histogram(u, bins=5, range=(-2, 2))[0]


def complex_parts(u, v, w):
    z = u + 1j * v
    return z.real - z.imag, (z[1:] * z[:-1]).sum()


CASES = [
    shrinking,
    borders,
    loops,
    neighbours,
    time_steps,
    periodic,
    padded,
    calculus,
    broadcasting,
    views,
    reductions,
    axis_reductions,
    phases,
    normalised,
    weighted,
    python_numbers,
    guarded_ratio,
    joined,
    counted,
    complex_parts,
]
