"""The real CuPy, PyTorch and JAX, where there is a GPU for them."""

import contextlib

import numpy as np
import pytest

import thalweg
from on_device import TARGET, add_into, assert_equal, counted, doubled, identity, native

pytestmark = pytest.mark.skipif(TARGET == "opencl", reason="these libraries have no OpenCL")
SIZE = 1 << 24  # a pass over it outlasts the queueing of the next


class CuPy:
    def __init__(self):
        self.module = pytest.importorskip("cupy")
        self.kind, self.upload, self.download = self.module.ndarray, self.module.asarray, self.module.asnumpy

    def side_stream(self):
        return self.module.cuda.Stream(non_blocking=True)


class Torch:
    def __init__(self):
        self.module = pytest.importorskip("torch")
        self.kind = self.module.Tensor

    def upload(self, array):
        return self.module.from_numpy(array).cuda()

    def download(self, tensor):
        return tensor.cpu().numpy()

    def side_stream(self):
        return self.module.cuda.stream(self.module.cuda.Stream())


@pytest.fixture(params=[CuPy, Torch])
def library(request):
    return request.param()


@native
def reversed_rows(x):
    return x[::-1]


@native
def slowly_add(x, steps):
    for _ in range(steps):
        x += 1


def test_arrays_pass_with_no_copy_and_results_are_of_their_kind(library):
    host = np.arange(6000.0).reshape(60, 100)
    x = library.upload(host)
    with counted() as counts:
        result = doubled(x[3:, ::7].T)
        add_into(x[1:], x[:-1])
    assert counts.launches > 0 and counts.uploads == counts.downloads == 0
    assert type(result) is library.kind and identity(x) is x
    assert_equal(library.download(result), 2 * host[3:, ::7].T)
    host[1:] += host[:-1]
    assert_equal(library.download(x), host)


def test_a_view_that_torch_cannot_describe_is_a_device_array(library):
    host = np.arange(12.0).reshape(3, 4)
    view = reversed_rows(library.upload(host))
    assert type(view) is (thalweg.DeviceArray if isinstance(library, Torch) else library.kind)
    assert_equal(view.numpy() if isinstance(library, Torch) else library.download(view), host[::-1])


@pytest.mark.parametrize("is_aside", [False, True])
def test_work_is_ordered_with_the_library_s_stream(library, is_aside):
    with library.side_stream() if is_aside else contextlib.nullcontext():
        x = library.upload(np.zeros(SIZE))
        for _ in range(4):
            for _ in range(20):
                x += 1
            slowly_add(x, 20)
            y = doubled(x)
            x *= 0
            for _ in range(20):
                x += y
            del y
            # This would take the memory of y, if that were free already.
            doubled(thalweg.to_device(np.ones(SIZE), TARGET))
        got = library.download(x)
    expected = 0.0
    for _ in range(4):
        expected = 40 * (expected + 40)
    assert_equal(got, np.full(SIZE, expected))


def test_jax_arrays_are_read_only():
    jax = pytest.importorskip("jax")
    x = jax.numpy.arange(SIZE, dtype=np.float32) + 1
    with counted() as counts:
        result = doubled(x)
    assert isinstance(result, jax.Array) and counts.uploads == counts.downloads == 0
    assert_equal(np.asarray(result), 2 * np.asarray(x))
    assert_equal(reversed_rows(x).numpy(), np.asarray(x)[::-1])
    with pytest.raises(ValueError, match="read-only"):
        add_into(x, x)
