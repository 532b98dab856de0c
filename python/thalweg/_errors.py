"""Thalweg's own exceptions, and those that compiled code raises in NumPy's place."""

import builtins
import contextvars
import functools
from collections.abc import Callable

import numpy as np

from thalweg import _foreign

_PROVOCATIONS: dict[str, Callable[[], object]] = {
    "UFuncCastingError": lambda: np.add(0.5, 0.5, out=np.zeros(1, int)),
    "UFuncNoLoopError": lambda: np.sign(True),
}


class CompileError(Exception):
    """A function could not be compiled, and `strict=True` forbids running it under CPython."""


class UnsupportedError(CompileError):
    """The function uses something that Thalweg does not compile."""


class DeviceError(RuntimeError):
    """The target's device is missing or has failed, or an array is on another."""


class FallbackWarning(UserWarning):
    """A function runs under CPython, since it could not be compiled."""


def error_state_variable() -> contextvars.ContextVar[object]:
    """The variable that np.errstate sets, which is much quicker to look at than np.geterr()."""
    context = contextvars.Context()
    context.run(np.seterr, all="ignore")
    (variable,) = context
    return variable


def reports_float_errors() -> bool:
    return not {"ignore", "warn"}.issuperset(np.geterr().values())


@functools.cache
def _private_class(kind: str) -> type[BaseException]:
    """NumPy does not export some of its exception classes, so have it raise one."""
    try:
        _PROVOCATIONS[kind]()
    except TypeError as error:
        base = type(error)
    members = {
        "__init__": TypeError.__init__,
        "__str__": TypeError.__str__,
        "__module__": base.__module__,
        "__reduce__": lambda error: (make_error, (kind, str(error)), vars(error)),
    }
    return type(base.__name__, (base,), members)


def make_error(kind: str, message: str) -> BaseException:
    """The exception for a failed check of this kind."""
    if kind in _PROVOCATIONS:
        return _private_class(kind)(message)
    if kind == "Parked":
        return _foreign.claim(int(message))
    if kind == "DeviceError":
        return DeviceError(message)
    if kind == "AxisError":
        return np.exceptions.AxisError(message)
    if kind == "LinAlgError":
        return np.linalg.LinAlgError(message)
    made: BaseException = getattr(builtins, "OverflowError" if kind == "Unrepresentable" else kind)(message)
    return made
