"""Compiles NumPy functions to fused, vectorised, multithreaded code with the same results."""

from thalweg._core import version as __version__
from thalweg._errors import CompileError, FallbackWarning, UnsupportedError
from thalweg._native import Native, native

__all__ = ["CompileError", "FallbackWarning", "Native", "UnsupportedError", "__version__", "native"]
