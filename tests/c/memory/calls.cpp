// Loops around calls that Clang does not inline, and around memory that an iteration allocates.
#include <algorithm>
#include <cmath>
#include <memory>
#include <stdexcept>
#include <vector>

#include "common.h"

using Vector = std::vector<double>;

struct Point {
    double x, y, z;
};

// Each is too long for Clang to inline.
#define TWELVE(step) \
    step(1) step(2) step(3) step(4) step(5) step(6) step(7) step(8) step(9) step(10) step(11) step(12)

double potential(Point p, Point q, double shift) {
    double sum = 0;
#define IMAGE(k)                                                                      \
    p.x += shift;                                                                     \
    sum += k / (((p.x - q.x) * (p.x - q.x)) + ((p.y - q.y) * (p.y - q.y)) + p.z + 2); \
    sum = sum < q.z ? sum * 0.75 : sum - shift;
    TWELVE(IMAGE) TWELVE(IMAGE) TWELVE(IMAGE) return sum;
}

KERNEL void energies(int n, const Point* points, double shift, double* energy) {
    for (int i = 0; i < n; i++) {  // TAKEN
        double sum = 0;
        for (int j = 0; j < n; j++) sum += potential(points[i], points[j], shift);
        energy[i] = sum + points[i].x;
    }
}

// A constant argument must not change which zero fmin gives, nor how a product is rounded.
double bounded(double x, double limit, double a, double b) {
    double sum = std::fmin(x, limit);
    if (sum == 0) return sum;
#define TERM(k) sum = std::fmax((a * b) + sum, -k) / (x + k) + std::fabs(sum - (k * x)) / (a + sum * sum);
    TWELVE(TERM) TWELVE(TERM) return sum;
}

KERNEL void bound_all(int n, const double* x, double* y) {
    for (int i = 0; i < n; i++)  // TAKEN
        for (int j = 0; j < n; j++) y[(i * n) + j] = bounded(x[i] * (j % 3), 0.0, 0.1, x[j]);
}

// Nor must a call that stands between fmin and its operand.
KERNEL void bound_after(int n, const double* x, double* y) {
    for (int i = 0; i < n; i++) {  // TAKEN
        const double limit = static_cast<int>(x[i] * 4);
        y[i] = std::fmin(bounded(x[i], limit, 0.1, limit) * (x[i] * 0.0), limit);
    }
}

struct Pair {
    double first, second;
};

Pair turned(Pair p, double angle) {
    if (angle < 0) return {p.second, 1};
#define TURN(k) p = {p.first - (angle / (k + p.second * p.second)), p.second + (p.first * angle / k)};
    TWELVE(TURN) TWELVE(TURN) TWELVE(TURN) return p;
}

Pair turned_twice(Pair p, double angle) {
    if (angle > 0.5) return turned(p, angle / 2);
    TWELVE(TURN) TWELVE(TURN) TWELVE(TURN) return turned(p, angle);
}

KERNEL void turn_all(int n, const double* angles, Pair* pairs) {
    for (int i = 0; i < n; i++) pairs[i] = turned_twice(pairs[i], angles[i]);  // TAKEN
}

double option(double strike, int steps) {
    if (steps < 1) throw std::invalid_argument("no steps");
    Vector price(steps + 1), value(steps + 1);
    for (int i = 0; i <= steps; i++)
        value[i] = std::max(strike - (price[i] = std::pow(1.01, (2 * i) - steps)), 0.0);
    for (int t = steps - 1; t >= 0; t--)
        for (int i = 0; i <= t; i++)
            value[i] = std::max(0.499 * (value[i + 1] + value[i]), strike - (price[i] *= 1.01));
    return value[0];
}

KERNEL void options(int n, int steps, const double* strikes, double* prices) {
    for (int i = 0; i < n; i++) prices[i] = option(1 + strikes[i], steps);  // TAKEN
}

KERNEL void smooth_rows(size_t rows, size_t n, const double* a, double* b) {
    for (size_t i = 0; i < rows; i++) {  // TAKEN
        Vector sums(n);
        for (size_t j = 1; j < n; j++) sums[j] = (sums[j - 1] * 0.5) + a[(i * n) + j];
        for (size_t j = 0; j < n; j++) b[(i * n) + j] = sums[n - 1 - j];
    }
}

KERNEL void share_rows(int rows, int n, const double* a, double* b) {
    for (int i = 0; i < rows; i++) {  // TAKEN
        auto* sums = static_cast<double*>(calloc(n + 1, sizeof(double)));
        if (sums == nullptr) abort();
        for (int j = 0; j < n; j++) sums[j + 1] = sums[j] + a[(i * n) + j];
        for (int j = 0; j < n; j++) b[(i * n) + j] = sums[j + 1] / sums[n];
        free(sums);
    }
}

KERNEL void reverse_rows(int n, long room, const double* a, double* b) {
    for (int i = 0; i < n; i++) {  // TAKEN
        auto* const row = new double[room];
        for (int j = 0; j < n; j++) row[j] = a[(i * n) + j] * 3;
        for (int j = 0; j < n; j++) b[(i * n) + j] = row[n - 1 - j];
        delete[] row;
    }
}

void filter(int n, double* to, const double* from) {
    const double gain = to == from ? 0.5 : 2;
    for (int j = 0; j < n; j++) {
        double sum = from[j];
#define STAGE(k) sum = std::fabs(sum - k) / (gain + sum * sum);
        TWELVE(STAGE) TWELVE(STAGE) TWELVE(STAGE) to[j] = sum;
    }
}

KERNEL void filter_rows(int n, const double* a, double* b) {
    for (int i = 0; i < n; i++) {  // TAKEN
        Vector before(n), after(n);
        for (int j = 0; j < n; j++) before[j] = a[(i * n) + j] * 3;
        filter(n, after.data(), before.data());
        for (int j = 0; j < n; j++) b[(i * n) + j] = after[n - 1 - j];
    }
}

KERNEL void keep_rows(int rows, int n, const double* a, double** kept) {
    for (int i = 0; i < rows; i++) {  // LEFT
        kept[i] = new double[n];
#pragma clang loop vectorize(disable)
        for (int j = 0; j < n; j++) kept[i][j] = a[j] * i;
    }
}

// The aligned pointer is a second way into the scratch.
KERNEL void aligned_rows(int rows, int n, const double* a, double* b) {
    for (int i = 0; i < rows; i++) {  // LEFT
        const std::unique_ptr<double[]> room(new double[n + 8]);
        auto* row =
            reinterpret_cast<double*>((reinterpret_cast<uintptr_t>(room.get()) + 63) & ~uintptr_t{63});
        for (int j = 0; j < n; j++) row[j] = a[(i * n) + j] * 3;
        for (int j = 0; j < n; j++) b[(i * n) + j] = row[n - 1 - j] + row[j];
    }
}

struct Plate {
    int n;
    Vector u, v;

    void step() {
#define SWEEP(to, from)                                                               \
    for (int i = 1; i < n - 1; i++)                                                   \
        for (int j = 1; j < n - 1; j++)                                               \
            to[(i * n) + j] = 0.25 * (from[(i * n) + j - 1] + from[(i * n) + j + 1] + \
                                      from[((i - 1) * n) + j] + from[((i + 1) * n) + j]);
        SWEEP(v, u)
        SWEEP(u, v) SWEEP(v, u) SWEEP(u, v)
    }
};

KERNEL void relax(Plate& plate, int steps) {
    for (int t = 0; t < steps; t++) plate.step();  // TAKEN
}

__attribute__((noinline)) double as_asked(double x) {
    return (x * x) + 1;
}

KERNEL void call_as_asked(int n, double* x) {
    for (int i = 0; i < n; i++) x[i] = as_asked(x[i]);  // LEFT
}

int main() {
    const int n = 61 + zero;
    const size_t bytes = sizeof(double) * n * n;
    double* const a = numbers(n * n);
    double* const b = numbers(n * n);
    energies(n, reinterpret_cast<Point*>(a), 0.1, b), show("energies", b, bytes);
    bound_all(n, a, b), show("bounded", b, bytes);
    bound_after(n * n, a, b), show("bounded after", b, bytes);
    turn_all(n, a, reinterpret_cast<Pair*>(b)), show("pairs", b, bytes);
    options(n, 40, a, b), show("options", b, bytes);
    try {
        options(n, zero, a, b);
    } catch (const std::invalid_argument& error) {
        puts(error.what()), show("thrown", b, bytes);
    }
    smooth_rows(n, n, a, b), show("scratch", b, bytes);
    smooth_rows(n, zero, a, b), show("empty scratch", b, bytes);
    const size_t vast = 3'000'000 + zero;
    double* const wide = numbers(vast);
    smooth_rows(1 + zero, vast, numbers(vast), wide), show("vast scratch", wide, bytes);
    share_rows(n, n, a, b), show("cleared scratch", b, bytes);
    reverse_rows(n, n + 3, a, b), show("roomy scratch", b, bytes);
    try {
        reverse_rows(n, zero - 1, a, b);
    } catch (const std::bad_alloc&) {
        show("negative scratch", b, bytes);
    }
    filter_rows(n, a, b), show("compared scratch", b, bytes);
    std::vector<double*> kept(n);
    keep_rows(n, n, a, kept.data()), show("leaked", kept[n - 1], sizeof(double) * n);
    aligned_rows(n, n, a, b), show("aligned", b, bytes);
    Plate plate{n, Vector(a, a + (n * n)), Vector(b, b + (n * n))};
    relax(plate, 9), show("plate", plate.u.data(), bytes);
    plate.step(), call_as_asked(n, b), show("as asked", b, bytes);
}
