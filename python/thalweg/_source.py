"""Finds the syntax tree of a function.

The file may have been edited since it was imported, so a tree counts only if it compiles to the very
code that the function has.
"""

import ast
import linecache
import warnings
from collections.abc import Iterator
from inspect import CO_ASYNC_GENERATOR, CO_COROUTINE, CO_GENERATOR
from types import CodeType, FunctionType, ModuleType


def _signature(code: CodeType) -> object:
    # repr() tells 1 from 1.0 and True.
    constants = [_signature(each) if isinstance(each, CodeType) else repr(each) for each in code.co_consts]
    counts = code.co_argcount, code.co_posonlyargcount, code.co_kwonlyargcount
    return code.co_code, constants, code.co_names, code.co_varnames, code.co_freevars, counts


def _nested(code: CodeType) -> Iterator[CodeType]:
    for each in code.co_consts:
        if isinstance(each, CodeType):
            yield each
            yield from _nested(each)


def _texts(function: FunctionType, lines: list[str]) -> Iterator[str]:
    """Modules that may define the function at its own line numbers, the quickest to parse first."""
    code = function.__code__
    first = code.co_firstlineno
    last = max((end or first for _, end, _, _ in code.co_positions()), default=first)
    text = "".join(lines[first - 1 : last])
    if text[:1].isspace():
        text = "\n" * (first - 2) + f"def outer({', '.join(code.co_freevars)}):\n" + text
    else:
        text = "\n" * (first - 1) + text
    # CPython compiles `a.f()` differently when `a` was imported.
    modules = [name for name in code.co_names if isinstance(function.__globals__.get(name), ModuleType)]
    yield text + "".join(f"\nimport {name}" for name in modules)
    yield text
    yield "".join(lines)


def _definitions(tree: ast.AST, line: int) -> Iterator[ast.AST]:
    """The functions that start on a line, counting their decorators."""
    for node in ast.iter_child_nodes(tree):
        decorators = getattr(node, "decorator_list", None)
        start = getattr(decorators[0] if decorators else node, "lineno", 0)
        if start == line and isinstance(node, ast.FunctionDef | ast.Lambda):
            yield node
            if isinstance(node, ast.FunctionDef):
                continue
        if start <= line <= getattr(node, "end_lineno", line):
            yield from _definitions(node, line)


def definition(function: FunctionType) -> ast.AST | str:
    """The function's FunctionDef or Lambda, or why there is none."""
    code = function.__code__
    if code.co_flags & (CO_GENERATOR | CO_COROUTINE | CO_ASYNC_GENERATOR):
        return "it is a generator or a coroutine"
    linecache.checkcache(code.co_filename)
    lines = linecache.getlines(code.co_filename, function.__globals__)
    if not lines:
        return "its source is not available; define it in a file"
    for text in _texts(function, lines):
        try:
            with warnings.catch_warnings(action="ignore"):
                tree = ast.parse(text)
                compiled = compile(text, code.co_filename, "exec", dont_inherit=True)
        except (SyntaxError, ValueError):
            continue
        except RecursionError:
            return "it is nested too deeply"
        twins = [each for each in _nested(compiled) if each.co_firstlineno == code.co_firstlineno]
        if any(_signature(each) == _signature(code) for each in twins):
            found = list(_definitions(tree, code.co_firstlineno))
            return found[0] if len(found) == 1 else "several functions start on its line"
    return "its source has changed since it was loaded"
