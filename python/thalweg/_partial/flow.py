"""What statements do to a function's variables. Each set errs on the side that is safe for liveness."""

import ast
import collections
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from types import CodeType

from thalweg._partial.syntax import (
    COMPREHENSIONS,
    DEFINITIONS,
    LOOPS,
    bodies,
    called_name,
    every_statement,
    own_children,
    with_bodies,
)

Names = frozenset[str]

# These use up a generator expression at once, so it is no closure that could run later.
_CONSUMERS = frozenset({"sum", "min", "max", "any", "all", "tuple", "list", "sorted"})
# pandas and numexpr find the variables of a formula in their caller's frame.
_EVALUATORS = frozenset({"query", "eval", "evaluate"})


@dataclass
class Flow:
    reads: set[str] = field(default_factory=set)  # the values that these had before it
    assigns: set[str] = field(default_factory=set)  # on some path
    kills: set[str] = field(default_factory=set)  # on every path that reaches its end
    deletes: set[str] = field(default_factory=set)
    exits: set[type[ast.stmt]] = field(default_factory=set)  # Break, Continue and Return
    stops: bool = False  # no path reaches its end
    needs_frame: bool = False  # it would mean something else in another function

    def include(self, other: "Flow") -> None:
        """Adds code that may run next."""
        self.reads |= other.reads - self.kills
        self.assigns |= other.assigns
        self.deletes |= other.deletes
        self.kills -= other.deletes
        self.exits |= other.exits
        self.needs_frame |= other.needs_frame

    def extend(self, other: "Flow") -> None:
        """Adds code that does run next."""
        self.include(other)
        self.kills |= other.kills
        self.stops |= other.stops


def in_sequence(flows: Iterable[Flow]) -> Flow:
    whole = Flow()
    for each in flows:
        whole.extend(each)
    return whole


def _one_of(flows: list[Flow]) -> Flow:
    whole = Flow()
    for each in flows:
        whole.include(each)
    ending = [each.kills for each in flows if not each.stops]
    whole.kills, whole.stops = set.intersection(*ending) if ending else set(), not ending
    return whole


def _bound_by(node: ast.AST) -> str | None:
    if isinstance(node, ast.Name):
        return None if isinstance(node.ctx, ast.Load) else node.id
    if isinstance(node, ast.alias):
        return node.asname or node.name.partition(".")[0]
    if isinstance(node, (*DEFINITIONS, ast.ExceptHandler, ast.MatchAs, ast.MatchStar)):
        return node.name
    return node.rest if isinstance(node, ast.MatchMapping) else None


def _names_in(node: ast.AST) -> set[str]:
    found = {each.id for each in ast.walk(node) if isinstance(each, ast.Name)}
    return found.union(*(each.names for each in ast.walk(node) if isinstance(each, ast.Nonlocal)))


def _closures(node: ast.AST) -> Iterator[ast.AST]:
    is_consumer = isinstance(node, ast.Call) and called_name(node) in _CONSUMERS
    for child in ast.iter_child_nodes(node):
        if isinstance(child, (*DEFINITIONS, ast.Lambda)) or type(child).__name__ == "TypeAlias":
            yield child
        elif isinstance(child, ast.GeneratorExp) and not is_consumer:
            yield child
        else:
            yield from _closures(child)


def _is_plain_definition(node: ast.stmt) -> bool:
    """Running it again would make an equal function, and do nothing else."""
    is_named = isinstance(node, ast.Assign) and isinstance(node.targets[0], ast.Name)
    function = getattr(node, "value", None) if is_named else node
    if not isinstance(function, ast.FunctionDef | ast.Lambda) or getattr(function, "decorator_list", None):
        return False
    return all(
        isinstance(each, ast.Constant | None) for each in function.args.defaults + function.args.kw_defaults
    )


def may_swallow_errors(node: ast.With | ast.AsyncWith) -> bool:
    managers = (item.context_expr for item in node.items)
    return not all(isinstance(each, ast.Call) and called_name(each) == "errstate" for each in managers)


class Scope:
    """The variables of one function, and the flow of each of its statements."""

    def __init__(self, code: CodeType, body: list[ast.stmt], declared: Names) -> None:
        root = ast.Module(body, [])
        self.free = frozenset(code.co_freevars)
        self.declared = declared  # global or nonlocal
        self.variables = {*code.co_varnames, *code.co_cellvars, *code.co_freevars}
        captured = set[str]().union(*map(_names_in, _closures(root)))
        # Closures may read these at any time, and assign to `shared`.
        self.captured = frozenset(captured.intersection(code.co_cellvars))
        self.shared = set(self.free)
        self.deleted = set[str]()
        taken = set(self.variables)
        for node in ast.walk(root):
            taken.add(getattr(node, "id", ""))
            if isinstance(node, ast.Nonlocal):
                self.shared.update(node.names)
            elif isinstance(node, ast.ExceptHandler) or isinstance(getattr(node, "ctx", None), ast.Del):
                self.deleted.add(_bound_by(node) or "")
        # Of the names that are added to the function.
        self.prefix = "_t"
        while any(name.startswith(self.prefix) for name in taken):
            self.prefix += "t"
        self._flows: dict[ast.stmt, Flow] = {}
        self.helpers = self._find_helpers(body, code)

    def _find_helpers(self, body: list[ast.stmt], code: CodeType) -> dict[str, tuple[ast.stmt, set[str]]]:
        """Nested functions that are their variable's only value, each with the variables that it reads."""
        statements = list(every_statement(body))
        headers = (with_bodies(each, [[] for _ in bodies(each)]) for each in statements)
        counts = collections.Counter(name for each in headers for name in self.of(each).assigns)
        parameters = code.co_varnames[: code.co_argcount + code.co_kwonlyargcount]
        found = {}
        for node in filter(_is_plain_definition, statements):
            flow = self.of(node)
            for name in flow.assigns.difference(parameters, self.shared):
                if counts[name] == 1 and len(flow.assigns) == 1 and not flow.needs_frame:
                    found[name] = node, flow.reads & (self.captured | self.free)
        return found

    def is_temporary(self, name: str) -> bool:
        return name.startswith(self.prefix)

    def of_block(self, body: list[ast.stmt]) -> Flow:
        return in_sequence(map(self.of, body))

    def of(self, node: ast.stmt) -> Flow:
        if node not in self._flows:
            self._flows[node] = self._compound(node) if bodies(node) else self._simple(node)
        return self._flows[node]

    def _simple(self, node: ast.stmt) -> Flow:
        flow = Flow()
        self._note(node, flow, set())
        if isinstance(node, ast.AugAssign) and isinstance(node.target, ast.Name):
            flow.reads.update(self._known([node.target.id]))
        if isinstance(node, ast.AnnAssign) and node.value is None:
            flow.assigns.clear()
        if not any(isinstance(each, ast.NamedExpr) for each in ast.walk(node)):
            flow.kills = flow.assigns - flow.deletes
        if isinstance(node, ast.Break | ast.Continue | ast.Return):
            flow.exits.add(type(node))
        flow.stops = bool(flow.exits) or isinstance(node, ast.Raise)
        return flow

    def _compound(self, node: ast.stmt) -> Flow:
        flow = Flow()
        for child in own_children(node):
            self._note(child, flow, set())
        first, *others = map(self.of_block, bodies(node))
        if isinstance(node, LOOPS):
            bound = Flow()
            if not isinstance(node, ast.While):
                self._note(node.target, bound, set())
            iteration = in_sequence([Flow(kills=bound.assigns), first])
            iteration.exits -= {ast.Break, ast.Continue}
            flow.include(iteration)
            flow.include(others[0])
        elif isinstance(node, ast.If):
            flow.extend(_one_of([first, *others]))
        elif isinstance(node, ast.Try):
            *handlers, otherwise, final = others
            flow.include(final)
            flow.extend(in_sequence([_one_of([in_sequence([first, otherwise]), *handlers]), final]))
        elif isinstance(node, ast.With) and not may_swallow_errors(node):
            flow.extend(first)
        else:
            for each in (first, *others):
                flow.include(each)
        return flow

    def _known(self, names: Iterable[str]) -> Iterator[str]:
        return (name for name in names if name in self.variables or self.is_temporary(name))

    def _note(self, node: ast.AST, flow: Flow, hidden: set[str]) -> None:
        """`hidden` are the variables of the comprehensions around the node."""
        if (name := _bound_by(node)) and name not in hidden:
            flow.assigns.update(self._known([name]))
            flow.needs_frame |= name in self.declared
            if isinstance(node, ast.ExceptHandler) or isinstance(getattr(node, "ctx", None), ast.Del):
                flow.deletes.add(name)
        if isinstance(node, (*DEFINITIONS, ast.Lambda)):
            flow.reads.update(self._known(_names_in(node) - hidden))
            flow.needs_frame |= any(isinstance(each, ast.Nonlocal | ast.NamedExpr) for each in ast.walk(node))
            return
        if isinstance(node, COMPREHENSIONS):
            self._note(node.generators[0].iter, flow, hidden)
            targets = (each for loop in node.generators for each in ast.walk(loop.target))
            hidden = hidden | {_bound_by(each) or "" for each in targets}
        if isinstance(node, ast.Name) and not isinstance(node.ctx, ast.Store) and node.id not in hidden:
            flow.reads.update(self._known([node.id]))
            flow.needs_frame |= node.id in ("super", "__class__")
        if isinstance(node, ast.Call) and called_name(node) in _EVALUATORS and node.args:
            flow.reads |= self.variables
        if isinstance(node, ast.Constant) and isinstance(node.value, str) and "~" in node.value:
            flow.reads.update(self.variables.intersection(re.findall(r"\w+", node.value)))  # as in patsy
        flow.needs_frame |= isinstance(node, ast.Yield | ast.YieldFrom | ast.Await)
        for child in own_children(node):
            self._note(child, flow, hidden)
