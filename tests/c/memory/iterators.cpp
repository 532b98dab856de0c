// Subscripts that are spelt as iterators, spans and the standard algorithms.
#include <algorithm>
#include <array>
#include <memory>
#include <numeric>
#include <span>
#include <vector>

#include "common.h"

using Row = std::vector<double>;
using Matrix = std::vector<Row>;

KERNEL static Row vector(size_t count) {
    const double* const values = numbers(count);
    return {values, values + count};
}

KERNEL static Matrix matrix(size_t rows, size_t columns) {
    Matrix made(rows);
    for (Row& row : made) row = vector(columns);
    return made;
}

static void show(const char* name, const Row& row) {
    show(name, row.data(), row.size() * sizeof(double));
}

static void show(const char* name, const Matrix& rows) {
    for (const Row& row : rows) print(row.data(), row.size() * sizeof(double));
    show(name, "", 0);
}

KERNEL void lagged(const Row& a, Row& out) {
    for (size_t lag = 0; lag < out.size(); lag++)  // TAKEN
        out[lag] = std::inner_product(a.begin() + lag, a.end(), a.begin(), 0.0);
}

KERNEL void later_ones(const Row& a, Row& out) {
    for (auto i = a.begin(); i != a.end(); ++i) {  // TAKEN
        double sum = 0;
        for (auto j = i + 1; j != a.end(); ++j) sum += *i / (*j + 2);
        out[i - a.begin()] = sum;
    }
}

KERNEL void backward(Row& a, const Row& weights) {
    for (const double weight : weights)  // TAKEN
        for (auto p = a.rbegin(); p != a.rend(); ++p) *p = *p * weight + a[0];
}

KERNEL void walled(int steps, int n, Row& a) {
    for (int t = 0; t < steps; t++) {  // TAKEN
        for (int i = 0; i < n - 1; i++) a[i] += a[i + 1] / 4;
        a.back() = -a[n - 2];
    }
}

KERNEL void extremes(const Matrix& a, Row& out) {
    for (size_t i = 0; i < a.size(); i++) {  // TAKEN
        const auto top = std::max_element(a[i].begin(), a[i].end());
        out[i] = *top + (std::min_element(a[i].begin(), a[i].end()) - a[i].begin());
    }
}

KERNEL void peaks(size_t n, size_t m, const int* a, int* out) {
    for (size_t i = 0; i < n; i++) out[i] = *std::max_element(a + i * m, a + i * m + m);  // TAKEN
}

KERNEL void knocked_out(int n, int m, double* a) {
    for (int i = 0; i < n; i++) {  // TAKEN
        int best = 0;
        for (int j = 1; j < m; j++)
            if (a[i * m + j] >= a[i * m + best]) best = j;
        a[i * m + best] = -best;
    }
}

struct Site {
    double place, height;
};

KERNEL void nearest(const Row& a, std::span<const Site> sites, double reach, Row& out) {
    for (size_t i = 0; i < a.size(); i++) {  // TAKEN
        const Site* best = nullptr;
        double least = reach;
        for (const Site& site : sites) {
            const double gap = (site.place - a[i]) * (site.place - a[i]);
            if (gap < least) least = gap, best = &site;
        }
        out[i] = best != nullptr ? best->height : 7;
    }
}

KERNEL void around(const Row& ring, Row& out) {
    for (double& total : out)  // TAKEN
        for (size_t i = 0, j = ring.size() - 1; i < ring.size(); j = i++)
            if (ring[i] > total) total += ring[j] / 9;
}

KERNEL void turned(size_t n, const double* a, double* out) {
    for (size_t i = 0; i < n; i++)  // TAKEN
        for (size_t j = 0; j < n; j++) out[i] += a[i * j % n] * a[(j + 1) % n];
}

KERNEL void parts(std::span<const double> a, size_t width, std::span<double> out) {
    for (size_t i = 0; i < out.size(); i++) {  // TAKEN
        for (const double value : a.subspan(i * width, width)) out[i] += value;
    }
}

struct Paths {
    int n, same, other;
    std::vector<std::vector<int>> cost;

    KERNEL void relax() {
        for (int k = 0; k < n; k++)  // TAKEN
            for (int i = 0; i < n; i++)
                for (int j = 0; j < n; j++)
                    if (cost[i][k] + cost[k][j] < cost[i][j]) cost[i][j] = cost[i][k] + cost[k][j];
    }
    KERNEL void score(int m, const char* text, int* out) const {
        for (int i = 0; i < m; i++)  // TAKEN
            for (int j = 0; j < m; j++) out[i * m + j] += text[i] == text[j] ? same : other;
    }
};

struct Shrinking {
    int n;

    KERNEL void run(int first, double* a) const {
        for (int i = 0, m = first; i < 30; i++, m = n)
            for (int j = 0; j < m; j++) a[i * 40 + j] += j;
    }
};

KERNEL void scaled(Matrix& a, const int* counts) {
    for (size_t i = 0; i < a.size(); i++)  // TAKEN
        if (counts[i] > 0)
            for (size_t j = 0; j < a[i].size(); j++) a[i][j] /= counts[i];
}

KERNEL void owned(int steps, int n, std::unique_ptr<double[]>& u, std::unique_ptr<double[]>& v) {
    for (int t = 0; t < steps; t++) {  // TAKEN
        for (int i = 1; i < n - 1; i++) v[i] = 0.5 * (u[i - 1] + u[i + 1]);
        std::unique_ptr<double[]> spare = std::move(u);
        u = std::move(v);
        v = std::move(spare);
    }
}

KERNEL void masked(int n, const std::vector<bool>& mask, double* a) {
    for (int i = 0; i < n; i++)  // TAKEN
        for (int j = 0; j < n; j++)
            if (mask[i * n + j]) a[i * n + j] /= 3;
}

KERNEL void chequered(int n, double* a) {
    bool is_odd = false;
    for (int i = 1; i < n - 1; i++, is_odd = !is_odd)  // TAKEN
        for (int j = is_odd ? 2 : 1; j < n - 1; j += 2) a[i * n + j] += a[i * n + j - n];
}

[[clang::optnone]] static void searches(size_t n) {
    Row out(n);
    Matrix a = matrix(n, 33);
    a[3][7] = a[3][20] = 5, a[5][9] = __builtin_nan("");
    extremes(a, out), show("extremes", out);

    std::vector<int> whole(n * n), tops(n);
    for (int& value : whole) value = static_cast<int>(noise() * 40);
    peaks(n, n, whole.data(), tops.data()), show("peaks", tops.data(), n * sizeof(int));
    peaks(n, 1 + zero, whole.data(), tops.data()), show("single peaks", tops.data(), n * sizeof(int));
    Row flat = vector(n * n);
    flat[5] = flat[9] = 3;
    knocked_out(n, n, flat.data()), show("knocked out", flat);
    const auto* const sites = reinterpret_cast<const Site*>(numbers(2 * n));
    nearest(vector(n), {sites, n}, 1e-4, out), show("nearest", out);
}

[[clang::optnone]] static void members(int n) {
    Paths paths{n, 3, -2, std::vector(n, std::vector<int>(n))};
    for (auto& row : paths.cost)
        for (int& cost : row) cost = static_cast<int>(50 + noise() * 99);
    paths.relax();
    for (const auto& row : paths.cost) print(row.data(), n * sizeof(int));
    show("relaxed", "", 0);
    std::vector<int> scores(16 * 16);
    paths.score(16 + zero, "abracadabraabba", scores.data()), show("scored", scores.data(), 1024);
    Row a = vector(1200);
    Shrinking{20 + zero}.run(40 + zero, a.data()), show("shrinking", a);
    Matrix rows = matrix(n, 20);
    scaled(rows, scores.data() + 1), show("scaled", rows);
}

int main() {
    const size_t n = 50 + zero;
    Row a = vector(n), out(n);
    lagged(a, out), show("lagged", out);
    out.push_back(1);
    lagged(a, out), show("lagged to the end", out);
    later_ones(a, out), show("later ones", out);
    backward(out, a), show("backward", out);
    walled(3 + zero, n, a), show("walled", a);
    around(a, out), show("around", out);
    turned(n, a.data(), out.data()), show("turned", out);
    Row flat = vector(n * out.size());
    parts(flat, n, out), show("parts", out);
    parts(a, std::dynamic_extent + zero, std::span(out).first(1 + zero)), show("the rest", out);
    std::vector<bool> mask(n * n);
    for (size_t i = 0; i < mask.size(); i++) mask[i] = noise() > 0;
    masked(n, mask, flat.data()), show("masked", flat);
    auto u = std::make_unique<double[]>(n), v = std::make_unique<double[]>(n);
    u[9] = 1;
    owned(7 + zero, n, u, v), show("owned", u.get(), n * sizeof(double));
    chequered(n, flat.data()), show("chequered", flat);
    searches(n);
    members(n);
}
