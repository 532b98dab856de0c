"""The `thalweg` command."""

import json
import os
import subprocess
from pathlib import Path

import pytest

DATA = Path(__file__).parent.parent / "data"

TWO_STEPS = """\
function f(n: i64, a: f64[n] readonly, b: f64[n]) {
    declare t: f64[n]
    map i in 0..n { t[i] = a[i] * 2 }
    map j in 0..n { b[j] = t[j] + 1 }
}
"""


def thalweg(*words, text=TWO_STEPS, status=0, **variables):
    done = subprocess.run(
        ["thalweg", *words], input=text, env=os.environ | variables, capture_output=True, text=True
    )
    assert done.returncode == status, done.stderr
    return done


def test_version_and_info(tmp_path):
    version = thalweg("--version").stdout.split()[1]
    info = thalweg("info", THALWEG_CACHE_DIR=str(tmp_path), OMP_NUM_THREADS="3").stdout
    for part in (version, "sequential", "openmp", str(tmp_path), "threads      3"):
        assert part in info
    for vendor in ("cuda", "rocm", "opencl"):
        assert f"\n{vendor:13}on: " in info or f"\n{vendor:13}off: " in info
    assert "\nopencl       off: " in thalweg("info", THALWEG_DEVICE="no such device").stdout
    assert "missing" in thalweg("info", CC="no-such-compiler").stdout


def test_text_and_json_give_each_other(tmp_path):
    text = thalweg("opt", DATA / "version1.ir").stdout
    stored = tmp_path / "a program.json"
    assert thalweg("opt", "-", "-e", "json", "-o", stored, text=text).stdout == ""
    assert json.loads(stored.read_text())["version"] == 1
    stored.write_text(json.dumps(json.loads(stored.read_text()), indent=2), encoding="utf-8-sig")
    assert thalweg("opt", stored).stdout == text


def test_passes_run_only_when_named():
    assert "declare t" in thalweg("opt", "-").stdout
    done = thalweg("opt", "-p", "optimise", "-", "--emit", "brief", "--remarks")
    assert "declare t" not in done.stdout
    assert done.stdout.count("map ") == 1
    assert "<stdin>:3: " in done.stderr


def test_every_listed_pass_runs_alone():
    listing = thalweg("opt", "--list-passes").stdout.splitlines()
    names = {line.strip() for line in listing if line.startswith(" ")}
    assert len(names) > 5
    for name in names:
        assert "function f(" in thalweg("opt", "-", "-p", name).stdout


def test_targets_lower_differently():
    assert "map(thread)" in thalweg("opt", "-", "-p", "optimise,lower").stdout
    assert "map(thread)" not in thalweg("opt", "-", "-p", "optimise,lower", "-t", "sequential").stdout


@pytest.mark.parametrize("passes", [[], ["-p", "optimise"], ["-p", "optimise,lower"]])
def test_c_compiles(passes):
    source = thalweg("opt", "-", "-e", "c", *passes).stdout
    assert "thalweg_main" in source
    flags = source.splitlines()[0].removeprefix("/* Flags:").removesuffix("*/").split()
    subprocess.run(["cc", *flags, "-fsyntax-only", "-xc", "-"], input=source, text=True, check=True)


def test_dot():
    assert 'label=" t[0..n]"' in thalweg("opt", "-", "-e", "dot").stdout


@pytest.mark.parametrize(
    ("words", "text", "status", "complaint"),
    [
        (["opt", "-"], "function f() {\n x = 1 }", 1, "<stdin>:2: 'x' is not defined"),
        (["opt", "-"], "function f() {\n exit x }", 1, "<stdin>:2: 'x' labels no"),
        (["opt", "-"], "{", 1, "not valid JSON"),
        (["opt", "absent.ir"], "", 1, "cannot read absent.ir"),
        (["opt", "."], "", 1, "cannot read ."),
        (["opt", "/dev/zero"], "", 1, "larger than 64 MiB"),
        (["opt", "-", "-p", "frob"], TWO_STEPS, 1, "no pass 'frob'"),
        (["opt", "-", "-t", "frob"], TWO_STEPS, 1, "frob"),
        (["opt", "-", "-o", "absent/out.ir"], TWO_STEPS, 1, "absent/out.ir"),
        (["opt", "-", "-e", "frob"], "", 2, "frob"),
        (["opt"], "", 2, "file is required"),
        ([], "", 2, "subcommand is required"),
    ],
)
def test_mistakes_are_named(words, text, status, complaint):
    done = thalweg(*words, text=text, status=status)
    assert complaint in done.stderr
    assert done.stdout == ""
