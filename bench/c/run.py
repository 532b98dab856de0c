"""Times C++ kernels under thalweg-c++ and its peers: `run.py [everyday|programs|held_out] [KERNEL ...]`.

Without fast-math, Thalweg's results must be Clang's bit for bit. With it, every contender's must be close.
"""

import argparse
import math
import shutil
import statistics
import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path

FAST = ["-ffast-math"]
POLLY = ["-mllvm", "-polly", "-mllvm", "-polly-parallel", "-mllvm", "-polly-vectorizer=stripmine", "-lgomp"]
EXACT_PEERS = {"clang": ["clang++-22"], "gcc": ["g++"]}
FAST_PEERS = {
    "clang-fast": ["clang++-22", *FAST],
    "gcc-fast": ["g++", *FAST],
    "polly-fast": ["clang++-22", *FAST, *POLLY],
}
OURS = {"thalweg": ["thalweg-c++"], "thalweg-fast": ["thalweg-c++", *FAST]}


@dataclass(frozen=True)
class Result:
    seconds: float
    digest: str
    total: float


def measure(command: list[str], source: Path, flags: list[str], kernels: list[str]) -> dict[str, Result]:
    if shutil.which(command[0]) is None:
        raise SystemExit(f"{command[0]} is not on PATH")
    with tempfile.TemporaryDirectory() as folder:
        program = f"{folder}/kernels"
        subprocess.run([command[0], "-std=c++20", *flags, source, *command[1:], "-o", program], check=True)
        lines = subprocess.check_output([program, *kernels], text=True).splitlines()
    rows = (line.split() for line in lines)
    return {name: Result(float(seconds), digest, float(total)) for name, seconds, digest, total in rows}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file", nargs="?", default="everyday", choices=["everyday", "programs", "held_out"])
    parser.add_argument("kernels", nargs="*")
    parser.add_argument("--flags", default="-O3 -march=native")
    parser.add_argument("--exact", action="store_true", help="leave out the builds with fast-math")
    options = parser.parse_args()
    source = Path(__file__).with_name(options.file + ".cpp")
    contenders = {**EXACT_PEERS, **FAST_PEERS, **OURS}
    results = {
        name: measure(command, source, options.flags.split(), options.kernels)
        for name, command in contenders.items()
        if not (options.exact and name.endswith("-fast"))
    }
    comparisons = [("thalweg", list(EXACT_PEERS))]
    if not options.exact:
        comparisons += [("thalweg", list(FAST_PEERS)), ("thalweg-fast", list(FAST_PEERS))]
    titles = ["exact/exact", "exact/fast", "fast/fast"][: len(comparisons)]
    print(f"{'ms':18}" + "".join(f"{title:>13}" for title in [*results, *titles]))
    ratios = []
    for kernel, reference in results["clang"].items():
        row = {name: found[kernel] for name, found in results.items()}
        right = {name for name in row if math.isclose(row[name].total, reference.total, rel_tol=1e-3)}
        if row["thalweg"].digest != reference.digest or not right.issuperset(OURS.keys() & row.keys()):
            raise SystemExit(f"{kernel}: Thalweg's result is wrong")
        best = [min(row[peer].seconds for peer in peers if peer in right) for _, peers in comparisons]
        ratios.append([seconds / row[ours].seconds for seconds, (ours, _) in zip(best, comparisons)])
        times = "".join(
            f"{row[name].seconds * 1e3:13.2f}" if name in right else f"{'wrong':>13}" for name in row
        )
        print(f"{kernel:18}{times}" + "".join(f"{ratio:12.2f}x" for ratio in ratios[-1]))
    means = "".join(f"{statistics.geometric_mean(column):12.2f}x" for column in zip(*ratios))
    print("geometric mean".ljust(18 + 13 * len(results)) + means)


if __name__ == "__main__":
    main()
