"""Finds the syntax tree of a function.

The file may have been edited since it was imported, so a tree counts only if it compiles to the very
code that the function has.
"""

import __future__

import ast
import contextlib
import inspect
import linecache
import re
import sys
import warnings
from collections.abc import Iterator
from inspect import CO_ASYNC_GENERATOR, CO_COROUTINE, CO_GENERATOR
from types import CodeType, FunctionType, ModuleType
from typing import Any, NoReturn

Definition = ast.FunctionDef | ast.AsyncFunctionDef | ast.Lambda

_GIVEN = "_thalweg_definition"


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


def _last_line(code: CodeType) -> int:
    return max(code.co_firstlineno, *(end or 0 for _, end, _, _ in code.co_positions()))


def _texts(function: FunctionType, lines: list[str]) -> Iterator[str]:
    """Modules that may define the function at its own line numbers, the quickest to parse first."""
    code = function.__code__
    first = code.co_firstlineno
    text = "".join(lines[first - 1 : _last_line(code)])
    if text[:1].isspace():
        text = "\n" * (first - 2) + f"def outer({', '.join(code.co_freevars)}):\n" + text
    else:
        text = "\n" * (first - 1) + text
    # CPython compiles `a.f()` differently when `a` was imported.
    modules = [name for name in code.co_names if isinstance(function.__globals__.get(name), ModuleType)]
    yield text + "".join(f"\nimport {name}" for name in modules)
    yield text
    yield "".join(lines)


def _definitions(tree: ast.AST, line: int) -> Iterator[Definition]:
    """The functions that start on a line, counting their decorators."""
    for node in ast.iter_child_nodes(tree):
        decorators = getattr(node, "decorator_list", None)
        start = getattr(decorators[0] if decorators else node, "lineno", 0)
        if start == line and isinstance(node, Definition):
            yield node
            if not isinstance(node, ast.Lambda):
                continue
        if start <= line <= getattr(node, "end_lineno", line):
            yield from _definitions(node, line)


def definition(function: FunctionType) -> ast.AST | str:
    """The FunctionDef or Lambda for the front end, or why there is none."""
    if function.__code__.co_flags & (CO_GENERATOR | CO_COROUTINE | CO_ASYNC_GENERATOR):
        return "it is a generator or a coroutine"
    return vars(function).get(_GIVEN) or syntax_of(function)


def with_definition(tree: ast.FunctionDef, like: CodeType, scope: dict[str, Any]) -> FunctionType:
    """A function that is only for translating, and seems to be in the file of `like`."""
    names = tuple(parameter.arg for parameter in tree.args.args)
    code = (lambda: None).__code__.replace(
        co_argcount=len(names),
        co_nlocals=len(names),
        co_varnames=names,
        co_filename=like.co_filename,
        co_firstlineno=tree.lineno,
        co_qualname=like.co_qualname,
    )
    function = FunctionType(code, scope)
    vars(function)[_GIVEN] = tree
    return function


def raise_at(error: BaseException, file: str, line: int, name: str) -> NoReturn:
    """Raises from a frame at the line that failed, so that the traceback shows it."""
    exec(
        compile("raise error", file, "exec").replace(co_firstlineno=max(line, 1), co_name=name),
        {"error": error},
    )
    raise error


def _typed_in(code: CodeType) -> Iterator[list[str]]:
    """Input at this prompt that may define a function for which Python kept no source, the latest first."""
    shell = getattr(sys.modules.get("IPython"), "get_ipython", lambda: None)()
    if shell is not None:
        # A magic such as %%time compiles the rest of its cell itself.
        for cell in reversed(shell.history_manager.input_hist_raw):
            if cell.lstrip().startswith("%%") and code.co_name.strip("<>") in cell:
                yield shell.transform_cell(cell.lstrip().partition("\n")[2]).splitlines(keepends=True)
    readline = sys.modules.get("readline")
    if readline is not None and code.co_filename == "<stdin>":
        count = readline.get_current_history_length()
        lines = [f"{readline.get_history_item(i + 1)}\n" for i in range(count)]
        for i in reversed(range(count)):
            if re.match(rf"\s*def {re.escape(code.co_name)}\b", lines[i]):
                # Its first line is that of a decorator, if it has one.
                while i > 0 and lines[i - 1].lstrip().startswith("@"):
                    i -= 1
                yield ["\n"] * (code.co_firstlineno - 1) + lines[i : i + _last_line(code)]


def _sources(function: FunctionType) -> Iterator[list[str]]:
    code = function.__code__
    linecache.checkcache(code.co_filename)
    lines = linecache.getlines(code.co_filename, function.__globals__)
    if not lines:
        # From Python 3.13, this knows what the prompt was given.
        with contextlib.suppress(OSError):
            lines = inspect.findsource(code)[0]
    if lines:
        yield lines
    yield from _typed_in(code)


def _is_written_as(code: CodeType, node: Definition) -> bool:
    """Whether a lambda's instructions all come from this one's body."""
    if not isinstance(node, ast.Lambda) or code.co_name != "<lambda>":
        return not isinstance(node, ast.Lambda) and node.name == code.co_name
    body = node.body
    start, end = (body.lineno, body.col_offset), (body.end_lineno or 0, body.end_col_offset or 0)
    spans = [((a or 0, b or 0), (c or 0, d)) for a, c, b, d in code.co_positions() if d]
    return any(start <= first and last <= end for first, last in spans) and all(
        (start <= first and last <= end) or first == (node.lineno, node.col_offset) for first, last in spans
    )


def syntax_of(function: FunctionType) -> Definition | str:
    """A new tree of the function's source, or why there is none."""
    code = function.__code__
    flags = code.co_flags & __future__.annotations.compiler_flag
    reason = "its source is not available; define it in a file"
    for text in (text for lines in _sources(function) for text in _texts(function, lines)):
        reason = "its source has changed since it was loaded"
        try:
            with warnings.catch_warnings(action="ignore"):
                tree = ast.parse(text)
                compiled = compile(text, code.co_filename, "exec", flags, dont_inherit=True)
        except (SyntaxError, ValueError):
            continue
        except RecursionError:
            return "it is nested too deeply"
        for twin in _nested(compiled):
            if twin.co_firstlineno == code.co_firstlineno and _signature(twin) == _signature(code):
                found = list(_definitions(tree, code.co_firstlineno))
                found = found if len(found) == 1 else [each for each in found if _is_written_as(twin, each)]
                return found[-1] if found else "several functions start on its line"
    return reason
