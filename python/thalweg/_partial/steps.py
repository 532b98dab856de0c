"""Cuts statements into steps of one operation each, so that a region may start and end inside an expression.

    y = a * b + f(c * d)    ->    _t0 = a * b;  _t1 = f;  _t2 = c * d;  _t3 = _t1(_t2);  y = _t0 + _t3

What is evaluated conditionally or lazily, such as `a and b` or a comprehension, stays in one step.
"""

import ast
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from thalweg._partial.flow import Flow, Names, Scope, may_swallow_errors
from thalweg._partial.syntax import (
    COMPREHENSIONS,
    LOOPS,
    Body,
    assign,
    bodies,
    called_name,
    changed,
    is_dotted_name,
    load,
    parse,
    substitute,
)

_ITERATORS = frozenset({"range", "enumerate", "zip", "reversed", "slice"})


@dataclass(eq=False)
class Step:
    node: ast.stmt
    statement: ast.stmt  # that it is a part of
    result: str | None = None  # the temporary that it assigns, if that is read just once
    is_portable: bool = False  # compiled code could hand its result over, and might gain by that
    results: Names = Names()  # those of all its statement's steps
    frees: tuple[str, ...] = ()  # the temporaries that are read more often, and not after it
    number: int = 0  # in the function
    position: int = 0  # in its block
    span: range = range(0)  # the positions of its statement's steps
    flow: Flow = field(default_factory=Flow)
    bound: Names = Names()  # the variables that surely have a value before it
    live: Names = Names()  # after it
    shell: ast.stmt | None = None  # the compound statement that `blocks` belong in
    blocks: "list[Block]" = field(default_factory=list)

    @property
    def value(self) -> ast.expr | None:
        value = getattr(self.node, "value", None)
        return value if isinstance(value, ast.expr) else None


@dataclass(eq=False)
class Block:
    steps: list[Step]
    watched: Names = Names()  # may be read after an exception or a return
    live_at: dict[type[ast.stmt], Names] = field(default_factory=dict)  # at a Break, Continue or Return
    is_in_loop: bool = False


def join(
    steps: Sequence[Step],
    fetch: Callable[[ast.Name], ast.expr] = lambda name: name,
    keeps_steps: bool = False,
) -> Body:
    """The statements for consecutive steps. `fetch` reads the result of a step that came before them.

    A whole statement is given as it was written, unless `keeps_steps`.
    """
    statements: dict[object, ast.stmt] = {}

    def value_of(name: ast.Name) -> ast.expr:
        earlier = statements.pop(name.id, None)
        if isinstance(earlier, ast.Assign):
            return earlier.value
        return fetch(name) if name.id in step.results else name

    for step in steps:
        if steps[0].position <= step.span.start and step.span[-1] <= steps[-1].position and not keeps_steps:
            statements[step.statement] = step.statement
        else:
            statements[step.result or step] = substitute(step.node, value_of)
    return list(statements.values())


class _Cutter:
    """Cuts one statement."""

    def __init__(self, scope: Scope, statement: ast.stmt, bound: Names) -> None:
        self.scope, self.statement = scope, statement
        self.stable = bound - scope.shared  # reading these can wait
        self.steps: list[Step] = []
        self.kept: list[str] = []

    def cut(self) -> list[Step]:
        last = self._last(self.statement)
        if not self.steps:
            return [Step(self.statement, self.statement)]
        return [*self.steps, Step(last, self.statement, frees=tuple(self.kept))]

    def _last(self, node: ast.stmt) -> ast.stmt:
        header = getattr(node, "test", None) or getattr(node, "iter", None) or getattr(node, "value", None)
        if header is None or any(isinstance(each, ast.NamedExpr) for each in ast.walk(header)):
            return node
        if isinstance(node, ast.Expr):
            return changed(node, value=self._operation(node.value))
        if isinstance(node, ast.Assign | ast.AnnAssign | ast.Return):
            targets = getattr(node, "targets", [getattr(node, "target", None)])
            is_plain = all(isinstance(each, ast.Name | None) for each in targets)
            return changed(node, value=self._operation(header) if is_plain else self._operand(header))
        if isinstance(node, ast.AugAssign) and not self._is_atom(node.value):
            return self._update(node)
        if isinstance(node, ast.If) and is_worth_cutting(node.test):
            return changed(node, test=self._operand(node.test))
        return changed(node, iter=self._operand(node.iter)) if isinstance(node, ast.For) else node

    def _update(self, node: ast.AugAssign) -> ast.stmt:
        target = node.target
        if isinstance(target, ast.Name):
            return changed(node, value=self._operand(node.value)) if target.id in self.stable else node
        if any(isinstance(each, ast.Starred | ast.NamedExpr) for each in ast.walk(target)):
            return node
        target = changed(target, value=self._keep(target.value))
        if isinstance(target, ast.Subscript):
            target.slice = _map_key(target.slice, self._keep)
        item = self._keep(changed(target, ctx=ast.Load()))
        update = changed(node, target=changed(item, ctx=ast.Store()), value=self._operand(node.value))
        self.steps.append(Step(update, self.statement))
        return ast.copy_location(ast.Assign([target], item), node)

    def _is_atom(self, node: ast.expr) -> bool:
        if isinstance(node, ast.UnaryOp) and isinstance(node.op, ast.USub):
            return isinstance(node.operand, ast.Constant) and isinstance(node.operand.value, int | float)
        return isinstance(node, ast.Constant) or (isinstance(node, ast.Name) and node.id in self.stable)

    def _operand(self, node: ast.expr) -> ast.expr:
        if self._is_atom(node):
            return node
        value = self._operation(node)
        name = f"{self.scope.prefix}{len(self.steps)}"
        is_portable = is_computation(node)
        if isinstance(node, ast.Call):  # an iterator must stay with its loop
            is_portable = called_name(node) not in _ITERATORS and node is not getattr(
                self.statement, "iter", None
            )
        self.steps.append(Step(assign(name, value, node), self.statement, name, is_portable))
        return load(name, node)

    def _keep(self, node: ast.expr) -> ast.expr:
        name = self._operand(node)
        if name is not node:
            self.kept.append(str(self.steps[-1].result))
            self.steps[-1].result = None
        return name

    def _operands(self, nodes: list[ast.expr], has_callee: bool = False) -> list[ast.expr]:
        """Names stay in place if no step comes after them."""

        def is_name(position: int, node: ast.expr) -> bool:
            return is_dotted_name(node) if has_callee and position == 0 else isinstance(node, ast.Name)

        computed = [i for i, node in enumerate(nodes) if not self._is_atom(node) and not is_name(i, node)]
        count = computed[-1] + 1 if computed else 0
        return [*map(self._operand, nodes[:count]), *nodes[count:]]

    def _operation(self, node: ast.expr) -> ast.expr:
        """The node, with steps for its operands."""
        if any(isinstance(each, ast.Starred) for each in ast.iter_child_nodes(node)):
            return node
        if isinstance(node, ast.BinOp):
            left, right = self._operands([node.left, node.right])
            return changed(node, left=left, right=right)
        if isinstance(node, ast.UnaryOp) and not _short_circuits(node):
            return changed(node, operand=self._operands([node.operand])[0])
        if isinstance(node, ast.Compare) and len(node.ops) == 1:
            left, right = self._operands([node.left, *node.comparators])
            return changed(node, left=left, comparators=[right])
        if isinstance(node, ast.Attribute | ast.Yield | ast.Await) and node.value is not None:
            is_module_path = is_dotted_name(node) and not self.scope.of(ast.Expr(node)).reads
            return node if is_module_path else changed(node, value=self._operands([node.value])[0])
        if isinstance(node, ast.Tuple | ast.List):
            return changed(node, elts=self._operands(node.elts))
        if isinstance(node, ast.Dict) and all(isinstance(key, ast.Constant) for key in node.keys):
            return changed(node, values=self._operands(node.values))
        if isinstance(node, ast.Subscript):
            return self._subscript(node)
        return self._call(node) if isinstance(node, ast.Call) else node

    def _subscript(self, node: ast.Subscript) -> ast.expr:
        parts = [node.value]

        def collect(part: ast.expr) -> ast.expr:
            parts.append(part)
            return part

        _map_key(node.slice, collect)
        if any(isinstance(each, ast.Starred) for each in parts):
            return node
        rest = iter(self._operands(parts))
        return changed(node, value=next(rest), slice=_map_key(node.slice, lambda _: next(rest)))

    def _call(self, node: ast.Call) -> ast.expr:
        is_fed = any(isinstance(each, (*COMPREHENSIONS, ast.Lambda)) for each in node.args)
        if is_fed or any(each.arg is None for each in node.keywords):
            return node
        values = [each.value for each in node.keywords]
        callee, *rest = self._operands([node.func, *node.args, *values], has_callee=True)
        keywords = [changed(each, value=value) for each, value in zip(node.keywords, rest[len(node.args) :])]
        return changed(node, func=callee, args=rest[: len(node.args)], keywords=keywords)


def is_computation(node: ast.expr | None) -> bool:
    return isinstance(node, ast.BinOp | ast.UnaryOp | ast.Compare | ast.Subscript | ast.IfExp | ast.Call)


def _map_key(key: ast.expr, change: Callable[[ast.expr], ast.expr]) -> ast.expr:
    if isinstance(key, ast.Tuple):
        return changed(key, elts=[_map_key(each, change) for each in key.elts])
    if isinstance(key, ast.Slice):
        return changed(key, **{name: part and change(part) for name, part in ast.iter_fields(key)})
    return change(key)


def _short_circuits(test: ast.expr) -> bool:
    """Naming the value of such a test would ask an operand for its truth twice."""
    while isinstance(test, ast.UnaryOp) and isinstance(test.op, ast.Not):
        test = test.operand
    return isinstance(test, ast.BoolOp | ast.IfExp) or (isinstance(test, ast.Compare) and len(test.ops) > 1)


def is_worth_cutting(test: ast.expr) -> bool:
    return not _short_circuits(test) and any(isinstance(each, ast.Call) for each in ast.walk(test))


def _opened(node: ast.stmt) -> ast.stmt:
    """Moves the test of a `while` into its body, where it can be cut."""
    if not isinstance(node, ast.While) or node.orelse or not is_worth_cutting(node.test):
        return node
    (loop,) = parse("while True:\n if 0: pass\n else: break", node.test)
    (test,) = bodies(loop)[0]
    return changed(loop, body=[changed(test, test=node.test), *node.body])


def cut_block(scope: Scope, body: Body, bound: Names, every: list[Step]) -> Block:
    """Also numbers the steps, by adding them to `every`."""
    steps: list[Step] = []
    for statement in body:
        parts = _Cutter(scope, statement, bound).cut()
        span = range(len(steps), len(steps) + len(parts))
        results = Names(step.result for step in parts if step.result)
        for step in parts:
            step.number, step.position, step.span, step.bound = len(every), len(steps), span, bound
            step.flow, step.results = scope.of(step.node), results
            steps.append(step)
            every.append(step)
        last = parts[-1]
        if bodies(last.node):
            last.shell = _opened(last.node)
            target = getattr(last.node, "target", None)
            inside = bound | (scope.of(ast.Assign([target], ast.Constant(0))).kills if target else set())
            last.blocks = [
                cut_block(scope, each, bound if i else inside - scope.deleted, every)
                for i, each in enumerate(bodies(last.shell))
            ]
        bound |= scope.of(statement).kills - scope.deleted
    return Block(steps)


def find_live(scope: Scope, block: Block, live: Names) -> None:
    """Fills in what is live after each step, given the block's own context and what is live after it."""
    for step in reversed(block.steps):
        step.live = live | block.watched
        leaving = Names().union(*(block.live_at[kind] for kind in step.flow.exits))
        live = (Names() if step.flow.stops else live - step.flow.kills) | step.flow.reads | leaving
        if step.blocks:
            _find_live_inside(scope, step, block, leaving)


def _find_live_inside(scope: Scope, step: Step, outer: Block, leaving: Names) -> None:
    node = step.node
    own_reads = Names(name for name in step.flow.reads if not scope.is_temporary(name))
    clauses = [scope.of_block(each).reads for each in bodies(node)[1:]]
    for position, block in enumerate(step.blocks):
        block.watched, block.live_at, block.is_in_loop = outer.watched, dict(outer.live_at), outer.is_in_loop
        live = step.live
        if isinstance(node, LOOPS) and position == 0:
            live |= own_reads | leaving
            block.live_at |= {ast.Break: step.live, ast.Continue: live}
            block.is_in_loop = True
        elif isinstance(node, ast.Try | ast.TryStar):
            final = scope.of_block(node.finalbody)
            later = Names().union(*clauses) if position == 0 else Names(final.reads)
            may_go_on = (position == 0 and node.handlers) or final.exits or isinstance(node, ast.TryStar)
            live |= leaving
            if block is not step.blocks[-1]:
                # The type that a handler names is among the statement's own reads.
                block.watched |= later | (step.live | leaving | own_reads if may_go_on else Names())
        elif isinstance(node, ast.With | ast.AsyncWith) and may_swallow_errors(node):
            block.watched |= step.live
        block.live_at = {kind: names | block.watched for kind, names in block.live_at.items()}
        find_live(scope, block, live)
