"""The example plugin, from Python, from C and from the command."""

import signal
import sys
from pathlib import Path

import pytest

from support import command

EXAMPLE = Path(__file__).parents[2] / "examples/plugin"


def commands(done):
    return [line.split()[1] for line in done.stderr.splitlines() if line.startswith("abacus: ")]


def c_flags(abacus):
    folder = abacus.parent
    return [
        "-O2",
        "-thalweg-tune=abacus",
        f"-thalweg-plugins={abacus}",
        f"-L{folder}",
        f"-Wl,-rpath,{folder}",
        "-labacus",
    ]


def test_the_python_example(workspace, abacus):
    done = workspace.run(sys.executable, EXAMPLE / "blend.py", abacus, ABACUS_TRACE="1")
    assert "    offloaded to Abacus" in done.stdout
    assert "the same as NumPy: True" in done.stdout
    assert commands(done) == ["upload", "upload", "run", "download"]


def test_loops_agree_with_numpy_wherever_they_run(python, abacus):
    script = """
    thalweg.load_plugin(sys.argv[1])

    def in_place(a): a[0] = 2.5 / a[0] - a[0]
    def backwards(a): return a[0, ::-2] - a[1, ::2]
    def rows(a): return a * a[0] + 1
    def shifted(a): a[0, 1:] = a[0, :-1] * 2
    def roots(a): return np.sqrt(a[0]) + 1
    def singles(a): return a[0].astype(np.float32) * 2
    def sums(a): return (a[0] * 0 + 1).sum()

    for function in (in_place, backwards, rows, shifted, roots, singles, sums):
        compiled = thalweg.native(function, target="abacus", strict=True)
        for length in (10_000, 10, 0):
            print(function.__name__, length, file=sys.stderr, flush=True)
            a = np.random.default_rng(1).random((3, length))
            b = a.copy()
            assert np.array_equal(compiled(a), function(b)) and np.array_equal(a, b), function
        print(compiled.explain(np.ones((3, 9))))
    """
    done = python(script, abacus, ABACUS_TRACE="1")
    for name in ("in_place", "backwards", "rows"):
        assert f"{name} 10000\nabacus: upload" in done.stderr
    assert "roots 10000\nroots 10\n" in done.stderr
    assert "abacus: run 10\n" not in done.stderr
    assert "not offloaded to Abacus: Abacus has only +, -, * and /" in done.stdout


def test_a_full_device_raises_at_the_line_and_recovers(python, abacus):
    script = """
    thalweg.load_plugin(sys.argv[1])

    @thalweg.native(target="abacus", strict=True)
    def scale(x, y):
        y[:] = x * 3

    x, y = np.ones((2, 50_000))
    with pytest.raises(MemoryError, match="Abacus has no room") as caught:
        scale(x, y)
    assert "x * 3" in str(caught.traceback[-1].statement) and (y == 1).all()
    for _ in range(3):
        scale(x[:30_000], y[:30_000])
    assert (y[:30_000] == 3).all()
    """
    assert commands(python(script, abacus, ABACUS_MEMORY="500000", ABACUS_TRACE="1")).count("run") == 3


@pytest.mark.parametrize("linking", [[], ["-flto=thin"]])
def test_the_c_example(workspace, abacus, linking):
    program = workspace.agree(EXAMPLE / "blend.c", *c_flags(abacus), *linking, threads=[1])
    assert "run" in commands(workspace.run(program.path, ABACUS_TRACE="1"))
    full = workspace.run(program.path, ABACUS_MEMORY="0", status=-signal.SIGABRT)
    assert "Abacus has no room" in full.stderr


def test_the_link_needs_the_plugin_too(workspace, abacus):
    workspace.run(command("thalweg-cc"), *c_flags(abacus), "-flto=thin", "-c", EXAMPLE / "blend.c")
    done = workspace.run(command("thalweg-cc"), "-O2", "-flto=thin", "blend.o", status=1)
    assert "blend.c was compiled with -thalweg-plugins, which the link needs too" in done.stderr


def test_the_command(workspace, abacus):
    def thalweg(*words, text="", status=0):
        return workspace.run(command("thalweg"), "--plugin", abacus, *words, stdin=text, status=status)

    assert f"abacus 1.0, from {abacus}" in thalweg("info").stdout
    text = "function f(n: i64, x: f64[n] readonly, y: f64[n]) { map i in 0..n { y[i] = x[i] * 2.0 } }"
    optimise = ["opt", "-", "-t", "abacus", "-p", "optimise"]
    workspace.write("steps", thalweg(*optimise, "-e", "schedule", text=text).stdout)
    offloaded = thalweg(*optimise, text=text).stdout
    assert "library abacus_formula(" in offloaded
    assert thalweg(*optimise, "-s", "steps", text=text).stdout == offloaded
    assert "abacus_run(" in thalweg("opt", "-", "-t", "abacus", "-e", "c", text=offloaded).stdout
    assert "library" not in thalweg("opt", "-", "-p", "expand-library-nodes", text=offloaded).stdout
    wrong = "function f(y: f64[4]) { library abacus_formula(y; 0, -2) }"
    assert "a step is not valid" in thalweg("opt", "-", text=wrong, status=1).stderr
