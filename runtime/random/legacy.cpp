// The continuous distributions of RandomState, which NumPy does not export. It has frozen their streams, so
// each operation here is in the order that gives those bits.
#include <algorithm>
#include <cmath>
#include <numbers>
#include <utility>

#include "runtime/random/engines.h"

namespace thalweg::runtime::random {
namespace {

using std::numbers::pi;

// NumPy's random_poisson.
using Poisson = int64_t (*)(const Bits* bits, double mean);

// Marsaglia's polar method.
double normal(const Bits* bits, Spare* spare) {
    if (std::exchange(spare->is_held, 0) != 0) return std::exchange(spare->value, 0);
    while (true) {
        const double x = (2 * uniform(bits)) - 1;
        const double y = (2 * uniform(bits)) - 1;
        const double square = (x * x) + (y * y);
        if (square >= 1 || square == 0) continue;
        const double scale = std::sqrt(-2 * std::log(square) / square);
        spare->is_held = 1;
        spare->value = scale * x;
        return scale * y;
    }
}

double exponential(const Bits* bits) {
    return -std::log(1 - uniform(bits));
}

// By rejection from a power near zero and an exponential beyond.
double gamma_below_one(const Bits* bits, double shape) {
    while (true) {
        const double u = uniform(bits);
        const double allowance = exponential(bits);
        const bool is_tail = u > 1 - shape;
        const double excess = is_tail ? -std::log((1 - u) / shape) : 0;
        const double x = std::pow(is_tail ? 1 - shape + (shape * excess) : u, 1 / shape);
        if (x <= allowance + excess) return x;
    }
}

// Marsaglia and Tsang's method, from 1 on.
double gamma(const Bits* bits, Spare* spare, double shape) {
    if (shape == 0) return 0;
    if (shape == 1) return exponential(bits);
    if (shape < 1) return gamma_below_one(bits, shape);
    const double centre = shape - (1.0 / 3);
    const double width = 1 / std::sqrt(9 * centre);
    while (true) {
        const double x = normal(bits, spare);
        const double root = 1 + (width * x);
        if (root <= 0) continue;
        const double cube = root * root * root;
        const double u = uniform(bits);
        if (u < 1 - (0.0331 * (x * x) * (x * x)) ||
            std::log(u) < (0.5 * x * x) + (centre * (1 - cube + std::log(cube))))
            return centre * cube;
    }
}

double chi_square(const Bits* bits, Spare* spare, double freedom) {
    return 2 * gamma(bits, spare, freedom / 2);
}

// Jöhnk's method, in logarithms where both powers underflow.
double beta_to_one(const Bits* bits, double a, double b) {
    while (true) {
        const double u = uniform(bits);
        const double v = uniform(bits);
        const double x = std::pow(u, 1 / a);
        const double sum = x + std::pow(v, 1 / b);
        if (sum > 1) continue;
        if (sum > 0) return x / sum;
        const double first = std::log(u) / a;
        const double second = std::log(v) / b;
        const double larger = std::max(second, first);
        return std::exp(first - larger - std::log(std::exp(first - larger) + std::exp(second - larger)));
    }
}

// The cosine of a von Mises deviate, by Best and Fisher's method.
double von_mises_cosine(const Bits* bits, double kappa) {
    const double tau = 1 + std::sqrt(1 + (4 * kappa * kappa));
    const double rho = (tau - std::sqrt(2 * tau)) / (2 * kappa);
    const double ratio = kappa < 1e-5 ? (1 / kappa) + kappa : (1 + (rho * rho)) / (2 * rho);
    while (true) {
        const double z = std::cos(pi * uniform(bits));
        const double cosine = (1 + (ratio * z)) / (ratio + z);
        const double c = kappa * (ratio - cosine);
        const double u = uniform(bits);
        if ((c * (2 - c)) - u >= 0 || std::log(c / u) + 1 - c >= 0) return cosine;
    }
}

}  // namespace

// All have the same first parameters, so that one table calls them.
extern "C" {

double thalweg_legacy_standard_normal(const Bits* bits, Spare* spare) {
    return normal(bits, spare);
}

double thalweg_legacy_normal(const Bits* bits, Spare* spare, double mean, double deviation) {
    return mean + (deviation * normal(bits, spare));
}

double thalweg_legacy_lognormal(const Bits* bits, Spare* spare, double mean, double deviation) {
    return std::exp(thalweg_legacy_normal(bits, spare, mean, deviation));
}

double thalweg_legacy_standard_cauchy(const Bits* bits, Spare* spare) {
    const double numerator = normal(bits, spare);
    return numerator / normal(bits, spare);
}

double thalweg_legacy_standard_exponential(const Bits* bits, Spare* /*spare*/) {
    return exponential(bits);
}

double thalweg_legacy_exponential(const Bits* bits, Spare* /*spare*/, double scale) {
    return scale * exponential(bits);
}

double thalweg_legacy_pareto(const Bits* bits, Spare* /*spare*/, double shape) {
    return std::exp(exponential(bits) / shape) - 1;
}

double thalweg_legacy_weibull(const Bits* bits, Spare* /*spare*/, double shape) {
    return shape == 0 ? 0 : std::pow(exponential(bits), 1 / shape);
}

double thalweg_legacy_power(const Bits* bits, Spare* /*spare*/, double shape) {
    return std::pow(1 - std::exp(-exponential(bits)), 1 / shape);
}

double thalweg_legacy_rayleigh(const Bits* bits, Spare* /*spare*/, double scale) {
    return scale * std::sqrt(-2 * std::log1p(-uniform(bits)));
}

double thalweg_legacy_standard_gamma(const Bits* bits, Spare* spare, double shape) {
    return gamma(bits, spare, shape);
}

double thalweg_legacy_gamma(const Bits* bits, Spare* spare, double shape, double scale) {
    return scale * gamma(bits, spare, shape);
}

double thalweg_legacy_chisquare(const Bits* bits, Spare* spare, double freedom) {
    return chi_square(bits, spare, freedom);
}

double thalweg_legacy_f(const Bits* bits, Spare* spare, double above, double below) {
    const double numerator = chi_square(bits, spare, above) * below;
    return numerator / (chi_square(bits, spare, below) * above);
}

double thalweg_legacy_standard_t(const Bits* bits, Spare* spare, double freedom) {
    const double numerator = std::sqrt(freedom / 2) * normal(bits, spare);
    return numerator / std::sqrt(gamma(bits, spare, freedom / 2));
}

double thalweg_legacy_beta(const Bits* bits, Spare* spare, double a, double b) {
    if (a <= 1 && b <= 1) return beta_to_one(bits, a, b);
    const double first = gamma(bits, spare, a);
    return first / (first + gamma(bits, spare, b));
}

double thalweg_legacy_noncentral_chisquare(const Bits* bits, Spare* spare, double freedom, double offset,
                                           Poisson poisson) {
    if (offset == 0) return chi_square(bits, spare, freedom);
    if (freedom > 1) {
        const double central = chi_square(bits, spare, freedom - 1);
        const double shifted = normal(bits, spare) + std::sqrt(offset);
        return central + (shifted * shifted);
    }
    const double mixed =
        chi_square(bits, spare, freedom + static_cast<double>(2 * poisson(bits, offset / 2)));
    return std::isnan(offset) ? offset : mixed;
}

double thalweg_legacy_noncentral_f(const Bits* bits, Spare* spare, double above, double below, double offset,
                                   Poisson poisson) {
    const double numerator = thalweg_legacy_noncentral_chisquare(bits, spare, above, offset, poisson) * below;
    return numerator / (chi_square(bits, spare, below) * above);
}

int64_t thalweg_legacy_negative_binomial(const Bits* bits, Spare* spare, double successes, double chance,
                                         Poisson poisson) {
    return poisson(bits, (1 - chance) / chance * gamma(bits, spare, successes));
}

// Michael, Schucany and Haas's choice between two roots.
double thalweg_legacy_wald(const Bits* bits, Spare* spare, double mean, double scale) {
    const double z = normal(bits, spare);
    const double y = mean * z * z;
    const double root = mean + (mean / (2 * scale) * (y - std::sqrt((4 * scale * y) + (y * y))));
    return uniform(bits) <= mean / (mean + root) ? root : mean * mean / root;
}

double thalweg_legacy_vonmises(const Bits* bits, Spare* /*spare*/, double centre, double kappa) {
    if (std::isnan(kappa)) return kappa;
    if (kappa < 1e-8) return pi * ((2 * uniform(bits)) - 1);
    const double distance = std::acos(von_mises_cosine(bits, kappa));
    const double angle = (uniform(bits) < 0.5 ? -distance : distance) + centre;
    const double wrapped = std::fmod(std::abs(angle) + pi, 2 * pi) - pi;
    return angle < 0 ? -wrapped : wrapped;
}

}  // extern "C"

}  // namespace thalweg::runtime::random
