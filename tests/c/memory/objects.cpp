#include <algorithm>

#include "common.h"

#define GRID                    \
    for (int i = 0; i < n; i++) \
        for (int j = 0; j < n; j++)

KERNEL void chosen(int n, double* c, const double* a, const double* b, const double* keys) {
    GRID c[i * n + j] += *(keys[j] > 0 ? &a[i * n + j] : &b[j * n + i]);  // TAKEN
}

KERNEL void sorted(int n, double* high, double* low, const double* a) {
    GRID {  // TAKEN
        if (a[i * n + j] > 0) {
            high[i * n + j] += a[i * n + j] / 3;
        } else {
            low[j * n + i] += 7;
        }
    }
}

KERNEL double* walked(int n, int m, double* to, const double* from) {
    int at = 0;
    for (int i = 0; i < n; i++)  // TAKEN
        for (int j = 0; j < m; j++) *to++ = from[at++] * i;
    return to;
}

KERNEL void moved(int n, int by, double* a) {
    for (int i = 0; i < n; i++) {  // TAKEN
        memmove(a + i * n + 1, a + i * n, (n - 1) * sizeof *a);
        for (int j = 0; j < n; j++) a[i * n + j] *= 0.5;
        memmove(a + i * n + 2, a + i * n + by, (n - 4) * sizeof *a);
    }
}

struct Pair {
    float x, y;
};
struct Triple {
    double x, y, z;
};

KERNEL void copied(int n, Pair* p, const Pair* q, Triple* s, const Triple* t) {
    GRID {  // TAKEN
        p[i * n + j] = q[j];
        s[i * n + j] = t[i];
        p[i * n + j].y += q[i].x;
        s[i * n + j].z *= t[j].y;
    }
}

KERNEL void scratch(int n, int m, double* out, const double* a) {
    for (int i = 0; i < n; i++) {  // TAKEN
        double powers[64];
        int counts[16] = {};
        for (int k = 0; k < m; k++) powers[k] = a[i + k] * a[k];
        for (int j = 0; j < n; j++) counts[(int)(a[i * n + j] * 9 + 4)]++;
        for (int j = 0; j < n; j++)
            for (int k = 0; k < m; k++) out[i * n + j] += powers[m - 1 - k] * a[j + k] + counts[k & 15];
        out[i * n] += a[counts[3] & 31];
    }
}

struct Fields {
    double a[200][200], b[200][200], weights[200];
    int marks[200];
};

KERNEL void members(int n, int m, Fields& f) {
    for (int i = 1; i < n; i++)  // TAKEN
        for (int j = 0; j < m; j++) f.a[i][j] = f.b[i - 1][j] * f.weights[j] + f.marks[i];
}

KERNEL void beyond(int n, int m, double* p) {
    for (int t = 0; t < n; t++)  // TAKEN
        for (int j = 0; j < m; j++) p[j + 50] = p[j] * 0.9 + 1;
}

static const double curve[5] = {0.5, 0.25, 3, 7, 11};
int histogram[1000];

KERNEL void looked_up(int n, double* c, const int* keys, const unsigned char* small) {
    GRID {  // TAKEN
        c[i * n + j] *= curve[keys[j] % 5] + curve[small[i]];
        histogram[keys[i * n + j]]++;
    }
}

KERNEL void gathered(int n, double* c, const double* from, const long* rows, const unsigned* columns) {
    GRID c[i * n + j] = from[rows[i] * n + columns[j]] + 1;  // TAKEN
}

KERNEL void packed(int n, int room, const int* weights, double** best) {
    for (int i = 1; i < n; i++)  // TAKEN
        for (int j = 0; j < room; j++)
            best[i][j] =
                weights[i] <= j ? std::max(best[i - 1][j], best[i - 1][j - weights[i]] + i) : best[i - 1][j];
}

KERNEL void chased(int n, double* c, const double* from, long* places) {
    GRID c[i * n + j] = from[places[j] = places[places[j]]];  // LEFT
}

int main() {
    const int n = 190 + zero;
    const size_t bytes = sizeof(double) * n * n;
    double *a = numbers(3 * n * n), *b = numbers(3 * n * n), *c = numbers(3 * n * n);
    for (int round = 0; round < 30; round++) chosen(n, c, a, b, a + round);
    show("chosen", c, bytes);
    double* positive = numbers(n);
    std::fill(positive, positive + n, 1);
    chosen(n, c, a, nullptr, positive), show("never chosen", c, bytes);
    sorted(n, b, c, a), show("sorted", b, bytes), print(c, bytes);
    sorted(n, c, c, a), show("both", c, bytes);
    printf("%td\n", walked(n, n - 3, c, a) - c), show("walked", c, bytes);
    printf("%td\n", walked(n, zero, c, a) - c);
    for (int by = 0; by < 5; by++) moved(n, by, c), show(by < 2 ? "moved backward" : "moved", c, bytes);
    Pair* pairs = (Pair*)calloc(n * n + n, sizeof(Pair));
    for (int i = 0; i < n; i++) pairs[i] = {(float)a[i], (float)b[i]};
    copied(n, pairs + n, pairs, (Triple*)c, (Triple*)a), show("structs", pairs, bytes), print(c, 3 * bytes);
    scratch(n, 50 + zero, c, a), show("scratch", c, bytes);
    Fields* fields = (Fields*)numbers(sizeof(Fields) / 8);
    members(n, n + 10, *fields), show("members", fields, sizeof(Fields));
    beyond(n * n, 50 + zero, c), show("apart", c, bytes);
    beyond(n, 170 + zero, c), show("together", c, bytes);
    int* keys = (int*)calloc(n * n, sizeof(int));
    unsigned char small[190];
    long places[190];
    for (int i = 0; i < n * n; i++)
        keys[i] = (int)(a[i] * 999 + 400), small[i % n] = i % 5, places[i % n] = i % 7;
    looked_up(n, c, keys, small), show("looked up", c, bytes), print(histogram, sizeof histogram);
    unsigned columns[190];
    double* rows[190];
    for (int i = 0; i < n; i++) columns[i] = i * 7 % n, rows[i] = c + i * n, keys[i] %= 40;
    gathered(n, c, a, places, columns), show("gathered", c, bytes);
    places[n - 1] = -3, gathered(n, c + n, c + 2 * n, places, columns),
               show("gathered from itself", c, bytes);
    packed(n, n - 9, keys, rows), show("packed", c, bytes);
    keys[5] = -20, packed(n, n - 9, keys, rows), show("into the next row", c, bytes);
    places[n - 1] = 0, chased(n, c, a, places), show("chased", c, bytes);
}
