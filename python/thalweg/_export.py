"""Writes the files of `f.export(...)`."""

import inspect
import os
from pathlib import Path
from typing import Any

import numpy as np

from thalweg import _core


def _plain(value: Any) -> Any:
    """C passes dense arrays, whatever gaps or flags the example has."""
    if type(value) in (tuple, list):
        return type(value)(map(_plain, value))
    if type(value) not in (np.ndarray, np.memmap):
        return value
    return np.require(value, requirements=["F" if np.isfortran(value) else "C", "A", "W", "E"])


def checked_path(given: str | os.PathLike[str]) -> Path:
    path = Path(given)
    if path.suffix not in (".c", ".so"):
        raise ValueError(f"the path to export to must end in .c or .so, not {path.name!r}")
    return path


def write_files(path: Path, header: bytes, code: bytes) -> tuple[Path, Path]:
    # A library that a process has loaded must not change under it.
    path.unlink(missing_ok=True)
    path.write_bytes(code)
    path.with_suffix(".h").write_bytes(header)
    return path, path.with_suffix(".h")


def export(
    native: Any,
    path: str | os.PathLike[str],
    args: tuple[Any, ...],
    kwargs: dict[str, Any],
    name: str | None,
    tuned: bool,
) -> tuple[Path, Path]:
    path = checked_path(path)
    function = native.__wrapped__
    if inspect.isfunction(function):
        signature = inspect.signature(function, follow_wrapped=False)
        # The C function takes them in the order of the Python one, however they were given.
        bound = signature.bind(*args, **kwargs)
        args, kwargs = bound.args, bound.kwargs
    header, code = _core.export(
        native,
        _plain(args),
        {key: _plain(value) for key, value in kwargs.items()},
        getattr(function, "__name__", path.stem) if name is None else name,
        inspect.getdoc(function) or f"{native._name}() from Python.",
        bool(tuned),
        path.name if path.suffix == ".so" else "",
    )
    return write_files(path, header, code)
