"""Functions that are lifted as formulas, on the values where those could part from the real ones."""

import pytest

SOURCE = r"""
#include <complex.h>
#include <float.h>
#include <math.h>
#include <stdio.h>
#define KERNEL __attribute__((noinline)) void
#define EACH for (int i = 0; i < n; i++)
KERNEL bits(int n, const WORD *x, WORD *y) {
    EACH y[i] = __builtin_popcountg(x[i]) + 99 * __builtin_clzg(x[i], (int)sizeof(WORD) * 8) +
                777 * __builtin_ctzg(x[i], (int)sizeof(WORD) * 8) + SWAP(x[i]);
}
KERNEL nearest(int n, const REAL *x, long *y) {
    EACH y[i] = F(lround)(x[i]) * 31 + F(lrint)(x[i]) + (int)x[i];
}
KERNEL product(int n, const REAL complex *x, const REAL complex *y, REAL complex *z) {
    EACH z[i] = x[i] * y[i];
}

enum { EDGES = 8, N = EDGES * EDGES * EDGES * EDGES };
WORD words[N], counts[N];
REAL reals[N], x[2 * N], y[2 * N], z[2 * N];
long wholes[N];

int main(void) {
    const REAL edges[EDGES] = {0, -0.0, 1.5, -3, LARGEST, INFINITY, -INFINITY, NAN};
    for (int i = 0; i < N; i++) {
        words[i] = (0x9e3779b97f4a7c15 * (i / 64)) >> i % 61 << i % 7;
        const REAL half = (i - N / 2) / 3 * 0.5;
        reals[i] = F(nextafter)(half, i % 3 == 0 ? half : i % 3 == 1 ? N : -N);
        x[2 * i] = edges[i & 7], x[2 * i + 1] = edges[i >> 3 & 7];
        y[2 * i] = edges[i >> 6 & 7], y[2 * i + 1] = edges[i >> 9];
    }
    bits(N, words, counts), nearest(N, reals, wholes), product(N, (void *)x, (void *)y, (void *)z);
    for (int i = 0; i < N; i++) {
        printf("%lx %ld", (unsigned long)counts[i], wholes[i]);
        for (int k = 2 * i; k < 2 * i + 2; k++) printf(" %a", isnan(z[k]) ? NAN : z[k]);
        puts("");
    }
}
"""
KINDS = {
    "wide": "-DWORD=__UINT64_TYPE__ -DSWAP=__builtin_bswap64 -DREAL=double -DLARGEST=DBL_MAX -DF(name)=name",
    "narrow": "-DWORD=unsigned -DSWAP=__builtin_bswap32 -DREAL=float -DLARGEST=FLT_MAX -DF(name)=name##f",
}


@pytest.mark.parametrize("flags", ["-O2", "-O3 -march=native"])
@pytest.mark.parametrize("kind", KINDS)
def test_formulas_agree_with_clang(workspace, kind, flags):
    program = workspace.agree(SOURCE, *flags.split(), *KINDS[kind].split(), "-thalweg-always", threads=[2])
    loops = {
        number for number, line in enumerate(SOURCE.splitlines(), 1) if " EACH y" in line or " EACH z" in line
    }
    assert loops <= {remark.line for remark in program.passed}, program.missed
