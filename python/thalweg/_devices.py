"""Data on a device, and what is known of the libraries whose arrays live there."""

import functools
import os
import sys
from collections.abc import Callable
from importlib.machinery import PathFinder
from typing import Any, NamedTuple

import numpy as np

from thalweg import _core
from thalweg._core import DeviceArray


class DeviceCounts(NamedTuple):
    """What the process has done on devices. Subtract two readings for what happened between them."""

    launches: int
    uploads: int
    downloads: int
    uploaded_bytes: int
    downloaded_bytes: int
    allocations: int  # those that the pool could not serve
    live_bytes: int

    def __sub__(self, earlier: "DeviceCounts") -> "DeviceCounts":
        return DeviceCounts(*(now - then for now, then in zip(self, earlier)))


def device_counts() -> DeviceCounts:
    """Launches, transfers and memory, in total for this process."""
    return DeviceCounts(*_core.device_counts())


@functools.cache
def _find_wheels() -> None:
    """Names the folders in which NVIDIA's wheels keep NVRTC and cuBLAS."""
    spec = PathFinder.find_spec("nvidia")
    for root in (spec and spec.submodule_search_locations) or ():
        for wheel in ("cu13", "cuda_nvrtc", "cublas"):
            if os.path.isdir(folder := os.path.join(root, wheel, "lib")):
                _core.add_library_folder(os.fsencode(folder))


def prepare(target: str) -> str:
    """Checks the target's name. Gives its vendor, which is empty unless it runs on a device."""
    if target not in _core.target_names():
        raise ValueError(f"unknown target {target!r}; this build has {', '.join(_core.target_names())}")
    if vendor := _core.vendor_of(target):
        _find_wheels()
    return vendor


def _vendor(target: str) -> str:
    if vendor := prepare(target):
        return vendor
    raise ValueError(f"the target {target!r} has no device")


def to_device(array: Any, target: str) -> DeviceArray:
    """Copies an array to the target's device. A call that is given the copy leaves its results there too."""
    vendor = _vendor(target)
    if isinstance(array, DeviceArray) and array.vendor == vendor:
        return array
    return _core.to_device(np.asanyarray(array), vendor)


def synchronise(target: str) -> None:
    """Waits for the work that is queued on the target's device. Only a timer needs this."""
    _core.synchronise(_vendor(target))


class Library(NamedTuple):
    """What DLPack does not say about a library of device arrays."""

    is_mutable: bool
    current_stream: Callable[[], int | None]
    adopt: Callable[[DeviceArray], object]  # gives None for an array that the library cannot describe


def _to_torch(array: DeviceArray) -> object:
    return sys.modules["torch"].from_dlpack(array) if min(array.strides, default=0) >= 0 else None


def _to_jax(array: DeviceArray) -> object:
    """JAX has no strides, and narrows 64-bit types unless it was told not to."""
    jax = sys.modules["jax"]
    if not array._is_whole or jax.dtypes.canonicalize_dtype(array.dtype) != array.dtype:
        return None
    return jax.numpy.from_dlpack(array)


_LIBRARIES = {
    "cupy": Library(
        True,
        lambda: sys.modules["cupy"].cuda.get_current_stream().ptr,
        lambda array: sys.modules["cupy"].from_dlpack(array),
    ),
    "torch": Library(True, lambda: sys.modules["torch"].cuda.current_stream().cuda_stream, _to_torch),
    "jaxlib": Library(False, lambda: None, _to_jax),
}


@functools.lru_cache(maxsize=32)
def library_of(cls: type) -> Library | None:
    packages = (base.__module__.partition(".")[0] for base in cls.__mro__)
    return next(filter(None, map(_LIBRARIES.get, packages)), None)
