"""Makes a function of a run of steps: its parameters are what they read, and it returns what is needed later.

The result is a tuple. It has the number of the exit taken, if there are several; then the value of a
`return`; then variables.
"""

import ast
import functools
from dataclasses import dataclass

from thalweg._partial.flow import Flow, Names, Scope
from thalweg._partial.steps import Block, Step, join
from thalweg._partial.syntax import (
    COMPREHENSIONS,
    LOOPS,
    Body,
    bodies,
    load,
    own_children,
    parse,
    with_bodies,
)

# The value of a variable that the region did not assign after all. Compiled code can return a string.
UNCHANGED = "\ufdd0unchanged"
RAISES = "it raises an exception"


def receipt(step: Step, name: str) -> str:
    """The key under which a step finds what it would have assigned to a variable."""
    return f"{step.number} {name}"


@dataclass(frozen=True)
class Exit:
    kind: type[ast.stmt] | None  # Break, Continue or Return, or None at the end
    step: Step
    results: tuple[str, ...]
    dead: tuple[str, ...]  # their old values are to be let go


def _given_new_lists(target: ast.expr, value: ast.expr) -> list[str]:
    if isinstance(target, ast.Tuple) and isinstance(value, ast.Tuple):
        if not any(isinstance(each, ast.Starred) for each in target.elts + value.elts):
            return [name for pair in zip(target.elts, value.elts) for name in _given_new_lists(*pair)]
    is_repeated = isinstance(value, ast.BinOp) and isinstance(value.left, ast.List)
    is_new = is_repeated or isinstance(value, ast.List | ast.ListComp)
    return [target.id] if is_new and isinstance(target, ast.Name) else []


class Outline:
    """`bound` variables have a value at its first step. It serves only while the others have none."""

    def __init__(self, scope: Scope, block: Block, steps: list[Step], bound: Names) -> None:
        self.scope, self.block, self.steps = scope, block, steps
        self.flow = Flow()
        self.exits: list[Exit] = []
        uncertain: set[str] = set()
        for step in steps:
            certain = self.flow.kills - step.flow.deletes
            self.flow.extend(step.flow)
            for kind in sorted(step.flow.exits, key=lambda kind: kind.__name__):
                uncertain |= self._add_exit(kind, step, block.live_at[kind], certain)
        if not self.flow.stops:
            uncertain |= self._add_exit(None, steps[-1], steps[-1].live, self.flow.kills)
        # A nested function is a new object in each call, which would be compiled anew. Its text is not.
        self.helpers: list[str] = []
        reads = set(self.flow.reads)
        while (
            found := (reads & bound).intersection(scope.helpers).difference(self.helpers, self.flow.assigns)
        ):
            self.helpers += sorted(found)
            reads.update(*(scope.helpers[name][1] for name in found))
        self.inputs = tuple(sorted((reads & bound).difference(self.helpers)))
        self.needs = (*self.inputs, *self.helpers)
        self.unbound = reads - bound
        self.optional = uncertain.difference(self.inputs)
        # An exception would lose assignments that someone may look at.
        is_one_act = not steps[-1].blocks and len(steps[-1].flow.assigns) <= 1
        is_one_act &= len(getattr(steps[-1].node, "targets", ())) <= 1
        self.loses_assignments = any(
            step.flow.assigns & block.watched for step in steps[: len(steps) - is_one_act]
        )

    def _add_exit(self, kind: type[ast.stmt] | None, step: Step, live: Names, certain: set[str]) -> set[str]:
        results = self.flow.assigns & live
        dead = {name for name in certain | self.flow.deletes if not self.scope.is_temporary(name)} - live
        self.exits.append(Exit(kind, step, tuple(sorted(results)), tuple(sorted(dead))))
        return results - certain

    @functools.cached_property
    def receipts(self) -> list[dict[str, str]]:
        """For each exit and variable, that of the last step to assign it."""
        latest: dict[str, str] = {}
        found = []
        for step in self.steps:
            latest.update({name: receipt(step, name) for name in step.flow.assigns})
            found += [dict(latest) for each in self.exits if each.step is step]
        return found

    def obstacle(self) -> str | None:
        """Why these steps cannot be a function of their own."""
        results = {name for each in self.exits for name in each.results}
        if self.flow.needs_frame:
            return "it needs the function's own frame"
        if not self.exits or any(isinstance(step.node, ast.Raise) for step in self.steps):
            return RAISES
        if doubtful := (results & self.flow.deletes) | (self.optional & self.unbound):
            return f"'{min(doubtful)}' may be left without a value"
        return None

    def definition(self) -> ast.FunctionDef:
        first, last = self.steps[0], self.steps[-1]
        body = parse("".join(f"{name} = {UNCHANGED!r}\n" for name in sorted(self.optional)), first.node)
        body += parse("".join(f"if False: {name} = None\n" for name in sorted(self.unbound)), first.node)
        body += [self.scope.helpers[name][0] for name in self.helpers]
        start = 0
        for end, step in enumerate(self.steps, 1):
            if step.flow.exits or step is last:
                *plain, final = join(self.steps[start:end])
                body += [*plain, self._leaving(final, step, False) if step.flow.exits else final]
                start = end
        if self.exits[-1].kind is None:
            body.append(self._return(None, last, last.node))
        (function,) = parse(f"def region({', '.join(self.inputs)}): pass", first.node)
        assert isinstance(function, ast.FunctionDef)
        function.body = body
        return function

    def _return(self, kind: type[ast.stmt] | None, step: Step, at: ast.stmt) -> ast.stmt:
        number = next(i for i, each in enumerate(self.exits) if each.kind is kind and each.step is step)
        items: list[ast.expr] = [ast.Constant(number)] if len(self.exits) > 1 else []
        if isinstance(at, ast.Return) and kind is ast.Return:
            items.append(at.value or ast.Constant(None))
        items += [load(name, at) for name in self.exits[number].results]
        return ast.copy_location(ast.Return(ast.Tuple(items, ast.Load())), at)

    def _leaving(self, node: ast.stmt, step: Step, is_in_loop: bool) -> ast.stmt:
        """The statement, with a return for each way in which it leaves the region."""
        if isinstance(node, ast.Return) or (isinstance(node, ast.Break | ast.Continue) and not is_in_loop):
            return self._return(type(node), step, node)
        blocks: list[Body] = []
        for position, body in enumerate(bodies(node)):
            is_inside = is_in_loop or (isinstance(node, LOOPS) and position == 0)
            blocks.append([self._leaving(each, step, is_inside) for each in body])
        return with_bodies(node, blocks)

    def fresh_lists(self) -> int:
        """How many of its results are surely lists that it made, each under one name."""
        if len(self.exits) > 1:
            return 0
        made, stored = list[str](), list[str]()
        for node in ast.walk(ast.Module(join(self.steps), [])):
            if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store):
                stored.append(node.id)
            if isinstance(node, ast.Assign):
                made += _given_new_lists(node.targets[0], node.value)
        fresh = set(self.exits[0].results).difference(self.inputs, self.optional)
        return sum(made.count(name) == stored.count(name) for name in fresh)

    def certain_work(self) -> tuple[int, bool]:
        """How many operations it has outside any `if`, and whether a loop is there."""
        operations, has_loop = 0, False
        pending: list[ast.AST] = [step.node for step in self.steps]
        while pending:
            node = pending.pop()
            operations += isinstance(node, ast.BinOp | ast.Compare | ast.Call | ast.AugAssign | ast.Subscript)
            operations += isinstance(node, ast.UnaryOp) and not isinstance(node.operand, ast.Constant)
            has_loop |= isinstance(node, (*LOOPS, *COMPREHENSIONS))
            pending += node.body if isinstance(node, ast.With) else own_children(node)
        return operations, has_loop
