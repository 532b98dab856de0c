#include <sys/mman.h>

#include "common.h"

KERNEL void multiply(int n, double** c, double** a, double** b) {
    for (int i = 0; i < n; i++) /* TAKEN */
        for (int j = 0; j < n; j++)
            for (int k = 0; k < n; k++) c[i][j] += a[i][k] * b[k][j];
}

KERNEL void smooth(int steps, int n, int m, double** u, double** v) {
    for (int t = 0; t < steps; t++) { /* TAKEN */
        for (int i = 1; i < n - 1; i++)
            for (int j = 1; j < m - 1; j++)
                v[i][j] = 0.25 * (u[i - 1][j] + u[i + 1][j] + u[i][j - 1] + u[i][j + 1]);
        for (int j = 0; j < m; j++) u[0][j] = v[1][j] * 0.5;
        for (int i = 1; i < n - 1; i++)
            for (int j = 1; j < m - 1; j++) u[i][j] = v[i][j] * 0.99;
    }
}

KERNEL void transpose(int n, int m, double** to, double** from) {
    for (int i = 0; i < n; i++) /* TAKEN */
        for (int j = 0; j < m; j++) to[i][j] = from[j][i];
}

KERNEL void cube(int n, double*** to, double*** from) {
    for (int i = 1; i < n; i++) /* TAKEN */
        for (int j = 1; j < n; j++)
            for (int k = 0; k < n; k++) to[i][j][k] = from[i - 1][j][k] + from[i][j - 1][k] * k;
}

/* Row i may end at its diagonal. */
KERNEL void lower_sums(int n, double* sums, double** a) {
    for (int i = 0; i < n; i++) /* TAKEN */
        for (int j = 0; j <= i; j++) sums[i] += a[i][j];
}

/* Rows that are not wanted may be null. */
KERNEL void some_rows(int n, const char* wanted, double** a) {
    for (int i = 0; i < n; i++) /* TAKEN */
        if (wanted[i])
            for (int j = 0; j < n; j++) a[i][j] = a[i][j] * 0.5 + i;
}

struct row {
    int length;
    double* cells;
};

KERNEL void scale(int n, struct row* rows) {
    for (int i = 0; i < n; i++) /* TAKEN */
        for (int j = 0; j < rows[i].length; j++) rows[i].cells[j] *= 1.5;
}

struct plane {
    double** rows;
    int height;
};

KERNEL void scale_planes(int count, int width, struct plane* planes) {
    for (int p = 0; p < count; p++) /* TAKEN */
        for (int i = 0; i < planes[p].height; i++)
            for (int j = 0; j < width; j++) planes[p].rows[i][j] *= 1.5;
}

KERNEL void detach(double*** planes) {
    planes[0] = NULL;
}

KERNEL void add_first(int n, double*** planes) {
    double** first = planes[0];
    detach(planes);
    for (int p = 1; p < n; p++) /* TAKEN */
        for (int i = 0; i < n; i++)
            for (int j = 0; j < n; j++) planes[p][i][j] += first[i][j];
}

/* Unevenly spaced, and in no order. */
KERNEL static double** matrix(int n, int m) {
    double** rows = calloc(n, sizeof *rows);
    for (int i = 0; i < n; i++) rows[i * 37 % n] = numbers(m + i % 5);
    return rows;
}

KERNEL static void show_rows(const char* name, int n, int m, double** rows) {
    uint64_t hash = 0;
    for (int i = 0; i < n; i++) hash = rows[i] ? mix(hash, rows[i], m * sizeof(double)) : hash;
    show(name, &hash, sizeof hash);
}

int main(void) {
    const int n = 203 + zero;
    double **a = matrix(n, n), **b = matrix(n, n), **c = matrix(n, n);
    multiply(n, c, a, b), show_rows("product", n, n, c);
    multiply(n, c, a, a), show_rows("square", n, n, c);
    multiply(5 + zero, c, a, b), show_rows("small", n, n, c);
    multiply(50 + zero, a, a, b), show_rows("in place", n, n, a);
    for (int steps = 1; steps < 20; steps += 9) smooth(steps, n, n - 7, b, c), show_rows("smooth", n, n, b);
    transpose(n, n - 3, c, b), show_rows("transpose", n, n, c);

    c[100] = c[7], multiply(n, c, b, b), show_rows("shared row", n, n, c);
    c[100] = b[150], smooth(5, n, n, b, c), show_rows("row of another", n, n, b);
    double* block = numbers(n * n);
    for (int i = 0; i < n; i++) c[i] = block + i * (n - 1);
    multiply(n, c, b, b), show_rows("rows run together", n, n, c);
    for (int i = 0; i < n; i++) a[i] = block + i % 3;
    c = matrix(n, n), multiply(n, c, a, b), show_rows("read rows run together", n, n, c);

    double **to[41], **from[41];
    for (int i = 0; i < 41; i++) to[i] = matrix(41, 41), from[i] = matrix(41, 41);
    cube(41 + zero, to, from), show_rows("cube", 41, 41, to[40]);
    to[9] = from[20], cube(41 + zero, to, from), show_rows("shared plane", 41, 41, to[21]);
    add_first(41 + zero, from), show_rows("detached plane", 41, 41, from[40]);
    struct plane planes[] = {{to[0], 41}, {to[1], 41}, {to[2], 41}};
    scale_planes(3 + zero, 41 + zero, planes), show_rows("equal planes", 41, 41, to[2]);
    planes[1] = (struct plane){NULL, 0};
    scale_planes(3 + zero, 41 + zero, planes), show_rows("empty plane", 41, 41, to[2]);

    char* pages = mmap(NULL, 2 << 16, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    mprotect(pages + (1 << 16), 1 << 16, PROT_NONE);
    lower_sums(n, block, b), show("triangle", block, n * sizeof(double));
    b[0] = (double*)(pages + (1 << 16)) - 1;
    lower_sums(n, block, b), show("short row", block, n * sizeof(double));

    char wanted[203];
    for (int i = 0; i < n; i++) wanted[i] = i % 4 != 0;
    some_rows(n, wanted, c), show_rows("some rows", n, n, c);
    c[8] = NULL, some_rows(n, wanted, c), show_rows("null row", n, n, c);

    struct row rows[203];
    c = matrix(n, n);
    for (int i = 0; i < n; i++) rows[i] = (struct row){n, c[i]};
    scale(n, rows), show_rows("equal lengths", n, n, c);
    rows[n - 1].length = 9, scale(n, rows), show_rows("unequal lengths", n, n, c);
}
