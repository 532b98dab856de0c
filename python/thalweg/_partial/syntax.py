"""Small tools for syntax trees. Trees share their nodes, so these copy what they change."""

import ast
import copy
from collections.abc import Callable, Iterator, Sequence
from typing import Any, TypeVar

Node = TypeVar("Node", bound=ast.AST)
Thing = TypeVar("Thing")
Body = list[ast.stmt]

LOOPS = (ast.For, ast.AsyncFor, ast.While)
DEFINITIONS = (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef)
COMPREHENSIONS = (ast.ListComp, ast.SetComp, ast.DictComp, ast.GeneratorExp)


def load(name: str, at: ast.AST) -> ast.Name:
    return ast.copy_location(ast.Name(name, ast.Load()), at)


def assign(name: str, value: ast.expr, at: ast.AST) -> ast.Assign:
    return ast.copy_location(ast.Assign([ast.copy_location(ast.Name(name, ast.Store()), at)], value), at)


def parse(text: str, at: ast.AST) -> Body:
    """Statements that seem to stand where `at` does. The text holds only names and numbers."""
    tree = ast.parse(text)
    for node in ast.walk(tree):
        ast.copy_location(node, at)
    return tree.body


def branch(test: str, then: Body, otherwise: Body, at: ast.AST) -> ast.If:
    (condition,) = parse(test, at)
    assert isinstance(condition, ast.Expr)
    return ast.copy_location(ast.If(condition.value, then or parse("pass", at), otherwise), at)


def changed(node: Thing, /, **fields: Any) -> Thing:
    other = copy.copy(node)
    vars(other).update(fields)
    return other


def bodies(node: ast.stmt) -> list[Body]:
    """The blocks of a compound statement: its body, each handler or case, `else` and `finally`."""
    if isinstance(node, DEFINITIONS):
        return []
    clauses = getattr(node, "handlers", []) + getattr(node, "cases", [])
    first, *last = (getattr(node, field, None) for field in ("body", "orelse", "finalbody"))
    return [each for each in (first, *(clause.body for clause in clauses), *last) if each is not None]


def every_statement(body: Body) -> Iterator[ast.stmt]:
    for node in body:
        yield node
        for block in bodies(node):
            yield from every_statement(block)


def with_bodies(node: ast.stmt, blocks: Sequence[Body]) -> ast.stmt:
    """The inverse of bodies()."""
    rest = iter(blocks)
    fields: dict[str, Any] = {}
    for field in ("body", "handlers", "cases", "orelse", "finalbody") if blocks else ():
        if hasattr(node, field) and field in ("handlers", "cases"):
            fields[field] = [changed(clause, body=next(rest)) for clause in getattr(node, field)]
        elif hasattr(node, field):
            fields[field] = next(rest)
    return changed(node, **fields)


def own_children(node: ast.AST) -> Iterator[ast.AST]:
    """All but the statements in its blocks."""
    return (child for child in ast.iter_child_nodes(node) if not isinstance(child, ast.stmt))


def substitute(node: Node, value_of: Callable[[ast.Name], ast.expr]) -> Node:
    """Replaces each name that is read, outside the node's blocks."""

    def visit(part: Any) -> Any:
        if isinstance(part, list):
            return [visit(each) for each in part]
        if isinstance(part, ast.Name):
            return value_of(part) if isinstance(part.ctx, ast.Load) else part
        return substitute(part, value_of) if isinstance(part, ast.expr | ast.keyword) else part

    return changed(node, **{field: visit(part) for field, part in ast.iter_fields(node)})


def called_name(call: ast.Call) -> str:
    """`f` for `f(x)` and for `a.b.f(x)`."""
    return str(getattr(call.func, "id", None) or getattr(call.func, "attr", ""))


def is_dotted_name(node: ast.expr) -> bool:
    while isinstance(node, ast.Attribute):
        node = node.value
    return isinstance(node, ast.Name)
