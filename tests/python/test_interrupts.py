"""Signals during long calls and compilations."""

import _thread
import contextlib
import signal
import threading
import time

import numpy as np
import pytest

import thalweg
from thalweg import _core

pytestmark = pytest.mark.usefixtures("quick_failure")


@pytest.fixture
def quick_failure():
    """A call that cannot be stopped would never end, and no handler in Python would run."""
    usual = signal.signal(signal.SIGVTALRM, signal.SIG_DFL)
    signal.setitimer(signal.ITIMER_VIRTUAL, 120)
    yield
    signal.setitimer(signal.ITIMER_VIRTUAL, 0)
    signal.signal(signal.SIGVTALRM, usual)


@contextlib.contextmanager
def alarm(handler, after=0.05, every=0.0):
    usual = signal.signal(signal.SIGALRM, handler)
    signal.setitimer(signal.ITIMER_REAL, after, every)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
        signal.signal(signal.SIGALRM, usual)


def counted(x, n):
    total = 0.0
    for i in range(n):
        total = total * 0.5 + i
    return total + x[0]


def endless(x, n):
    scratch = x + 1
    turns = 0
    while turns != n:
        turns += 1
        scratch[turns % 5] *= -1
    return scratch


def stepping(x, n):
    for _ in range(n):
        x = 0.5 * (x + x[::-1])
    return x


def stuck_in_a_worker(x, n):
    out = np.empty(len(x))
    for i in range(len(x)):
        y = x[i]
        while y > 0.999 and n > 1:
            y = y * 0.5 + 0.5
        out[i] = y
    return out


def sorting(x, n):
    for _ in range(n):
        x = x[np.argsort(-x)]
    return x


def multiplying(x, n):
    a = x[:40_000].reshape(200, 200) / 200
    b = a.copy()
    for _ in range(n):
        b = np.linalg.solve(np.eye(200) + a, a @ b)
    return b


@pytest.mark.parametrize("function", [counted, endless, stepping, stuck_in_a_worker, sorting, multiplying])
def test_a_signal_ends_a_long_call_and_nothing_leaks(function):
    compiled = thalweg.native(strict=True)(function)
    x = np.linspace(0, 1, 100_000)
    compiled(x, 1)
    blocks = _core.live_blocks()
    with pytest.raises(KeyboardInterrupt), alarm(signal.default_int_handler):
        compiled(x, 2**45)
    assert _core.live_blocks() == blocks
    np.testing.assert_allclose(compiled(x, 1), function(x, 1), atol=1e-12)


def wait_for(flag):
    turns = 0
    while flag[turns % 2] == 0:
        turns += 1
    return flag[0]


def test_a_handler_that_does_not_raise_lets_the_call_go_on():
    compiled, inner = thalweg.native(strict=True)(wait_for), thalweg.native(strict=True)(counted)
    flag, seen = np.ones(2), []
    compiled(flag)

    def handler(*_):
        seen.append(None)
        if len(seen) == 3:
            flag[:] = inner(np.ones(1), 3)

    flag[:] = 0
    with alarm(handler, every=0.02):
        assert compiled(flag) == counted(np.ones(1), 3)


def test_only_the_main_thread_is_interrupted():
    compiled = thalweg.native(strict=True)(wait_for)
    flag, results = np.ones(2), []
    compiled(flag)
    flag[:] = 0
    other = threading.Thread(target=lambda: results.append(compiled(flag)))
    other.start()
    # This sends no signal, as in IDLE and some notebook kernels.
    threading.Timer(0.05, _thread.interrupt_main).start()
    with pytest.raises(KeyboardInterrupt):
        compiled(flag)
    flag[:] = 7
    other.join()
    assert results == [7]


def square(a):
    return a @ a


def test_one_long_product_is_cut_short():
    compiled = thalweg.native(strict=True, target="sequential")(square)
    compiled(np.ones((50, 50), np.complex64))
    a = np.zeros((8000, 8000), np.complex64)
    start = time.process_time()
    with pytest.raises(KeyboardInterrupt), alarm(signal.default_int_handler):
        compiled(a)
    assert time.process_time() - start < 10  # all of it is 4e12 operations


def test_a_compilation_is_interrupted_and_not_remembered(monkeypatch, tmp_path):
    compiler = tmp_path / "cc"
    compiler.write_text('#!/bin/sh\nif rm "$0.slow"; then kill -INT $PPID; sleep 600; fi\nexec cc "$@"\n')
    compiler.chmod(0o700)
    (tmp_path / "cc.slow").touch()
    (tmp_path / "scratch").mkdir()
    monkeypatch.setenv("CC", str(compiler))
    monkeypatch.setenv("TMPDIR", str(tmp_path / "scratch"))
    compiled = thalweg.native(strict=True)(counted)
    usual = signal.signal(signal.SIGINT, signal.default_int_handler)
    with pytest.raises(KeyboardInterrupt):
        compiled(np.ones(1), 3)
    signal.signal(signal.SIGINT, usual)
    assert not any((tmp_path / "scratch").iterdir())
    assert compiled(np.ones(1), 3) == counted(np.ones(1), 3)
