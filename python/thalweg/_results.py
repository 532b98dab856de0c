"""Makes what a compiled call returns or raises, and writes back what it has changed."""

import operator
import sys
import types
import warnings
from typing import Any, NoReturn

from thalweg._errors import make_error


class MISSING:
    """Stands for the value of an attribute, variable or key that is not there."""


last = operator.itemgetter(-1)
new_tuple = tuple.__new__
set_attribute = object.__setattr__


def same(value: object) -> object:
    return value


def formatted(value: object, conversion: str, spec: str) -> str:
    return format({"": same, "s": str, "r": repr, "a": ascii}[conversion](value), spec)  # type: ignore[operator]


def joined(*pieces: str) -> str:
    return "".join(pieces)


def interpolated(template: str, values: object) -> str:
    return template % values


def string_method(text: str, name: str, keywords: tuple[str, ...], *values: object) -> object:
    """The last of the values go by the keywords."""
    count = len(values) - len(keywords)
    return getattr(text, name)(*values[:count], **dict(zip(keywords, values[count:], strict=True)))


def make_dict(keys: Any, values: Any) -> dict[Any, Any]:
    return {key: value for key, value in zip(keys, values, strict=True) if value is not MISSING}


def make_set(keys: Any, marks: Any) -> set[Any]:
    return set(keys if marks is None else iter(make_dict(keys, marks)))


def view_of(entries: dict[Any, Any], what: str) -> object:
    return getattr(entries, what)()


def make_object(cls: Any, *fields: Any) -> object:
    """`fields` are names and values by turns."""
    named = make_dict(fields[::2], fields[1::2])
    if cls.__module__ == "functools":
        return cls(named["func"], *named["args"], **named["keywords"])
    made = (types.SimpleNamespace if issubclass(cls, types.SimpleNamespace) else object).__new__(cls)
    for name, value in named.items():
        set_attribute(made, name, value)
    return made


def set_or_delete_attribute(target: object, name: str, value: object) -> None:
    set_attribute(target, name, value)
    if value is MISSING:
        object.__delattr__(target, name)


def set_variable(scope: dict[str, object] | types.CellType, name: str, value: object) -> None:
    if not isinstance(scope, dict):
        scope.cell_contents = value
        if value is MISSING:
            del scope.cell_contents
    elif value is MISSING:
        scope.pop(name, None)
    else:
        scope[name] = value


def extend_list(target: list[Any], items: list[Any]) -> None:
    target.extend(items)


def refill_list(target: list[Any], items: list[Any]) -> None:
    target[:] = items


def refill(target: Any, entries: Any) -> None:
    """Of a dict or a set. One that has only gained keys is never empty, as other threads see it."""
    if isinstance(target, set):
        target.intersection_update(entries)
    elif list(target) != list(entries)[: len(target)]:
        target.clear()
    target.update(entries)


def failed_check(kind: str, message: str, *details: int) -> BaseException:
    for detail in details:
        message = message.replace("{}", str(detail), 1)
    return make_error(kind, message)


def caused(error: BaseException, cause: Any) -> BaseException:
    error.__cause__ = cause() if isinstance(cause, type) else cause
    return error


def throw(error: BaseException, file: str, line: int) -> NoReturn:
    """Raises from a frame at the line that failed, so that the traceback shows it."""
    exec(compile("raise error", file, "exec").replace(co_firstlineno=max(line, 1)), {"error": error})
    raise error


def warn(_: None, site: tuple[Any, ...], pending: Any) -> None:
    """`levels` is how far outside the compiled function the warning points, if it does."""
    if pending is MISSING:
        return
    file, line, levels, category = site[:4]
    count, message = pending
    modules = (
        each for each in list(sys.modules.values()) if getattr(each, "__dict__", {}).get("__file__") == file
    )
    scope = {} if levels else vars(next(modules, sys.modules[__name__]))
    for _count in range(count):
        if levels:
            warnings.warn(message, category, stacklevel=levels + 1)
        else:
            registry = scope.setdefault("__warningregistry__", {})
            warnings.warn_explicit(message, category or UserWarning, file, line, scope["__name__"], registry)
