// Arrays of one size, and a digest of what the loops make of them.
#pragma once

#define _GNU_SOURCE
#include <dirent.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { N = 200 };

void multiply(int n, double* c, const double* a, const double* b);
void blend(int n, double* out, const double* x, double weight);

// These helpers are not under test, so their loops stay as they are.
#define PLAIN static inline __attribute__((optnone, noinline, unused))

PLAIN void fill(double* x, int count, int seed) {
    for (int i = 0; i < count; i++) x[i] = (i * 7 + seed) % 23 / 7.0;
}

PLAIN unsigned long digest(const double* x, int count) {
    unsigned long sum = 0;
    for (int i = 0; i < count; i++) {
        unsigned long bits;
        memcpy(&bits, &x[i], sizeof bits);
        sum = sum * 1099511628211 + bits;
    }
    return sum;
}

typedef struct {
    double a[N * N], b[N * N], c[N * N];
} Arrays;

PLAIN unsigned long compute_in(Arrays* x, int seed) {
    fill(x->a, N * N, seed);
    fill(x->b, N * N, seed + 1);
    fill(x->c, N * N, seed + 2);
    multiply(N, x->c, x->a, x->b);
    blend(N, x->a, x->c, 0.3);
    return digest(x->a, N * N);
}

PLAIN unsigned long compute(int seed) {
    Arrays* x = malloc(sizeof *x);
    const unsigned long result = compute_in(x, seed);
    free(x);
    return result;
}

// Tells the test how many threads there are now, which shows whether a kernel ran.
PLAIN void report_threads(void) {
    int count = 0;
    DIR* folder = opendir("/proc/self/task");
    for (struct dirent* entry; (entry = readdir(folder));) count += entry->d_name[0] != '.';
    closedir(folder);
    fprintf(stderr, "%d ", count);
}
