"""Checks Thalweg against NumPy on random programs, and prints each failure, shrunk."""

import argparse
import collections
import dataclasses
import functools
import multiprocessing
import os
import sys
import time
from concurrent.futures import ProcessPoolExecutor

import thalweg

from .compare import Case, Verdict, check
from .shrink import shrink
from .statements import generate

FORK = multiprocessing.get_context("fork")


def check_on(target: str, case: Case) -> Verdict:
    verdict = check(case, thalweg.native(target=target, strict=True))
    return dataclasses.replace(verdict, launches=thalweg.device_counts().launches)


def check_in_child(target: str, case: Case) -> Verdict:
    """A crash or a hang is a verdict like any other."""
    receiver, sender = FORK.Pipe(duplex=False)
    child = FORK.Process(target=lambda: sender.send(check_on(target, case)))
    child.start()
    sender.close()
    try:
        return receiver.recv() if receiver.poll(120) else Verdict("crashed", "no answer in two minutes")
    except EOFError:
        child.join()
        return Verdict("crashed", f"exit code {child.exitcode}")
    finally:
        child.kill()
        child.join()


def listing(case: Case) -> str:
    calls = "".join(f"\nprogram({call})" for call in case.calls)
    return f"from random_programs.inputs import array, overlapping\n{case.module()}{calls}\n"


def try_seed(seed: int, target: str, is_small: bool, shrink_seconds: float) -> tuple[Verdict, str]:
    verdict_on = functools.partial(check_in_child, target)
    case = generate(seed)
    if is_small:
        case = Case(case.source, case.calls[:4])
    verdict = verdict_on(case)
    if verdict.kind in ("agree", "invalid"):
        return verdict, ""
    if not shrink_seconds:
        return verdict, f"seed {seed}: {verdict.kind}: {verdict.detail}"
    deadline = time.monotonic() + shrink_seconds
    case = shrink(case, lambda c: time.monotonic() < deadline and verdict_on(c).kind == verdict.kind)
    return verdict, f"# seed {seed}: {verdict.kind}: {verdict_on(case).detail}\n{listing(case)}"


def seed_range(text: str) -> range:
    first, _, end = text.partition(":")
    return range(int(first), int(end or int(first) + 1))


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m random_programs", description=__doc__)
    parser.add_argument("seeds", nargs="+", type=seed_range, help="a seed, or FIRST:END")
    parser.add_argument("-j", "--jobs", type=int, default=len(os.sched_getaffinity(0)))
    parser.add_argument("--target", default="openmp")
    parser.add_argument("--small", action="store_true", help="leave out the fifth, large call")
    parser.add_argument("--shrink", type=float, default=20, metavar="SECONDS", help="0 prints one line each")
    parser.add_argument("--show", action="store_true", help="print the programs and run nothing")
    options = parser.parse_args()
    seeds = [seed for seeds in options.seeds for seed in seeds]
    if options.show:
        print("\n".join(f"# seed {seed}\n{listing(generate(seed))}" for seed in seeds))
        return 0
    verdicts = []
    attempt = functools.partial(
        try_seed, target=options.target, is_small=options.small, shrink_seconds=options.shrink
    )
    with ProcessPoolExecutor(options.jobs, FORK) as pool:
        for verdict, report in pool.map(attempt, seeds):
            verdicts.append(verdict)
            if report:
                print(report, flush=True)
    kinds = collections.Counter(verdict.kind for verdict in verdicts)
    print(", ".join(f"{count} {kind}" for kind, count in kinds.most_common()))
    finished, raised = sum(v.finished for v in verdicts), sum(v.raised for v in verdicts)
    print(f"{finished} calls returned alike, {raised} raised alike")
    if launched := sum(verdict.launches > 0 for verdict in verdicts):
        print(f"{launched} programs launched kernels")
    return int(not kinds["agree"] or bool(kinds.keys() - {"agree", "invalid"}))


if __name__ == "__main__":
    sys.exit(main())
