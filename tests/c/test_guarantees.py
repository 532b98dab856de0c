"""What lifted loops keep: the C library's math, the elements that they skip, and any number of threads."""

import pytest

from support import command

PRELUDE = r"""
#include <math.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>
#define KERNEL __attribute__((noinline)) void

static void show(const void *data, size_t bytes) {
    unsigned long hash = 0;
    for (size_t i = 0; i < bytes; i++) hash = hash * 1000003 + ((const unsigned char *)data)[i];
    printf("%lx\n", hash);
}
"""

MATH = r"""
enum { N = 100000 };
double x[N], y[N], z[N];
float s[N];

KERNEL powers(int n) { for (int i = 0; i < n; i++) y[i] = pow(x[i], 0.5), z[i] = pow(2.0, x[i]); }
KERNEL waves(int n) { for (int i = 0; i < n; i++) y[i] = sin(x[i]), z[i] = cos(x[i]); }
KERNEL mixed(int n) {
    for (int i = 0; i < n; i++) s[i] = log(x[i]), y[i] = exp(-x[i]) / sqrt(1 + x[i]) + sqrt(x[i]) / x[i];
}

int main(void) {
    void (*volatile kernels[])(int) = {powers, waves, mixed};
    for (int i = 0; i < N; i++) x[i] = 0.001 + i * 7.3e-5;
    for (int k = 0; k < 3; k++) kernels[k](N), show(y, sizeof y), show(z, sizeof z), show(s, sizeof s);
}
"""

# The last rows of the table are read-only, and the loops skip them because of the data.
SKIPPED_ROWS = r"""
enum { N = 512, OPEN = 256 };
char open[N][N];

KERNEL relax(int n, double (*restrict t)[N]) {
    for (int i = 1; i < n; i++)
        for (int j = 1; j < n; j++)
            if (open[i][j]) t[i][j] = 0.5 * t[i - 1][j] + 0.25 * t[i][j - 1] + 1;
}
KERNEL raise_to(int n, long (*restrict t)[N], const int *floors) {
    for (int k = 0; k < n; k++)
        for (int j = 0; j < n; j++)
            if (t[n - 1][j] < floors[k]) t[n - 1][j] = floors[k];
}

int main(void) {
    static int floors[N];
    volatile int n = N;
    double (*t)[N] = mmap(0, N * sizeof *t, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    memset(open, 1, sizeof(char[OPEN][N]));
    floors[3] = n - N - 1;
    mprotect(t + OPEN, sizeof(double[N - OPEN][N]), PROT_READ);
    relax(n, t);
    raise_to(n, (void *)t, floors);
    show(t, sizeof(double[N][N]));
}
"""

PRODUCT = r"""
KERNEL multiply(int n, double c[restrict n][n], double a[n][n], double b[n][n]) {
    for (int i = 0; i < n; i++)
        for (int j = 0; j < n; j++)
            for (int k = 0; k < n; k++) c[i][j] += a[i][k] * b[k][j];
}
"""


def lifted_lines(program):
    return {remark.line for remark in program.passed}


def line_of(text, source):
    return source[: source.index(text)].count("\n") + 1


@pytest.mark.parametrize("flags", [[], ["-fno-math-errno"]])
def test_math_has_the_bits_of_clangs_build(workspace, flags):
    source = PRELUDE + MATH
    program = workspace.agree(source, "-O3", "-march=native", "-thalweg-always", *flags)
    assert line_of("y[i] = exp(", source) in lifted_lines(program)


def test_elements_that_loops_skip_are_not_written(workspace):
    source = PRELUDE + SKIPPED_ROWS
    program = workspace.agree(source, "-O3", "-march=native", "-thalweg-always")
    assert line_of("for (int i = 1;", source) in lifted_lines(program)
    assert line_of("for (int k = 0;", source) in lifted_lines(program)


def test_an_object_does_not_depend_on_the_threads_of_its_build(workspace):
    source = workspace.write("product.c", PRELUDE + PRODUCT)
    objects = set()
    for threads in ("1", "64"):
        done = workspace.run(
            command("thalweg-cc"), "-O3", "-Rpass=thalweg", "-c", source, "-o", "a.o", OMP_NUM_THREADS=threads
        )
        assert "matrix product" in done.stderr
        objects.add((workspace.folder / "a.o").read_bytes())
    assert len(objects) == 1
