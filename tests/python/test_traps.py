"""The programs of numpy_traps.py, under each compiler and several thread counts."""

import pytest

import agree
import numpy_traps

CASES = [name for name, value in vars(numpy_traps).items() if hasattr(value, "case")]


@pytest.mark.parametrize("threads", ["1", "2", "5"])
@pytest.mark.parametrize("compiler", ["gcc", "clang"])
def test_traps_agree_with_numpy(run_python, compiler, threads):
    output = run_python("agree.py", "numpy_traps.py", CC=compiler, OMP_NUM_THREADS=threads)
    assert f"{len(CASES)} passed, 0 failed" in output


def test_a_forgotten_mutation_is_noticed():
    def native(strict):
        return lambda function: lambda array: None

    assert "an argument was left" in agree.check(numpy_traps.shift_right, native)
