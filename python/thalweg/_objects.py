"""Tells the front end what a Python object is. Its tables know functions by the names given here."""

import sys
import types
from typing import Any

import numpy as np

from thalweg import _classes, _foreign
from thalweg._core import Dispatcher

_LIBRARIES = ("numpy", "math", "cmath", "builtins")


def _library_name(value: object) -> str | None:
    """Such as "numpy.sum", if the object really is that and not a stand-in with its name."""
    module = "numpy" if isinstance(value, np.ufunc) else getattr(value, "__module__", None)
    name = getattr(value, "__name__", None)
    if not isinstance(module, str) or not isinstance(name, str) or module.partition(".")[0] not in _LIBRARIES:
        return None
    if isinstance(value, types.FunctionType):
        home = str(value.__globals__.get("__name__"))
    else:
        home = module if isinstance(value, type) else type(value).__module__
    is_genuine = (
        home.partition(".")[0] in _LIBRARIES and getattr(sys.modules.get(module), name, None) is value
    )
    return f"{module}.{name}" if is_genuine else None


def classify(value: Any) -> tuple[str, object, str]:
    """The object's kind, what stands for it, and its name."""
    while isinstance(value, Dispatcher):
        value = value.__wrapped__  # type: ignore[attr-defined]
    if isinstance(value, np.dtype):
        return "dtype", value, f"the dtype {value}"
    if any(value is each for each in (bool, int, float, complex)):
        return "python class", np.dtype(value), value.__name__
    if any(value is each for each in np.sctypeDict.values()):
        return "numpy class", np.dtype(value), f"numpy.{value.__name__}"
    if isinstance(value, type) and issubclass(value, BaseException):
        return "exception", value, value.__name__
    if type(value) is types.ModuleType:
        return "module", value, f"the module {value.__name__}"
    if isinstance(value, type) and _classes.form_of(value) == "named tuple":
        return "class", value, value.__qualname__
    if name := _classes.standard_name(value) or _library_name(value) or _foreign.name_of(value):
        return "builtin", value, name
    if isinstance(value, type) and _classes.form_of(value) == "object":
        return "class", value, value.__qualname__
    if isinstance(value, types.FunctionType):
        return "function", value, f"{value.__qualname__}()"
    return "other", value, str(getattr(value, "__qualname__", f"a {type(value).__name__} object"))


def classify_instance(cls: type) -> tuple[str, str]:
    """The kind and name of an object that is known only by its type."""
    for name in ("mgrid", "ogrid", "r_", "c_"):
        if cls is type(getattr(np, name)):
            return "builtin", f"numpy.{name}"
    reasons: dict[type, str] = {
        int: "an integer beyond 64 bits",
        list: "a list",
        dict: "a dict",
        set: "a set",
        tuple: "a tuple of more than 64 items",
        np.ndarray: "an array (not numeric, unaligned, byte-swapped or of over 16 axes)",
    }
    return _classes.form_of(cls), reasons.get(cls, f"a {cls.__qualname__} object")


def parameter_names(function: object) -> tuple[str, ...]:
    if not isinstance(function, types.FunctionType):
        return ()
    return function.__code__.co_varnames[: function.__code__.co_argcount]


def dtype_named(name: str) -> np.dtype[Any] | None:
    try:
        return np.dtype(name)
    except (TypeError, ValueError, SyntaxError):
        return None


def where_checks_integers() -> bool:
    try:
        np.where(True, np.uint8(0), 256)
    except OverflowError:
        return True
    return False


def make_list(forms: str, *members: Any) -> list[Any]:
    """A list that changed in a loop. With `forms` "t", it holds tuples, and the members are its columns.

    Otherwise item i has type dtypes[kinds[i]], or Python's where `forms` has a p.
    """
    if forms == "t":
        return list(zip(*members, strict=True))
    items, kinds, *dtypes = members
    if kinds is None:
        return list(items.tolist() if forms == "p" else items)
    parts = (items if dtype.kind == "c" else items.real for dtype in dtypes)
    with np.errstate(all="ignore"):
        columns = [
            make_list(form, part.astype(dtype), None)
            for form, part, dtype in zip(forms, parts, dtypes, strict=True)
        ]
    return [columns[kind][i] for i, kind in enumerate(kinds.tolist())]
