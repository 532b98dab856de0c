"""A stencil with a reduction on a local cluster of two worker processes, over more data than they may hold.

    python bench/cluster.py [--gigabytes 4] [--limit 0.75] [--repeats 3]

The same function runs on plain Dask arrays and compiled. Both read the same file, and are checked against
NumPy. Then a worker is killed in the middle of a compiled run.
"""

import argparse
import logging
import os
import signal
import statistics
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import dask
import dask.array as da
import numpy as np
from distributed import Client, LocalCluster

import thalweg

COLUMNS = 8192
BLOCK_ROWS = 512  # 32 MiB


def residual(u: Any, dt: float) -> tuple[Any, Any]:
    """The size of one explicit step of the Allen-Cahn equation."""
    centre = u[1:-1, 1:-1]
    laplacian = u[2:, 1:-1] + u[:-2, 1:-1] + u[1:-1, 2:] + u[1:-1, :-2] - 4 * centre
    change = dt * (laplacian + centre - centre * centre * centre)
    return np.sqrt((change * change).mean()), np.abs(change).max()


def read(path: Path, first: int, rows: int) -> np.ndarray:
    return np.asarray(np.memmap(path, np.float64, "r", first * COLUMNS * 8, (rows, COLUMNS)))


def write(path: Path, blocks: int) -> tuple[float, float]:
    """Fills the file, and returns what NumPy makes of it, a few rows at a time."""
    base = np.random.default_rng(0).uniform(-1, 1, (BLOCK_ROWS, COLUMNS))
    with path.open("wb") as file:
        for block in range(blocks):
            (base * np.cos(block)).tofile(file)
    rows, squares, largest = blocks * BLOCK_ROWS, 0.0, 0.0
    for first in range(0, rows - 2, 16):
        count = min(16, rows - 2 - first)
        size, peak = residual(read(path, first, count + 2), 0.1)
        squares, largest = squares + size**2 * count, max(largest, peak)
    return np.sqrt(squares / (rows - 2)), largest


def timed(function: Callable, u: da.Array, expected: tuple[float, float]) -> float:
    start = time.perf_counter()
    got = dask.compute(*function(u, 0.1))
    seconds = time.perf_counter() - start
    np.testing.assert_allclose(got, expected, rtol=1e-12)
    return seconds


def survive(
    client: Client, function: Callable, u: da.Array, expected: tuple[float, float], delay: float
) -> float:
    victim = min(client.run(os.getpid).values())
    start = time.perf_counter()
    futures = client.compute(list(function(u, 0.1)))
    time.sleep(delay)
    assert not any(future.done() for future in futures), "the run ended before the worker was killed"
    os.kill(victim, signal.SIGKILL)
    np.testing.assert_allclose(client.gather(futures), expected, rtol=1e-12)
    return time.perf_counter() - start


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--gigabytes", type=float, default=4, help="of data, in GiB")
    parser.add_argument("--limit", type=float, default=0.75, help="each worker's memory, in GiB")
    parser.add_argument("--repeats", type=int, default=3)
    options = parser.parse_args()
    blocks = round(options.gigabytes * 2**30 / (BLOCK_ROWS * COLUMNS * 8))
    compiled = thalweg.native(residual, strict=True)
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "field")
        expected = write(path, blocks)
        u = da.map_blocks(
            lambda block_id: read(path, block_id[0] * BLOCK_ROWS, BLOCK_ROWS),
            chunks=((BLOCK_ROWS,) * blocks, (COLUMNS,)),
            meta=np.empty((0, 0)),
        )
        cluster = LocalCluster(
            n_workers=2,
            threads_per_worker=1,
            memory_limit=int(options.limit * 2**30),
            host="127.0.0.1",
            dashboard_address=None,
            local_directory=folder,
            silence_logs=logging.CRITICAL,
        )
        with cluster, Client(cluster) as client:
            print(f"{u.nbytes / 2**30:.1f} GiB in {blocks} blocks; two workers of {options.limit} GiB each")
            print(f"first compiled run  {timed(compiled, u, expected):6.2f} s", flush=True)
            rounds = [
                [timed(each, u, expected) for each in (residual, compiled)] for _ in range(options.repeats)
            ]
            plain, ours = map(statistics.median, zip(*rounds))
            print(
                f"plain Dask          {plain:6.2f} s\ncompiled            {ours:6.2f} s  {plain / ours:.1f}x",
                flush=True,
            )
            print(f"a worker killed     {survive(client, compiled, u, expected, ours / 3):6.2f} s, and right")


if __name__ == "__main__":
    main()
