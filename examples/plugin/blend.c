/* thalweg-cc -O2 -thalweg-plugins=build/abacus-plugin.so -thalweg-tune=abacus blend.c -Lbuild -labacus */
#include <stdio.h>

enum { LENGTH = 1 << 22 };

static double x[LENGTH], y[LENGTH];

__attribute__((noinline)) void blend(long n, const double* from, double* to, double weight) {
    for (long i = 0; i < n; i++) to[i] = weight * from[i] + (1 - weight) * to[i];
}

int main(void) {
    for (int i = 0; i < LENGTH; i++) x[i] = 1.0 / (i + 1);
    for (int step = 0; step < 4; step++) blend(LENGTH, x, y, 0.3);
    printf("%a %a\n", y[6], y[LENGTH - 1]);
}
