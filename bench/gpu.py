"""Times programs on a GPU under Thalweg, CuPy and JAX, with their data on the device.

First all are compiled and run once, side by side, and Thalweg's results are compared with NumPy's. Then those
that finished are timed, one at a time. A peer that fails or is too slow is left out of that program's ratio.
"""

import argparse
import copy
import importlib.util
import multiprocessing
import os
import pickle
import statistics
import sys
import tempfile
import time
import warnings
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np

import gpu_streams
import thalweg
from gpu_contenders import Benchmark, contender, npbench_benchmarks, own_benchmarks
from run import agrees, print_row

FORK = multiprocessing.get_context("fork")
BENCHMARKS: dict[str, Benchmark] = {}
OUT_OF_TIME = "out of time"
# For each contender, its seconds or why there are none. Empty text means that it is ready to be timed.
Row = dict[str, float | str]


def in_child(work: Callable[[], Iterator[Any]], end: float) -> Iterator[Any]:
    """What the work yields until the time `end`. A crash or a hang costs only its own process."""
    receiver, sender = FORK.Pipe(duplex=False)

    def send_all() -> None:
        for item in work():
            sender.send(item)

    child = FORK.Process(target=send_all)
    child.start()
    sender.close()
    try:
        while receiver.poll(max(end - time.monotonic(), 0)):
            yield receiver.recv()
    except EOFError:
        return
    finally:
        child.kill()
        child.join()


def flatten(value: Any) -> list[Any]:
    if isinstance(value, tuple | list):
        return [leaf for item in value for leaf in flatten(item)]
    return [] if value is None else [value.numpy() if isinstance(value, thalweg.DeviceArray) else value]


def values_under_numpy(benchmark: Benchmark, arguments: tuple) -> list[Any]:
    arguments = copy.deepcopy(arguments)
    return flatten([benchmark.written_for("numpy")(*arguments), arguments])


def is_right(got: list[Any], benchmark: Benchmark, arguments: tuple) -> bool:
    """A value is not judged if NumPy's own moves as far when the inputs move by one ulp."""
    want = values_under_numpy(benchmark, arguments)
    wrong = [
        i for i, pair in enumerate(zip(got, want, strict=True)) if not agrees(*pair, benchmark.tolerance)
    ]
    if not wrong:
        return True
    inexact = [isinstance(a, np.ndarray) and a.dtype.kind == "f" for a in arguments]
    nudged = tuple(np.nextafter(a, np.inf) if moves else a for a, moves in zip(arguments, inexact))
    moved = values_under_numpy(benchmark, nudged)
    return not any(agrees(moved[i], want[i], benchmark.tolerance) for i in wrong)


def try_once(options: argparse.Namespace, name: str, who: str, arguments: tuple) -> Iterator[str]:
    try:
        runner = contender(who, options.target, options.cache)
        moved = runner.upload(arguments)
        result = runner.function_of(BENCHMARKS[name])(*moved)
        runner.wait(result)
        is_wrong = who == "thalweg" and not is_right(flatten([result, moved]), BENCHMARKS[name], arguments)
        yield "wrong" if is_wrong else ""
    except thalweg.UnsupportedError:
        yield "unsupported"
    except Exception as error:
        if who == "thalweg":
            print(f"{name}: {error!r}"[:600], flush=True)
        yield "failed"


def prepare(options: argparse.Namespace, name: str, end: float) -> Row:
    """Leaves the inputs, and each contender's compiled code, in the cache."""
    row: Row = dict.fromkeys(options.contenders, OUT_OF_TIME)
    if time.monotonic() > end:
        return row
    try:
        arguments = BENCHMARKS[name].inputs()
    except Exception as error:
        print(f"{name}: {error!r}", flush=True)
        return dict.fromkeys(row, "no inputs")
    Path(options.cache, f"{name}.inputs").write_bytes(pickle.dumps(arguments))
    for who in options.contenders:
        limit = min(end, time.monotonic() + options.limit)
        answers = list(in_child(lambda who=who: try_once(options, name, who, arguments), limit))
        if answers or time.monotonic() < end:
            row[who] = answers[0] if answers else "crashed" if time.monotonic() < limit else "too slow"
    return row


def median_time(options: argparse.Namespace, name: str, who: str, arguments: tuple) -> float:
    runner = contender(who, options.target, options.cache)
    function = runner.function_of(BENCHMARKS[name])
    runner.wait(function(*runner.upload(arguments)))
    times: list[float] = []
    end = time.perf_counter() + 0.15
    while not times or (time.perf_counter() < end and len(times) < 30):
        moved = runner.upload(arguments)
        start = time.perf_counter()
        runner.wait(function(*moved))
        times.append(time.perf_counter() - start)
    return statistics.median(times)


def time_rows(options: argparse.Namespace, rows: dict[str, Row]) -> Iterator[tuple[str, Row]]:
    for name, row in rows.items():
        if row["thalweg"] == "":
            arguments = pickle.loads(Path(options.cache, f"{name}.inputs").read_bytes())
            yield name, {who: why or median_time(options, name, who, arguments) for who, why in row.items()}
        else:
            yield name, row


def summarise(rows: dict[str, Row], peers: list[str]) -> None:
    for suite in dict.fromkeys(BENCHMARKS[name].suite for name in rows):
        members = {name: row for name, row in rows.items() if BENCHMARKS[name].suite == suite}
        timed = {name: row for name, row in members.items() if isinstance(row["thalweg"], float)}
        print(f"{suite}: {len(timed)} of {len(members)} agreed with NumPy and were timed.")
        for peer in peers:
            ratios = {
                n: row[peer] / row["thalweg"] for n, row in timed.items() if isinstance(row[peer], float)
            }
            if ratios:
                mean, worst = statistics.geometric_mean(ratios.values()), min(ratios, key=ratios.__getitem__)
                print(f"  {peer} / ours, geometric mean of {len(ratios)}: {mean:.2f}x.", end=" ")
                print(f"Worst: {worst}, {ratios[worst]:.2f}x.")


def report_programs(options: argparse.Namespace, names: list[str], end: float) -> bool:
    halfway = (time.monotonic() + end) / 2
    with ProcessPoolExecutor(options.jobs, FORK) as pool:
        futures = {name: pool.submit(prepare, options, name, halfway) for name in names}
        waiting = {name: future.result() for name, future in futures.items()}
    rows: dict[str, Row] = {}
    print_row("Median time, ms", options.contenders)

    def record(name: str, row: Row) -> None:
        rows[name] = row
        del waiting[name]
        print_row(name, [cell if isinstance(cell, str) else f"{cell * 1e3:.3f}" for cell in row.values()])

    while waiting:
        if time.monotonic() < end:
            for name, row in in_child(lambda: time_rows(options, waiting), end):
                record(name, row)
        if name := next(iter(waiting), None):
            record(
                name,
                {
                    who: why or ("crashed" if time.monotonic() < end else OUT_OF_TIME)
                    for who, why in waiting[name].items()
                },
            )
    summarise(rows, options.contenders[1:])
    return all(isinstance(row["thalweg"], float) or row["thalweg"] == "unsupported" for row in rows.values())


def report_streams(options: argparse.Namespace) -> Iterator[bool]:
    gpu_streams.report(options.target, options.mebibytes << 20, "cupy" in options.contenders)
    yield True


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help='of programs, or "streams"; all by default')
    parser.add_argument("--target", default="cuda")
    parser.add_argument("--npbench", type=Path, metavar="FOLDER", help="a checkout of NPBench, to time too")
    parser.add_argument("--preset", default="M", help="NPBench's sizes")
    parser.add_argument("--mebibytes", type=int, default=256, help="in each array of the streaming kernels")
    parser.add_argument("--seconds", type=float, default=540, help="for everything")
    parser.add_argument("--limit", type=float, default=30, metavar="SECONDS", help="for a first call")
    parser.add_argument("-j", "--jobs", type=int, default=len(os.sched_getaffinity(0)))
    options = parser.parse_args()
    end = time.monotonic() + options.seconds
    if options.npbench:
        BENCHMARKS.update(npbench_benchmarks(options.npbench, options.preset))
        if not BENCHMARKS:
            parser.error(f"{options.npbench} has no bench_info/*.json")
    BENCHMARKS.update(own_benchmarks())
    names = options.names or ["streams", *BENCHMARKS]
    if unknown := [name for name in names if name not in ("streams", *BENCHMARKS)]:
        parser.error(f"no such program: {', '.join(unknown)}")
    peers = [] if options.target == "opencl" else ["cupy", "jax"]
    options.contenders = ["thalweg", *filter(importlib.util.find_spec, peers)]
    warnings.simplefilter("ignore")
    with tempfile.TemporaryDirectory() as options.cache:
        os.environ.update(THALWEG_CACHE_DIR=options.cache, XLA_PYTHON_CLIENT_PREALLOCATE="false")
        passed = "streams" not in names or any(list(in_child(lambda: report_streams(options), end)))
        if programs := [name for name in names if name != "streams"]:
            passed &= report_programs(options, programs, end)
    return int(not passed)


if __name__ == "__main__":
    sys.exit(main())
