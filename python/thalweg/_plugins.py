"""Loading shared libraries that extend the compiler."""

import os
from typing import NamedTuple

from thalweg import _core


class PluginError(ImportError):
    """A plugin could not be loaded, and has added nothing."""


class Plugin(NamedTuple):
    name: str
    version: str
    path: str
    targets: tuple[str, ...]


def load_plugin(path: str | bytes | os.PathLike[str] | os.PathLike[bytes]) -> Plugin:
    """Adds a plugin's targets and other extensions to this process. Loading it again does nothing.

    Code that has been compiled already stays as it is.
    """
    name, version, found, targets = _core.load_plugin(os.fsencode(path))
    return Plugin(name, version, found, tuple(targets))


def cmake_dir() -> str:
    """The value of Thalweg_DIR with which CMake builds a plugin for this installation."""
    return _core.cmake_folder()
