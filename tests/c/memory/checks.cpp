// Asserts and at(), and tests of data that keep subscripts inside their arrays.
#include <sys/mman.h>

#include <algorithm>
#include <array>
#include <cassert>
#include <cerrno>
#include <complex>
#include <stdexcept>
#include <vector>

#include "common.h"

using Vector = std::vector<double>;

struct Grid {
    int rows, columns;
    Vector cells;

    bool has(int i, int j) const { return i >= 0 && i < rows && j >= 0 && j < columns; }
    double& operator()(int i, int j) {
        assert(has(i, j));
        return cells[(i * columns) + j];
    }
};

// Only the assert reads `rows`, and only under a condition.
KERNEL void others(Grid& weights, int n, const double* x, double* y) {
    for (int i = 0; i < n; i++) {  // TAKEN
        double sum = 0;
        for (int j = 0; j < n; j++)
            if (j != i) sum += weights(i, j) * x[j];
        y[i] = sum;
    }
}

struct Step {
    int down, right;
};

KERNEL void steepest(Grid& height, const std::vector<Step>& steps, Grid& slope) {
    for (int i = 0; i < height.rows; i++) {  // TAKEN
        for (int j = 0; j < height.columns; j++) {
            for (const auto [down, right] : steps)
                if (height.has(i + down, j + right))
                    slope(i, j) = std::max(slope(i, j), height(i, j) - height(i + down, j + right));
        }
    }
}

KERNEL void look_up(int n, const int* keys, const Vector& table, double* y) {
    for (int i = 0; i < n; i++) y[i] = (y[i] * 0.5) + table.at(keys[i]);  // TAKEN
}

KERNEL void count_pairs(int n, const double* x, double scale, std::vector<long>& bins) {
    for (int i = 0; i < n; i++)  // TAKEN
        for (int j = 0; j < n; j++) bins.at(static_cast<int>(std::abs(x[i] - x[j]) * scale))++;
}

// After the first failure, `other` may hold anything.
KERNEL void look_up_twice(int n, const int* keys, const int* other, const Vector& table, const double* x,
                          double* y) {
    for (int i = 0; i < n; i++) {  // LEFT
        const double first = table.at(keys[i]);
        y[i] = first + x[other[i]];
    }
}

// And so may `steps`.
KERNEL void decay(int n, const int* keys, const long* steps, const Vector& table, double* y) {
    for (int i = 0; i < n; i++) {  // LEFT
        double value = table.at(keys[i]);
        for (long t = 0; t < steps[i]; t++) value = (value * 0.5) + 1;
        y[i] = value;
    }
}

struct Particle {
    double place, density;
    int neighbour;
};

KERNEL void other_field(int n, Particle* all) {
    for (int i = 0; i < n; i++) all[i].density = all[all[i].neighbour].place * 3;  // TAKEN
}

KERNEL void same_field(int n, Particle* all) {
    for (int i = 0; i < n; i++) all[i].density = all[all[i].neighbour].density + 1;  // LEFT
}

KERNEL void magnitudes(int n, const std::complex<double>* z, double* y) {
    for (int i = 0; i < n; i++) y[i] = std::abs(z[i]);  // TAKEN
}

// The order of these failures cannot be worked out from the indices.
KERNEL void settle(int n, const double* x, double shift, double* y) {
    for (int i = 0; i < n; i++) {  // TAKEN
        double value = std::sqrt(x[i] + shift);
        while (value < 40) value = (value * 1.5) + 1 + std::exp(-30 * value);
        y[i] = value + std::exp(x[i] * 1e4);
    }
}

// Comparing its address keeps a variable the iteration's own.
KERNEL void choose_modes(int n, size_t count, const double* x, double* y) {
    for (int i = 0; i < n; i++) {  // TAKEN
        std::array<double, 40> modes;
        for (size_t k = 0; k < count; k++) modes[k] = x[i + k] * x[k];
        const double best = *std::max_element(modes.begin(), modes.begin() + count);
        y[i] = 0;
        for (size_t k = 0; k < count; k++) y[i] += std::exp(modes[k] - best);
    }
}

template <class Work>
static void expect_throw(Work work) {
    try {
        work();
    } catch (const std::out_of_range& error) {
        puts(error.what());
    }
}

int main() {
    const int n = 70 + zero;
    const int all = n * n;
    double* const x = numbers(2 * all);
    Grid a{n, n, Vector(x, x + all)};
    Grid b{n, n, Vector(all)};
    const auto show_b = [&](const char* name) { show(name, b.cells.data(), sizeof(double) * all); };
    double* const y = b.cells.data();
    others(a, n, x, y), show_b("asserted");
    steepest(a, {{-1, 0}, {1, 1}, {0, -2}, {n, 0}}, b), show_b("neighbours");

    // The keys end at a page that cannot be read.
    constexpr int page = 4096;
    constexpr int keys_in_page = page / sizeof(int);
    auto* const keys = static_cast<int*>(
        mmap(nullptr, 9 * page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
    mprotect(keys + keys_in_page, 8 * page, PROT_NONE);
    for (int i = 0; i < keys_in_page; i++) keys[i] = i * 37 % all;
    look_up(keys_in_page, keys, a.cells, y), show_b("looked up");
    for (const int bad : {-1, all}) {
        keys[300] = bad;
        expect_throw([&] { look_up(keys_in_page, keys, a.cells, y); }), show_b("bad key");
        expect_throw([&] { look_up(all, keys, a.cells, y); }), show_b("bad key and length");
    }
    std::vector<int> other(keys_in_page, 1 << 30);
    std::fill_n(other.begin(), 300, 5);
    expect_throw([&] { look_up_twice(keys_in_page, keys, other.data(), a.cells, x, y); }),
        show_b("bad record");
    std::vector<long> steps(keys_in_page, 1L << 50);
    std::fill_n(steps.begin(), 300, 5);
    expect_throw([&] { decay(keys_in_page, keys, steps.data(), a.cells, y); });
    print(y, sizeof(double) * all);

    choose_modes(all, 23 + zero, x, y), show_b("modes");
    for (const double shift : {1.0, 0.3}) {
        errno = 0, settle(all, x, shift, y);
        printf("%d\n", errno), show_b(shift > 0.5 ? "out of range" : "out of domain");
    }

    std::vector<long> bins(50);
    count_pairs(n, x, 49, bins), show("counted", bins.data(), sizeof(long) * bins.size());
    expect_throw([&] { count_pairs(n, x, 60, bins); }),
        show("bad bin", bins.data(), sizeof(long) * bins.size());

    std::vector<Particle> particles(all);
    for (int i = 0; i < all; i++) particles[i] = {x[i], 0, i * 11 % all};
    other_field(all, particles.data()), same_field(all, particles.data());
    for (int i = 0; i < all; i++) y[i] = particles[i].density;
    show_b("fields");
    magnitudes(all, reinterpret_cast<std::complex<double>*>(x), y), show_b("magnitudes");
}
