"""The decorator, and what a decorated function offers besides being called."""

import functools
import os
import sys
import types
import warnings
from collections.abc import Callable
from importlib.machinery import PathFinder
from pathlib import Path
from typing import TYPE_CHECKING, Any, NoReturn, overload

import numpy as np

from thalweg import _core, _pickling
from thalweg._devices import prepare
from thalweg._errors import CompileError, FallbackWarning, UnsupportedError

if TYPE_CHECKING:
    from thalweg._partial.parts import Parts

# By then the dispatcher is dropping old versions, so a function may be compiling at every call.
_MAX_TRANSLATIONS = 128


@functools.cache
def _find_blas() -> None:
    """Names the wheel's library without importing the wheel, which would load it and start threads."""
    spec = PathFinder.find_spec("scipy_openblas32")
    for folder in (spec and spec.submodule_search_locations) or ():
        library = os.path.join(folder, "lib", "libscipy_openblas.so")
        if os.path.exists(library):
            _core.set_blas_library(os.fsencode(library))


@functools.cache
def _numpy_fuses_complex_products() -> bool:
    """NumPy's loops use FMA for them on processors that have it, and compiled code must round alike."""
    values = np.full(8, complex(1 + 2**-30, 1))
    return bool((values * values)[0].real != 2**-29)


def _splitter(args: tuple[Any, ...], kwargs: dict[str, Any]) -> types.ModuleType | None:
    """The module that takes the call, if it has Dask arrays."""
    if "dask.array" not in sys.modules:
        return None
    from thalweg import _dask

    return _dask if _dask.has_arrays(args, kwargs) else None


class Native(_core.Dispatcher):
    """A function that is compiled for the types of each call. `__wrapped__` is the original."""

    __wrapped__: Callable[..., Any]

    def __init__(self, function: Callable[..., Any], target: str, strict: bool, fastmath: bool) -> None:
        _find_blas()
        verify = os.environ.get("THALWEG_VERIFY") == "1"
        settings = target, strict, fastmath, _numpy_fuses_complex_products(), verify
        super().__init__(function, *settings)
        functools.update_wrapper(self, function)
        self._settings = settings
        self._translations = 0
        self._name = getattr(function, "__qualname__", "the function")
        self._options = {"target": target, "strict": strict, "fastmath": fastmath}
        self._warned: set[str] = set()

    def __get__(self, instance: object, owner: type | None = None) -> Callable[..., Any]:
        return self if instance is None else types.MethodType(self, instance)

    def __reduce__(self) -> str | tuple[Any, ...]:
        return _pickling.reduce(self, self._options)

    def __copy__(self) -> "Native":
        return self

    def __deepcopy__(self, memo: object) -> "Native":
        return self

    @functools.cached_property
    def _twin(self) -> object:
        return _pickling.twin(self)

    def __repr__(self) -> str:
        return f"<thalweg.native {self._name}>"

    def explain(self, /, *args: Any, **kwargs: Any) -> str:
        """For such a call, what is fused, vectorised and threaded at each source line, or why not.

        Where only parts are compiled it shows their borders. It runs nothing of the function.
        """
        from thalweg._partial.report import by_line

        if splitter := _splitter(args, kwargs):
            return str(splitter.explain(self, args, kwargs))
        try:
            remarks = self._translate(args, kwargs)[1]
        except UnsupportedError as error:
            return self._parts.explain(self._name, str(error), args, kwargs)
        summary = f"{self._name} is compiled." if remarks else f"{self._name} is compiled, and has no loops."
        return "\n".join([summary, *by_line(remarks)])

    def source(self, /, *args: Any, **kwargs: Any) -> str:
        """The C that such a call runs."""
        return self._translate(args, kwargs)[0]

    def schedule(self, /, *args: Any, **kwargs: Any) -> str:
        """The steps that the auto-scheduler takes for such a call, as `thalweg opt --schedule` reads them."""
        return self._translate(args, kwargs)[2]

    def ir(self, /, *args: Any, **kwargs: Any) -> str:
        """The IR for such a call before any pass, as `thalweg opt` reads it."""
        return self._ir(args, kwargs)

    def export(
        self,
        path: str | os.PathLike[str],
        /,
        *args: Any,
        name: str | None = None,
        tuned: bool = False,
        **kwargs: Any,
    ) -> tuple[Path, Path]:
        """Writes C, or a shared library, for calls with arguments of these types. It needs no Python.

        path: ends in ".c" or ".so". The header goes beside it, and both paths are returned.
        name: of the C function, if not this one's.
        tuned: use this machine's instructions and cache sizes, rather than suit any machine.
        """
        from thalweg._export import export

        return export(self, path, args, kwargs, name, tuned)

    @functools.cached_property
    def _parts(self) -> "Parts":
        from thalweg._partial.parts import Parts  # most programs never need it
        from thalweg._partial.region import Settings

        return Parts(self.__wrapped__, Settings(*self._settings))

    def _screen(self, survey: _core.Survey, objects: list[object]) -> str | None:
        """Why a version that translates should not be compiled."""
        self._translations += 1
        return "it keeps meeting new types" if self._translations > _MAX_TRANSLATIONS else None

    def _stand_in(
        self,
        message: str,
        file: str,
        line: int,
        is_unsupported: bool,
        must_raise: bool,
        args: tuple[Any, ...],
        kwargs: dict[str, Any],
    ) -> Callable[..., Any]:
        """What takes this call, and all later ones of the same refused version."""
        if splitter := _splitter(args, kwargs):
            return functools.partial(splitter.call, self, (message, file, line), must_raise)
        if must_raise or not is_unsupported:
            return self._refuse(message, file, line, is_unsupported, must_raise)
        stand_in = self._parts.stand_in(message, args, kwargs)
        is_whole = stand_in is self.__wrapped__
        self._warn(message, file, line, self._name if is_whole else f"that part of {self._name}")
        is_brief = self._translations == 0 and self._parts.is_brief(message, file, line, args, kwargs)
        if is_brief or self._parts.keeps_refusing(args, kwargs):
            _core.add_shortcut(self, (*args, *kwargs.values()), tuple(kwargs), stand_in)
        return stand_in

    def _refuse(
        self, message: str, file: str, line: int, is_unsupported: bool, must_raise: bool, *call: object
    ) -> Callable[..., Any]:
        """What takes a single call that compiled code cannot."""
        if must_raise:
            raise (UnsupportedError if is_unsupported else CompileError)(message)
        if message not in self._warned:
            self._warn(message, file, line, self._name)
        return self.__wrapped__

    def _warn(self, message: str, file: str, line: int, subject: str) -> None:
        if message not in self._warned:
            self._warned.add(message)
            warnings.warn_explicit(f"{message}; {subject} runs under CPython", FallbackWarning, file, line)

    def _raise(self, error: BaseException, file: str, line: int) -> NoReturn:
        from thalweg._source import raise_at

        raise_at(error, file, line, self._name)


@overload
def native(
    function: Callable[..., Any], /, *, target: str = ..., strict: bool = ..., fastmath: bool = ...
) -> Native: ...
@overload
def native(
    *, target: str = ..., strict: bool = ..., fastmath: bool = ...
) -> Callable[[Callable[..., Any]], Native]: ...
def native(
    function: Callable[..., Any] | None = None,
    /,
    *,
    target: str = "openmp",
    strict: bool = False,
    fastmath: bool = False,
) -> Native | Callable[[Callable[..., Any]], Native]:
    """Compiles a NumPy function when it is first called with each set of types.

    target: "openmp" uses every core, and "sequential" one. "cuda", "rocm" and "opencl" use a GPU.
    strict: raise CompileError where the function would otherwise run under CPython with a warning.
    fastmath: let floating-point operations be fused and regrouped.
    """
    prepare(target)

    def decorate(function: Callable[..., Any]) -> Native:
        if not callable(function):
            raise TypeError(f"thalweg.native takes a function, not {function!r}; options go by keyword")
        while isinstance(function, Native):
            function = function.__wrapped__
        return Native(function, target, bool(strict), bool(fastmath))

    return decorate if function is None else decorate(function)
