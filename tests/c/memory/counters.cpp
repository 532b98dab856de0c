// Loops with steps that are not constants, indices that are taken apart, and sizes that stores might change.
// Each runs at many small sizes, of which some must reach generated code.
#include <algorithm>
#include <vector>

#include "common.h"

KERNEL void hops(size_t n, size_t width, size_t hop, const double* a, double* out) {
    for (size_t start = 0; start + width <= n; start += hop, out++)  // TAKEN
        for (size_t k = 0; k < width; k++) *out += a[start + k];
}

KERNEL void chunks(size_t n, size_t chunk, double* a) {
    for (size_t start = 0; start < n; start += chunk)  // TAKEN
        for (size_t i = start; i < std::min(start + chunk, n); i++) a[i] += a[start] / 8;
}

// The last step takes the counter around zero, so the loop goes on.
KERNEL void wraps(unsigned first, unsigned end, unsigned step, int n, double* a) {
    int row = 0;
    for (unsigned i = first; i < end; i += step, row++)  // TAKEN
        for (int j = 0; j < n; j++) a[row * n + j] += i;
}

KERNEL void pooled(int n, int side, const double* a, double* out) {
    for (int y = 0; y + side <= n; y += side)  // TAKEN
        for (int x = 0; x + side <= n; x += side)
            for (int k = 0; k < side; k++) out[y / side * n + x / side] += a[(y + k) * n + x];
}

KERNEL void pitched(int n, int m, long pitch, const double* a, double* out) {
    for (const double* end = a + n * pitch; a != end; a += pitch)  // TAKEN
        for (const double* p = a; p < a + m; p++) *out++ += *p;
}

KERNEL void flat(size_t count, size_t n, const double* a, double* out) {
    for (size_t p = 0; p < count; p++) out[p] += a[p / n] * a[p % n] + p % n;  // TAKEN
}

KERNEL void cube(int n, int m, int depth, const double* a, double* out) {
    for (int p = 0; p < n * m * depth; p++)  // TAKEN
        out[p] = out[p] * 0.5 + a[p % n] * a[p / n % m] - p / (n * m);
}

KERNEL void padded(int n, int step, int side, const double* a, double* out) {
    for (int y = 0; y < n; y++)  // TAKEN
        for (int x = 0; x < n; x++)
            for (int v = 0; v < side; v++)
                for (int u = 0; u < side; u++) {
                    const int row = y * step + v - 1, column = x * step + u - 1;
                    if (row >= 0 && column >= 0 && row < n && column < n)
                        out[y * n + x] += a[row * n + column];
                }
}

KERNEL void valid(int n, int side, const double* a, double* out) {
    const int m = n - side + 1;
    for (int v = 0; v < side; v++)  // TAKEN
        for (int y = 0; y < m; y++)
            for (int x = 0; x < m; x++) out[(v * m + y) * m + x] += a[(y + v) * n + x];
}

KERNEL void bytes(int steps, std::vector<unsigned char>& u, std::vector<unsigned char>& v) {
    for (int t = 0; t < steps; t++) {  // TAKEN
        for (size_t i = 1; i < u.size(); i++) v[i] = u[i - 1] + u[i] + t;
        for (size_t i = 0; i < u.size(); i++) u[i] = v[i] ^ 1;
    }
}

KERNEL void damped(int steps, std::vector<double>& u, std::vector<double>& v) {
    for (int t = 0; t < steps; t++) {  // TAKEN
        for (size_t i = 1; i < u.size(); i++) v[i] = u[i - 1] + u[i];
        for (double& value : v) value *= 0.4;
        u.swap(v);
    }
}

template <class Kernel>
[[clang::optnone]] static void sweep(const char* name, Kernel kernel) {
    constexpr size_t count = 4000;
    const double* const a = numbers(count);
    double* const out = numbers(count);
    for (int n = 0; n < 12; n++) {
        for (int m = 1; m < 6; m++) kernel(n, m, a, out);
    }
    show(name, out, count * sizeof *out);
}

int main() {
    using In = const double*;
    sweep("hops", [](int n, int m, In a, double* out) { hops(3 * n, 6 - m, m, a, out); });
    sweep("chunks", [](int n, int m, In, double* out) { chunks(n, m, out); });
    sweep("pooled", [](int n, int m, In a, double* out) { pooled(n, m, a, out); });
    sweep("pitched", [](int n, int m, In a, double* out) { pitched(n, m - 1, n % 3 ? 7 : -2, a + 40, out); });
    sweep("flat", [](int n, int m, In a, double* out) { flat(n, m, a, out); });
    sweep("cube", [](int n, int m, In a, double* out) { cube(n, m, 7 - m, a, out); });
    sweep("padded", [](int n, int m, In a, double* out) { padded(n, m, 6 - m, a, out); });
    sweep("valid", [](int n, int m, In a, double* out) { valid(n, m, a, out); });
    sweep("bytes", [](int n, int m, In, double* out) {
        std::vector<unsigned char> u(n, 3), v(n, 5);
        bytes(m, u, v);
        for (const unsigned char value : u) out[n] += value;
    });
    sweep("damped", [](int n, int m, In a, double* out) {
        std::vector<double> u(a, a + n), v(a + 20, a + 20 + n);
        damped(m, u, v);
        for (const double value : u) out[n] += value;
    });
    double* const rows = numbers(4000);
    wraps(0xe0000000u + zero, 0xf0000000u + zero, 0x48000000u + zero, 9 + zero, rows),
        show("wraps", rows, 4000 * sizeof *rows);
}
