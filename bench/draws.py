"""Times loops of single random draws against Numba, in nanoseconds an iteration."""

import argparse
import time
from collections.abc import Callable
from typing import Any

import numba
import numpy as np

import thalweg


def circle(rng, n):
    inside = 0
    for _ in range(n):
        x, y = rng.random(), rng.random()
        inside += x * x + y * y < 1
    return inside


def walk(rng, n):
    position = 0.0
    for _ in range(n):
        position += rng.normal(0.1, 2.0)
    return position


def dice(rng, n):
    total = 0
    for _ in range(n):
        total += rng.integers(1, 7)
    return total


def waiting(rng, n):
    total = 0.0
    for _ in range(n):
        total += rng.exponential(2.0) + rng.uniform(0.0, 3.0)
    return total


def legacy_circle(rng, n):
    inside = 0
    for _ in range(n):
        x, y = np.random.random(), np.random.random()
        inside += x * x + y * y < 1
    return inside


def legacy_walk(rng, n):
    position = 0.0
    for _ in range(n):
        position += np.random.normal(0.1, 2.0)
    return position


def legacy_dice(rng, n):
    total = 0
    for _ in range(n):
        total += np.random.randint(1, 7)
    return total


def legacy_waiting(rng, n):
    total = 0.0
    for _ in range(n):
        total += np.random.exponential(2.0) + np.random.uniform(0.0, 3.0)
    return total


def nanoseconds(function: Callable[..., Any], count: int) -> float:
    rng = np.random.default_rng(0)
    start = time.perf_counter()
    function(rng, count)
    return (time.perf_counter() - start) / count * 1e9


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--count", type=int, default=10**6)
    count = parser.parse_args().count
    for loop in circle, walk, dice, waiting, legacy_circle, legacy_walk, legacy_dice, legacy_waiting:
        contenders = thalweg.native(strict=True)(loop), numba.njit(loop)
        rounds = [[nanoseconds(each, count) for each in contenders] for _ in range(6)]
        ours, theirs = np.median(rounds[1:], axis=0)
        print(f"{loop.__name__:16} Thalweg {ours:6.2f}  Numba {theirs:6.2f}  {theirs / ours:5.2f}x")


if __name__ == "__main__":
    main()
