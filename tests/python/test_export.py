"""Exported C, built and run as a user would."""

import ctypes
import os
import shutil
import subprocess

import numpy as np
import pytest

import thalweg

WEIGHTS = np.array([0.25, 0.5, 0.25])[::-1]
GAIN = 3.0
COUNTS = np.zeros(2)


@thalweg.native
def smooth(u, dt=0.5):
    """Smooths the rows. A */ in here ends no comment."""
    out = WEIGHTS[0] * u[:, :-2] + WEIGHTS[1] * u[:, 1:-1] + WEIGHTS[2] * u[:, 2:]
    return (out * dt * GAIN).T, out.sum()


@thalweg.native
def shift(new, old, count):
    if count < 0:
        raise ValueError(f"a count of {count} is negative")
    for i in range(count):
        new[i] = old[i] + 1


@thalweg.native
def extremes(x, axis):
    middle = np.sort(x, axis=axis)[1:-1]
    return middle.min(), middle.max()


@thalweg.native
def rounding(a, b):
    return a[0] * a[1] + a[2], b[0] + b[1] > b[0]


PROGRAM = r"""
#include <stdio.h>
#include <stdlib.h>
#include "extremes.h"
#include "rounding.h"
#include "shift.h"
#include "smooth.h"

static void show(thalweg_status status, const thalweg_failure* failure) {
    printf("%d %s: %s: %d\n", (int)status, failure->kind, failure->message, failure->line);
}

int main(void) {
    enum { rows = 301, columns = 503 };
    static double u[rows * columns];
    for (int i = 0; i < rows * columns; i++) u[i] = i % 97;
    double *out, total;
    int64_t shape[2];
    if (smooth(u, rows, columns, &out, shape, &total, NULL) != THALWEG_OK) return 1;
    printf("%d %d %.17g %.17g\n", (int)shape[0], (int)shape[1], out[5 * rows + 7], total);
    smooth_free(out);

    thalweg_failure failure;
    int32_t x[6] = {5, 1, 9, 3, 7, 0}, low, high;
    if (extremes(x, 6, 0, &low, &high, &failure) != THALWEG_OK) return 2;
    printf("%d %d\n", low, high);
    show(extremes(x, 6, 1, &low, &high, &failure), &failure);
    show(extremes(x, -1, 0, &low, &high, &failure), &failure);
    if (shift(x + 1, 5, x, 5, 5, &failure) != THALWEG_OK) return 3;
    printf("%d %d\n", x[1], x[5]);
    show(shift(x, 2, x + 2, 4, 3, &failure), &failure);
    show(shift(x, 2, x + 2, 4, -4, &failure), &failure);

    const double a[3] = {1 + 1.0 / (1 << 30), 1 - 1.0 / (1 << 30), -1};
    const int64_t b[2] = {INT64_MAX, 1};
    bool grows;
    if (rounding(a, 3, b, 2, &total, &grows, NULL) != THALWEG_OK) return 4;
    printf("%g %d\n", total, grows);
    return 0;
}
"""


def run(*command, folder):
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True, timeout=300)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def assert_stands_alone(path):
    needed = run("ldd", path, folder=path.parent)
    allowed = (
        "linux-vdso",
        "ld-linux",
        "libc.",
        "libm.",
        "libmvec",
        "libgomp",
        "libomp",
        "libstdc++",
        "libgcc",
    )
    assert all(os.path.basename(line.split()[0]).startswith(allowed) for line in needed.splitlines()), needed


@pytest.fixture(scope="module")
def exported(tmp_path_factory):
    folder = tmp_path_factory.mktemp("export")
    integers = np.arange(8, dtype=np.int32)
    assert smooth.export(folder / "smooth.c", np.ones((4, 10))[:, ::2]) == (
        folder / "smooth.c",
        folder / "smooth.h",
    )
    shift.export(folder / "shift.c", integers, count=2, old=integers + 1)
    extremes.export(folder / "extremes.c", integers, 0)
    rounding.export(folder / "rounding.c", np.ones(3), np.ones(2, int))
    (folder / "main.c").write_text(PROGRAM)
    return folder


@pytest.mark.parametrize(
    ("compiler", "linker", "flags"),
    [
        ("gcc", "gcc", ["-O2", "-march=native", "-fopenmp"]),
        ("gcc", "g++", ["-O0", "-std=c11", "-fsanitize=address,undefined", "-fno-sanitize-recover=all"]),
        ("clang", "clang++", ["-O2", "-march=native"]),
    ],
)
def test_several_exports_link_into_one_program(exported, compiler, linker, flags):
    if not shutil.which(compiler) or not shutil.which(linker):
        pytest.skip(f"there is no {linker}")
    names = ["smooth", "shift", "extremes", "rounding"]
    warnings = ["-Wall", "-Wextra", "-Werror"]
    run(compiler, *flags, *warnings, "-c", *(f"{name}.c" for name in names), folder=exported)
    flags = [flag for flag in flags if not flag.startswith("-std")]
    language = "c++" if linker.endswith("++") else "c"
    objects = [f"{name}.o" for name in names]
    run(linker, *flags, *warnings, *objects, "-x", language, "main.c", "-lm", "-o", "main", folder=exported)
    if not any("sanitize" in flag for flag in flags):
        assert_stands_alone(exported / "main")
    out, total = smooth.__wrapped__((np.arange(301 * 503) % 97.0).reshape(301, 503))
    first, start = shift.__wrapped__.__code__.co_firstlineno, extremes.__wrapped__.__code__.co_firstlineno
    assert run("./main", folder=exported).splitlines() == [
        f"501 301 {out[5, 7]:.17g} {total:.17g}",
        "1 7",
        f"2 BadCall: this export needs axis == 0: {start}",
        f"2 BadCall: x cannot have an extent of -1: {start}",
        "6 10",
        f"1 IndexError: index 2 is out of bounds for axis 0 with size 2: {first + 5}",
        f"1 ValueError: a count of -4 is negative: {first + 3}",
        "0 0",
    ]


def test_the_header_names_the_parameters(exported):
    header = " ".join((exported / "shift.h").read_text().split())
    assert "int32_t* new_, int64_t new__n0, const int32_t* old, int64_t old_n0, int64_t count," in header
    assert "int32_t* result0, int32_t* result1," in " ".join((exported / "extremes.h").read_text().split())


@pytest.mark.parametrize("tuned", [False, True])
def test_a_shared_library(tmp_path, tuned):
    @thalweg.native
    def solve(a, x, scale):
        total = 0
        for value in x:
            total += value
        y = np.linalg.solve(a @ a.T, np.exp(x) * scale[0])
        return y[y > scale[1]], total

    path, _ = solve.export(
        tmp_path / "libsolve.so", np.eye(3), np.ones(3), (1.0, 2.0), name="own", tuned=tuned
    )
    assert_stands_alone(path)
    library = ctypes.CDLL(str(path))
    values = np.random.default_rng(0)
    a, x = values.normal(size=(70, 70)) + 20 * np.eye(70), values.normal(size=70)
    out, length, total = ctypes.POINTER(ctypes.c_double)(), ctypes.c_int64(), ctypes.c_double()
    n, scale = ctypes.c_int64(70), map(ctypes.c_double, (2.0, 0.0))
    assert (
        library.own(a.ctypes, n, n, x.ctypes, n, *scale, *map(ctypes.byref, (out, length, total)), None) == 0
    )
    want = solve.__wrapped__(a, x, (2.0, 0.0))
    np.testing.assert_allclose(out[: length.value], want[0], rtol=1e-9)
    assert total.value == want[1]
    library.own_free(out)


def prints(x):
    print(x)


def counts(x):
    COUNTS[0] += x[0]


def words(x):
    return "large" if x[0] > 1 else x


def gamma(x):
    return x + 1


@pytest.mark.parametrize(
    ("function", "options", "reason"),
    [
        (prints, {}, "test_export.py:.*print"),
        (counts, {}, "a write to 'COUNTS', which is not an argument"),
        (words, {}, "different types on different paths"),
        (gamma, {"target": "opencl"}, "the target 'opencl'"),
    ],
)
def test_refusals(tmp_path, function, options, reason):
    with pytest.raises(thalweg.UnsupportedError, match=reason):
        thalweg.native(function, **options).export(tmp_path / "f.c", np.ones(2), name="f")
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("example", [np.zeros(3, [("x", "f8"), ("k", "i4")]), {"x": np.ones(2)}])
def test_an_argument_that_c_cannot_pass_is_refused(tmp_path, example):
    with pytest.raises(thalweg.UnsupportedError, match="as an argument"):
        thalweg.native(lambda given: given["x"].sum()).export(tmp_path / "f.c", example, name="f")


def test_a_named_tuple_gives_a_result_for_each_field(tmp_path):
    _, header = thalweg.native(lambda a: np.linalg.slogdet(a)).export(tmp_path / "f.c", np.eye(2), name="f")
    assert "double* sign, double* logabsdet," in " ".join(header.read_text().split())


def test_bad_names(tmp_path):
    for name in None, "int", "a b", "f64":
        with pytest.raises(ValueError, match="another name"):
            thalweg.native(gamma).export(tmp_path / "f.c", np.ones(2), name=name)
    with pytest.raises(ValueError, match="must end in"):
        thalweg.native(gamma).export(tmp_path / "f.txt", np.ones(2))
