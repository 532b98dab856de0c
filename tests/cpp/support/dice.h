// Seeded choices that are the same with every standard library.
#pragma once

#include <cstdint>
#include <initializer_list>
#include <numeric>
#include <random>
#include <vector>

namespace thalweg::harness {

class Dice {
public:
    explicit Dice(uint64_t seed) : engine_(seed) {}

    uint64_t bits() { return engine_(); }
    int between(int low, int high) { return low + static_cast<int>(bits() % (high - low + 1)); }
    bool percent(int chance) { return between(0, 99) < chance; }

    template <class T>
    T pick(std::initializer_list<T> options) {
        return options.begin()[bits() % options.size()];
    }
    template <class T>
    T pick(const std::vector<T>& options) {
        return options[bits() % options.size()];
    }

    std::vector<int> permutation(size_t size) {
        std::vector<int> order(size);
        std::iota(order.begin(), order.end(), 0);
        for (size_t i = 1; i < size; i++) std::swap(order[i], order[bits() % (i + 1)]);
        return order;
    }

private:
    std::mt19937_64 engine_;
};

}  // namespace thalweg::harness
