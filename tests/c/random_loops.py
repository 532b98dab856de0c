"""Compares Thalweg with Clang on random loop nests.

random_loops.py 0:5000       prints each failure, shrunk, and how many programs ran generated code
random_loops.py 17 --show    prints the program and its calls
"""

import argparse
import bisect
import copy
import functools
import multiprocessing
import os
import random
import re
import sys
import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from loop_programs import Program, calls_of, program_for
from loop_programs.model import PRELUDE
from loop_programs.values import MATH
from support import REMARKS, THREADS, Workspace, command, llvm_tool, read_remarks

# So many seeds in a row share their flags, and are compiled as one file.
BATCH = 20
# Remarks that tell of a fault in Thalweg, after which the loops ran as written.
FAULT = re.compile(r"internal error|after all: (?!the generated code would call)")

# By default, a file's first loops run as written until their work has paid for getting started.
WARM_UP = """void NAME(warm_up)(int n, float *x) {
    for (int i = 0; i < n * %d; i++)
        for (int j = 0; j < n; j++) x[j] = x[j] * 0.5f + i;
}
"""


def flags_for(seed: int) -> list[str]:
    source = random.Random(f"flags {seed // BATCH}")
    flags = [source.choice(["-O2", "-O2", "-O3"])]
    flags += source.choice([[], ["-march=native"], ["-march=native"], ["-mavx2", "-mfma"] * has_fma()])
    flags += ["-mno-avx2"] * (has_fma() and source.random() < 0.1)
    chances = {
        "-fno-math-errno": 0.25,
        "-fwrapv": 0.15,
        "-g": 0.15,
        "-fno-strict-aliasing": 0.15,
    }
    flags += [flag for flag, chance in chances.items() if source.random() < chance]
    flags += source.choice([[]] * 7 + [["-ffp-contract=off"]] * 2 + [["-ffp-contract=fast"]])
    return flags + ["-thalweg-always"] * (seed // BATCH % 10 != 9)


@functools.cache
def has_fma() -> bool:
    return {"avx2", "fma"} <= set(Path("/proc/cpuinfo").read_text().split())


def program_of(seed: int) -> Program:
    return program_for(seed, work=100_000 if "-thalweg-always" in flags_for(seed) else 600_000)


@dataclass
class Result:
    seed: int
    is_taken_over: bool = False  # as the remarks have it
    is_offloaded: bool = False
    has_run: bool = False  # whether generated code did
    fault: str = ""


class Bench:
    """Builds and runs batches of programs in a folder."""

    def __init__(self, folder: Path | str, threads: Sequence[int] = THREADS, before: Sequence[str] = ()):
        """`before` is a command to run the programs under."""
        self.workspace = Workspace(folder)
        self.threads = threads
        self.before = before
        self.mains: set[str] = set()

    def compile(self, programs: list[Program], flags: list[str]) -> list[Result]:
        results = [Result(program.seed) for program in programs]
        text, first_lines = PRELUDE + MATH + WARM_UP % ("-thalweg-always" not in flags), []
        for place, program in enumerate(programs):
            first_lines.append(text.count("\n"))
            text += program.text(str(place))
        names = ", ".join(f"NAME({place})" for place in range(len(programs)))
        text += f"void *const NAME(functions)[] = {{{names}}};\n"
        text += f"__attribute__((weak)) const int sets_errno = {int('-fno-math-errno' not in flags)};\n"
        words = ["-w", "-c", self.workspace.write("programs.c", text)]
        shared = [flag for flag in flags if not flag.startswith("-thalweg-")]
        self.workspace.run(llvm_tool("clang"), *shared, *words, "-DNAME(x)=clang_##x", "-o", "clang.o")
        words += [
            "-DNAME(x)=thalweg_##x",
            "-o",
            "thalweg.o",
            *REMARKS,
            "-fno-caret-diagnostics",
            "-fno-crash-diagnostics",
            "-fverify-intermediate-code",
        ]
        done = self.workspace.run(command("thalweg-cc"), *flags, *words, status=None)
        if done.returncode != 0:
            messages = [line for line in done.stderr.splitlines() if "remark:" not in line]
            raise ChildProcessError("\n".join(line[:200] for line in messages[:20]))
        for remark in read_remarks(done.stderr):
            result = results[max(0, bisect.bisect(first_lines, remark.line) - 1)]
            result.is_taken_over |= remark.text == "loop taken over" and remark.line > first_lines[0]
            result.is_offloaded |= remark.text == "offloaded to the device" and remark.line > first_lines[0]
            if FAULT.search(remark.text):
                result.fault = remark.text
        return results

    def link(self) -> None:
        found = re.search(
            rb"thalweg_guest_run\.[0-9a-f]+", (self.workspace.folder / "thalweg.o").read_bytes()
        )
        run = found[0].decode() if found else "absent"
        if run not in self.mains:
            source = Path(__file__).parent / "loop_programs" / "main.c"
            self.workspace.run(llvm_tool("clang"), "-O2", "-c", f'-DRUN="{run}"', source, "-o", f"{run}.o")
            self.mains.add(run)
        objects = [f"{run}.o", "clang.o", "thalweg.o"]
        self.workspace.run(
            llvm_tool("clang"), "-fuse-ld=lld", f"-Wl,--wrap={run}", *objects, "-lm", "-o", "main"
        )

    def test(self, programs: list[Program], flags: list[str]) -> list[Result]:
        try:
            results = self.compile(programs, flags)
        except ChildProcessError as error:
            if len(programs) == 1:
                return [Result(programs[0].seed, fault=f"the compiler fails: {error}")]
            return [result for program in programs for result in self.test([program], flags)]
        self.link()
        given = ""
        for calls in map(calls_of, programs):
            words = " ".join([str(len(calls)), *(call.text() for call in calls)])
            given += f"{words.count(' ') + 1} {words}\n"
        done = self.workspace.run(*self.before, "./main", *map(str, self.threads), stdin=given)
        lines = iter(done.stdout.splitlines())
        for result in results:
            for threads in self.threads:
                fault, kernels = next(lines).split("|")
                result.has_run |= kernels != "0"
                if fault and not result.fault:
                    result.fault = f"{fault}, with {threads} threads"
        # Oclgrind's compiler counts its warnings aloud, even under -w.
        reports = re.sub(r"(?m)^\d+ warnings? generated\.\n", "", done.stderr)
        if reports and not any(result.fault for result in results):
            results[0].fault = f"one of this batch reports: {reports[:2000]}"
        return results

    def shrink(self, program: Program, flags: list[str]) -> Program:
        """Takes out statements for as long as it still fails."""
        for statement in program.statements():
            if statement not in program.statements():
                continue
            smaller = copy.copy(program)
            smaller.dropped = [*program.dropped, statement]
            if self.test([smaller], flags)[0].fault:
                program = smaller
        return program


def describe(program: Program, flags: list[str]) -> str:
    lines = [f"// Seed {program.seed}: {' '.join(flags)}"]
    for place, call in enumerate(calls_of(program)):
        starts = [(pointer.buffer, pointer.offset) for pointer in call.pointers]
        lines.append(f"// Call {place}: numbers {call.numbers}, arrays at (buffer, offset) {starts}")
    return "\n".join([*lines, program.text("0")])


@functools.cache
def own_bench(folder: str) -> Bench:
    return Bench(tempfile.mkdtemp(dir=folder))


def run_batch(seeds: list[int], folder: str, more_flags: list[str], shrinks: bool) -> list[Result]:
    bench, flags = own_bench(folder), flags_for(seeds[0]) + more_flags
    programs = [program_of(seed) for seed in seeds]
    results = bench.test(programs, flags)
    for program, result in zip(programs, results, strict=True):
        if result.fault and shrinks:
            smaller = bench.shrink(program, flags)
            fault = bench.test([smaller], flags)[0].fault or result.fault
            result.fault = f"{fault}\n{describe(smaller, flags)}"
    return results


def run(
    seeds: Sequence[int], folder: str, jobs: int = 1, more_flags=(), shrinks: bool = True
) -> Iterator[Result]:
    batches = [[s for s in seeds if s // BATCH == batch] for batch in sorted({s // BATCH for s in seeds})]
    task = functools.partial(run_batch, folder=folder, more_flags=list(more_flags), shrinks=shrinks)
    with multiprocessing.get_context("spawn").Pool(jobs) as pool:
        for results in pool.imap(task, batches):
            yield from results


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("seeds", help="one seed, or FIRST:END")
    parser.add_argument("--show", action="store_true", help="print the programs, and run nothing")
    parser.add_argument("--jobs", type=int, default=len(os.sched_getaffinity(0)))
    parser.add_argument("--flags", default="", help="more flags, as in --flags=-thalweg-tune=none")
    parser.add_argument("--irregular", action="store_true", help="only those with addresses from data")
    parser.add_argument("--no-shrink", action="store_true")
    given = parser.parse_args()
    first, _, end = given.seeds.partition(":")
    seeds = range(int(first), int(end or int(first) + 1))
    if given.irregular:
        seeds = [seed for seed in seeds if program_of(seed).is_irregular]
    if given.show:
        print(PRELUDE + MATH + "#define NAME(x) test_##x")
        print("\n".join(describe(program_of(seed), flags_for(seed)) for seed in seeds))
        return 0
    results = []
    with tempfile.TemporaryDirectory() as folder:
        for result in run(seeds, folder, given.jobs, given.flags.split(), not given.no_shrink):
            results.append(result)
            if result.fault:
                print(f"Seed {result.seed}: {result.fault}", flush=True)
    failed = sum(bool(result.fault) for result in results)
    taken, ran = sum(r.is_taken_over for r in results), sum(r.has_run for r in results)
    print(f"{len(results)} programs: {taken} had loops taken over, {ran} ran generated code, {failed} failed")
    return int(failed > 0)


if __name__ == "__main__":
    sys.exit(main())
