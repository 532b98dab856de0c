"""Which classes compiled code can look into, and what their attributes are for."""

import abc
import argparse
import ast
import collections
import copy
import dataclasses
import enum
import functools
import itertools
import operator
import sys
import types
import typing
import warnings
import weakref
from typing import Any

_HEAP_TYPE = 1 << 9
_IMMUTABLE_TYPE = 1 << 8
# Their objects do much that compiled code cannot see, and an attempt would only end deep inside them.
_CLOSED = {"numpy", "scipy", "pandas", "xarray", "dask", "torch", "jax", "cupy", "matplotlib", "thalweg"}
_PLAIN = (object, abc.ABC, typing.Generic, typing.Protocol, types.SimpleNamespace, argparse.Namespace)
_ROLES: dict[type, str] = {
    property: "property",
    staticmethod: "staticmethod",
    classmethod: "classmethod",
    functools.cached_property: "cached_property",
    enum.property: "enum field",
    types.MemberDescriptorType: "slot",
    type(vars(collections.namedtuple("Pair", "first"))["first"]): "field",
}
_OPERATORS = "add sub mul truediv floordiv mod pow matmul eq ne lt le gt ge and_ or_ xor neg index itemgetter"
_STANDARD: dict[str, object] = {
    "object.__new__": object.__new__,
    "object.__init__": object.__init__,
    "object.__setattr__": object.__setattr__,
    "tuple.__new__": tuple.__new__,
    **{
        f"{module.__name__}.{name}": getattr(module, name)
        for module, names in [
            (operator, _OPERATORS),
            (functools, "partial reduce wraps"),
            (itertools, "product"),
            (copy, "copy deepcopy"),
            (dataclasses, "replace"),
            (warnings, "warn catch_warnings simplefilter filterwarnings"),
        ]
        for name in names.split()
    },
}
_NAMES = {id(value): name for name, value in _STANDARD.items()}
# The class for which `dataclass` made each __init__.
_dataclasses: weakref.WeakKeyDictionary[object, weakref.ref[type]] = weakref.WeakKeyDictionary()


def standard_name(value: object) -> str | None:
    """The name under which the tables know a function of the standard library."""
    return _NAMES.get(id(value))


def _is_users(cls: type) -> bool:
    package = str(cls.__module__).partition(".")[0]
    is_written_in_python = cls.__flags__ & _HEAP_TYPE and not cls.__flags__ & _IMMUTABLE_TYPE
    return bool(is_written_in_python) and package not in _CLOSED and package not in sys.stdlib_module_names


def form_of(cls: type) -> str:
    """How the front end holds an object of this class: see Instance::Form."""
    if cls in (list, dict, set):
        return cls.__name__
    if issubclass(cls, tuple):
        is_plain = all(
            getattr(cls, name) is getattr(tuple, name) for name in ("__len__", "__iter__", "__getitem__")
        )
        return "named tuple" if is_plain and hasattr(cls, "_fields") else "other"
    if cls in (
        property,
        staticmethod,
        classmethod,
        functools.cached_property,
        functools.partial,
        types.MethodType,
    ):
        return "object"
    if issubclass(cls, enum.Enum):
        return "other" if issubclass(cls, enum.Flag) else "object"
    if cls is object or not all(
        _is_users(base) or base in (*_PLAIN, argparse.Namespace.__base__) for base in cls.__mro__
    ):
        return "other"
    for base in cls.__mro__:
        initialiser = vars(base).get("__init__")
        if "__dataclass_fields__" in vars(base) and isinstance(initialiser, types.FunctionType):
            _dataclasses[initialiser] = weakref.ref(base)
    return "object"


def role(cls: type) -> str:
    """What an object of this class does as an attribute of a class."""
    if cls in _ROLES:
        return _ROLES[cls]
    if not hasattr(cls, "__get__"):
        return "plain"
    if form_of(cls) != "object":
        return "unknown"
    return "data descriptor" if hasattr(cls, "__set__") or hasattr(cls, "__delete__") else "descriptor"


def role_of_callable(value: object) -> str:
    """Likewise. "generic" is what a class has when it defines nothing of its own."""
    owner = getattr(value, "__objclass__", None) or getattr(value, "__self__", None)
    is_builtin = isinstance(value, types.WrapperDescriptorType | types.BuiltinFunctionType)
    if is_builtin and any(
        owner is each for each in (*_PLAIN, tuple, *_ROLES, functools.partial, types.MethodType)
    ):
        return "generic"
    if is_builtin and getattr(value, "__name__", "") == "__getattribute__" and owner in (int, str, float):
        return "generic"
    return "unknown" if hasattr(type(value), "__get__") else "plain"


def enclosing_class(function: types.FunctionType) -> str:
    """The name that CPython puts before the private names in it."""
    *outer, last = function.__code__.co_qualname.split(".")
    for name, inner in reversed(list(zip(outer, [*outer[1:], last], strict=False))):
        if inner != "<locals>" and not name.startswith("<"):
            return name.lstrip("_")
    return ""


def _dataclass_initialiser(function: types.FunctionType, cls: Any) -> list[str]:
    """What `dataclass` wrote, in terms of the variables that it put in the function's closure."""
    code = function.__code__
    outer = code.co_freevars + code.co_names
    this = code.co_varnames[0]

    def variable(*endings: str) -> str:
        return next(name for name in outer if name.endswith(endings))

    lines = []
    for field in dataclasses.fields(cls):
        name = value = field.name
        endings = f"_dflt_{name}", f"_dflt_{name}__"
        if field.default_factory is not dataclasses.MISSING:
            value = f"{variable(*endings)}()"
            if field.init:
                value += (
                    f" if {name} is {variable('_HAS_DEFAULT_FACTORY', '_HAS_DEFAULT_FACTORY__')} else {name}"
                )
        elif not field.init:
            if not any(each.endswith(endings) for each in outer):
                continue
            value = variable(*endings)
        if cls.__dataclass_params__.frozen:
            lines.append(f"{variable('builtins_object__')}.__setattr__({this}, {name!r}, {value})")
        else:
            lines.append(f"{this}.{name} = {value}")
    if "__post_init__" in code.co_names:
        real = {field.name for field in dataclasses.fields(cls)}
        passed = [name for name in cls.__dataclass_fields__ if name not in real and name in code.co_varnames]
        lines.append(f"{this}.__post_init__({', '.join(passed)})")
    return lines or ["pass"]


def generated_definition(function: types.FunctionType) -> ast.AST | None:
    """The tree of a dataclass's __init__ or a named tuple's __new__, which have no source."""
    code = function.__code__
    if code.co_filename != "<string>":
        return None
    names = list(code.co_varnames[: code.co_argcount + code.co_kwonlyargcount])
    if function.__globals__.get("_tuple_new") is tuple.__new__:
        lines = [f"return _tuple_new({names[0]}, ({''.join(f'{name}, ' for name in names[1:])}))"]
    elif function in _dataclasses:
        lines = _dataclass_initialiser(function, _dataclasses[function]())
    else:
        return None
    if code.co_kwonlyargcount:
        names.insert(code.co_argcount, "*")
    return ast.parse(f"def generated({', '.join(names)}): {'; '.join(lines)}").body[0]
