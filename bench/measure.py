"""One measurement in a process of its own: `measure.py WHAT CONTENDER OUTPUT`.

WHAT is a program's name, or "call" for the cost of a call. The figures are pickled to OUTPUT.
"""

import copy
import pickle
import statistics
import sys
import time
import timeit
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

import everyday  # noqa: F401 (it adds to PROGRAMS)
import held_out  # noqa: F401
from programs import PROGRAMS, scaled_sum


def decorator(contender: str) -> Callable[[Callable], Callable]:
    if contender == "numpy":
        return lambda function: function
    if contender == "thalweg":
        import thalweg

        return thalweg.native(strict=True)
    import numba

    return numba.njit(parallel=contender == "numba-parallel")


def megabytes(field: str) -> float:
    status = Path("/proc/self/status").read_text()
    return int(status.split(field + ":")[1].split()[0]) / 1024


def measure_program(name: str, contender: str) -> dict[str, Any]:
    original = PROGRAMS[name].inputs(np.random.default_rng(0))
    arguments = copy.deepcopy(original)
    wrap = decorator(contender)
    Path("/proc/self/clear_refs").write_text("5")  # forgets the peak so far
    resident = megabytes("VmRSS")

    def restore() -> None:
        for argument, source in zip(arguments, original):
            if isinstance(argument, np.ndarray):
                argument[...] = source

    start = time.perf_counter()
    function = wrap(PROGRAMS[name].function)
    function(*arguments)
    first = time.perf_counter() - start
    times: list[float] = []
    while len(times) < 3 or (sum(times) < 0.5 and len(times) < 100):
        restore()
        result = None
        start = time.perf_counter()
        result = function(*arguments)
        times.append(time.perf_counter() - start)
    results = result if isinstance(result, tuple) else () if result is None else (result,)
    return {
        "time": statistics.median(times),
        "first": first,
        "memory": megabytes("VmHWM") - resident,
        "values": [*results, *arguments],
    }


def measure_call(contender: str) -> dict[str, Any]:
    names = {"function": decorator(contender)(scaled_sum), "x": np.ones(4), "y": np.ones(4)}
    result = names["function"](names["x"], names["y"])
    times = timeit.repeat("function(x, y)", globals=names, number=20_000, repeat=15)
    return {"time": statistics.median(times) / 20_000, "values": [result]}


def main(what: str, contender: str, output: str) -> None:
    figures = measure_call(contender) if what == "call" else measure_program(what, contender)
    Path(output).write_bytes(pickle.dumps(figures))


if __name__ == "__main__":
    main(*sys.argv[1:])
