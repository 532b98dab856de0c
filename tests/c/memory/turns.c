#include "common.h"

#define STEP(to, from)                  \
    for (int i = 1; i < n - 1; i++)     \
        for (int j = 1; j < n - 1; j++) \
    (to)[i * n + j] = 0.3 * ((from)[(i - 1) * n + j] + (from)[(i + 1) * n + j] + (from)[i * n + j + 1])

KERNEL double* swapped(int steps, int n, double* u, double* v) {
    for (int t = 0; t < steps; t++) { /* TAKEN */
        STEP(v, u);
        double* old = u;
        u = v, v = old;
    }
    return u;
}

KERNEL double* until_small(int n, double* u, double* v) {
    for (int t = 0; t < 99; t++) { /* TAKEN */
        STEP(v, u);
        if (v[n + 1] * v[n + 1] * 1e4 < t) break;
        STEP(u, v);
        double* old = u;
        u = v, v = old;
    }
    return u;
}

KERNEL void listed(int steps, int n, double* buffers[2]) {
    for (int t = 0; t < steps; t++) STEP(buffers[(t + 1) % 2], buffers[t % 2]); /* TAKEN */
}

KERNEL int halves(int steps, int n, double* both) {
    int now = 0;
    for (int t = 0; t < steps; t++) { /* TAKEN */
        STEP(both + (1 - now) * n * n, both + now * n * n);
        now = 1 - now;
    }
    return now;
}

KERNEL void odd_and_even(int steps, int n, double* u, double* v) {
    for (int t = 0; t < steps; t++) STEP(t & 1 ? u : v, t & 1 ? v : u); /* TAKEN */
}

struct grid {
    int n;
    double* cells;
};

KERNEL void grids(int steps, struct grid* u, struct grid* v) {
    for (int t = 0; t < steps; t++) { /* TAKEN */
        const int n = u->n;
        STEP(v->cells, u->cells);
        struct grid* old = u;
        u = v, v = old;
    }
}

KERNEL void copied(int steps, int n, double* u, double* v) {
    for (int t = 0; t < steps; t++) { /* TAKEN */
        STEP(v, u);
        memcpy(u, v, sizeof(double) * n * n);
    }
}

KERNEL void every_other_pair(int steps, int n, const double* rows, double* total) {
    for (int t = 0; t < steps; t++) /* TAKEN */
        for (int i = 0; i < n; i++) total[i] = total[i] * 0.5 + rows[(t + t % 2) % 4 * n + i];
}

KERNEL int distance(int n, const char* a, const char* b, int* above, int* row) {
    for (int i = 1; i <= n; i++) { /* TAKEN */
        row[0] = i;
        for (int j = 1; j <= n; j++) {
            const int gap = (above[j] < row[j - 1] ? above[j] : row[j - 1]) + 1;
            const int both = above[j - 1] + (a[i - 1] != b[j - 1]);
            row[j] = gap < both ? gap : both;
        }
        int* old = above;
        above = row, row = old;
    }
    return above[n];
}

int main(void) {
    const int n = 150 + zero;
    const size_t bytes = 2 * sizeof(double) * n * n;
    double *u = numbers(2 * n * n), *v = u + n * n;
    printf("%td\n", swapped(zero, n, u, v) - u);
    for (int steps = 1; steps < 300; steps = 3 * steps + 1) {
        memcpy(u, numbers(2 * n * n), bytes);
        printf("%td\n", swapped(steps, n, u, v) - u), show("swapped", u, bytes);
        printf("%td\n", swapped(steps % 5 + 1, n, u, u + 3) - u), show("overlapping", u, bytes);
        printf("%td\n", until_small(n, u, v) - u), show("until small", u, bytes);
        listed(steps, n, (double*[]){u, v}), show("listed", u, bytes);
        listed(steps % 5 + 1, n, (double*[]){u, u}), show("listed twice", u, bytes);
        listed(1 + zero, n, (double*[]){v, u}), show("one step", u, bytes);
        printf("%d\n", halves(steps, n, u)), show("halves", u, bytes);
        grids(steps, &(struct grid){n, u}, &(struct grid){n, v}), show("grids", u, bytes);
        grids(steps % 5 + 2, &(struct grid){n, u}, &(struct grid){n - 1, v}), show("unlike grids", u, bytes);
        odd_and_even(steps, n, u, v), show("odd and even", u, bytes);
        copied(steps, n, u, v), show("copied", u, bytes);
        every_other_pair(steps, n, u, v), show("remainder of a remainder", u, bytes);
    }
    int* rows = calloc(2002, sizeof(int));
    printf("%d\n", distance(999 + zero, (char*)numbers(200), (char*)numbers(200), rows, rows + 1001));
    show("distance", rows, 2002 * sizeof(int));
}
