// BLAS cannot be stopped, so a product that would take long is handed to it in pieces.
#pragma once

#include <algorithm>

#include "runtime/interrupts.h"
#include "runtime/matrix.h"

namespace thalweg::runtime {

// In multiplications of doubles: a fraction of a second, and enough that packing the factors again costs
// under a hundredth of it.
constexpr double longest_product = 6e9;

template <class T>
bool is_long_product(long long rows, long long columns, long long depth) {
    const double each = (std::is_floating_point_v<T> ? 1.0 : 2.0) * sizeof(T) / sizeof(double);
    return static_cast<double>(rows * columns) * static_cast<double>(depth) * each > longest_product;
}

// Halves the longest side of c = a @ b, and calls `multiply(c, a, b, adds)` for each half unless the job is
// interrupted. With `adds`, that c holds the other half of its sums.
template <class T, class Multiply>
void halve_product(const Matrix<T>& c, const Matrix<T>& a, const Matrix<T>& b, const Multiply& multiply) {
    const long long longest = std::max({c.rows, c.columns, a.columns});
    const long long middle = longest / 64 * 32;
    for (const auto& [begin, end] : {std::pair(0LL, middle), std::pair(middle, longest)}) {
        if (is_interrupted()) return;
        if (longest == a.columns) {
            multiply(c, a.some_columns(begin, end), b.some_rows(begin, end), begin > 0);
        } else if (longest == c.rows) {
            multiply(c.some_rows(begin, end), a.some_rows(begin, end), b, false);
        } else {
            multiply(c.some_columns(begin, end), a, b.some_columns(begin, end), false);
        }
    }
}

}  // namespace thalweg::runtime
