// The discrete distributions of RandomState. See legacy.cpp.
#include <algorithm>
#include <cmath>
#include <limits>
#include <new>

#include "runtime/random/engines.h"

namespace thalweg::runtime::random {
namespace {

// NumPy's random_loggam.
using LogGamma = double (*)(double x);

double real(int64_t count) {
    return static_cast<double>(count);
}

int64_t floored(double x) {
    return static_cast<int64_t>(std::floor(x));
}

// For a chance of at most a half. What depends on the parameters alone is kept from one draw to the next.
class Binomial {
public:
    bool is_for(int64_t trials, double chance) const {
        return is_set_ != 0 && trials == trials_ && chance == p_;
    }

    Binomial(int64_t trials, double chance) : trials_(trials), n_(real(trials)), p_(chance), q_(1 - chance) {
        const double mean = n_ * p_;
        if (is_small()) {
            chance_of_none_ = std::exp(n_ * std::log(q_));
            limit_ = static_cast<int64_t>(std::min(n_, mean + (10 * std::sqrt((mean * q_) + 1))));
            return;
        }
        const double peak = mean + p_;
        mode_ = floored(peak);
        triangle_ = std::floor((2.195 * std::sqrt(mean * q_)) - (4.6 * q_)) + 0.5;
        middle_ = real(mode_) + 0.5;
        left_ = middle_ - triangle_;
        right_ = middle_ + triangle_;
        height_ = 0.134 + (20.5 / (15.3 + real(mode_)));
        const auto rate = [](double slope) { return slope * (1 + (slope / 2)); };
        left_rate_ = rate((peak - left_) / (peak - (left_ * p_)));
        right_rate_ = rate((right_ - peak) / (right_ * q_));
        with_sides_ = triangle_ * (1 + (2 * height_));
        with_left_tail_ = with_sides_ + (height_ / left_rate_);
        area_ = with_left_tail_ + (height_ / right_rate_);
    }

    int64_t draw(const Bits* bits) const { return is_small() ? by_inversion(bits) : by_rejection(bits); }

private:
    bool is_small() const { return p_ * n_ <= 30; }

    int64_t by_inversion(const Bits* bits) const {
        while (true) {
            double rest = uniform(bits);
            double mass = chance_of_none_;
            for (int64_t count = 0; count <= limit_; count++) {
                if (!(rest > mass)) return count;
                rest -= mass;
                mass = real(trials_ - count) * p_ * mass / (real(count + 1) * q_);
            }
        }
    }

    // Kachitvichyanukul and Schmeiser's BTPE: under a triangle, two parallelograms and two exponential tails.
    int64_t by_rejection(const Bits* bits) const {
        while (true) {
            const double u = uniform(bits) * area_;
            const double v = uniform(bits);
            if (u <= triangle_) return floored(middle_ - (triangle_ * v) + u);
            if (u <= with_sides_) {
                const double x = left_ + ((u - triangle_) / height_);
                const double level = (v * height_) + 1 - (std::abs(real(mode_) - x + 0.5) / triangle_);
                if (level <= 1 && accepts(floored(x), level)) return floored(x);
            } else if (v != 0 && u <= with_left_tail_) {
                const int64_t count = floored(left_ + (std::log(v) / left_rate_));
                if (count >= 0 && accepts(count, v * (u - with_sides_) * left_rate_)) return count;
            } else if (v != 0) {
                const int64_t count = floored(right_ - (std::log(v) / right_rate_));
                if (count <= trials_ && accepts(count, v * (u - with_left_tail_) * right_rate_)) return count;
            }
        }
    }

    // Whether the level is under the mass at `count`, as a share of that at the mode.
    bool accepts(int64_t count, double level) const {
        const double variance = n_ * p_ * q_;
        const double k = real(std::abs(count - mode_));
        if (k <= 20 || k >= (variance / 2) - 1) return !(level > exact_share(count));
        const double margin = k / variance * ((((k * ((k / 3) + 0.625)) + (1.0 / 6)) / variance) + 0.5);
        const double estimate = -k * k / (2 * variance);
        const double logarithm = std::log(level);
        if (logarithm < estimate - margin) return true;
        return !(logarithm > estimate + margin) && !(logarithm > logarithm_of_share(count));
    }

    double exact_share(int64_t count) const {
        const double odds = p_ / q_;
        const auto ratio = [&](int64_t i) { return (odds * real(trials_ + 1) / real(i)) - odds; };
        double share = 1;
        for (int64_t i = mode_ + 1; i <= count; i++) share *= ratio(i);
        for (int64_t i = count + 1; i <= mode_; i++) share /= ratio(i);
        return share;
    }

    // By Stirling's series. Its first coefficient and two of its signs are off, as they are in the frozen
    // stream.
    double logarithm_of_share(int64_t count) const {
        const auto correction = [](double x) {
            const double square = x * x;
            return (13680 - ((462 - ((132 - ((99 - (140 / square)) / square)) / square)) / square)) / x /
                   166320;
        };
        const double successes = real(count) + 1;
        const double failures = n_ - real(count) + 1;
        const double usual_successes = real(mode_) + 1;
        const double usual_failures = n_ + 1 - real(mode_);
        return (middle_ * std::log(usual_successes / successes)) +
               ((real(trials_ - mode_) + 0.5) * std::log(usual_failures / failures)) +
               (real(count - mode_) * std::log(failures * p_ / (successes * q_))) +
               correction(usual_successes) + correction(usual_failures) + correction(successes) +
               correction(failures);
    }

    int is_set_ = 1;  // first, as in NumPy's binomial_t: the caller clears it
    int64_t trials_;
    double n_;
    double p_;
    double q_;
    double chance_of_none_ = 0;
    int64_t limit_ = 0;
    int64_t mode_ = 0;
    double middle_ = 0;
    double left_ = 0;
    double right_ = 0;
    double height_ = 0;
    double left_rate_ = 0;
    double right_rate_ = 0;
    // Running totals of the regions' areas.
    double triangle_ = 0;
    double with_sides_ = 0;
    double with_left_tail_ = 0;
    double area_ = 0;
};

static_assert(sizeof(Binomial) <= binomial_words * sizeof(uint64_t));

// How many of the rarer kind are drawn, one draw at a time.
int64_t rare_by_urn(const Bits* bits, int64_t rare, int64_t total, int64_t sample) {
    double left = real(rare);
    for (int64_t drawn = 0; drawn < sample && left > 0; drawn++)
        left -= std::floor(uniform(bits) + (left / real(total - drawn)));
    return static_cast<int64_t>(real(rare) - left);
}

// The same among the smaller of the sample and the rest, by Stadlober's ratio of uniforms.
int64_t rare_by_ratio(const Bits* bits, int64_t rare, int64_t total, int64_t sample, LogGamma log_gamma) {
    const int64_t taken = std::min(sample, total - sample);
    const auto log_weight = [&](int64_t k) {
        return log_gamma(real(k + 1)) + log_gamma(real(rare - k + 1)) + log_gamma(real(taken - k + 1)) +
               log_gamma(real(total - rare - taken + k + 1));
    };
    const double share = real(rare) / real(total);
    const double centre = (real(taken) * share) + 0.5;
    const double deviation =
        std::sqrt((real(total - taken) * real(sample) * share * (1 - share) / real(total - 1)) + 0.5);
    // 2 sqrt(2/e) and 3 - 2 sqrt(3/e).
    const double width = (1.7155277699214135 * deviation) + 0.8989161620588988;
    const double at_mode = log_weight(floored(real(taken + 1) * real(rare + 1) / real(total + 2)));
    const double limit = std::min(real(std::min(taken, rare)) + 1, std::floor(centre + (16 * deviation)));
    while (true) {
        const double u = uniform(bits);
        const double x = centre + (width * (uniform(bits) - 0.5) / u);
        if (x < 0 || x >= limit) continue;
        const double level = at_mode - log_weight(floored(x));
        if ((u * (4 - u)) - 3 <= level || (u * (u - level) < 1 && 2 * std::log(u) <= level))
            return floored(x);
    }
}

}  // namespace

extern "C" {

int64_t thalweg_legacy_binomial(const Bits* bits, Spare* /*spare*/, double chance, int64_t trials,
                                void* memory) {
    const bool counts_failures = !(chance <= 0.5);
    const double smaller = counts_failures ? 1 - chance : chance;
    const auto* binomial = static_cast<const Binomial*>(memory);
    if (!binomial->is_for(trials, smaller)) binomial = new (memory) Binomial(trials, smaller);
    const int64_t count = binomial->draw(bits);
    return counts_failures ? trials - count : count;
}

// It has the parameters of NumPy's random_multinomial. The counts start at zero.
void thalweg_legacy_multinomial(const Bits* bits, int64_t trials, int64_t* counts, const double* chances,
                                int64_t kinds, void* memory) {
    double rest = 1;
    for (int64_t kind = 0; kind < kinds - 1; rest -= chances[kind++]) {
        counts[kind] = thalweg_legacy_binomial(bits, nullptr, chances[kind] / rest, trials, memory);
        trials -= counts[kind];
        if (trials <= 0) return;
    }
    counts[kinds - 1] = trials;
}

int64_t thalweg_legacy_hypergeometric(const Bits* bits, Spare* /*spare*/, int64_t good, int64_t bad,
                                      int64_t sample, LogGamma log_gamma) {
    const int64_t total = good + bad;
    const bool is_short = sample <= 10;
    const int64_t taken = is_short ? sample : std::min(sample, total - sample);
    const int64_t rare = is_short ? rare_by_urn(bits, std::min(good, bad), total, sample)
                                  : rare_by_ratio(bits, std::min(good, bad), total, sample, log_gamma);
    const int64_t found = good > bad ? taken - rare : rare;
    return taken < sample ? good - found : found;
}

int64_t thalweg_legacy_geometric(const Bits* bits, Spare* /*spare*/, double chance) {
    const double u = uniform(bits);
    if (chance < 1.0 / 3) return static_cast<int64_t>(std::ceil(std::log1p(-u) / std::log(1 - chance)));
    int64_t trials = 1;
    double mass = chance;
    for (double sum = chance; u > sum; trials++) {
        mass *= 1 - chance;
        sum += mass;
    }
    return trials;
}

// Devroye's rejection method.
int64_t thalweg_legacy_zipf(const Bits* bits, Spare* /*spare*/, double exponent) {
    const double excess = exponent - 1;
    const double bound = std::pow(2, excess);
    while (true) {
        const double x = std::floor(std::pow(1 - uniform(bits), -1 / excess));
        const double v = uniform(bits);
        if (x > real(std::numeric_limits<int64_t>::max()) || x < 1) continue;
        const double t = std::pow(1 + (1 / x), excess);
        if (v * x * (t - 1) / (bound - 1) <= t / bound) return static_cast<int64_t>(x);
    }
}

// Kemp's second accelerated method.
int64_t thalweg_legacy_logseries(const Bits* bits, Spare* /*spare*/, double p) {
    while (true) {
        const double v = uniform(bits);
        if (v >= p) return 1;
        const double q = 1 - std::exp(std::log(1 - p) * uniform(bits));
        if (v > q * q) return v >= q ? 1 : 2;
        const int64_t count = floored(1 + (std::log(v) / std::log(q)));
        if (count >= 1 && v != 0) return count;
    }
}

}  // extern "C"

}  // namespace thalweg::runtime::random
