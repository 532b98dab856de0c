"""Finds the ufuncs and extension modules whose code compiled functions call."""

import importlib
import itertools
import os
import sys
import types
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

# What compiled code is passed from here: addresses, and the array that orders calls with outside effects.
parameters: dict[str, object] = {"state": np.zeros((), np.int64)}

# Modules whose functions have definitions. None is imported here.
_MODULES = ("scipy.special", "scipy.special._ufuncs", "scipy.fft", "scipy.linalg")
_MOST_PARKED = 1024


class Resolved(NamedTuple):
    """A ufunc's loop for certain types."""

    key: str
    ufunc: np.ufunc
    dtypes: tuple[np.dtype[Any], ...]
    call_info: object
    is_in_table: bool
    # It raises nothing unless it is asked to.
    is_quiet: bool


_ufuncs: dict[str, np.ufunc] = {}
_resolved: dict[str, Resolved] = {}
_parked: dict[int, BaseException] = {}
_numbers = itertools.count()


def _public_name(value: object) -> str | None:
    name = getattr(value, "__name__", None)
    for module in _MODULES:
        if (
            not isinstance(name, str)
            or getattr(sys.modules.get(module), "__dict__", {}).get(name) is not value
        ):
            continue
        # A stand-in may have taken the function's place.
        if isinstance(value, types.FunctionType):
            home = str(value.__globals__.get("__name__"))
        else:
            home = "scipy" if isinstance(value, np.ufunc) else type(value).__module__
        if home.partition(".")[0] in ("scipy", "uarray"):
            return f"{module}.{name}"
    return None


def name_of(value: object) -> str | None:
    """The name by which the front end knows one of SciPy's functions, or any ufunc."""
    name = _public_name(value)
    if not isinstance(value, np.ufunc):
        # The compiled module imports this one.
        from thalweg._core import defined_functions

        # One that has no definition may still compile from its source.
        return name if name and name in defined_functions() else None
    name = name or f"the ufunc {value.__name__}"
    while _ufuncs.setdefault(name, value) is not value:
        name += "'"
    return name


def ufunc_named(name: str) -> np.ufunc | None:
    if name not in _ufuncs:
        module, _, attribute = name.rpartition(".")
        found = getattr(_module(module), attribute, None)
        if not isinstance(found, np.ufunc):
            return None
        _ufuncs.setdefault(name, found)
    return _ufuncs[name]


def _module(name: str) -> types.ModuleType | None:
    """Only NumPy's own modules are imported."""
    try:
        return importlib.import_module(name) if name.startswith("numpy.") else sys.modules.get(name)
    except ImportError:
        return None


def path_of(module: str) -> bytes:
    return os.fsencode(getattr(_module(module), "__file__", None) or "")


def resolve(
    name: str, inputs: list[np.dtype[Any]], are_weak: list[bool], outputs: list[np.dtype[Any]]
) -> Resolved | str:
    """The loop that NumPy would run, or else the kind of its error."""
    ufunc: Any = _ufuncs[name]
    # A lone Python number, like a Python bool, counts as an array of its type.
    given = [
        type(dtype.type().item()) if is_weak and dtype.kind != "b" and ufunc.nin > 1 else dtype
        for dtype, is_weak in zip(inputs, are_weak, strict=True)
    ]
    options = {"signature": (*[None] * ufunc.nin, *outputs)} if outputs else {}
    try:
        dtypes, call_info = ufunc._resolve_dtypes_and_context((*given, *[None] * ufunc.nout), **options)
    except TypeError as error:
        kinds = {"_UFuncNoLoopError": "UFuncNoLoopError", "_UFuncInputCastingError": "UFuncCastingError"}
        return kinds.get(type(error).__qualname__, "TypeError")
    ufunc._get_strided_loop(call_info)
    letters = "".join(dtype.char for dtype in dtypes)
    signature = f"{letters[: ufunc.nin]}->{letters[ufunc.nin :]}"
    key = f"{name} {signature}"
    is_quiet = name.startswith(("scipy.special.", "numpy."))
    return _resolved.setdefault(
        key, Resolved(key, ufunc, dtypes, call_info, signature in ufunc.types, is_quiet)
    )


def ignores_special_errors() -> bool:
    actions = sys.modules["scipy.special"].geterr()
    return all(action == "ignore" for kind, action in actions.items() if kind != "memory")


def shows_special_errors(look: Callable[[], bytes]) -> bool:
    """Whether what `look` gives differs with the setting of scipy.special.errstate."""
    seen = set()
    for action in ("ignore", "warn", "raise"):
        with sys.modules["scipy.special"].errstate(all=action):
            seen.add(look())
    return len(seen) == 3


def park(error: BaseException) -> int:
    """Keeps a loop's exception until its call ends. Of those that several threads raise, one is claimed."""
    number = next(_numbers)
    _parked[number] = error
    _parked.pop(number - _MOST_PARKED, None)
    return number


def claim(number: int) -> BaseException:
    return _parked.pop(number, None) or RuntimeError("a ufunc's loop failed")
