// Sources of random bits, in the forms that NumPy's own functions take. Compiled code finds the functions of
// this folder by name, which is why they have C linkage.
#pragma once

#include <array>
#include <cstdint>

namespace thalweg::runtime::random {

// NumPy's bitgen_t.
struct Bits {
    void* state;
    uint64_t (*next_uint64)(void* state);
    uint32_t (*next_uint32)(void* state);
    double (*next_double)(void* state);
    uint64_t (*next_raw)(void* state);
};

// A RandomState makes normal deviates in pairs, and keeps the second here.
struct Spare {
    int is_held;
    double value;
};

// The state of MT19937.
struct Twister {
    static constexpr int size = 624;

    std::array<uint32_t, size> words;
    int position;
};

// The state of PCG64.
struct Congruence {
    struct Numbers {
        std::array<uint64_t, 2> value;  // low, high
        std::array<uint64_t, 2> increment;
    };

    Numbers* numbers;
    int has_half;
    uint32_t half;
};

// Generators that compiled code made for itself. They refer to their own states, so they must stay where they
// are.
struct OwnedCongruence {
    Bits bits;
    Congruence state;
    Congruence::Numbers numbers;
};

struct OwnedTwister {
    Bits bits;
    Twister state;
};

// These take a PCG64 or an MT19937 of NumPy's, and draw from it. If its state is laid out as above, then that
// of every such generator is from now on stepped inline. Call them before anything else here.
void adopt_congruence(const Bits& sample);
bool adopt_twister(const Bits& sample);

// Room for NumPy's binomial_t or for ours, whose first word must start at zero.
constexpr int64_t binomial_words = 32;

// In place of a number of seeds: ask the operating system, or take one number as a RandomState does.
constexpr int64_t seed_from_system = -1;
constexpr int64_t seed_from_number = -2;

extern "C" {
// As PCG64(seeds) does, through a SeedSequence.
void thalweg_new_pcg64(OwnedCongruence* generator, const uint64_t* seeds, int64_t count) noexcept;
// It must then be seeded.
void thalweg_new_twister(OwnedTwister* generator) noexcept;
// As RandomState.seed does. Each seed is below 2**32.
void thalweg_seed_twister(const Bits* bits, Spare* spare, const uint64_t* seeds, int64_t count) noexcept;
}

}  // namespace thalweg::runtime::random
