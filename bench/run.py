"""Times the programs of this folder under NumPy, Numba and Thalweg, as docs/performance.md describes."""

import argparse
import os
import pickle
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

import numpy as np

import everyday
import held_out
from programs import PROGRAMS

PEERS = ["numpy", "numba", "numba-parallel"]
CONTENDERS = [*PEERS, "thalweg"]
Figures = dict[str, Any]  # from measure.py, or {"failure": reason}


def run_python(cache: str, *arguments: str) -> str:
    """OpenBLAS is left to choose its own kernels, since a setting that slows NumPy would flatter us."""
    environment = {name: value for name, value in os.environ.items() if not name.startswith("OPENBLAS_")}
    return subprocess.run(
        [sys.executable, *arguments],
        cwd=Path(__file__).parent,
        env=environment | {"THALWEG_CACHE_DIR": cache, "NUMBA_CACHE_DIR": cache},
        capture_output=True,
        text=True,
        check=True,
    ).stdout


def agrees(got: Any, want: Any, tolerance: float) -> bool:
    got, want = np.asarray(got), np.asarray(want)
    if got.shape != want.shape or want.dtype.kind not in "fc":
        return np.array_equal(got, want)
    largest = np.abs(want[np.isfinite(want)]).max(initial=0)
    return np.allclose(got, want, rtol=0, atol=tolerance * largest, equal_nan=True)


def measure(what: str, tolerance: float) -> dict[str, Figures]:
    row: dict[str, Figures] = {}
    for contender in CONTENDERS:
        with tempfile.TemporaryDirectory() as folder:
            output = Path(folder, "figures")
            try:
                run_python(folder, "measure.py", what, contender, str(output))
            except subprocess.CalledProcessError as error:
                if contender in ("numpy", "thalweg"):
                    print(error.stderr, file=sys.stderr)
                row[contender] = {"failure": "failed"}
                continue
            row[contender] = pickle.loads(output.read_bytes())
        got, want = row[contender]["values"], row["numpy"]["values"]
        if len(got) != len(want) or not all(agrees(g, w, tolerance) for g, w in zip(got, want)):
            row[contender] = {"failure": "wrong"}
    return {contender: figures | {"values": None} for contender, figures in row.items()}


def print_row(title: str, cells: list[str]) -> None:
    print(f"{title:24}" + "".join(f"{cell:>18}" for cell in cells), flush=True)


def cells(row: dict[str, Figures], field: str, scale: float = 1) -> list[str]:
    return [row[c].get("failure") or f"{row[c][field] * scale:.2f}" for c in CONTENDERS]


def report_programs(names: list[str]) -> bool:
    rows, ratios = {}, {}
    print_row("Median time, ms", [*CONTENDERS, "best peer / ours"])
    for name in names:
        row = rows[name] = measure(name, PROGRAMS[name].tolerance)
        if "time" in row["thalweg"]:
            ratios[name] = min(row[peer].get("time", np.inf) for peer in PEERS) / row["thalweg"]["time"]
        print_row(name, [*cells(row, "time", 1e3), f"{ratios[name]:.2f}x" if name in ratios else ""])
    if ratios:
        mean, worst = statistics.geometric_mean(ratios.values()), min(ratios, key=ratios.__getitem__)
        print(f"Geometric mean of {len(ratios)}: {mean:.2f}x. Worst: {worst}, {ratios[worst]:.2f}x.")
    for title, field in [("Cold first call, s", "first"), ("Peak memory added, MiB", "memory")]:
        print()
        print_row(title, CONTENDERS)
        for name, row in rows.items():
            print_row(name, cells(row, field))
    return len(ratios) == len(rows)


def warm_start(contender: str) -> str:
    with tempfile.TemporaryDirectory() as cache:
        times = [float(run_python(cache, "start.py", contender)) for _ in range(8)]
    return f"{statistics.median(times[1:]) * 1e3:.2f}"


def report_overheads() -> bool:
    print_row("Overheads", CONTENDERS)
    row = measure("call", 0)
    print_row("Call on tiny arrays, ns", cells(row, "time", 1e9))
    print_row("Import, warm call, ms", ["", warm_start("numba"), "", warm_start("thalweg")])
    return "time" in row["thalweg"]


def main() -> int:
    groups = {
        file: [name for name, entry in PROGRAMS.items() if entry.function.__module__ == file]
        for file in ("programs", everyday.__name__, held_out.__name__)
    }
    known = [*PROGRAMS, "overheads"]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", default=known, help="any of " + ", ".join([*groups, *known]))
    names = [name for word in parser.parse_args().names for name in groups.get(word, [word])]
    if unknown := [name for name in names if name not in known]:
        parser.error(f"no such program: {', '.join(unknown)}")
    kernel = "import numpy, threadpoolctl as t; print(*(p.get('architecture') for p in t.threadpool_info()))"
    print(f"{len(os.sched_getaffinity(0))} cores; NumPy's BLAS kernel: {run_python('', '-c', kernel)}")
    passed = True
    if programs := [name for name in names if name in PROGRAMS]:
        passed &= report_programs(programs)
        print()
    if "overheads" in names:
        passed &= report_overheads()
    return int(not passed)


if __name__ == "__main__":
    sys.exit(main())
