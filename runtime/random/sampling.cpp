// Samples without replacement, in the order of NumPy's draws. Each function returns false if memory ran out.
#include <algorithm>
#include <bit>
#include <exception>
#include <numeric>
#include <span>
#include <utility>
#include <vector>

#include "runtime/random/engines.h"

namespace thalweg::runtime::random {
namespace {

// NumPy's random_bounded_uint64.
using Bounded = uint64_t (*)(const Bits* bits, uint64_t offset, uint64_t range, uint64_t mask,
                             bool is_masked);

struct Picker {
    const Bits* bits;
    Bounded bounded;

    int64_t up_to(int64_t last) const { return static_cast<int64_t>(bounded(bits, 0, last, 0, false)); }

    // Fisher and Yates's shuffle, from the end down to `first`.
    void shuffle(std::span<int64_t> items, int64_t first) const {
        for (int64_t i = std::ssize(items) - 1; i >= first; i--) std::swap(items[i], items[up_to(i)]);
    }
};

void sample_by_shuffling(const Picker& picker, int64_t population, std::span<int64_t> sample) {
    std::vector<int64_t> all(population);
    std::iota(all.begin(), all.end(), 0);
    picker.shuffle(all, std::max<int64_t>(population - std::ssize(sample), 1));
    std::ranges::copy(std::span(all).last(sample.size()), sample.begin());
}

// Floyd's method. The keys are uniform already, so they are their own hashes.
void sample_by_set(const Picker& picker, int64_t population, std::span<int64_t> sample) {
    std::vector<int64_t> slots(std::bit_ceil((2 * sample.size()) + 1), -1);
    const auto insert = [&](int64_t key) {
        size_t slot = key & (slots.size() - 1);
        while (slots[slot] != -1 && slots[slot] != key) slot = (slot + 1) & (slots.size() - 1);
        return std::exchange(slots[slot], key) != key;
    };
    int64_t last = population - std::ssize(sample);
    for (int64_t& item : sample) {
        item = picker.up_to(last);
        if (!insert(item)) insert(item = last);
        last++;
    }
}

// Each round draws as many as are missing, and keeps those that are new.
void sample_by_weight(const Bits* bits, std::vector<double> weights, std::span<int64_t> sample) {
    std::vector<double> totals(weights.size());
    for (size_t found = 0; found < sample.size();) {
        std::partial_sum(weights.begin(), weights.end(), totals.begin());
        const double whole = totals.back();
        for (double& total : totals) total /= whole;
        for (size_t draws = sample.size() - found; draws > 0; draws--) {
            const int64_t item = std::ranges::upper_bound(totals, uniform(bits)) - totals.begin();
            if (std::exchange(weights[item], 0) != 0) sample[found++] = item;
        }
    }
}

template <class Work>
bool has_room_for(const Work& work) {
    try {
        work();
        return true;
    } catch (const std::exception&) {
        return false;
    }
}

}  // namespace

extern "C" {

bool thalweg_sample_evenly(const Bits* bits, int64_t* sample, int64_t count, int64_t population,
                           bool shuffles, Bounded bounded) {
    return has_room_for([&] {
        const Picker picker{bits, bounded};
        const std::span items(sample, count);
        // NumPy's threshold, which decides the stream.
        if (population > 10000 && count > population / (shuffles ? 50 : 20)) {
            sample_by_shuffling(picker, population, items);
            return;
        }
        sample_by_set(picker, population, items);
        if (shuffles) picker.shuffle(items, 1);
    });
}

// At least `count` of the weights are positive, and their sum is finite.
bool thalweg_sample_by_weight(const Bits* bits, int64_t* sample, int64_t count, int64_t population,
                              const double* weights) {
    return has_room_for(
        [&] { sample_by_weight(bits, {weights, weights + population}, std::span(sample, count)); });
}

}  // extern "C"

}  // namespace thalweg::runtime::random
