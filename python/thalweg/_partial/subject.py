"""Reads a function that is to be split, or says why it cannot be."""

import ast
import inspect
import types
from dataclasses import dataclass

from thalweg._partial.flow import Names, Scope
from thalweg._partial.steps import Block, Step, cut_block, find_live
from thalweg._partial.syntax import Body, bodies, called_name, with_bodies
from thalweg._source import syntax_of

# A region keeps to itself the variables that nothing reads by name, and the rewriting adds some.
_INSPECTORS = frozenset({"locals", "eval", "exec", "breakpoint", "get_ipython"})
_INSPECTING_ATTRIBUTES = frozenset({"_getframe", "currentframe", "f_locals", "set_trace", "embed"})


@dataclass
class Subject:
    code: types.CodeType
    parameters: ast.arguments
    is_async: bool
    declarations: Body  # `global` and `nonlocal`
    scope: Scope
    block: Block
    steps: list[Step]  # at any depth, by number

    def __post_init__(self) -> None:
        blocks = [self.block, *(block for step in self.steps for block in step.blocks)]
        self._blocks = {step: block for block in blocks for step in block.steps}

    def block_of(self, step: Step) -> Block:
        return self._blocks[step]


def _inspector(node: ast.AST, variables: Names) -> str | None:
    if isinstance(node, ast.Name) and node.id in _INSPECTORS and node.id not in variables:
        return node.id
    if isinstance(node, ast.Call) and not node.args and getattr(node.func, "id", None) in ("vars", "dir"):
        return ast.unparse(node.func)
    name = getattr(node, "attr", None) or getattr(node, "id", None)
    return name if name in _INSPECTING_ATTRIBUTES and name not in variables else None


def _listens_for_warnings(node: ast.AST) -> bool:
    if isinstance(node, ast.ExceptHandler) and node.type is not None:
        return "Warning" in ast.unparse(node.type)
    is_manager = isinstance(node, ast.Call) and called_name(node) == "catch_warnings"
    return is_manager and any(each.arg == "record" for each in getattr(node, "keywords", ()))


def _is_private(name: object) -> bool:
    return isinstance(name, str) and name.startswith("__") and not name.endswith("__")


def _mangle(nodes: list[ast.AST], code: types.CodeType) -> bool:
    """Spells out private attributes, as the class around the function did. False if that is not enough."""
    path = code.co_qualname.split(".")
    classes = [name for name, after in zip(path, path[1:]) if "<locals>" not in (name, after)]
    owner = classes[-1].lstrip("_") if classes else ""
    has_class = any(isinstance(node, ast.ClassDef) for node in nodes)
    for node in nodes if owner else ():
        if isinstance(node, ast.Attribute) and _is_private(node.attr) and not has_class:
            node.attr = f"_{owner}{node.attr}"
        elif any(
            _is_private(getattr(node, field, None)) for field in ("id", "arg", "name", "asname", "attr")
        ):
            return False
    return True


def _without_declarations(body: Body, declarations: Body) -> Body:
    """A declaration must come before any use, and the rewriting repeats statements."""
    rest: Body = []
    for node in body:
        if isinstance(node, ast.Global | ast.Nonlocal):
            declarations.append(node)
            node = ast.copy_location(ast.Pass(), node)
        rest.append(with_bodies(node, [_without_declarations(each, declarations) for each in bodies(node)]))
    return rest


def read_subject(function: types.FunctionType) -> Subject | str:
    code = function.__code__
    if code.co_flags & (inspect.CO_ASYNC_GENERATOR | inspect.CO_ITERABLE_COROUTINE):
        return "it is an asynchronous generator"
    tree = syntax_of(function)
    if isinstance(tree, str):
        return tree
    body: Body = (
        [ast.copy_location(ast.Return(tree.body), tree.body)] if isinstance(tree, ast.Lambda) else tree.body
    )
    nodes = list(ast.walk(ast.Module(body, [])))
    variables = Names(code.co_varnames + code.co_cellvars)
    if name := next(filter(None, (_inspector(node, variables) for node in nodes)), None):
        return f"{name}() may look at its variables"
    if any(map(_listens_for_warnings, nodes)):
        return "it catches warnings, which compiled code does not give"
    if not _mangle([*nodes, *ast.walk(tree.args)], code):
        return "it has private names"
    declarations: Body = []
    body = _without_declarations(body, declarations)
    scope = Scope(code, body, Names(name for each in declarations for name in getattr(each, "names", ())))
    parameters = Names(node.arg for node in ast.iter_child_nodes(tree.args) if isinstance(node, ast.arg))
    steps: list[Step] = []
    block = cut_block(scope, body, parameters - scope.deleted, steps)
    block.watched = scope.captured
    block.live_at = {ast.Return: scope.captured}
    find_live(scope, block, Names())
    return Subject(code, tree.args, isinstance(tree, ast.AsyncFunctionDef), declarations, scope, block, steps)
