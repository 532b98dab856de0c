"""Checks partial compilation on random programs, into which calls that cannot be compiled are put.

python -m random_programs.opaque FIRST:END [--show]
"""

import argparse
import ast
import collections
import contextlib
import random
import sys
import warnings

import numpy as np

import thalweg
from expressions import define

from .__main__ import seed_range
from .compare import check_call
from .statements import generate


class Injector(ast.NodeTransformer):
    """Nothing that it adds changes what a program computes."""

    def __init__(self, seed: int) -> None:
        self.rng = random.Random(seed)
        self.rate = self.rng.choice([0.02, 0.05, 0.12])
        self.sites = 0

    def call(self, value: ast.expr) -> ast.expr:
        self.sites += 1
        return ast.Call(ast.Name("opaque", ast.Load()), [ast.Constant(self.sites), value], [])

    def visit(self, node: ast.AST) -> ast.AST | list[ast.stmt]:
        self.generic_visit(node)
        is_value = isinstance(node, ast.BinOp | ast.Call | ast.Compare | ast.Name | ast.Subscript)
        if is_value and isinstance(getattr(node, "ctx", ast.Load()), ast.Load):
            return self.call(node) if self.rng.random() < self.rate else node
        if not isinstance(node, ast.stmt) or isinstance(node, ast.FunctionDef):
            return node
        if self.rng.random() > 2 * self.rate + 0.3 * isinstance(node, ast.Return):
            return node
        note = ast.Expr(self.call(ast.Constant(None)))
        manager = ast.withitem(ast.parse("nullcontext()", mode="eval").body)
        return self.rng.choice(
            [[note, node], [note, node], ast.Try([node], [], [], [note]), ast.With([manager], [node])]
        )


def inject(seed: int, source: str) -> str:
    return ast.unparse(ast.fix_missing_locations(Injector(seed).visit(ast.parse(source)))) + "\nf = program\n"


def logged(source: str) -> tuple:
    log = collections.deque()

    def opaque(site, value):
        log.append((site, type(value), getattr(value, "shape", None), repr(getattr(value, "dtype", None))))
        return value

    return define(source, opaque=opaque, nullcontext=contextlib.nullcontext), log


def check(seed: int) -> tuple[str | None, int]:
    """What went wrong, and how many regions were compiled. Calls repeat, to reach the later rewritings."""
    case = generate(seed)
    source = inject(seed, case.source)
    (plain, expected), (twin, log) = logged(source), logged(source)
    compiled = thalweg.native(twin)
    for call in case.calls[:2] * 2 + case.calls[2:4]:
        expected.clear(), log.clear()
        verdict = check_call(case.source, call, plain, compiled)
        if verdict.kind not in ("agree", "invalid"):
            return f"program({call}): {verdict.detail}", 0
        if verdict.kind == "agree" and log != expected:
            return f"program({call}): effects {list(log)[:9]} for {list(expected)[:9]}", 0
    plans = [plan for plan in compiled._parts._plans.values() if not isinstance(plan, str)]
    return None, sum(region.compiled is not None for plan in plans for region in plan.findings.all_regions)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("seeds", type=seed_range)
    parser.add_argument("--show", action="store_true", help="print the programs and run nothing")
    options = parser.parse_args()
    failures = regions = 0
    warnings.simplefilter("ignore")
    np.seterr(all="ignore")
    for seed in options.seeds:
        if options.show:
            print(inject(seed, generate(seed).source))
            continue
        problem, count = check(seed)
        regions += count
        if problem:
            failures += 1
            print(f"seed {seed}: {problem}", flush=True)
    print(f"{failures} wrong, {regions} regions compiled")
    return int(failures > 0 or regions == 0)


if __name__ == "__main__":
    sys.exit(main())
