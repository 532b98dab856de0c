"""Compiles NumPy functions to fused, vectorised, multithreaded code with the same results."""

from thalweg._core import DeviceArray
from thalweg._core import version as __version__
from thalweg._devices import DeviceCounts, device_counts, synchronise, to_device
from thalweg._errors import CompileError, DeviceError, FallbackWarning, UnsupportedError
from thalweg._native import Native, native
from thalweg._plugins import Plugin, PluginError, cmake_dir, load_plugin
from thalweg._threads import register_with_threadpoolctl as _register_with_threadpoolctl

_register_with_threadpoolctl()

__all__ = [
    "CompileError",
    "DeviceArray",
    "DeviceCounts",
    "DeviceError",
    "FallbackWarning",
    "Native",
    "Plugin",
    "PluginError",
    "UnsupportedError",
    "__version__",
    "cmake_dir",
    "device_counts",
    "load_plugin",
    "native",
    "synchronise",
    "to_device",
]
