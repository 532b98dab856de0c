#include <algorithm>
#include <utility>
#include <vector>

#include "common.h"

using Vector = std::vector<double>;
using Matrix = std::vector<Vector>;

KERNEL void multiply(Matrix& c, const Matrix& a, const Matrix& b) {
    for (size_t i = 0; i < c.size(); i++)  // TAKEN
        for (size_t j = 0; j < c[i].size(); j++)
            for (size_t k = 0; k < b.size(); k++) c[i][j] += a[i][k] * b[k][j];
}

KERNEL void shift(Matrix& a, double by) {
    for (Vector& row : a)  // TAKEN
        for (double& x : row) x = x * by + 1;
}

KERNEL void heat(int steps, Matrix& u, Matrix& v) {
    for (int t = 0; t < steps; t++) {  // TAKEN
        for (size_t i = 1; i + 1 < u.size(); i++)
            for (size_t j = 1; j + 1 < u[i].size(); j++)
                v[i][j] = 0.25 * (u[i - 1][j] + u[i + 1][j] + u[i][j - 1] + u[i][j + 1]);
        std::swap(u, v);
    }
}

KERNEL void rod(int steps, Vector& u, Vector& v) {
    for (int t = 0; t < steps; t++) {  // TAKEN
        for (size_t i = 1; i + 1 < u.size(); i++) v[i] = (u[i - 1] + u[i] + u[i + 1]) / 3;
        u.swap(v);
    }
}

struct Wave {
    int n;
    Vector before, now, next;

    KERNEL void run(int steps) {
        for (int t = 0; t < steps; t++) {  // TAKEN
            for (int i = 1; i < n - 1; i++)
                for (int j = 1; j < n - 1; j++)
                    next[i * n + j] = now[i * n + j] - before[i * n + j] +
                                      0.1 * (now[(i - 1) * n + j] + now[i * n + j + 1]);
            std::swap(before, now);
            std::swap(now, next);
        }
    }
};

struct Grid {
    int rows, columns;
    Vector cells;

    double& operator()(int i, int j) { return cells[i * columns + j]; }
};

KERNEL void spread(int steps, Grid& u, Grid& v) {
    for (int t = 0; t < steps; t++) {  // TAKEN
        for (int i = 1; i < u.rows - 1; i++)
            for (int j = 1; j < u.columns - 1; j++) v(i, j) = 0.4 * (u(i - 1, j) + u(i + 1, j + 1));
        std::swap(u, v);
    }
}

KERNEL int common(int n, const char* a, const char* b, std::vector<std::vector<int>>& d) {
    for (int i = 1; i < n; i++)  // TAKEN
        for (int j = 1; j < n; j++)
            d[i][j] = a[i] == b[j] ? d[i - 1][j - 1] + 1 : std::max(d[i - 1][j], d[i][j - 1]);
    return d[n - 1][n - 1];
}

KERNEL void relax(int steps, int n, Vector& u, Vector& old) {
    for (int t = 0; t < steps; t++) {  // TAKEN
        std::copy(u.begin(), u.end(), old.begin());
        for (int i = 1; i < n - 1; i++)
            for (int j = 1; j < n - 1; j++)
                u[i * n + j] = 0.5 * (old[(i - 1) * n + j] + old[(i + 1) * n + j - 1]);
    }
}

KERNEL static Vector vector(size_t count) {
    const double* values = numbers(count);
    return {values, values + count};
}

KERNEL static Matrix matrix(size_t n, size_t m) {
    Matrix made(n);
    for (Vector& row : made) row = vector(m);
    return made;
}

KERNEL static void show(const char* name, const Matrix& a) {
    uint64_t hash = 0;
    for (const Vector& row : a) hash = mix(hash + row.capacity(), row.data(), row.size() * sizeof(double));
    show(name, &hash, sizeof hash);
}

int main() {
    const int n = 170 + zero;
    Matrix a = matrix(n, n), b = matrix(n, n), c = matrix(n, n);
    multiply(c, a, b), show("product", c);
    shift(c, 0.5), show("shift", c);
    for (int steps : {0, 1, 2, 7, 20})
        heat(steps, a, b), show(steps > 0 ? "heat" : "no call", {a[9], a[99], b[1]});
    a.insert(a.end(), b.begin(), b.end()), show("no call", a), a.resize(n);
    heat(3, a, a), show("swapped with itself", a);
    a[n / 2].pop_back(), heat(4, a, b), show("one short row", a);
    a = matrix(n, n), c[n / 2].resize(3), multiply(c, a, a), show("ragged", c);
    c[0].clear(), shift(c, 0.5), show("empty row", c);

    Vector u = vector(9000), v = vector(9000);
    v.reserve(9100);
    for (int steps : {1, 50, 51}) rod(steps, u, v), show("rod", {u, v}), printf("%zu\n", u.capacity());
    v.resize(8999), u.resize(8998), rod(9, u, v), show("unequal rods", {u, v});

    Wave wave{n, vector(n * n), vector(n * n), vector(n * n)};
    for (int steps : {1, 2, 3, 10, 11}) wave.run(steps), show("wave", {wave.before, wave.now, wave.next});
    relax(7, n, wave.now, wave.next), show("copied", {wave.now, wave.next});
    wave.now.push_back(1), wave.next.push_back(2);
    relax(7, n, wave.now, wave.next), show("part of a row", {wave.now, wave.next});

    Grid first{n, n - 4, vector(n * n)}, second{n, n - 4, vector(n * n)};
    spread(9, first, second), show("grids", {first.cells, second.cells});
    second.columns++, spread(5, first, second), show("unlike grids", {first.cells, second.cells});
    printf("%d %d\n", first.columns, second.columns);
    std::vector<std::vector<int>> table(n, std::vector<int>(n));
    printf("%d\n", common(n, (char*)u.data(), (char*)v.data(), table)),
        show("table", table[n - 1].data(), 4 * n);
}
