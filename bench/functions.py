"""Times the first case of each function in tests/python/catalogue, decorated against plain.

A ratio is NumPy's time over Thalweg's: each the best of 3 to 9 rounds. Near the floor, both sides get up to
three longer turns. A function whose work grows faster than its input stops at a smaller size, which is
printed. One whose case has no input that grows is timed once.
"""

import argparse
import json
import os
import statistics
import sys
import time
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any

# These would hold NumPy's BLAS to an older processor's kernels.
os.environ.pop("OPENBLAS_CORETYPE", None)
os.environ.pop("OPENBLAS_L2_SIZE", None)

import numpy as np

import thalweg

sys.path.insert(0, str(Path(__file__).parents[1] / "tests" / "python"))

from catalogue import Case, cases
from catalogue.compare import function_of
from catalogue.inputs import Draw

FLOOR = 0.8
ROUND_SECONDS = 0.001
CASE_SECONDS = 0.1


class Inputs:
    """Large inputs take longer to draw than to use, so each is drawn once and copied."""

    def __init__(self) -> None:
        self.drawn: dict[tuple[Any, int], Any] = {}

    def get(self, case: Case, size: int) -> list[Any]:
        values = []
        for name in case.inputs:
            key = case.makers[name], size
            if key not in self.drawn:
                self.drawn[key] = case.makers[name](Draw(size=size).for_input(name))
            values.append(self.drawn[key])
        return values


def copies(values: list[Any]) -> list[Any]:
    return [each.copy("K") if isinstance(each, np.ndarray) else each for each in values]


def extent(value: Any) -> int:
    return value if isinstance(value, int) else getattr(value, "size", 0)


def changes_inputs(function: Callable[..., Any], values: list[Any]) -> bool:
    after = copies(values)
    function(*after)
    return any(isinstance(a, np.ndarray) and a.tobytes() != b.tobytes() for a, b in zip(values, after))


def seconds(function: Callable[..., Any], values: list[Any], count: int, changes: bool) -> float:
    calls = [copies(values) for _ in range(count)] if changes else [values] * count
    start = time.perf_counter()
    for arguments in calls:
        function(*arguments)
    return (time.perf_counter() - start) / count


def wait_for_idle_threads() -> None:
    """The threads of OpenBLAS and OpenMP spin for a while after their work, and would slow the other side."""
    for _ in range(100):
        before = time.process_time()
        time.sleep(0.005)
        if time.process_time() - before < 0.001:
            return


def best_times(
    functions: list[Callable[..., Any]], values: list[Any], changes: bool, most_rounds: int
) -> list[float]:
    once = max(seconds(function, values, 1, changes) for function in functions)
    room = 2**22 // sum((getattr(each, "nbytes", 0) for each in values), 1) if changes else 1000
    count = max(min(int(ROUND_SECONDS / once), room), 1)
    best = []
    for function in functions:
        wait_for_idle_threads()
        rounds: list[float] = []
        deadline = time.perf_counter() + CASE_SECONDS
        while len(rounds) < 3 or (len(rounds) < most_rounds and time.perf_counter() < deadline):
            rounds.append(seconds(function, values, count, changes))
        best.append(min(rounds))
    return best


def measure(case: Case, sizes: list[int], inputs: Inputs, only_compile: bool) -> dict[int, list[float]]:
    plain = function_of(case)
    native = thalweg.native(strict=True)(plain)
    small = inputs.get(case, 100)
    grows = list(map(extent, small)) != list(map(extent, inputs.get(case, 400)))
    changes = changes_inputs(plain, small)
    native(*copies(small))
    times = {}
    for size in sorted({min(each, case.calls.largest) for each in sizes}) if grows else [100]:
        if only_compile:
            break
        values = inputs.get(case, size)
        seconds(native, values, 1, changes)
        times[size] = best_times([plain, native], values, changes, 9)
        for _ in range(3):
            if times[size][0] / times[size][1] < FLOOR + 0.05:
                again = best_times([plain, native], values, changes, 100)
                times[size] = list(map(min, times[size], again))
    return times


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("chosen", nargs="*", metavar="NAME", help="functions or families; default: all")
    parser.add_argument("--sizes", nargs="+", type=int, default=[100, 10**4, 10**7])
    parser.add_argument("--compile", action="store_true", help="only fill the cache")
    parser.add_argument("--json", type=Path, help="a file for the times, in seconds")
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    inputs, results, slow, failed = Inputs(), {}, [], 0
    first: dict[str, Case] = {}
    for case in cases(options.chosen):
        first.setdefault(case.name, case)
    for name, case in first.items():
        try:
            results[name] = measure(case, options.sizes, inputs, options.compile)
        except Exception as error:
            failed += 1
            print(f"{case.source}: {error!r}")
            continue
        cells = {
            size: f"{size:>8}: {plain / ours:6.2f}x of {plain * 1e6:9.1f} us"
            for size, (plain, ours) in results[name].items()
        }
        if cells:
            print(f"{case.source[:40]:40}", *cells.values(), flush=True)
        slow += [f"{name:40} {cells[size]}" for size, (p, o) in results[name].items() if p / o < FLOOR]
    if options.json:
        options.json.write_text(json.dumps(results))
    if ratios := [plain / ours for times in results.values() for plain, ours in times.values()]:
        print(f"\nGeometric mean of {len(ratios)}: {statistics.geometric_mean(ratios):.2f}x")
        print(f"{len(slow)} under {FLOOR}x", *slow, sep="\n")
    return 1 if failed else 0


if __name__ == "__main__":
    sys.exit(main())
