"""The traps, random programs and benchmark programs on a GPU target, and under Oclgrind."""

import re

import pytest

from bench_cases import PROGRAMS
from on_device import JOBS, TARGET

OCLGRIND = {
    "OCL_ICD_VENDORS": "/usr/lib/oclgrind/liboclgrind-rt-icd.so",
    "THALWEG_DEVICE": "Oclgrind",
    "OCLGRIND_DATA_RACES": "1",
    "OCLGRIND_UNIFORM_WRITES": "1",
    "OCLGRIND_CHECK_API": "1",
    "OCLGRIND_MAX_ERRORS": "5",
    # It cannot run all that its optimiser makes, and charges kernel1 for the shared memory of kernel10.
    "OCLGRIND_BUILD_OPTIONS": "-cl-opt-disable",
    "OCLGRIND_LOCAL_MEM_SIZE": str(1 << 20),
}
# These have no parallel loop, or no array.
SERIAL_TRAPS = {
    "counter_after_the_loop",
    "int_of_unsigned_is_signed",
    "python_integers_never_wrap",
    "read_only_argument",
    "stop_at_first_match",
    "store_through_a_view",
    "subclasses_keep_their_meaning",
    "written_out_sums_keep_their_order",
}
# Oclgrind interprets, and takes from 20 s to minutes for each of these.
SLOW_PROGRAMS = {
    "boosted_stumps",
    "held_karp",
    "inventory_control",
    "lasso_descent",
    "lattice_boltzmann",
    "nmf",
    "savings_policy",
}

needs_opencl = pytest.mark.skipif(TARGET != "opencl", reason="Oclgrind is for OpenCL")


@pytest.fixture
def offloaded(run_python):
    """Runs a checker, and gives its output without the compiler's count of warnings."""

    def run(*arguments, **variables):
        output = run_python(*arguments, "--target", TARGET, "-j", JOBS, THALWEG_OFFLOAD="always", **variables)
        return re.sub(r"(?m)^\d+ warnings? generated\.\n", "", output)

    return run


def without_kernels(output):
    """The cases that launched none. Any other output, such as a report of Oclgrind's, fails."""
    match = re.fullmatch(r"no kernel in:(.*)\n\d+ passed, 0 failed\n", output)
    assert match, output
    return set(match[1].split())


def programs_with_kernels(output):
    match = re.fullmatch(r"\d+ agree.*\n.*raised alike\n(\d+) programs launched kernels\n", output)
    assert match, output
    return int(match[1])


def test_traps_agree_with_numpy(offloaded):
    assert without_kernels(offloaded("agree.py", "numpy_traps.py")) <= SERIAL_TRAPS


def test_benchmark_programs_agree_with_numpy(offloaded):
    assert not without_kernels(offloaded("agree.py", "bench_cases.py", "--small"))


def test_random_programs_agree_with_numpy(offloaded):
    assert programs_with_kernels(offloaded("-m", "random_programs", "0:24", "--shrink", "0")) >= 18


@needs_opencl
def test_oclgrind_finds_nothing_in_the_traps(offloaded):
    assert without_kernels(offloaded("agree.py", "numpy_traps.py", "--small", **OCLGRIND)) <= SERIAL_TRAPS


@needs_opencl
def test_oclgrind_finds_nothing_in_benchmark_programs(offloaded):
    names = [name for name in PROGRAMS if name not in SLOW_PROGRAMS]
    output = offloaded("agree.py", "bench_cases.py", *names, "--small", **OCLGRIND)
    assert not without_kernels(output)


@needs_opencl
def test_oclgrind_finds_nothing_in_random_programs(offloaded):
    output = offloaded("-m", "random_programs", "0:24", "--small", "--shrink", "0", **OCLGRIND)
    assert programs_with_kernels(output) >= 18
