"""Everyday numerical programs. Every contender gets the same source, so each keeps to what Numba accepts."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

Inputs = Callable[[np.random.Generator], tuple]


@dataclass(frozen=True)
class Program:
    function: Callable
    inputs: Inputs
    tolerance: float  # relative to the largest magnitude in each result


PROGRAMS: dict[str, Program] = {}


def program(inputs: Inputs, tolerance: float = 1e-10) -> Callable[[Callable], Callable]:
    def register(function: Callable) -> Callable:
        PROGRAMS[function.__name__] = Program(function, inputs, tolerance)
        return function

    return register


@program(lambda rng: (*rng.uniform(50, 150, (2, 2_000_003)), rng.uniform(0.1, 3, 2_000_003), 0.03, 0.25))
def option_prices(spot, strike, years, rate, volatility):
    """An elementwise chain: Black-Scholes, with a tanh fit for the normal distribution."""
    spread = volatility * np.sqrt(years)
    upper = (np.log(spot / strike) + rate * years) / spread + 0.5 * spread
    lower = upper - spread
    held = 0.5 + 0.5 * np.tanh(0.7978845608 * upper * (1.0 + 0.044715 * upper**2))
    exercised = 0.5 + 0.5 * np.tanh(0.7978845608 * lower * (1.0 + 0.044715 * lower**2))
    return spot * held - strike * np.exp(-rate * years) * exercised


@program(lambda rng: (rng.random((701, 701)), rng.random((701, 701)), 40))
def membrane(before, now, steps):
    """A stencil in a time loop, with buffers that swap."""
    for _ in range(steps):
        around = now[2:, 1:-1] + now[:-2, 1:-1] + now[1:-1, 2:] + now[1:-1, :-2]
        before[1:-1, 1:-1] = now[1:-1, 1:-1] + 0.25 * around - before[1:-1, 1:-1]
        before, now = now, before
    return now


@program(lambda rng: (rng.integers(0, 2, (1024, 1024), np.uint8), 30))
def game_of_life(cells, generations):
    """A stencil on bytes and booleans."""
    for _ in range(generations):
        columns = cells[:-2] + cells[1:-1] + cells[2:]
        block = columns[:, :-2] + columns[:, 1:-1] + columns[:, 2:]
        cells[1:-1, 1:-1] = (block == 3) | ((block == 4) & (cells[1:-1, 1:-1] == 1))


@program(lambda rng: (rng.random((1080, 1920, 3), np.float32),), tolerance=1e-5)
def edge_strength(image):
    """An imaging pipeline in single precision: grey levels, then Sobel's filter."""
    grey = (image[:, :, 0] + image[:, :, 1] + image[:, :, 1] + image[:, :, 2]) * np.float32(0.25)
    down = grey[:-2] + grey[1:-1] + grey[1:-1] + grey[2:]
    across = grey[:, :-2] + grey[:, 1:-1] + grey[:, 1:-1] + grey[:, 2:]
    return np.sqrt((down[:, 2:] - down[:, :-2]) ** 2 + (across[2:] - across[:-2]) ** 2)


@program(lambda rng: (rng.random(2001), rng.random(2001), rng.random(2001)))
def gravity(x, y, mass):
    """Broadcasting to all pairs, then sums along rows."""
    dx = x - x.reshape(-1, 1)
    dy = y - y.reshape(-1, 1)
    squared = dx * dx + dy * dy + 1e-4
    pull = mass / (squared * np.sqrt(squared))
    return (pull * dx).sum(axis=1), (pull * dy).sum(axis=1)


@program(lambda rng: (rng.random((30_000, 8)), rng.random((12, 8)), 4))
def k_means(points, centres, rounds):
    """Reductions over short axes, argmin and boolean indexing."""
    for _ in range(rounds):
        distances = ((points.reshape(len(points), 1, -1) - centres) ** 2).sum(axis=2)
        nearest = np.argmin(distances, axis=1)
        for cluster in range(len(centres)):
            members = points[nearest == cluster]
            centres[cluster] = members.sum(axis=0) / max(len(members), 1)


@program(lambda rng: (rng.normal(size=(40_000, 100)), rng.integers(0, 2, 40_000).astype(float), 15))
def logistic_regression(features, labels, steps):
    """Pairs of matrix-vector products."""
    weights = np.zeros(features.shape[1])
    for _ in range(steps):
        predicted = 1.0 / (1.0 + np.exp(-(features @ weights)))
        weights -= 0.5 / len(labels) * ((predicted - labels) @ features)
    return weights


@program(lambda rng: tuple(rng.random((3, 2048, 64), np.float32)), tolerance=1e-4)
def attention(queries, keys, values):
    """Matrix products around a softmax."""
    scores = np.exp(queries @ keys.T * np.float32(0.125))
    return (scores / scores.sum(axis=1).reshape(-1, 1)) @ values


@program(lambda rng: (rng.integers(0, 4, 1200), rng.integers(0, 4, 1100)))
def edit_distance(first, second):
    """A dynamic program in scalar loops."""
    table = np.zeros((len(first) + 1, len(second) + 1), np.int64)
    table[:, 0] = np.arange(len(first) + 1)
    table[0, :] = np.arange(len(second) + 1)
    for i in range(1, len(first) + 1):
        for j in range(1, len(second) + 1):
            replaced = table[i - 1, j - 1] + (first[i - 1] != second[j - 1])
            table[i, j] = min(replaced, table[i - 1, j] + 1, table[i, j - 1] + 1)
    return table[-1, -1]


@program(lambda rng: (400, 200))
def julia_set(size, limit):
    """A loop whose length depends on the data."""
    counts = np.zeros((size, size), np.int32)
    for row in range(size):
        for column in range(size):
            x, y = 3.0 * column / size - 1.5, 3.0 * row / size - 1.5
            count = 0
            while count < limit and x * x + y * y < 4.0:
                x, y = x * x - y * y - 0.8, 2.0 * x * y + 0.156
                count += 1
            counts[row, column] = count
    return counts


@program(lambda rng: (rng.random((1500, 1000)) + 3.0, rng.random((1500, 1000))))
def tridiagonal_systems(diagonal, right):
    """A recurrence along one axis, for many independent systems."""
    for i in range(1, diagonal.shape[1]):
        factor = 1.0 / diagonal[:, i - 1]
        diagonal[:, i] -= factor
        right[:, i] += factor * right[:, i - 1]
    right[:, -1] /= diagonal[:, -1]
    for i in range(diagonal.shape[1] - 2, -1, -1):
        right[:, i] = (right[:, i] + right[:, i + 1]) / diagonal[:, i]


def sparse_graph(rng: np.random.Generator) -> tuple:
    starts = np.concatenate(([0], np.cumsum(rng.integers(1, 40, 30_000))))
    return starts, rng.integers(0, 30_000, starts[-1]), rng.random(starts[-1]) / 10, 10


@program(sparse_graph)
def page_rank(starts, sources, weights, rounds):
    """Gathers along the rows of a sparse matrix."""
    rank = np.ones(len(starts) - 1)
    for _ in range(rounds):
        received = np.empty_like(rank)
        for page in range(len(rank)):
            first, end = starts[page], starts[page + 1]
            received[page] = np.sum(weights[first:end] * rank[sources[first:end]])
        rank = 0.15 + 0.85 * received
    return rank


@program(lambda rng: (rng.standard_t(3, 4_000_000),))
def clipped_statistics(samples):
    """Masks and whole-array reductions: the mean and deviation without outliers."""
    centre, deviation = 0.0, 10.0
    for _ in range(4):
        kept = samples[np.abs(samples - centre) < 3.0 * deviation]
        centre = kept.mean()
        deviation = np.sqrt(((kept - centre) ** 2).mean())
    return np.array([centre, deviation])


def scaled_sum(x, y):
    """Next to no work, for measuring what a call costs."""
    return 2.0 * x + y
