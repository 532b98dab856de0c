/* Reads whose addresses come from data. */
#include <errno.h>
#include <pthread.h>
#include <stdatomic.h>

#include "fences.h"

KERNEL void by_int(int n, const int* at, const double* table, double* out) {
    for (int i = 0; i < n; i++) out[i] = table[at[i]] * 3 + table[at[i] + 1]; /* TAKEN */
}

KERNEL void by_size(size_t n, const size_t* at, const float* table, float* out) {
    for (size_t i = 0; i < n; i++) out[i] += table[at[i]]; /* TAKEN */
}

KERNEL void by_short(int n, const uint16_t* at, const double* table, double* out) {
    for (int i = 0; i < n; i++) out[i] = table[at[i]] / 7; /* TAKEN */
}

KERNEL void by_real(int n, const double* x, const double* table, double* out) {
    for (int i = 0; i < n; i++) { /* TAKEN */
        const int k = (int)x[i];
        out[i] = table[k] + (x[i] - k) * (table[k + 1] - table[k]);
    }
}

/* The types keep these apart, unless -fno-strict-aliasing says otherwise. */
KERNEL void of_other_type(int n, const long* at, const short* table, double* out) {
    for (int i = 0; i < n; i++) out[i] = table[at[i]] * 0.3; /* TAKEN */
}

KERNEL void of_bytes(int n, const int* at, const unsigned char* table, float* out) {
    for (int i = 0; i < n; i++) out[i] = table[at[i]] * 0.3f; /* TAKEN */
}

KERNEL void unless_wild(int n, const long* at, const double* x, const double* table, double* out) {
    for (int i = 0; i < n; i++) out[i] = x[i] > 0 ? table[at[i]] * x[i] : 1; /* TAKEN */
}

KERNEL void where_wanted(int n, const int* at, const double* table, double* out) {
    for (int i = 0; i < n; i++) /* TAKEN */
        if (at[i] >= 0) out[i] = table[at[i]] * 3;
}

KERNEL void sparse(int n, const int* start, const int* column, const double* a, const double* x, double* y) {
    for (int i = 0; i < n; i++) { /* TAKEN */
        double sum = 0;
        for (int k = start[i]; k < start[i + 1]; k++) sum += a[k] * x[column[k]];
        y[i] = sum;
    }
}

KERNEL void windows(int n, int width, const double* x, const float* table, float* out) {
    for (int i = 0; i < n; i++) { /* TAKEN */
        float sum = 0;
        for (int k = 0; k < width; k++) sum += table[(long)x[i] - k] * table[(long)x[i] - width + 1 + k];
        out[i] = sum;
    }
}

KERNEL void through_pointers(int n, const double* const* items, double* out) {
    for (int i = 0; i < n; i++) { /* TAKEN */
        double sum = 0;
        for (const double* item = items[i]; item != NULL && *item > 0; item++) sum += *item;
        out[i] = sum;
    }
}

struct Node {
    const struct Node *left, *right;
    double value;
};

KERNEL void down_tree(int n, const struct Node* root, const double* x, double* out) {
    for (int i = 0; i < n; i++) { /* TAKEN */
        const struct Node* node = root;
        while (node->left != NULL) node = x[i] < node->value ? node->left : node->right;
        out[i] = node->value;
    }
}

KERNEL void along_lists(int n, const struct Node* nodes, double* out) {
    for (int i = 0; i < n; i++) { /* TAKEN */
        double sum = 0;
        for (const struct Node* node = nodes[i].right; node != NULL; node = node->left) sum += node->value;
        out[i] = sum;
    }
}

/* Only Thalweg sees that the choice always falls on `table`. */
KERNEL void foregone(size_t n, const int* at, const double* table, const struct Node* list, double* out) {
    for (size_t i = 0; i < n; i++) { /* TAKEN */
        double sum = table[at[i]];
        sum += (i < 1UL << 55 ? table : out)[at[i] / 2];
        for (const struct Node* node = list; node != NULL; node = node->left) sum += node->value;
        out[i] = sum;
    }
}

KERNEL const struct Node* nearest(int n, int m, const double* x, const struct Node* nodes, double* out) {
    const struct Node* best = NULL;
    for (int i = 0; i < n; i++) { /* TAKEN */
        best = nodes;
        for (int k = 1; k < m; k++)
            if (__builtin_fabs(nodes[k].value - x[i]) < __builtin_fabs(best->value - x[i])) best = &nodes[k];
        out[i] = best->value;
    }
    return best;
}

KERNEL void from_local(int n, const int* at, const double* table, double* out) {
    for (int i = 0; i < n; i++) { /* TAKEN */
        double near[4];
        for (int k = 0; k < 4; k++) near[k] = table[at[i] + k / 3] * (k + 2);
        out[i] = near[at[i] & 3];
    }
}

/* If n is odd, it reads the array that it writes. */
KERNEL double into_local(int n, const int* at, const double* table) {
    double own[1001];
    memcpy(own, table, sizeof own);
    const double* volatile chosen = n % 2 ? own : table;
    const double* const source = chosen;
    for (int i = 0; i < n; i++) own[i] = source[at[i]] * 3; /* TAKEN */
    return mix(0, own, sizeof own);
}

KERNEL void roots(int n, const int* at, const double* table, double* out) {
    for (int i = 0; i < n; i++) out[i] = __builtin_sqrt(table[at[i]]); /* TAKEN */
}

KERNEL void twice(int n, const int* at, const int* links, const double* table, int* out) {
    for (int i = 0; i < n; i++) out[i] = table[links[at[i]]] * 50 + 50; /* TAKEN */
}

typedef double Loose __attribute__((aligned(1)));

KERNEL void from_loose(int n, const int* at, const Loose* table, double* out) {
    for (int i = 0; i < n; i++) out[i] = table[at[i]] * 3; /* LEFT */
}

/* The base is not aligned, though every element is. */
KERNEL void from_offsets(int n, const int* at, const char* base, double* out) {
    for (int i = 0; i < n; i++) out[i] = *(const double*)(base + 3 + 8L * at[i]) * 3;
}

enum { N = 160001, M = 1001 };

static void subscripts(int n, int* at, double* out) {
    double* const table = fenced_numbers(M, AT_END);
    size_t* const wide = fenced(n * sizeof *wide, AT_END);
    uint16_t* const narrow = fenced(n * sizeof *narrow, AT_END);
    double* const x = fenced(n * sizeof *x, AT_END);
    float* const floats = fenced(M * sizeof *floats, AT_END);
    float* const sums = fenced(n * sizeof *sums, AT_END);
    short* const shorts = fenced(M * sizeof *shorts, AT_END);
    unsigned char* const bytes = fenced(M, AT_END);
    EACH(k, M) floats[k] = noise(), shorts[k] = below(999), bytes[k] = below(256);
    EACH(i, n) at[i] = below(M - 1), wide[i] = narrow[i] = below(M), x[i] = below(M - 1) + 0.3;

    by_int(n, at, table, out), SHOW("int", out, n);
    by_size(n, wide, floats, sums), SHOW("size_t", sums, n);
    by_short(n, narrow, table, out), SHOW("uint16_t", out, n);
    by_real(n, x, table, out), SHOW("real", out, n);
    of_other_type(n, (long*)wide, shorts, out), SHOW("shorts", out, n);
    from_local(n, at, table, out), SHOW("local copy", out, n);
    errno = 0, roots(n, at, table, out), SHOW("errno", &errno, 1);
    EACH(i, n) at[i] = below(M);
    of_bytes(n, at, bytes, sums), SHOW("bytes", sums, n);

    EACH(i, n) x[i] = 19 + below(M - 19);
    windows(n, 20 + zero, x, floats, sums), SHOW("windows before a fence", sums, n);
    float* const early = memcpy(fenced(M * sizeof *floats, AT_START), floats, M * sizeof *floats);
    windows(n, 20 + zero, x, early, sums), SHOW("windows after a fence", sums, n);

    double* const first = fenced_numbers(M, AT_START);
    EACH(i, n) at[i] = below(M - 1) - M / 2;
    by_int(n, at, first + M / 2, out), SHOW("negative", out, n);
    EACH(i, n) at[i] = below(M - 1) - M;
    by_int(n, at, table + M, out), SHOW("from the fence down", out, n);
    EACH(i, n) at[i] = below(M - 1) + 1;
    by_int(n, at, first - 1, out), SHOW("from the fence up", out, n);

    EACH(i, n) x[i] = noise(), wide[i] = x[i] > 0 ? below(M) : (long)(noise() * 1e18);
    unless_wild(n, (long*)wide, x, table, out), SHOW("wild", out, n);
    EACH(i, n) wide[i]++;
    unless_wild(n, (long*)wide, x, first - 1, out), SHOW("wild, counted from 1", out, n);
    EACH(i, n) x[i] = -1;
    unless_wild(n, (long*)wide, x, NULL, out), SHOW("no table", out, n);

    char* const odd = (char*)memcpy((char*)fenced(8 * M + 8, AT_START) + 3, table, 8 * M);
    EACH(i, n) at[i] = below(M);
    from_loose(n, at, (Loose*)odd, out), SHOW("loose", out, n);
    from_offsets(n, at, (char*)table - 3, out), SHOW("odd base", out, n);
}

static void overlaps(int n, int* at) {
    double* const all = fenced_numbers(3 * n, AT_END);
    double* const out = all + n;
    EACH(i, n) at[i] = below(n - 1);
    by_int(n, at, all, out), SHOW("just below", all, 3 * n);
    by_int(n, at, out + n, out), SHOW("just above", all, 3 * n);
    by_int(n, at, out, out), SHOW("in place", all, 3 * n);
    by_int(n, at, all + n / 2, out), SHOW("half over", all, 3 * n);
    at[n - 1] = n - 1;
    by_int(n, at, all, out), SHOW("last reads first", all, 3 * n);
    EACH(i, n) at[i] = below(n - 1);
    at[n - 1] = -2;
    by_int(n, at, out + n, out), SHOW("last reads back", all, 3 * n);
    at[n - 1] = 0, at[0] = -1;
    by_int(n, at, out + n, out), SHOW("first reads last", all, 3 * n);

    EACH(i, n) at[i] = below(M);
    double total = into_local(M - 1 + zero, at, all);
    SHOW("beside a local array", &total, 1);
    total = into_local(M + zero, at, all), SHOW("in a local array", &total, 1);

    /* The loops as written never see the wild subscript, which they have replaced by then. */
    int* const links = fenced(2 * n * sizeof *links, AT_END);
    EACH(i, n) links[i] = below(M), links[n + i] = 1 << 30, at[i] = i;
    at[n - 1] = n;
    twice(n, at, links, fenced_numbers(M, AT_END), links + n), SHOW("stale subscript", links, 2 * n);
}

static void rows(int n, double* out) {
    int* const start = fenced((n + 1) * sizeof *start, AT_END);
    EACH(i, n) start[i + 1] = start[i] + (i % 5 == 0 ? 0 : below(i % 97 == 1 ? 70 : 9));
    int* const column = fenced(start[n] * sizeof *column, AT_END);
    double* const a = fenced_numbers(start[n], AT_END);
    double* const x = fenced_numbers(2 * n, AT_END);
    EACH(k, start[n]) column[k] = below(n);
    sparse(n, start, column, a, x, out), SHOW("sparse", out, n);
    sparse(n, start, column, a, x, x), SHOW("sparse in place", x, n);
    column[start[n] - 1] = n;
    sparse(n, start, column, a, x, x + n), SHOW("sparse with one overlap", x, 2 * n);
    EACH(i, n) start[i] = start[i] + (i % 7 == 3 && i + 99 < n ? 20 : 0);
    sparse(n, start, column, a, x, out), SHOW("rows that end before they start", out, n);
}

static void pointers(int n, int* at, double* out) {
    double* const table = fenced_numbers(M, AT_END);
    const double** const items = fenced(n * sizeof *items, AT_END);
    table[M - 1] = -1;
    EACH(i, n) items[i] = below(4) == 0 ? NULL : table + below(M);
    through_pointers(n, items, out), SHOW("pointers", out, n);
    items[n - 1] = out;
    through_pointers(n, items, out), SHOW("pointer to the output", out, n);

    struct Node* const nodes = fenced(M * sizeof *nodes, AT_END);
    double* const x = fenced_numbers(n, AT_END);
    EACH(k, M) nodes[k].value = noise();
    EACH(k, M / 2) nodes[k].left = nodes + 2 * k + 1, nodes[k].right = nodes + 2 * k + 2;
    down_tree(n, nodes, x, out), SHOW("tree", out, n);
    along_lists(M + zero, nodes, out), SHOW("lists", out, n);
    EACH(i, n) at[i] = below(M);
    foregone(n, at, table, nodes + 99, out), SHOW("foregone choice", out, n);
    printf("%td ", nearest(n, 37 + zero, x, nodes + M - 37, out) - nodes), SHOW("nearest", out, n);
}

static atomic_int is_over;

/* Counts in the odd elements, and says whether one of them was ever set back. */
static void* count_between(void* given) {
    volatile double* const out = given;
    for (double turn = 1; !is_over; turn++) {
        for (int i = 1; i < N; i += 202) {
            if (out[i] != turn - 1) return given;
            out[i] = turn;
        }
    }
    return NULL;
}

static void skipped(int n, int* at) {
    double* const table = fenced_numbers(M, AT_END);
    double* out = fenced_numbers(n, AT_START);
    const int page = getpagesize() / sizeof *out;
    EACH(i, n) at[i] = i / page == 1 || below(3) == 0 ? -1 : below(M);
    mprotect(out + page, getpagesize(), PROT_READ);
    where_wanted(n, at, table, out), SHOW("read-only page", out, n);

    out = fenced(n * sizeof *out, AT_END);
    EACH(i, n) at[i] = i % 2 ? -1 : below(M);
    pthread_t other;
    pthread_create(&other, NULL, count_between, out);
    EACH(turn, 60) table[turn] = turn, where_wanted(n, at, table, out);
    is_over = 1;
    void* lost = NULL;
    pthread_join(other, &lost);
    EACH(i, n) out[i] = i % 2 ? lost != NULL : out[i];
    SHOW("another thread's elements", out, n);
}

int main(void) {
    const int n = N + zero;
    int* const at = fenced(n * sizeof *at, AT_END);
    double* const out = fenced(n * sizeof *out, AT_END);
    subscripts(n, at, out);
    overlaps(n, at);
    rows(n, out);
    pointers(n, at, out);
    skipped(n, at);
}
