"""What the tests of the GPU targets share. THALWEG_TEST_TARGET chooses the target that they run on."""

import contextlib
import os

import numpy as np

import thalweg

TARGET = os.environ.get("THALWEG_TEST_TARGET", "opencl")
JOBS = str(len(os.sched_getaffinity(0)))
native = thalweg.native(target=TARGET, strict=True)


def to_device(array):
    return thalweg.to_device(array, TARGET)


def assert_equal(got, want):
    np.testing.assert_array_equal(got, want, strict=True)


@contextlib.contextmanager
def counted():
    """Gives an object that afterwards has the fields of DeviceCounts, for the block alone."""

    class Counts:
        pass

    counts, before = Counts(), thalweg.device_counts()
    yield counts
    vars(counts).update((thalweg.device_counts() - before)._asdict())


# Compiling a kernel is slow, so tests share these.


@native
def doubled(x):
    return x * 2


@native
def add_into(to, x):
    to += x


@native
def identity(x):
    return x
