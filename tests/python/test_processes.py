"""Pickles, forks, shared caches, thread counts and mapped files."""

import copy
import os
import pickle
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import cloudpickle
import numpy as np
import pytest
import threadpoolctl

import thalweg
from thalweg import _core


@thalweg.native(strict=True)
def doubled(x):
    return 2 * x


def halved(x):
    return x / 2


def test_a_function_pickles_by_name():
    for dumps in (pickle.dumps, cloudpickle.dumps):
        assert pickle.loads(dumps(doubled)) is doubled
        apart = pickle.loads(dumps(thalweg.native(halved, target="sequential", strict=True)))
        assert apart.__wrapped__ is halved
        assert "runtime->parallel" not in apart.source(np.ones(3))
    local = thalweg.native(lambda x: x)
    assert copy.deepcopy(local) is local
    with pytest.raises((pickle.PicklingError, AttributeError)):
        pickle.dumps(local)


SENDER = """
import pickle, sys, cloudpickle, numpy as np, thalweg

OFFSET = np.arange(3.0)

def helper(x):
    return x + OFFSET

@thalweg.native(strict=True)
def shifted(x, by=2):
    return shifted if by is None else by * helper(x)

@thalweg.native(strict=True)
def unsupported(x):
    return print(x)

def scaler(factor):
    return thalweg.native(lambda x: factor * shifted(x), strict=True, target="sequential")

assert pickle.loads(pickle.dumps(shifted)) is shifted
with open(sys.argv[1], "wb") as file:
    cloudpickle.dump((shifted, scaler(10), unsupported), file)
"""

RECEIVER = """
import pickle, sys, cloudpickle, numpy as np, pytest, thalweg

with open(sys.argv[1], "rb") as file:
    shifted, scaled, unsupported = pickle.loads(cloudpickle.dumps(pickle.load(file)))
assert shifted(np.ones(3)).tolist() == [2, 4, 6] and scaled(np.ones(3)).tolist() == [20, 40, 60]
assert shifted.__name__ == shifted.__qualname__ == "shifted"
assert "runtime->parallel" not in scaled.source(np.ones(3))
with pytest.raises(thalweg.UnsupportedError):
    unsupported(1)
"""


def test_cloudpickle_sends_a_script_s_functions_with_their_source(run_python, tmp_path):
    (tmp_path / "sender.py").write_text(SENDER)
    run_python(str(tmp_path / "sender.py"), str(tmp_path / "pickle"))
    (tmp_path / "sender.py").unlink()
    run_python("-c", RECEIVER, str(tmp_path / "pickle"))


@pytest.fixture
def slow_compiler(tmp_path, monkeypatch):
    """Notes each of its runs, and waits while the file `hold` exists."""
    compiler = tmp_path / "cc"
    compiler.write_text(
        f'#!/bin/sh\necho run >> "$0.log"\nwhile [ -e "{tmp_path}/hold" ]; do sleep .1; done\nexec cc "$@"\n'
    )
    compiler.chmod(0o700)
    (tmp_path / "hold").touch()
    monkeypatch.setenv("CC", str(compiler))
    log = tmp_path / "cc.log"
    log.touch()

    def runs(at_least=0):
        while len(log.read_text().split()) < at_least:
            time.sleep(0.02)
        return len(log.read_text().split())

    yield runs
    (tmp_path / "hold").unlink(missing_ok=True)


def test_one_process_compiles_for_all_even_after_another_is_killed(slow_compiler, tmp_path):
    code = "import numpy, test_processes as t; print(flush=True); assert t.doubled(numpy.ones(2))[0] == 2"

    def start():
        process = subprocess.Popen(
            [sys.executable, "-c", code],
            cwd=os.path.dirname(__file__),
            env=os.environ | {"TMPDIR": str(tmp_path)},
            stdout=subprocess.PIPE,
        )
        with process.stdout:
            process.stdout.readline()
        return process

    first = start()
    slow_compiler(at_least=1)
    others = [start(), start()]
    first.kill()
    first.wait()
    slow_compiler(at_least=2)
    (tmp_path / "hold").unlink()
    assert [each.wait() for each in others] == [0, 0]
    assert slow_compiler() == 2


def test_threads_that_race_to_a_first_call_share_a_version(slow_compiler, tmp_path):
    compiled = thalweg.native(halved, strict=True)
    with ThreadPoolExecutor(6) as pool:
        results = pool.map(compiled, [np.ones(4)] * 6)
        slow_compiler(at_least=1)
        (tmp_path / "hold").unlink()
        assert [result.tolist() for result in results] == [[0.5] * 4] * 6
    assert (slow_compiler(), compiled._version_count()) == (1, 1)


def smoothed(x):
    for _ in range(3):
        x[1:-1, 1:-1] = 0.25 * (x[2:, 1:-1] + x[:-2, 1:-1] + x[1:-1, 2:] + x[1:-1, :-2])


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_a_child_can_compile_though_another_thread_was_compiling():
    is_done = threading.Event()

    def keep_compiling():
        while not is_done.is_set():
            thalweg.native(smoothed).source(np.ones((9, 9)))

    other = threading.Thread(target=keep_compiling)
    other.start()
    try:
        for _ in range(25):
            if (child := os.fork()) == 0:
                threading.Timer(60, os.abort).start()
                os._exit(0 if "thalweg_main" in doubled.source(np.ones(3)) else 1)
            assert os.waitpid(child, 0)[1] == 0
    finally:
        is_done.set()
        other.join()


def count_elsewhere():
    with ThreadPoolExecutor(1) as pool:
        return pool.submit(_core.thread_count).result()


def test_threadpoolctl_limits_every_thread():
    usual = _core.thread_count()
    for api in (None, "openmp"):
        with threadpoolctl.threadpool_limits(1, user_api=api):
            assert _core.thread_count() == count_elsewhere() == 1
        assert _core.thread_count() == count_elsewhere() == usual
        assert _core.thread_limit() == 0


AFFINITY = """
import os, time, numpy as np, thalweg
from test_processes import doubled

def tasks():
    return {int(name) for name in os.listdir("/proc/self/task")}

def run_on(cores):
    os.sched_setaffinity(0, cores)
    time.sleep(0.02)
    assert doubled(np.ones(2_000_000)).sum() == 4_000_000

everywhere, before = os.sched_getaffinity(0), tasks()
most = thalweg._core.thread_count()
run_on({min(everywhere)})
assert tasks() == before and thalweg._core.thread_count() == 1
run_on(everywhere)
assert len(tasks() - before) == most - 1
if most > 2:
    pair = set(sorted(everywhere)[-2:])
    run_on(pair)
    time.sleep(0.5)
    assert [os.sched_getaffinity(task) for task in tasks() - before] == [pair]
"""


def test_the_team_follows_affinity(run_python, monkeypatch):
    monkeypatch.delenv("OMP_NUM_THREADS", raising=False)
    run_python("-c", AFFINITY)


def use_mapped(m):
    m[0] += 1
    return m, m[1:, ::2], m * 2, m.sum(), m.sum(axis=0), m[m > 3]


@pytest.mark.parametrize("mode", ["r+", "c", "r"])
def test_a_mapped_file_is_used_in_place(tmp_path, mode):
    paths = [tmp_path / "ours.npy", tmp_path / "theirs.npy"]
    for path in paths:
        np.save(path, np.arange(12.0).reshape(3, 4))
    ours, theirs = (np.load(path, mmap_mode=mode) for path in paths)
    compiled = thalweg.native(use_mapped, strict=True)
    if mode == "r":
        with pytest.raises(ValueError, match="read-only"):
            compiled(ours)
        np.testing.assert_array_equal(doubled(ours), 2 * theirs, strict=True)
        return
    results = compiled(ours)
    for result, expected in zip(results, use_mapped(theirs)):
        assert type(result) is type(expected)
        np.testing.assert_array_equal(result, expected, strict=True)
    assert results[0] is ours and results[1].filename == paths[0] and np.shares_memory(results[1], ours)
    results[1].flush()
    np.testing.assert_array_equal(np.load(paths[0]), np.load(paths[1]))
