"""Times generated matrix multiplication against NumPy's OpenBLAS: `products.py [MxKxN ...]`.

Each contender runs in a process of its own, with no OPENBLAS_* variable set.
"""

import json
import os
import statistics
import subprocess
import sys
import time
from collections.abc import Callable

import numpy as np

SHAPES = [
    *("2000x2000x2000", "500x500x500", "100x100x100", "64x64x64", "32x32x32", "8x8x8"),
    *("8x4000x4000", "64x2000x2000", "100000x64x8", "20x100000x20", "2000x8x2000"),
]
TYPES = ["float64", "float32"]


def multiply(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    return a @ b


def seconds(function: Callable, a: np.ndarray, b: np.ndarray) -> float:
    repeats = 1 + 10**6 // (a.size * b.shape[1] + 5000)
    times: list[float] = []
    while len(times) < 5 or sum(times) * repeats < 0.1:
        start = time.perf_counter()
        for _ in range(repeats):
            function(a, b)
        times.append((time.perf_counter() - start) / repeats)
    return statistics.median(times)


def measure(contender: str, shapes: list[str]) -> dict[str, float]:
    function: Callable = multiply
    if contender == "thalweg":
        import thalweg

        function = compiled = thalweg.native(strict=True)(multiply)
    random = np.random.default_rng(0)
    times = {}
    for dtype in TYPES:
        for shape in shapes:
            m, k, n = map(int, shape.split("x"))
            a, b = random.random((m, k)).astype(dtype), random.random((k, n)).astype(dtype)
            if contender == "thalweg":
                assert "->matmul(" not in compiled.source(a, b), "the product would call BLAS"
            # A product with a vector checks every element, and does not wake OpenBLAS's threads.
            x = random.random(n)
            expected = np.einsum("ik,k", a, np.einsum("kj,j", b, x))
            np.testing.assert_allclose(np.einsum("ij,j", function(a, b), x), expected, rtol=1e-5)
            times[f"{dtype} {shape}"] = seconds(function, a, b)
    return times


def main(shapes: list[str]) -> None:
    clean = {name: value for name, value in os.environ.items() if not name.startswith("OPENBLAS_")}
    theirs, ours = (
        json.loads(
            subprocess.check_output([sys.executable, __file__, "--only", contender, *shapes], env=clean)
        )
        for contender in ("numpy", "thalweg")
    )
    print("| Type | M × K × N | OpenBLAS, ms | Thalweg, ms | GFLOP/s | Speed-up |\n|---|---|--:|--:|--:|--:|")
    for name, own in ours.items():
        dtype, shape = name.split()
        operations = 2 * np.prod([float(extent) for extent in shape.split("x")])
        print(
            f"| {dtype} | {shape.replace('x', ' × ')} | {theirs[name] * 1e3:.3g} | {own * 1e3:.3g} "
            f"| {operations / own / 1e9:.0f} | {theirs[name] / own:.2f} |"
        )


if __name__ == "__main__":
    if sys.argv[1:2] == ["--only"]:
        print(json.dumps(measure(sys.argv[2], sys.argv[3:])))
    else:
        main(sys.argv[1:] or SHAPES)
