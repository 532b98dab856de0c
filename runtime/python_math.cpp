#include "runtime/python_math.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>
#include <numbers>

namespace thalweg::runtime {
namespace {

constexpr double infinity = std::numeric_limits<double>::infinity();

// Lanczos's approximation with 13 terms, as a rational function. CPython has these parameters, and near the
// zeros of lgamma no other method comes within a few ulp of its results.
constexpr double lanczos_g = 6.024680040776729583740234375;
constexpr std::array numerator{23531376880.410759689, 42919803642.649098769, 35711959237.355668049,
                               17921034426.037209700, 6039542586.3520280051, 1439720407.3117216737,
                               248874557.86205415651, 31426415.585400194381, 2876370.6289353724412,
                               186056.26539522349504, 8071.6720023658162106, 210.82427775157934587,
                               2.5066282746310002702};
// The coefficients of x (x + 1) ... (x + 11).
constexpr auto denominator = [] {
    std::array<double, numerator.size()> terms{1};
    for (int root = 0; root < 12; root++) {
        for (int i = 12; i >= 0; i--) terms[i] = (terms[i] * root) + (i > 0 ? terms[i - 1] : 0);
    }
    return terms;
}();

// For a large x it is written in 1 / x, so that it cannot overflow.
double lanczos_sum(double x) {
    double top = 0;
    double bottom = 0;
    for (size_t i = 0; i < numerator.size(); i++) {
        const size_t back = numerator.size() - 1 - i;
        top = x < 5 ? (top * x) + numerator[back] : (top / x) + numerator[i];
        bottom = x < 5 ? (bottom * x) + denominator[back] : (bottom / x) + denominator[i];
    }
    return top / bottom;
}

// sin(pi x) for a positive x, which is reduced exactly.
double sine_of_half_turns(double x) {
    constexpr double pi = std::numbers::pi;
    x = std::fmod(x, 2);
    switch (std::lround(2 * x)) {
        case 0: return std::sin(pi * x);
        case 1: return std::cos(pi * (x - 0.5));
        case 2: return std::sin(pi * (1 - x));
        case 3: return -std::cos(pi * (x - 1.5));
        default: return std::sin(pi * (x - 2));
    }
}

// Doubles that do not overlap, smallest first, whose exact sum is that of the terms (Shewchuk's method).
class Partials {
public:
    // Returns false if the sum overflows.
    bool add(double term) {
        size_t kept = 0;
        for (size_t i = 0; i < count_; i++) {
            const double sum = term + parts_[i];
            const bool is_larger = std::fabs(term) >= std::fabs(parts_[i]);
            const double lost = is_larger ? parts_[i] - (sum - term) : term - (sum - parts_[i]);
            if (lost != 0) parts_[kept++] = lost;
            term = sum;
        }
        if (term != 0) parts_[kept++] = term;
        count_ = kept;
        return std::isfinite(term);
    }

    void clear() { count_ = 0; }

    double rounded() const {
        size_t left = count_;
        double sum = 0;
        double lost = 0;
        while (left > 0 && lost == 0) {
            const double before = sum;
            sum += parts_[--left];
            lost = parts_[left] - (sum - before);
        }
        // What looked like a tie is none if the smaller parts lean the same way.
        const bool leans = left > 0 && (lost < 0) == (parts_[left - 1] < 0);
        return leans && (sum + (2 * lost)) - sum == 2 * lost ? sum + (2 * lost) : sum;
    }

private:
    size_t count_ = 0;
    // One for each place that a bit can have.
    std::array<double, 2100> parts_;
};

}  // namespace

double gamma(double x) noexcept {
    constexpr int last_exact = 23;
    if (!std::isfinite(x)) return x;
    if (x == std::floor(x) && x <= last_exact) {
        double product = 1;
        for (int factor = 2; factor < x; factor++) product *= factor;
        return product;
    }
    const double size = std::fabs(x);
    if (size < 1e-20) return 1 / x;
    if (size > 200) return x < 0 ? -0.0 / sine_of_half_turns(size) : infinity;
    constexpr double shift = lanczos_g - 0.5;
    const double base = size + shift;
    const double excess = size > shift ? (base - size) - shift : (base - shift) - size;
    const double correction = excess * lanczos_g / base;
    // A large power is applied in two halves, since alone it would overflow.
    const bool is_large = size >= 140;
    const double power = std::pow(base, is_large ? (size / 2) - 0.25 : size - 0.5);
    if (x > 0) {
        const double rest = lanczos_sum(size) / std::exp(base);
        return (rest + (correction * rest)) * power * (is_large ? power : 1);
    }
    const double rest =
        -std::numbers::pi / sine_of_half_turns(size) / size * std::exp(base) / lanczos_sum(size);
    return (rest - (correction * rest)) / power / (is_large ? power : 1);
}

double log_gamma(double x) noexcept {
    constexpr double log_pi = 1.1447298858494001741;
    const double size = std::fabs(x);
    if (!std::isfinite(x)) return size;
    if (x == 1 || x == 2) return 0;
    if (size < 1e-20) return -std::log(size);
    const double result =
        (std::log(lanczos_sum(size)) - lanczos_g) + ((size - 0.5) * (std::log(size + lanczos_g - 0.5) - 1));
    return x > 0 ? result : log_pi - std::log(std::fabs(sine_of_half_turns(size))) - std::log(size) - result;
}

double exact_sum(const double* terms, int64_t count, int64_t stride, SumFault* fault) noexcept {
    Partials partials;
    double infinities = 0;
    double specials = 0;
    for (int64_t i = 0; i < count; i++) {
        const double term = terms[i * stride];
        if (!std::isfinite(term)) {
            specials += term;
            if (std::isinf(term)) infinities += term;
            partials.clear();
        } else if (!partials.add(term)) {
            *fault = SumFault::Overflow;
            return 0;
        }
    }
    *fault = std::isnan(infinities) ? SumFault::OppositeInfinities : SumFault::None;
    return specials != 0 ? specials : partials.rounded();
}

double euclidean_length(const double* parts, int64_t count, int64_t stride) noexcept {
    double largest = 0;
    for (int64_t i = 0; i < count; i++) largest = std::max(largest, std::fabs(parts[i * stride]));
    if (std::isinf(largest)) return largest;
    const double scale = largest > 0x1p300 ? 0x1p-600 : largest < 0x1p-300 ? 0x1p600 : 1;
    double sum = 0;
    double lost = 0;
    for (int64_t i = 0; i < count; i++) {
        const double part = parts[i * stride] * scale;
        const double square = part * part;
        const double next = sum + square;
        lost += std::min(sum, square) - (next - std::max(sum, square));
        sum = next;
    }
    return std::sqrt(sum + lost) / scale;
}

int64_t combinations(int64_t n, int64_t k) noexcept {
    if (k > n) return 0;
    __int128 ways = 1;
    for (int64_t i = 1; i <= std::min(k, n - k); i++) {
        ways = ways * (n - i + 1) / i;
        if (ways > std::numeric_limits<int64_t>::max()) return -1;
    }
    return static_cast<int64_t>(ways);
}

int64_t permutations(int64_t n, int64_t k) noexcept {
    if (k > n) return 0;
    int64_t ways = 1;
    for (int64_t i = 0; i < k; i++) {
        if (__builtin_mul_overflow(ways, n - i, &ways)) return -1;
    }
    return ways;
}

}  // namespace thalweg::runtime
