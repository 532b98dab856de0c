// The usual bit generators, inline. They work on NumPy's own states, which saves a call for each word and
// lets a loop keep the state in registers.
#pragma once

#include <bit>

#include "runtime/random/bits.h"

namespace thalweg::runtime::random {

using Wide = unsigned __int128;

// PCG64. It works on a copy of the state, until save().
class CongruenceEngine {
public:
    explicit CongruenceEngine(void* state)
        : state_(static_cast<Congruence*>(state)),
          value_(joined(state_->numbers->value)),
          increment_(joined(state_->numbers->increment)) {}

    uint64_t next64() {
        value_ = (value_ * joined({0x4385df649fccf645, 0x2360ed051fc65da4})) + increment_;
        const auto [low, high] = halves_of(value_);
        return std::rotr(low ^ high, static_cast<int>(high >> 58));
    }
    uint32_t next32() {
        state_->has_half ^= 1;
        if (state_->has_half == 0) return state_->half;
        const uint64_t word = next64();
        state_->half = word >> 32;
        return static_cast<uint32_t>(word);
    }
    double uniform() { return static_cast<double>(static_cast<int64_t>(next64() >> 11)) * 0x1p-53; }
    void save() const { state_->numbers->value = halves_of(value_); }

    static Wide joined(const std::array<uint64_t, 2>& halves) {
        return static_cast<Wide>(halves[1]) << 64 | halves[0];
    }
    static std::array<uint64_t, 2> halves_of(Wide value) {
        return {static_cast<uint64_t>(value), static_cast<uint64_t>(value >> 64)};
    }

private:
    Congruence* state_;
    Wide value_;
    Wide increment_;
};

// Renews all the words.
void twist(Twister& twister);

// MT19937. It works on a copy of the position, until save().
class TwisterEngine {
public:
    explicit TwisterEngine(void* state) : state_(static_cast<Twister*>(state)), position_(state_->position) {}

    uint32_t next32() {
        if (position_ >= Twister::size) [[unlikely]] {
            twist(*state_);
            position_ = 0;
        }
        return tempered(state_->words[position_++]);
    }
    uint64_t next64() {
        const uint64_t high = next32();
        return high << 32 | next32();
    }
    double uniform() {
        const uint32_t high = next32();
        return fraction(high, next32());
    }
    // A block of them at once, in vectors.
    void fill_uniform(double* out, int64_t count);
    void save() const { state_->position = position_; }

private:
    static uint32_t tempered(uint32_t word) {
        word ^= word >> 11;
        word ^= (word << 7) & 0x9d2c5680;
        word ^= (word << 15) & 0xefc60000;
        return word ^ (word >> 18);
    }
    static double fraction(uint32_t high, uint32_t low) {
        return (static_cast<int32_t>(high >> 5) * 0x1p-27) + (static_cast<int32_t>(low >> 6) * 0x1p-53);
    }

    Twister* state_;
    int position_;
};

// Any other.
struct CalledEngine {
    const Bits* bits;

    uint64_t next64() const { return bits->next_uint64(bits->state); }
    uint32_t next32() const { return bits->next_uint32(bits->state); }
    double uniform() const { return bits->next_double(bits->state); }
    void save() const {}
};

// The `next_raw` of the generators whose states the engines understand. See adopt_congruence().
struct Marks {
    decltype(Bits::next_raw) congruence;
    decltype(Bits::next_raw) twister;
};
[[gnu::visibility("hidden")]] extern Marks marks;

template <class Engine, class Work>
[[gnu::always_inline]] inline auto run_on(Engine engine, const Work& work) {
    const auto result = work(engine);
    engine.save();
    return result;
}

// What `work` returns, given the engine that suits the bits.
template <class Work>
[[gnu::always_inline]] inline auto with_engine(const Bits* bits, const Work& work) {
    if (bits->next_raw == marks.congruence) return run_on(CongruenceEngine(bits->state), work);
    if (bits->next_raw == marks.twister) return run_on(TwisterEngine(bits->state), work);
    return run_on(CalledEngine{bits}, work);
}

// In [0, 1).
inline double uniform(const Bits* bits) {
    return with_engine(bits, [](auto& engine) { return engine.uniform(); });
}

}  // namespace thalweg::runtime::random
