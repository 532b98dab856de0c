"""Loops that the lifter once got wrong, or easily could."""

import pytest

HEAD = r"""
#include <errno.h>
#include <float.h>
#include <math.h>
#include <stdio.h>
#include <string.h>
#define KERNEL __attribute__((noinline))
enum { N = 40 };
static double a[N * N], b[N * N];
static int cells[N * N];

static void show(const void *data, size_t bytes) {
    unsigned long hash = 0;
    for (size_t i = 0; i < bytes; i++) hash = hash * 1000003 + ((const unsigned char *)data)[i];
    printf("%lx\n", hash);
}
"""


def program(kernels, calls):
    """Fills `a`, `b` and `cells`, makes the calls, and shows the three."""
    return f"""{HEAD}{kernels}
int main(void) {{
#pragma clang loop vectorize(disable)
    for (int i = 0; i < N * N; i++)
        a[i] = (i * 37 % 101) / 7.0, b[i] = (i * 53 % 97) / 9.0, cells[i] = i % 11;
    {calls}
    show(a, sizeof a), show(b, sizeof b), show(cells, sizeof cells);
}}
"""


def is_taken_over(built, kernels):
    first = HEAD.count("\n") + 1
    lines = range(first, first + kernels.count("\n") + 1)
    return any(remark.line in lines and remark.text == "loop taken over" for remark in built.passed)


# The kernels, and the calls of them.
CASES = {
    "the first iteration has a counter of its own": (
        """KERNEL void f(int n, double *l, double *u) { for (int i = 0; i < n; i++) {
            for (int k = i; k < n; k++) {
                double s = 0;
                for (int j = 0; j < i; j++) s += l[i * n + j] * u[j * n + k];
                u[i * n + k] = 30 - s;
            }
            for (int k = i + 1; k < n; k++) {
                double s = 0;
                for (int j = 0; j < i; j++) s += l[k * n + j] * u[j * n + i];
                l[k * n + i] = (1 - s) / u[i * n + i];
            }
        } }""",
        "f(N, a, b);",
    ),
    "a value moves before anything is assumed": (
        """KERNEL void f(int *n, double *x) {
            int i = 0;
            do x[i + *n * 2] += 1; while (++i < 100);
        }""",
        "f(cells + 3, a);",
    ),
    "a divisor is written before it is read": (
        """KERNEL void f(int n, int *x, const int *divisor, int *y) {
            for (int t = 0; t < n; t++) {
                for (int i = 0; i < n; i++) x[i] = i + 1;
                for (int i = 0; i < n; i++) y[i] += n / *divisor;
            }
        }""",
        "f(N, cells, cells, cells + 100);",
    ),
    "a subscript is written before it is read": (
        """KERNEL void f(int n, int *x, const int *at, const int *table, int *y) {
            for (int t = 0; t < n; t++) {
                for (int i = 0; i < n; i++) x[i] = i + 1;
                for (int i = 0; i < n; i++) y[i] += table[*at];
            }
        }""",
        "cells[0] = 1 << 30, f(N, cells, cells, cells + 200, cells + 100);",
    ),
    "a check that fails is all that prevents a wild load": (
        """void exit(int);
        KERNEL void f(int n, long k, unsigned long size, const int *x, int *y) {
            for (int i = 0; i < n; i++) {
                if (i + k >= size) puts("out of range"), exit(0);
                y[i] = x[i + k] - x[k];
            }
        }""",
        "f(N, 3, 100, cells, cells + 100), show(cells, sizeof cells), f(N, 1L << 40, 100, cells, cells);",
    ),
    "a bound is cleared before it guards a null pointer": (
        """KERNEL void f(int n, int *x, const int *count, const int *weight, int *y) {
            for (int t = 0; t < n; t++) {
                for (int i = 0; i < n; i++) x[i] = -i;
                for (int i = 0; i < *count; i++) y[i] += *weight;
            }
        }""",
        "f(N, cells, cells + 5, NULL, cells + 100), f(N, cells, cells + 60, cells + 61, cells + 100);",
    ),
    "an integer beside a float has the bits of a signalling NaN": (
        """struct point { float x; int id; };
        KERNEL void f(int n, struct point *points) {
            for (int i = 0; i < n; i++) points[i].x += 1, points[i].id = -5000000;
        }""",
        "struct point points[N] = {0}; f(N, points), show(points, sizeof points);",
    ),
    "a guard's arms differ by a term that folds away": (
        """KERNEL void f(int n, unsigned *c, const unsigned *x) {
            for (int i = 0; i < n; i++)
                for (int j = i; j < n; j++) {
                    unsigned s = 0;
                    for (int k = i + 1; k < n; k++) s += x[i * n + k] * x[j * n + k];
                    c[i * n + j] += s;
                }
        }""",
        "f(20, (unsigned *)cells, (unsigned *)cells + 400);",
    ),
    "each choice of a subscript uses the one before twice": (
        """#define STEP k = k > p ? k - 3 : k * 3 + i;
        #define SIX(x) x x x x x x
        KERNEL void f(int n, int p, double *x) {
            for (int i = 0; i < n; i++)
                for (int j = 0; j < n; j++) {
                    int k = j;
                    SIX(SIX(STEP))
                    if (k < p) x[i * n + j] = k;
                }
        }""",
        "f(N, 50, a);",
    ),
    "fmin and fmax choose between zeros": (
        """KERNEL void f(int n, int zero, double *x, const double *y) {
            for (int i = 0; i < n; i++) {
                const double u = y[i] * (i % 3 - 1) * zero, v = y[i] * (i % 5 - 2) * zero;
                x[4 * i] = fmin(u, v), x[4 * i + 1] = fmax(u, i & 1);
                x[4 * i + 2] = fmax(fmin(u, -0.0), v), x[4 * i + 3] = fmin(v, fmax(u, 0.0));
            }
        }""",
        "b[7] = NAN, f(400, 0, a, b), a[28] = a[30] = 0;",
    ),
    "the code generator fuses a product into its one sum": (
        """KERNEL void f(int n, double *x, const double *y) {
            for (int i = 0; i < n; i++)
                for (int j = 0; j < n; j++) x[i * n + j] -= y[i] * y[j];
        }""",
        "f(N, a, b);",
        "-march=native",
        "-ffp-contract=fast",
    ),
}

# Clang's rounding of these differs from one iteration to the next, or could.
IN_DOUBT = {
    "a product is fused only where the vectoriser merges blocks": (
        """KERNEL void f(int n, double *restrict x, const double *y, double *restrict z) {
            for (int i = 0; i < n; i++) {
                const double product = x[i] * y[i];
                if (y[i] > 3) z[i] = product + y[i];
            }
        }""",
        "f(301, a, b, a + 400);",
        "-ffp-contract=fast",
    ),
    "unrolling shares a product": (
        """KERNEL void f(int n, double *restrict x, const double *y) {
            for (int i = 0; i < n; i++) x[i] = x[i] / 3 + (y[i] * 0.3 - y[i + 1] * 0.3);
        }""",
        "f(301, a, b);",
        "-ffp-contract=fast",
    ),
    "both factors become constants": (
        "KERNEL void f(double *x) { for (int i = 0; i < 130; i++) x[i] = i * 0.1 + x[i]; }",
        "f(a);",
    ),
}


@pytest.mark.parametrize("name", IN_DOUBT)
def test_rounding_that_is_decided_late_is_clangs(workspace, name):
    kernels, calls, *flags = IN_DOUBT[name]
    workspace.agree(program(kernels, calls), "-O3", "-march=native", "-thalweg-always", *flags, threads=[2])


@pytest.mark.parametrize("name", CASES)
def test_case_agrees_with_clang(workspace, name):
    kernels, calls, *flags = CASES[name]
    built = workspace.agree(program(kernels, calls), "-O2", "-thalweg-always", *flags, threads=[2])
    assert is_taken_over(built, kernels)
    assert not [remark for remark in built.missed if "internal error" in remark.text]


UNARY = "sqrt exp exp2 expm1 log log2 log10 log1p cbrt sin cos tan asin acos atan sinh cosh tanh asinh acosh"
UNARY += " atanh erf erfc"
BINARY = "pow fmod atan2 hypot"

EDGES = r"""
typedef void Kernel(int, real *, const real *, const real *);

static int outcome(Kernel *kernel, real x, real y) {
    real result;
    errno = 0;
    kernel(1, &result, &x, &y);
    return errno + 100 * (result != result ? 9 : (result == 0) + 2 * (fabs(result) > LARGEST));
}

static void probe(const char *name, Kernel *kernel, int is_binary) {
    const real sizes[] = {0, LEAST, 1e-38, 1e-30, 0.3, 0.5, 1, 1.5, 2, 3, 10.05, 10.1, 27.2, 27.3, 88.8,
                          89.5, 103.2, 103.3, 104, 127, 128, 149, 149.5, 150, 710, 710.5, 745, 745.2, 1024,
                          1074, 1074.5, 1075, 1e30, LARGEST, INFINITY, NAN};
    const int count = 2 * sizeof sizes / sizeof *sizes;
    for (int i = 0; i < count; i++) {
        const real x = i % 2 ? -sizes[i / 2] : sizes[i / 2];
        printf("%s %a:", name, x);
        for (int j = 0; j < (is_binary ? count : 1); j++) {
            const real y = j % 2 ? -sizes[j / 2] : sizes[j / 2];
            printf(" %d", is_binary ? outcome(kernel, y, x) : outcome(kernel, x, y));
            // Bisection finds each place where the outcome changes.
            if (i + 6 >= count || j + 4 >= count) continue;
            real low = x, high = i % 2 ? -sizes[i / 2 + 1] : sizes[i / 2 + 1];
#define AT(v) (is_binary ? outcome(kernel, y, v) : outcome(kernel, v, y))
            if (AT(low) == AT(high)) continue;
            for (real middle; middle = low / 2 + high / 2, middle != low && middle != high;)
                *(AT(middle) == AT(low) ? &low : &high) = middle;
            printf("(%a)", low);
        }
        printf("\n");
    }
}
"""


@pytest.mark.parametrize(("real", "suffix", "limits"), [("double", "", "DBL"), ("float", "f", "FLT")])
def test_errno_is_the_librarys_at_the_edges(workspace, real, suffix, limits):
    kernels, calls = "", ""
    for names, arguments in [(UNARY, "x[i]"), (BINARY, "x[i], y[i]")]:
        for name in names.split():
            kernels += f"KERNEL void all_{name}(int n, {real} *out, const {real} *x, const {real} *y) "
            kernels += f"{{ for (int i = 0; i < n; i++) out[i] = {name}{suffix}({arguments}); }}\n"
            calls += f'probe("{name}", all_{name}, {int(names == BINARY)});'
    prober = f"#define real {real}\n#define LEAST {limits}_TRUE_MIN\n#define LARGEST {limits}_MAX\n{EDGES}"
    built = workspace.agree(program(kernels + prober, calls), "-O2", "-thalweg-always", threads=[1])
    first = HEAD.count("\n") + 1
    taken = {remark.line for remark in built.passed if remark.text == "loop taken over"}
    assert taken >= set(range(first, first + kernels.count("\n")))
