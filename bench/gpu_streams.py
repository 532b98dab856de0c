"""Kernels that only stream through memory, as a share of the bandwidth of the device's own copy."""

import statistics
import time
from collections.abc import Callable

import numpy as np

import thalweg


def copy(a, b, c):
    a[:] = b


def scale(a, b, c):
    a *= 0.999


def triad(a, b, c):
    a[:] = b + 3.0 * c


def stencil(a, b, c):
    a[1:-1] = 0.25 * (b[2:] + b[:-2]) + 0.5 * b[1:-1]


def total(a, b, c):
    a[:1] = b.sum()


def dot(a, b, c):
    a[:1] = (b * c).sum()


# With the number of arrays that each must read or write.
KERNELS = {copy: 2, scale: 2, triad: 3, stencil: 2, total: 1, dot: 2}


def seconds(call: Callable[[], object], wait: Callable[[], object]) -> float:
    times = []
    for _ in range(6):
        start = time.perf_counter()
        for _ in range(10):
            call()
        wait()
        times.append((time.perf_counter() - start) / 10)
    return statistics.median(times[1:])


def copy_bandwidth(size: int) -> float:
    import cupy

    to, source = cupy.cuda.alloc(size), cupy.cuda.alloc(size)
    wait = cupy.cuda.runtime.deviceSynchronize
    return 2 * size / seconds(lambda: to.copy_from_device_async(source, size), wait)


def report(target: str, size: int, has_cupy: bool) -> None:
    """Each array has `size` bytes. The driver's copy is reached through CuPy; without it, ours serves."""
    peak = copy_bandwidth(size) if has_cupy else None
    print("Streaming, GB/s, against", f"the driver's copy at {peak / 1e9:.0f}" if peak else "our own copy")
    for dtype in (np.dtype(np.float64), np.dtype(np.float32)):
        arrays = [thalweg.to_device(np.ones(size // dtype.itemsize, dtype), target) for _ in range(3)]
        for kernel, count in KERNELS.items():
            compiled = thalweg.native(target=target, strict=True)(kernel)
            taken = seconds(lambda f=compiled, a=arrays: f(*a), lambda: thalweg.synchronise(target))
            rate = count * size / taken
            peak = peak or rate
            print(f"{kernel.__name__:10}{dtype.name:10}{rate / 1e9:10.1f}{rate / peak:8.0%}", flush=True)
