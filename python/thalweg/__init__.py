"""Compiles NumPy functions to fused, vectorised, multithreaded code with the same results."""

from thalweg._core import version as __version__
from thalweg._errors import CompileError, FallbackWarning, UnsupportedError
from thalweg._native import Native, native
from thalweg._plugins import Plugin, PluginError, cmake_dir, load_plugin

__all__ = [
    "CompileError",
    "FallbackWarning",
    "Native",
    "Plugin",
    "PluginError",
    "UnsupportedError",
    "__version__",
    "cmake_dir",
    "load_plugin",
    "native",
]
