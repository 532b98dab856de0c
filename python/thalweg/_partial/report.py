"""Words what is compiled and what is interpreted, line by line. Nothing of the function runs here."""

import ast
import contextlib
import inspect
import linecache
import os
import re
import types
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np

from thalweg import _core
from thalweg._partial.plan import Plan, Values
from thalweg._partial.steps import Block, Step, is_computation
from thalweg._partial.syntax import changed, is_dotted_name, load, own_children, parse
from thalweg._source import with_definition

Remark = tuple[str, int, str]


def by_line(remarks: Iterable[Remark]) -> list[str]:
    lines = []
    shown = None
    for file, line, message in sorted(remarks, key=lambda remark: remark[:2]):
        if (file, line) != shown:
            shown = file, line
            lines.append(f"{os.path.basename(file)}:{line}: {linecache.getline(file, line).strip()}")
        lines.append(f"    {message}")
    return lines


def foresee(plan: Plan, function: types.FunctionType, args: tuple[Any, ...], kwargs: dict[str, Any]) -> None:
    """Finds the regions that read nothing but the arguments."""
    try:
        given = inspect.signature(function, follow_wrapped=False).bind(*args, **kwargs)
    except TypeError:
        return
    given.apply_defaults()
    values = dict(given.arguments)
    for name, cell in zip(function.__code__.co_freevars, function.__closure__ or ()):
        with contextlib.suppress(ValueError):  # it is empty
            values[name] = cell.cell_contents
    _foresee_block(plan, plan.subject.block, values)


def _foresee_block(plan: Plan, block: Block, values: Values) -> None:
    position = 0
    while position < len(block.steps):
        step, limit, known = block.steps[position], position, set(values)
        while limit < len(block.steps) and block.steps[limit].flow.reads <= known:
            known |= block.steps[limit].flow.assigns
            limit += 1
        region = plan.explore(step, limit, values) if limit > position else None
        for each in region.outline.steps if region else [step]:
            values = {name: value for name, value in values.items() if name not in each.flow.assigns}
            for inner in each.blocks if region is None else ():
                _foresee_block(plan, inner, values)
            position += 1


def _calls(node: ast.AST) -> Iterator[ast.Call]:
    if isinstance(node, ast.Call):
        yield node
    for child in own_children(node):
        yield from _calls(child)


def _unknown_callees(plan: Plan, statement: ast.stmt) -> Iterator[Remark]:
    """Global functions that do not compile, going by a call with a plain array for each unknown argument."""
    origin = plan.origin

    def sample(node: ast.expr) -> ast.expr:
        return node if isinstance(node, ast.Constant) else load("_sample", node)

    for call in _calls(statement):
        if is_dotted_name(call.func) and not plan.subject.scope.of(ast.Expr(call.func)).reads:
            keywords = [changed(each, value=sample(each.value)) for each in call.keywords if each.arg]
            trial = ast.Expr(changed(call, args=list(map(sample, call.args)), keywords=keywords))
            (definition,) = parse("def probe(_sample): pass", call)
            assert isinstance(definition, ast.FunctionDef)
            function = with_definition(changed(definition, body=[trial]), origin.code, origin.globals)
            reason = _core.survey(_core.Dispatcher(function, *origin.settings), (np.ones(2),), {})[0].refusal
            if reason and ("a call of" in reason or not reason.startswith(origin.code.co_filename)):
                yield _interpreted(plan, call.lineno, reason)


def _interpreted(plan: Plan, line: int, reason: str) -> Remark:
    file = plan.origin.code.co_filename
    return file, line, "runs under CPython: " + re.sub(f"^{re.escape(file)}:{line}: ", "", reason)


def _extent(steps: list[Step]) -> str:
    first = min(step.node.lineno for step in steps)
    last = max(step.node.end_lineno or first for step in steps)
    is_whole = steps[0].position == steps[0].span.start and steps[-1].position == steps[-1].span[-1]
    text = f"line {first}" if first == last else f"lines {first} to {last}"
    return text if is_whole else f"{text} in part"


class _Report:
    def __init__(self, has_run: bool) -> None:
        self.has_run = has_run
        self.remarks: list[Remark] = []
        self.regions = 0
        self.seen: set[Plan] = set()

    def add(self, remarks: Iterable[Remark]) -> None:
        self.remarks += [each for each in remarks if [each] != self.remarks[-1:]]

    def block(self, plan: Plan, block: Block) -> None:
        self.seen.add(plan)
        file, findings = plan.origin.code.co_filename, plan.findings
        end = 0
        for step in block.steps:
            for region in findings.regions[step.number]:
                if region.compiled is not None and not region.is_given_up:
                    self.regions += 1
                    text = f"compiled: region {self.regions}, {_extent(region.outline.steps)}"
                    self.add([(file, step.node.lineno, text), *region.compiled.remarks()])
                    end = max(end, region.end)
            if step.position >= end:
                self.step(plan, step)

    def step(self, plan: Plan, step: Step) -> None:
        file, line, findings = plan.origin.code.co_filename, step.node.lineno, plan.findings
        is_settled = step.number in findings.settled
        is_last = step.position == step.span[-1]
        is_trivial = not (step.blocks or is_computation(step.value) or isinstance(step.node, ast.AugAssign))
        if given_up := [each for each in findings.regions[step.number] if each.is_given_up and each.compiled]:
            self.add([_interpreted(plan, line, str(given_up[0].refusal))])
        elif is_settled and (reason := findings.reasons.get(step.number)):
            self.add([_interpreted(plan, line, reason)])
        elif is_settled and self.has_run:
            if not is_trivial and not step.blocks:
                self.add([_interpreted(plan, line, "compiling would gain nothing")])
        elif is_last and (len(step.span) > 1 or not is_trivial):
            unknown = list(_unknown_callees(plan, step.statement))
            self.add(unknown or [(file, line, "not reached yet; compiled if its types allow and it pays")])
        for inner in step.blocks:
            self.block(plan, inner)
        helper = plan.helpers.get(step.number)
        if helper is not None and helper not in self.seen and helper.gains(set()):
            self.add([(file, line, f"{helper.origin.code.co_qualname}() is compiled in parts")])
            self.block(helper, helper.subject.block)


def describe(name: str, refusal: str, plan: Plan, has_run: bool) -> str:
    report = _Report(has_run)
    report.block(plan, plan.subject.block)
    if not has_run:
        summary = "No such call has run yet, so the types that CPython's parts give are unknown."
    elif report.regions:
        summary = "Calls so far have found these parts."
    else:
        summary = "Calls so far have found no part that would gain."
    return "\n".join([f"{name} is not compiled whole: {refusal}", summary, *by_line(report.remarks)])
