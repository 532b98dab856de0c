"""NumPy arrays on a GPU target: transfers, errors, threads and forks."""

import textwrap
import traceback
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import thalweg
from on_device import TARGET, add_into, assert_equal, counted, doubled, native, to_device


@pytest.fixture(autouse=True)
def always_offload(monkeypatch):
    monkeypatch.setenv("THALWEG_OFFLOAD", "always")


@pytest.fixture
def run_script(run_python, tmp_path):
    def run(text, **variables):
        path = tmp_path / "script.py"
        path.write_text("import os, numpy as np, pytest, thalweg\n" + textwrap.dedent(text))
        return run_python(str(path), **variables)

    return run


def noise(*shape):
    return np.random.default_rng(sum(shape)).random(shape)


def jacobi(a, b, steps):
    for _ in range(steps):
        b[1:-1, 1:-1] = 0.25 * (a[2:, 1:-1] + a[:-2, 1:-1] + a[1:-1, 2:] + a[1:-1, :-2])
        a[1:-1, 1:-1] = 0.25 * (b[2:, 1:-1] + b[:-2, 1:-1] + b[1:-1, 2:] + b[1:-1, :-2])


def swapping(old, new, steps):
    for _ in range(steps):
        new[1:-1] = 0.5 * (old[2:] + old[:-2])
        old, new = new, old


def rebinding(u, source, steps):
    for _ in range(steps):
        u = 0.5 * (np.roll(u, 1, axis=0) + u) + source
    return u


def with_boundaries(u, source, steps):
    for step in range(steps):
        u[0, 0] = source[step % 7, 0]
        u[1:] += 0.125 * (u[:-1] - source[1:])


@pytest.mark.parametrize(
    ("function", "written"), [(jacobi, 2), (swapping, 2), (rebinding, 1), (with_boundaries, 1)]
)
@pytest.mark.parametrize("rows", [9, 2000])
def test_time_steps_copy_each_array_at_most_once_each_way(function, written, rows):
    arguments, expected = ((noise(rows, 70), noise(rows, 70)[::-1].copy(), 25) for _ in range(2))
    with counted() as counts:
        result = native(function)(*arguments)
    assert_equal(result, function(*expected))
    assert_equal(arguments[:2], expected[:2])
    assert counts.launches > 0 and counts.uploads <= 2 and counts.downloads == written
    assert counts.uploaded_bytes <= 2 * arguments[0].nbytes
    assert counts.downloaded_bytes <= written * arguments[0].nbytes
    assert counts.live_bytes == 0


def test_a_test_of_convergence_brings_back_only_its_number():
    def relax(u):
        change, steps = 1.0, 0
        while change > 0.02:
            new = 0.5 * (u[2:] + u[:-2])
            change = np.abs(new - u[1:-1]).max() / (1 + steps)
            u[1:-1] = new
            steps += 1
        return steps

    u, expected = noise(20_000), noise(20_000)
    with counted() as counts:
        steps = native(relax)(u)
    assert steps == relax(expected) > 10
    assert_equal(u, expected)
    assert max(counts.uploaded_bytes, counts.downloaded_bytes) <= u.nbytes + 100 * steps


def test_steps_in_separate_calls_copy_nothing():
    step, expected = native(jacobi), (noise(90, 70), noise(90, 70))
    a, b = map(to_device, expected)
    with counted() as counts:
        for _ in range(10):
            step(a, b, 1)
    jacobi(*expected, 10)
    assert counts.launches >= 10 and counts.uploads == counts.downloads == 0
    assert_equal((a.numpy(), b.numpy()), expected)


def test_work_goes_to_the_device_only_if_it_pays(monkeypatch):
    monkeypatch.delenv("THALWEG_OFFLOAD")
    compiled = native(jacobi)
    for size, steps, pays in [(12, 3, False), (1500, 100, True)]:
        arguments, expected = ((noise(size, size), noise(size, size), steps) for _ in range(2))
        with counted() as counts:
            compiled(*arguments)
        thalweg.native(jacobi)(*expected)
        assert_equal(arguments[:2], expected[:2])
        assert (counts.launches > 0, counts.uploads > 0) == (pays, pays)


@pytest.mark.parametrize("place", [np.array, to_device])
def test_an_error_in_a_kernel_has_its_line(place):
    @native
    def gather(values, where):
        scaled = values * 2
        return scaled[where]  # fails

    where = np.arange(5000)
    where[1234] = 7777
    with counted() as counts, pytest.raises(IndexError, match="7777") as caught:
        gather(place(noise(5000)), place(where))
    assert counts.launches > 0
    assert traceback.extract_tb(caught.tb)[-1].line.endswith("# fails")
    assert_equal(gather(noise(5000), where % 5000), noise(5000)[where % 5000] * 2)


def test_running_out_of_device_memory_is_a_memory_error():
    @native
    def outer(x):
        return x[:, None] * x  # fails

    x = to_device(np.ones(400_000))
    with counted() as counts, pytest.raises(MemoryError) as caught:
        outer(x)
    assert traceback.extract_tb(caught.tb)[-1].line.endswith("# fails")
    assert counts.live_bytes == 0
    assert_equal(outer(to_device(np.ones(3))).numpy(), np.ones((3, 3)))


@pytest.mark.skipif(TARGET != "opencl", reason="only PoCL's memory can be limited")
def test_a_device_fills_up_before_the_host_does(run_script):
    script = """
        @thalweg.native(target="opencl")
        def count(n):
            return np.arange(n)

        with pytest.raises(MemoryError, match="device"):
            thalweg.to_device(np.zeros(3 << 29, np.uint8), "opencl")
        with pytest.raises(MemoryError, match="device"):
            count(3 << 26)
        assert count(5).tolist() == [0, 1, 2, 3, 4]
    """
    run_script(script, POCL_MEMORY_LIMIT="1")


@pytest.mark.parametrize("target", ["cuda", "rocm", "opencl"])
def test_without_a_device_a_call_fails_but_the_source_can_be_read(run_script, target):
    script = f"""
        @thalweg.native(target="{target}")
        def scale(x):
            x *= 2

        x = np.ones(3)
        for call in (scale, scale, lambda x: thalweg.to_device(x, "{target}")):
            with pytest.raises(thalweg.DeviceError):
                call(x)
        assert x[0] == 1
        assert "thalweg_device_code" in scale.source(x)
        assert "on the GPU" in scale.explain(x)
    """
    run_script(script, THALWEG_DEVICE="there is none")


def test_threads_may_compile_and_call_at_once():
    compiled = native(doubled)

    def work(number):
        x = np.arange(1000 * number, dtype=[np.float64, np.int32][number % 2])
        moved = to_device(x)
        for _ in range(5):
            moved = compiled(moved)
            x = compiled(x)
        assert_equal(moved.numpy(), x)
        return x[-1]

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(work, range(1, 25))) == [32 * (1000 * number - 1) for number in range(1, 25)]


def test_a_child_of_fork_has_the_device_unless_its_parent_used_it(run_script):
    script = f"""
        import signal

        @thalweg.native(target="{TARGET}", strict=True)
        def doubled(x):
            return x * 2

        def in_child(action):
            if os.fork() == 0:
                signal.alarm(120)
                try:
                    print(action(), flush=True)
                except thalweg.DeviceError as error:
                    print(error, flush=True)
                os._exit(0)
            assert os.wait()[1] == 0

        in_child(lambda: doubled(np.ones(2)))
        kept = doubled(thalweg.to_device(np.ones(2), "{TARGET}"))
        in_child(lambda: doubled(np.ones(2)))
        in_child(kept.numpy)
        print(doubled(kept).numpy())
    """
    lines = run_script(script, PYTHONWARNINGS="ignore").splitlines()
    assert (lines[0], lines[3]) == ("[2. 2.]", "[4. 4.]")
    assert "fork" in lines[1] and "fork" in lines[2]


def test_gaps_between_an_argument_s_elements_are_left_alone():
    whole, expected = noise(60, 50), noise(60, 50)
    add_into(whole[::2, 1::3], noise(30, 17))
    expected[::2, 1::3] += noise(30, 17)
    assert_equal(whole, expected)
