"""For each class of kernel, the share of this machine's peak arithmetic or bandwidth that Thalweg reaches.

Work is counted as the least that the source needs: each array is read or written once, and a multiply-add is
two operations.
"""

import ctypes
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np

import thalweg

Array = np.ndarray
# A title, a function, its arguments, the bound, and its work in operations or bytes.
Kernel = tuple[str, Callable[..., Any], tuple[Any, ...], str, float]


def seconds(call: Callable[[], Any]) -> float:
    call()
    times: list[float] = []
    while len(times) < 5 or sum(times) < 0.3:
        start = time.perf_counter()
        call()
        times.append(time.perf_counter() - start)
    return statistics.median(times)


def measure_peaks() -> dict[str, float]:
    with tempfile.TemporaryDirectory() as folder:
        built = Path(folder, "peaks.so")
        flags = ["-O2", "-march=native", "-ffp-contract=fast", "-fopenmp", "-shared", "-fPIC"]
        subprocess.run(["cc", *flags, Path(__file__).with_name("peaks.c"), "-o", built], check=True)
        library = ctypes.CDLL(str(built))
    # Whole cache lines, and streams that are not a power of two apart.
    data = np.ones(36_000_344)
    memory = (ctypes.c_void_p((data.ctypes.data + 63) // 64 * 64), ctypes.c_long(data.size - 8))

    def rate(name: str, *arguments: Any) -> float:
        function = getattr(library, name)
        function.restype = ctypes.c_double
        return function(*arguments) / seconds(lambda: function(*arguments))

    doubles = rate("fused_arithmetic", ctypes.c_long(5_000_000), ctypes.c_double(0.5))
    return {
        "f64 arithmetic": doubles,
        "f32 arithmetic": 2 * doubles,
        "reading": max(rate("read_memory", *memory, streams) for streams in (1, 2, 4, 8)),
        "reading and writing": max(rate("update_memory", *memory, streams) for streams in (1, 2, 4, 8)),
    }


def product(a: Array, b: Array) -> Array:
    return a @ b


def ordered_product(a: Array, b: Array, c: Array) -> None:
    for i in range(c.shape[0]):
        for j in range(c.shape[1]):
            for k in range(a.shape[1]):
                c[i, j] += a[i, k] * b[k, j]


def triangle(x: Array, out: Array) -> None:
    for i in range(x.shape[1]):
        out[i, i:] = x[:, i] @ x[:, i:]


def convolution(x: Array, w: Array, out: Array) -> None:
    size = w.shape[0]
    for i in range(out.shape[1]):
        for j in range(out.shape[2]):
            out[:, i, j] = np.sum(x[:, i : i + size, j : j + size, :, None] * w[None], axis=(1, 2, 3))


def relax(a: Array, b: Array, steps: int) -> None:
    for _ in range(steps):
        b[1:-1, 1:-1] = 0.25 * (a[:-2, 1:-1] + a[2:, 1:-1] + a[1:-1, :-2] + a[1:-1, 2:])
        a[1:-1, 1:-1] = 0.25 * (b[:-2, 1:-1] + b[2:, 1:-1] + b[1:-1, :-2] + b[1:-1, 2:])


def smooth_rows(x: Array) -> None:
    for j in range(1, x.shape[1]):
        x[:, j] = 0.5 * x[:, j] + 0.5 * x[:, j - 1]


def shortest_paths(d: Array) -> None:
    for k in range(len(d)):
        d[:] = np.minimum(d, d[:, k, None] + d[k])


def blend(x: Array, y: Array) -> None:
    y[:] = 0.5 * x + 0.5 * y


def both_products(a: Array, x: Array, y: Array) -> tuple[Array, Array]:
    return a @ x, y @ a


def row_statistics(a: Array) -> tuple[Array, Array]:
    return a.mean(axis=1), a.std(axis=1)


def histogram(x: Array) -> Array:
    return np.histogram(x, 256, (0.0, 1.0))[0]


def escape_times(out: Array, limit: int) -> None:
    rows, columns = out.shape
    for i in range(rows):
        for j in range(columns):
            a, b = 3.0 * j / columns - 2.0, 2.0 * i / rows - 1.0
            x, y, count = 0.0, 0.0, 0
            while x * x + y * y < 4.0 and count < limit:
                x, y = x * x - y * y + a, 2.0 * x * y + b
                count += 1
            out[i, j] = count


def kernels() -> Iterator[Kernel]:
    random = np.random.default_rng(0).random
    single = np.float32
    doubles, singles, moving = "f64 arithmetic", "f32 arithmetic", "reading and writing"
    a, b = random((2, 2000, 2000))
    yield "Dense product, 2000³", product, (a, b), doubles, 2 * 2000**3
    yield "Dense product, 2000³, f32", product, (a.astype(single), b.astype(single)), singles, 2 * 2000**3
    yield "Product in scalar loops, 1000³", ordered_product, tuple(random((3, 1000, 1000))), doubles, 2e9
    yield "Triangular product, 2000³ / 2", triangle, (a, b), doubles, 2000**3
    layer = random((8, 58, 58, 64), single), random((3, 3, 64, 64), single), random((8, 56, 56, 64), single)
    yield "Convolution, 3x3x64x64, f32", convolution, layer, singles, 2 * layer[2].size * 9 * 64
    yield "Stencil, 2000², 40 steps", relax, (a, b, 20), doubles, 4 * 40 * 1998**2
    yield "Min-plus closure, 1000³", shortest_paths, (random((1000, 1000)),), doubles, 2e9
    times = np.zeros((1000, 1500), np.int64)
    thalweg.native(strict=True)(escape_times)(times, 500)
    yield "Escape-time loops", escape_times, (times, 500), doubles, 8.0 * times.sum()
    large, other = random((2, 6000, 6000))
    yield "Elementwise, 288 MB each", blend, (other, large), moving, 3 * large.nbytes
    yield "Recurrence along rows", smooth_rows, (large,), moving, 2 * large.nbytes
    yield "Two matrix-vector products", both_products, (large, *random((2, 6000))), "reading", large.nbytes
    yield "Row-wise mean and deviation", row_statistics, (large,), "reading", large.nbytes
    yield "Histogram", histogram, (other.ravel(),), "reading", other.nbytes


def main() -> None:
    peaks = measure_peaks()
    for bound, peak in peaks.items():
        print(f"Peak {bound}: {peak / 1e9:.0f} G/s")
    for title, function, arguments, bound, work in kernels():
        compiled = thalweg.native(strict=True)(function)
        rate = work / seconds(lambda: compiled(*arguments))  # noqa: B023
        print(f"{title:34}{bound:22}{rate / 1e9:7.1f} G/s{rate / peaks[bound]:6.0%}", flush=True)


if __name__ == "__main__":
    main()
