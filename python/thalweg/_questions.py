"""What the front end asks about constants while it translates. NotImplementedError words a refusal."""

import abc
import dataclasses
import enum
import importlib
import importlib.util
import operator
import sys
import types
from collections.abc import Callable
from typing import Any

import numpy as np

from thalweg import _errors
from thalweg._classes import role as role
from thalweg._classes import role_of_callable as role_of_callable
from thalweg._results import same as same
from thalweg._results import string_method as string_method


def sample_array(dtype: np.dtype[Any], rank: int) -> np.ndarray[Any, Any]:
    return np.ones((2,) * rank, dtype)


def named(module: str, name: str) -> object:
    return getattr(importlib.import_module(module), name)


def apply(function: Callable[..., object], *arguments: object) -> object:
    return function(*arguments)


def holder_of(value: object) -> dict[str, object]:
    return {"held": value}


def compare(stem: str, left: object, right: object) -> object:
    result = getattr(operator, f"__{stem}__")(left, right)
    if type(result) not in (bool, str):
        raise NotImplementedError(f"this operator on {left!r} and {right!r}")
    return result


def characters(text: str) -> tuple[str, ...]:
    return tuple(text)


def substring(text: str, place: int | tuple[Any, ...]) -> str:
    return text[slice(*place)] if isinstance(place, tuple) else text[place]


def sort(items: list[Any], reverse: bool) -> list[Any]:
    return sorted(items, reverse=reverse)


def name_of(value: object, attribute: str) -> object:
    return getattr(value, attribute)


def type_of(value: object) -> type:
    return type(value)


def type_has(cls: type, name: str) -> bool:
    """Whether its instances have the attribute, if the class alone decides that."""
    found = any(name in vars(base) for base in cls.__mro__)
    is_open = (
        cls.__dictoffset__ != 0 or hasattr(cls, "__getattr__") or cls.__module__ not in ("builtins", "numpy")
    )
    if is_open and name != "__call__" and not (found and name.startswith("__")):
        raise NotImplementedError(f"asking a {cls.__qualname__} object whether it has '{name}'")
    return found


def is_subclass(cls: type, bases: Any) -> bool:
    for base in bases if isinstance(bases, tuple) else getattr(bases, "__args__", (bases,)):
        if isinstance(base, type) and type(base).__instancecheck__ not in (
            type.__instancecheck__,
            abc.ABCMeta.__instancecheck__,
        ):
            raise NotImplementedError(f"a test against {base.__qualname__}, which has rules of its own")
    return issubclass(cls, bases)


def class_of_check(kind: str) -> type:
    return type(_errors.make_error(kind, ""))


def fields_of(cls: Any) -> tuple[str, ...]:
    if issubclass(cls, tuple):
        return tuple(cls._fields)
    return tuple(field.name for field in dataclasses.fields(cls) if field.init)


def enum_members(cls: Any) -> object:
    return cls._member_map_ if issubclass(cls, enum.Enum) else None


def is_mixed_enum(cls: Any) -> bool:
    """Whether its members compare as their values do."""
    bases: tuple[Any, ...] = (int, str, float)
    compares_as_base = any(cls.__eq__ is base.__eq__ and cls.__lt__ is base.__lt__ for base in bases)
    return compares_as_base and issubclass(cls, enum.Enum)


def is_key_by_identity(cls: Any) -> bool:
    return cls.__eq__ is object.__eq__ and cls.__hash__ in (object.__hash__, enum.Enum.__hash__)


def metaclass_has(cls: type, name: str) -> bool:
    """Whether the class's own attribute may not be the one that is found."""
    meta: Any = type(cls)
    found = next((vars(base)[name] for base in meta.__mro__ if name in vars(base)), None)
    return (
        hasattr(type(found), "__set__")
        or meta.__getattribute__ is not type.__getattribute__
        or (hasattr(cls, name) and not any(name in vars(base) for base in cls.__mro__))
    )


def can_store(cls: type, name: str) -> bool:
    return (
        isinstance(getattr(cls, name, None), types.MemberDescriptorType) if cls.__dictoffset__ == 0 else True
    )


def construction(cls: type) -> str:
    """Refuses a class whose objects cannot be made late, or not at all."""
    if (
        type(cls).__call__ is not type.__call__
        or hasattr(cls, "__del__")
        or getattr(cls, "__abstractmethods__", None)
    ):
        raise NotImplementedError(f"making a {cls.__qualname__}")
    return "keywords" if issubclass(cls, types.SimpleNamespace) else "plain"


def bases_to_skip(cls: type, after: type) -> str:
    return str(cls.__mro__.index(after) + 1)


def scope_of(owner: types.FunctionType | types.ModuleType, name: str) -> object:
    """The dict or the cell that holds the variable."""
    if isinstance(owner, types.ModuleType):
        return vars(owner)
    cells = dict(zip(owner.__code__.co_freevars, owner.__closure__ or (), strict=True))
    return cells.get(name, owner.__globals__)


def imported(
    function: types.FunctionType, module: str, level: int, name: str | None, top: bool
) -> tuple[object, str]:
    """Where the module will be found. Only one whose import nobody can notice is imported early."""
    module = importlib.util.resolve_name("." * level + module, function.__globals__.get("__package__"))
    package = module.partition(".")[0]
    if package in ("numpy", "scipy") or package in sys.stdlib_module_names - {"this", "antigravity"}:
        __import__(module, fromlist=[name] if name else ())
    if module not in sys.modules:
        raise NotImplementedError(f"the first import of {module}")
    return sys.modules, package if top else module
