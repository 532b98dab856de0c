"""Compiled functions among threads, forks, caches and compilers that are not as they should be."""

import gc
import resource
import textwrap
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

import thalweg

SCRIPT = """
import numpy as np
import thalweg

@thalweg.native(strict=True)
def smooth(x):
    return 0.5 * (x[1:] + x[:-1])

def check():
    assert np.array_equal(smooth(np.arange(1e6)), np.arange(1e6 - 1) + 0.5)

check()
"""


def smooth(x):
    return 0.5 * (x[1:] + x[:-1])


def normalised_lookup(table, where):
    scaled = table / table.max()
    return scaled[where] + scaled[::-1][where]


@pytest.fixture
def script(tmp_path):
    def write(ending="", name="script.py"):
        (tmp_path / name).write_text(SCRIPT + textwrap.dedent(ending), encoding="utf-8")
        return str(tmp_path / name)

    return write


def test_a_second_process_compiles_only_if_the_entry_is_damaged(run_python, script, tmp_path):
    compiler, log, cache = tmp_path / "my cc", tmp_path / "my cc.log", tmp_path / "a b" / "кэш"
    compiler.write_text('#!/bin/sh\necho run >> "$0.log"\nexec cc "$@"\n')
    compiler.chmod(0o700)
    path = script(name='odd "name" é.py')

    def compilations():
        log.write_text("")
        run_python(path, CC=f'"{compiler}" -g', THALWEG_CACHE_DIR=str(cache))
        return len(log.read_text().split())

    assert compilations() > 0
    assert compilations() == 0
    for entry in cache.rglob("*.so"):
        entry.write_bytes(entry.read_bytes()[:5000])
    assert compilations() > 0
    assert compilations() == 0


def test_an_unusable_cache_costs_one_warning(run_python, script):
    output = run_python(script("smooth(np.ones(5, np.float32))"), THALWEG_CACHE_DIR="/dev/null/cache")
    assert output.count("cannot cache") == 1


def test_a_missing_compiler_is_named(monkeypatch):
    monkeypatch.setenv("CC", "no-such-compiler")
    with pytest.raises(Exception, match="cannot find the C compiler 'no-such-compiler'"):
        thalweg.native(strict=True)(smooth)(np.ones(5))
    with pytest.warns(Warning, match="no-such-compiler"):
        assert thalweg.native(smooth)(np.arange(3.0)).tolist() == [0.5, 1.5]


def test_a_child_of_fork_can_use_threads(run_python, script):
    ending = """
        import os, signal
        if os.fork() == 0:
            signal.alarm(60)
            check()
            os._exit(0)
        print("status", os.wait()[1])
        check()
    """
    assert "status 0" in run_python(script(ending), OMP_NUM_THREADS="3")


def test_threads_may_call_and_compile_at_once():
    compiled = thalweg.native(strict=True)(smooth)
    inputs = [np.arange(7**power, dtype=dtype) for power in range(8) for dtype in (np.float32, np.int64)] * 4
    with ThreadPoolExecutor(4) as pool:
        for x, result in zip(inputs, pool.map(compiled, inputs)):
            np.testing.assert_array_equal(result, smooth(x), strict=True)


def test_a_result_outlives_its_function_and_later_calls():
    compiled = thalweg.native(strict=True)(smooth)
    tail = compiled(np.arange(100_000.0))[-2:]
    compiled(np.zeros(100_000))
    del compiled
    gc.collect()
    assert tail.tolist() == [99_997.5, 99_998.5]


def test_neither_results_nor_errors_leak():
    compiled = thalweg.native(strict=True)(normalised_lookup)
    table, where = np.arange(200_000.0), np.arange(200_000)
    out_of_range = where + 1

    def resident_after(calls):
        for _ in range(calls):
            compiled(table, where)
            with pytest.raises(IndexError):
                compiled(table, out_of_range)
        return int(Path("/proc/self/statm").read_text().split()[1]) * resource.getpagesize()

    settled = resident_after(10)
    assert resident_after(100) - settled < 20 * table.nbytes
