#include "runtime/random/bits.h"

#include <algorithm>
#include <cstddef>
#include <random>
#include <span>

#include "runtime/random/engines.h"

namespace thalweg::runtime::random {
namespace {

// O'Neill's seed sequence, with NumPy's constants and its pool of four words.
class SeedSequence {
public:
    // A seed is one 32-bit word, or two if it needs them.
    explicit SeedSequence(std::span<const uint64_t> seeds) {
        for (const uint64_t seed : seeds) {
            absorb(static_cast<uint32_t>(seed));
            if (seed >> 32 != 0) absorb(seed >> 32);
        }
        while (absorbed_ < pool_.size()) absorb(0);
    }

    Wide next() {
        std::array<Wide, 4> words{};
        for (size_t i = 0; i < words.size(); i++) words[i] = hash(pool_[i], output_key_, 0x58f38ded);
        return words[0] << 64 | words[1] << 96 | words[2] | words[3] << 32;
    }

private:
    static uint32_t fold(uint32_t word) { return word ^ (word >> 16); }
    static uint32_t hash(uint32_t word, uint32_t& key, uint32_t multiplier) {
        word ^= key;
        key *= multiplier;
        return fold(word * key);
    }
    uint32_t hash_input(uint32_t word) { return hash(word, input_key_, 0x931e8875); }
    void mix(uint32_t& into, uint32_t word) {
        into = fold((0xca01f9dd * into) - (0x4973f715 * hash_input(word)));
    }

    void absorb(uint32_t word) {
        if (absorbed_ >= pool_.size()) {
            for (uint32_t& each : pool_) mix(each, word);
            return;
        }
        pool_[absorbed_++] = hash_input(word);
        if (absorbed_ < pool_.size()) return;
        for (const uint32_t& from : pool_) {
            for (uint32_t& into : pool_) {
                if (&from != &into) mix(into, from);
            }
        }
    }

    std::array<uint32_t, 4> pool_{};
    size_t absorbed_ = 0;
    uint32_t input_key_ = 0x43b0d7e5;
    uint32_t output_key_ = 0x8b51f9dd;
};

std::array<uint64_t, 4> system_seeds() {
    std::random_device device;
    std::array<uint64_t, 4> seeds{};
    std::ranges::generate(seeds, std::ref(device));
    return seeds;
}

template <class Engine>
uint64_t next64(void* state) {
    return run_on(Engine(state), [](Engine& engine) { return engine.next64(); });
}

template <class Engine>
Bits bits_of(void* state, decltype(Bits::next_raw) mark) {
    return {state, next64<Engine>,
            [](void* own) { return run_on(Engine(own), [](Engine& engine) { return engine.next32(); }); },
            [](void* own) { return run_on(Engine(own), [](Engine& engine) { return engine.uniform(); }); },
            mark};
}

template <class Engine>
bool predicts(Engine engine, const Bits& sample) {
    CalledEngine original{&sample};
    for (int round = 0; round < Twister::size; round++) {
        if (engine.next32() != original.next32() || engine.next64() != original.next64() ||
            engine.uniform() != original.uniform())
            return false;
    }
    return true;
}

uint32_t spread(uint32_t word) {
    return word ^ (word >> 30);
}

void seed_with_number(Twister& twister, uint32_t seed) {
    twister.words[0] = seed;
    for (int i = 1; i < Twister::size; i++)
        twister.words[i] = (1812433253 * spread(twister.words[i - 1])) + i;
    twister.position = Twister::size;
}

// Matsumoto and Nishimura's two sweeps.
void seed_with_array(Twister& twister, std::span<const uint64_t> seeds) {
    seed_with_number(twister, 19650218);
    auto& words = twister.words;
    uint32_t at = 1;
    const auto stir = [&](uint32_t multiplier, uint32_t addend) {
        words[at] = (words[at] ^ (spread(words[at - 1]) * multiplier)) + addend;
        if (++at < Twister::size) return;
        words[0] = words.back();
        at = 1;
    };
    for (size_t step = 0; step < std::max<size_t>(Twister::size, seeds.size()); step++)
        stir(1664525, seeds[step % seeds.size()] + (step % seeds.size()));
    for (int step = 1; step < Twister::size; step++) stir(1566083941, -at);
    words[0] = 0x80000000;
}

}  // namespace

Marks marks{next64<CongruenceEngine>, next64<TwisterEngine>};

// The loops' lengths are multiples of four, so that they are vectorised.
void twist(Twister& twister) {
    constexpr int shift = 397;
    constexpr int turn = Twister::size - shift;
    auto& words = twister.words;
    const auto renew = [&](int i, int next, int far) {
        const uint32_t spliced = (words[i] & 0x80000000) | (words[next] & 0x7fffffff);
        words[i] = words[far] ^ (spliced >> 1) ^ (-(spliced & 1) & 0x9908b0df);
    };
    for (int i = 0; i < turn / 4 * 4; i++) renew(i, i + 1, i + shift);
    for (int i = turn / 4 * 4; i < turn; i++) renew(i, i + 1, i + shift);
    for (int i = turn; i < Twister::size - 1; i++) renew(i, i + 1, i - turn);
    renew(Twister::size - 1, 0, shift - 1);
}

void TwisterEngine::fill_uniform(double* out, int64_t count) {
    constexpr int block = 8;
    while (count > 0) {
        if (count < block || position_ > Twister::size - (2 * block)) {
            *out++ = uniform();
            count--;
            continue;
        }
        const uint32_t* words = &state_->words[position_];
        for (ptrdiff_t i = 0; i < block; i++)
            out[i] = fraction(tempered(words[2 * i]), tempered(words[(2 * i) + 1]));
        position_ += 2 * block;
        out += block;
        count -= block;
    }
}

void adopt_congruence(const Bits& sample) {
    sample.next_uint32(sample.state);
    Congruence state = *static_cast<const Congruence*>(sample.state);
    // The numbers follow in the same object. Anything else is not a pointer to be followed.
    if (state.numbers == nullptr ||
        std::bit_cast<uintptr_t>(state.numbers) - std::bit_cast<uintptr_t>(sample.state) > 64)
        return;
    Congruence::Numbers numbers = *state.numbers;
    state.numbers = &numbers;
    if (predicts(CongruenceEngine(&state), sample)) marks.congruence = sample.next_raw;
}

bool adopt_twister(const Bits& sample) {
    Twister state = *static_cast<const Twister*>(sample.state);
    if (state.position < 0 || !predicts(TwisterEngine(&state), sample)) return false;
    marks.twister = sample.next_raw;
    return true;
}

void thalweg_new_pcg64(OwnedCongruence* generator, const uint64_t* seeds, int64_t count) noexcept {
    SeedSequence sequence = count == seed_from_system ? SeedSequence(system_seeds())
                                                      : SeedSequence({seeds, static_cast<size_t>(count)});
    const Wide start = sequence.next();
    const Wide increment = sequence.next() << 1 | 1;
    *generator = {bits_of<CongruenceEngine>(&generator->state, marks.congruence),
                  {&generator->numbers, 0, 0},
                  {CongruenceEngine::halves_of(start + increment), CongruenceEngine::halves_of(increment)}};
    next64<CongruenceEngine>(&generator->state);
}

void thalweg_new_twister(OwnedTwister* generator) noexcept {
    generator->bits = bits_of<TwisterEngine>(&generator->state, marks.twister);
}

void thalweg_seed_twister(const Bits* bits, Spare* spare, const uint64_t* seeds, int64_t count) noexcept {
    auto& twister = *static_cast<Twister*>(bits->state);
    if (count == seed_from_system) {
        seed_with_array(twister, system_seeds());
    } else if (count == seed_from_number) {
        seed_with_number(twister, *seeds);
    } else {
        seed_with_array(twister, {seeds, static_cast<size_t>(count)});
    }
    spare->is_held = 0;
    spare->value = 0;
}

}  // namespace thalweg::runtime::random
