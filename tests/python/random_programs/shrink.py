"""Cuts a failing program down to the calls and statements that the failure needs."""

import ast
from collections.abc import Callable, Iterator
from dataclasses import replace

from .compare import Case


def smaller_sources(source: str) -> Iterator[str]:
    """Without one statement or returned value, or with a block's body in its place."""
    tree = ast.parse(source)
    for node in ast.walk(tree):
        lists = [getattr(node, field, None) for field in ("body", "orelse")]
        if isinstance(node, ast.Return) and isinstance(node.value, ast.Tuple):
            lists = [node.value.elts]
        for items in (candidate for candidate in lists if isinstance(candidate, list)):
            original = list(items)
            for index, item in reversed(list(enumerate(original))):
                bodies = [item.body] if isinstance(item, ast.If | ast.For | ast.While) else []
                for replacement in [[], *bodies]:
                    items[:] = original[:index] + replacement + original[index + 1 :]
                    yield ast.unparse(tree)
            items[:] = original


def is_program(source: str) -> bool:
    try:
        compile(source, "<shrunk>", "exec")
    except SyntaxError:
        return False
    return "def program(" in source


def smaller_cases(case: Case) -> Iterator[Case]:
    if len(case.calls) > 1:
        yield from (replace(case, calls=(call,)) for call in case.calls)
    yield from (replace(case, source=source) for source in smaller_sources(case.source) if is_program(source))


def shrink(case: Case, still_fails: Callable[[Case], bool]) -> Case:
    while smaller := next(filter(still_fails, smaller_cases(case)), None):
        case = smaller
    return case
