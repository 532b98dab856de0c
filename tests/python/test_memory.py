"""What a call adds to the memory of its process. Each is measured in a new one, whose pool is empty."""

import textwrap
from pathlib import Path

import pytest

MIB = 1 << 20
START = """
import numpy as np
import thalweg

def status(field):
    with open("/proc/self/status") as lines:
        return next(int(line.split()[1]) << 10 for line in lines if line.startswith(field))

def added_by(function, *arguments):
    before = status("RssAnon")
    result = function(*arguments)
    return status("RssAnon") - before, result
"""


@pytest.fixture
def measure(run_python, tmp_path):
    """The numbers that a script prints. The pool keeps what a call has freed, so they include its scratch."""

    def run(text):
        (tmp_path / "script.py").write_text(START + textwrap.dedent(text))
        return [int(word) for word in run_python(str(tmp_path / "script.py"), OMP_NUM_THREADS="2").split()]

    return run


def test_a_sort_needs_no_array_but_its_result(measure):
    added = measure("""
        @thalweg.native(strict=True)
        def ordered(x):
            return np.sort(x)

        results = []
        for dtype in ("f8", "f4", "i8", "u4"):
            x = (np.random.default_rng(0).random((3, 1_000_003)) * 1e6).astype(dtype)
            ordered(x[:, :50].copy())
            size, result = added_by(ordered, x)
            results.append(result)
            assert np.array_equal(result, np.sort(x))
            print(size - x.nbytes)
    """)
    assert len(added) == 4 and max(added) < 5 * MIB


def test_tall_columns_do_not_multiply_their_scratch(measure):
    (added,) = measure("""
        def eliminate(a):
            height, width = a.shape
            c = np.empty(height)
            for j in range(width):
                c[0] = a[0, j]
                for k in range(1, height):
                    c[k] = a[k, j] / (4 - c[k - 1])
                for k in range(height - 2, -1, -1):
                    a[k, j] = c[k] + 0.25 * a[k + 1, j]

        compiled = thalweg.native(strict=True)(eliminate)
        a = np.random.default_rng(0).random((200_000, 35))
        assert " spread(" in compiled.schedule(a)
        compiled(a[:50].copy())
        last = a[:, -1:].copy()
        print(added_by(compiled, a)[0])
        eliminate(last)
        assert np.array_equal(a[:, -1:], last)
    """)
    assert added < 16 * MIB  # all the columns at once would take 53


@pytest.mark.skipif(not Path("/proc/self/pagemap").exists(), reason="the system hides which pages are clean")
def test_the_compilers_code_does_not_stay_resident(measure):
    compiled, explained = measure("""
        def resident_code():
            with open("/proc/self/smaps") as file:
                mappings = file.read().split("/libthalweg.so")[1:]
            return sum(int(each.split("Rss:")[1].split()[0]) << 10 for each in mappings)

        @thalweg.native(strict=True)
        def smooth(x):
            return 0.5 * (x[1:] + x[:-1])

        smooth(np.ones(9))
        print(resident_code())
        smooth.explain(np.ones(9))
        print(resident_code())
    """)
    assert compiled < explained / 2
