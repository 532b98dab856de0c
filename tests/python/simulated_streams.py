"""The order of work between Thalweg's stream and a library's. test_gpu_simulator.py runs this.

The simulator puts off all work until something waits for it, so a missing wait gives stale values.
"""

import ctypes
import os
import sys
import types

import numpy as np
import pytest

import thalweg
from on_device import add_into, assert_equal, doubled, to_device
from producer import Foreign, inside

DRIVER = ctypes.CDLL(os.path.join(os.environ["THALWEG_DRIVER_PATH"], "libcuda.so.1"))
ONES = np.ones(100)


def call(name, *arguments):
    words = (ctypes.c_size_t(each) if isinstance(each, int) else each for each in arguments)
    assert getattr(DRIVER, name)(*words) == 0, name


def create(name, flags):
    handle = ctypes.c_size_t()
    call(name, ctypes.byref(handle), flags)
    return handle.value


class Library:
    """Stands for CuPy, at work on a stream that does not block."""

    def __init__(self):
        self.ptr = create("cuStreamCreate", 1)
        self.cuda = types.SimpleNamespace(get_current_stream=lambda: self)

    def from_dlpack(self, array):
        return array.__dlpack__(stream=self.ptr, max_version=(1, 0))

    def copy(self, to, source):
        call("cuMemcpyDtoDAsync_v2", to, source, ONES.nbytes, self.ptr)

    def read(self, address):
        values = np.empty_like(ONES)
        call("cuMemcpyDtoHAsync_v2", values.ctypes.data, address, ONES.nbytes, self.ptr)
        call("cuStreamSynchronize", self.ptr)
        return values


class Unknown(Foreign):
    def __dlpack__(self, *, stream=None, max_version=None):
        event = create("cuEventCreate", 2)
        call("cuEventRecord", event, sys.modules["cupy"].ptr)
        call("cuStreamWaitEvent", stream, event, 0)
        return super().__dlpack__(stream=stream, max_version=max_version)


class Known(Unknown):
    __module__ = "cupy"


@pytest.fixture
def library(monkeypatch):
    thalweg.synchronise("cuda")
    call("cuCtxPushCurrent_v2", create("cuDevicePrimaryCtxRetain", 0))
    monkeypatch.setitem(sys.modules, "cupy", Library())
    # Loading code may wait for the device.
    add_into(doubled(to_device(ONES)), to_device(ONES))
    yield sys.modules["cupy"]
    call("cuCtxPopCurrent_v2", ctypes.byref(ctypes.c_size_t()))


def test_the_simulator_shows_a_missing_wait(library):
    x, y = Known(ONES), to_device(ONES)
    add_into(x.home, y)
    assert_equal(library.read(x.address), ONES)


@pytest.mark.parametrize("kind", [Known, Unknown])
def test_kernels_come_after_earlier_writes_and_before_later_reads(library, kind):
    x, y, sevens = kind(ONES), kind(ONES), kind(7 * ONES)
    library.copy(y.address, sevens.address)
    add_into(x, y)
    assert_equal(library.read(x.address), 8 * ONES)


@pytest.mark.parametrize("kind", [Known, Unknown])
def test_kernels_read_an_argument_before_later_writes(library, kind):
    total, x, sevens = to_device(ONES), kind(ONES), kind(7 * ONES)
    add_into(total, x)
    library.copy(x.address, sevens.address)
    library.read(x.address)
    assert_equal(total.numpy(), 2 * ONES)


def test_a_call_does_not_wait_if_the_library_s_stream_is_known(library):
    x = Known(ONES)
    add_into(x, x)
    assert_equal(Library().read(x.address), ONES)
    assert_equal(library.read(x.address), 2 * ONES)


def test_a_result_is_ready_on_the_stream_that_takes_it(library):
    result = doubled(Known(ONES))
    assert_equal(library.read(inside(result).tensor.data), 2 * ONES)
    other = Library()
    result = other.from_dlpack(doubled(to_device(3 * ONES)))
    assert_equal(other.read(inside(result).tensor.data), 6 * ONES)


@pytest.mark.parametrize("next_is_known", [False, True])
def test_lent_memory_is_not_reused_while_the_library_reads_it(library, next_is_known):
    kept, sevens = Known(ONES), Known(7 * ONES)
    result = library.from_dlpack(doubled(to_device(ONES)))
    library.copy(kept.address, inside(result).tensor.data)
    del result
    later = [doubled(sevens if next_is_known else sevens.home) for _ in range(3)]
    sevens.numpy()
    assert_equal(library.read(kept.address), 2 * ONES)
    del later
