"""The decorator, and what a decorated function offers besides being called."""

import functools
import linecache
import os
import types
import warnings
from collections.abc import Callable
from importlib.machinery import PathFinder
from typing import Any, NoReturn, overload

import numpy as np

from thalweg import _core
from thalweg._devices import prepare
from thalweg._errors import CompileError, FallbackWarning, UnsupportedError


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


class Native(_core.Dispatcher):
    """A function that is compiled for the types of each call. `__wrapped__` is the original."""

    __wrapped__: Callable[..., Any]

    def __init__(self, function: Callable[..., Any], target: str, strict: bool, fastmath: bool) -> None:
        _find_blas()
        verify = os.environ.get("THALWEG_VERIFY") == "1"
        super().__init__(function, target, strict, fastmath, _numpy_fuses_complex_products(), verify)
        functools.update_wrapper(self, function)
        self._name = getattr(function, "__qualname__", "the function")
        self._warned: set[str] = set()

    def __get__(self, instance: object, owner: type | None = None) -> Callable[..., Any]:
        return self if instance is None else types.MethodType(self, instance)

    def __reduce__(self) -> str:
        """Pickles by name, as a function does."""
        return self._name

    def __repr__(self) -> str:
        return f"<thalweg.native {self._name}>"

    def explain(self, /, *args: Any, **kwargs: Any) -> str:
        """For such a call, what is fused, vectorised and threaded at each source line, or why not."""
        try:
            remarks = self._translate(args, kwargs)[1]
        except UnsupportedError as error:
            return f"{self._name} is not compiled: {error}"
        lines = [f"{self._name} is compiled." if remarks else f"{self._name} is compiled, and has no loops."]
        shown = None
        for file, line, message in sorted(remarks, key=lambda remark: remark[:2]):
            if (file, line) != shown:
                shown = file, line
                lines.append(f"{os.path.basename(file)}:{line}: {linecache.getline(file, line).strip()}")
            lines.append(f"    {message}")
        return "\n".join(lines)

    def source(self, /, *args: Any, **kwargs: Any) -> str:
        """The C that such a call runs."""
        return self._translate(args, kwargs)[0]

    def schedule(self, /, *args: Any, **kwargs: Any) -> str:
        """The steps that the auto-scheduler takes for such a call, as `thalweg opt --schedule` reads them."""
        return self._translate(args, kwargs)[2]

    def ir(self, /, *args: Any, **kwargs: Any) -> str:
        """The IR for such a call before any pass, as `thalweg opt` reads it."""
        return self._ir(args, kwargs)

    def _refuse(self, message: str, file: str, line: int, is_unsupported: bool, must_raise: bool) -> None:
        if must_raise:
            raise (UnsupportedError if is_unsupported else CompileError)(message)
        if message not in self._warned:
            self._warned.add(message)
            text = f"{message}; {self._name} runs under CPython"
            warnings.warn_explicit(text, FallbackWarning, file, line)

    def _raise(self, error: BaseException, file: str, line: int) -> NoReturn:
        """Raises from a frame at the line that failed, so that the traceback shows it."""
        code = compile("raise error", file, "exec").replace(co_firstlineno=max(line, 1), co_name=self._name)
        exec(code, {"error": error})
        raise error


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
