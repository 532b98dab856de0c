"""Stencils as people write them give NumPy's bits, on grids from empty to several tiles."""

import numpy as np
import pytest

import agree
import thalweg


def laplacian(u):
    return u[2:, 1:-1] + u[:-2, 1:-1] + u[1:-1, 2:] + u[1:-1, :-2] - 4 * u[1:-1, 1:-1]


def copied(u, steps):
    for _ in range(steps):
        old = u.copy()
        u[1:-1, 1:-1] = old[1:-1, 1:-1] + 0.1 * laplacian(old)
        u[:, -1] = u[:, -2]
        u[0, :] = u[-2, :]
    return u


def swapped(u, steps):
    v = u.copy()
    for _ in range(steps):
        v[1:-1, 1:-1] = u[1:-1, 1:-1] + 0.1 * laplacian(u)
        u, v = v, u
    return u, v


def renewed(u, steps):
    before = u.copy()
    for _ in range(steps):
        new = np.zeros_like(u)
        new[1:-1, 1:-1] = 2 * u[1:-1, 1:-1] - before[1:-1, 1:-1] + 0.2 * laplacian(u)
        before, u = u, new
    before += 1
    return u


def rolled(u, steps):
    for _ in range(steps):
        u += 0.1 * (np.roll(u, 1, 0) + np.roll(u, -2, 0) + np.roll(u, (1, -1), (0, 1)) - 3 * u)
    return u


def with_a_source(u, steps):
    trace = np.zeros((steps, u.shape[1]))
    for t in range(steps):
        u[1:-1, 1:-1] += 0.1 * laplacian(u)
        u[2, 2] += 1 / (t - 6)
        trace[t] = u[1]
    return trace


def converged(u, steps):
    for step in range(steps):
        old = u.copy()
        u[1:-1, 1:-1] = old[1:-1, 1:-1] + 0.2 * laplacian(old)
        if np.abs(u - old).max() < 0.05:
            return step
    return -1


def blurred(u, steps):
    h = (u[:, :-4] + 4 * u[:, 1:-3] + 6 * u[:, 2:-2] + 4 * u[:, 3:-1] + u[:, 4:]) / steps
    return h[:-4] + 4 * h[1:-3] + 6 * h[2:-2] + 4 * h[3:-1] + h[4:]


def scalar(u, steps):
    n, m = u.shape
    for _ in range(steps // 2):
        new = np.empty_like(u)
        for i in range(n):
            for j in range(m):
                total = 0
                for d in range(-1, 2):
                    total += u[(i + d) % n, min(max(j - d, 0), m - 1)]
                new[i, j] = total / 3
        u = new
    return u


@pytest.mark.parametrize(
    ("program", "remark"),
    [
        (copied, "takes turns"),
        (swapped, "tiled across its steps"),
        (renewed, "tiled across its steps"),
        (rolled, "its borders are computed apart"),
        (with_a_source, "tiled across its steps"),
        (converged, "shares one pass"),
        (blurred, "sliding window"),
        (scalar, "tiled across its steps"),
    ],
)
def test_stencil(program, remark):
    compiled = thalweg.native(strict=True)(program)
    random = np.random.default_rng(0)
    assert remark in str(compiled.explain(random.random((9, 9)), 3))
    grids = [((211, 67), 5), ((150, 90), 8), ((5, 19), 1), ((9, 8), 0), ((2, 3), 2), ((0, 4), 2)]
    for shape, steps in grids:
        ours = random.random(shape)
        theirs = ours.copy()
        with np.errstate(all="ignore"):
            want, error = agree.outcome(program, (theirs, steps))
        got, raised = agree.outcome(compiled, (ours, steps))
        assert type(raised) is type(error), (shape, raised)
        assert agree.difference((got, ours), (want, theirs), 0) is None, shape


def test_a_probe_that_moves_sees_the_steps_in_order():
    def probed(u, steps):
        seen, v = np.zeros(2), u.copy()
        for t in range(steps):
            v[1:-1] = 0.5 * (u[2:] + u[:-2])
            u[1:-1] = 0.5 * (v[2:] + v[:-2])
            seen[0] = seen[0] * 0.5 + u[(t * 7919) % len(u)]
        return seen

    u = np.random.default_rng(0).random(20000)
    assert np.array_equal(thalweg.native(strict=True)(probed)(u.copy(), 300), probed(u, 300))
