// The functions of Python's `math` that are too long for a formula, and that the C library lacks or rounds
// otherwise. Compiled code calls them by address.
#pragma once

#include <cstdint>

namespace thalweg::runtime {

// Neither is asked for its value at a pole. They are infinite if they overflow.
double gamma(double x) noexcept;
double log_gamma(double x) noexcept;

enum class SumFault : uint8_t { None, Overflow, OppositeInfinities };

// The exact sum, rounded once.
double exact_sum(const double* terms, int64_t count, int64_t stride, SumFault* fault) noexcept;
// The square root of the sum of squares, within 1 ulp. An infinity wins over NaN.
double euclidean_length(const double* parts, int64_t count, int64_t stride) noexcept;

// The ways to choose k of n things, neither negative, or -1 if that does not fit.
int64_t combinations(int64_t n, int64_t k) noexcept;
int64_t permutations(int64_t n, int64_t k) noexcept;

}  // namespace thalweg::runtime
