// The commonest draws, faster than NumPy's functions and with their bits.
//
// Its ziggurats settle 99 draws in 100 with one product and one comparison, which is all that is done here.
// Their tables are not exported, so they are found by feeding chosen words to NumPy's function, which also
// takes the other draws. Whatever is then seen to disagree with that function is left to it altogether.
#include <algorithm>
#include <random>
#include <utility>

#include "runtime/random/engines.h"

namespace thalweg::runtime::random {
namespace {

// NumPy's random_normal, random_uniform, or random_exponential, which has no second parameter and so ignores
// it.
using Function = double (*)(const Bits* bits, double first, double second);

constexpr int trials = 4096;

// Gives one word, and then an engine's.
template <class Engine>
struct Replay {
    uint64_t word;
    Engine engine;
    int draws = 0;

    double run(Function function, double first, double second) {
        static constexpr auto self = [](void* state) -> Replay& { return *static_cast<Replay*>(state); };
        const Bits bits{this,
                        [](void* state) {
                            return self(state).draws++ == 0 ? self(state).word : self(state).engine.next64();
                        },
                        [](void* state) { return self(state).draws++, self(state).engine.next32(); },
                        [](void* state) { return self(state).draws++, self(state).engine.uniform(); },
                        nullptr};
        return function(&bits, first, second);
    }
};

// For probing: the same words every time.
class Sampler {
public:
    uint64_t next64() { return words_(); }
    uint32_t next32() { return words_() >> 32; }
    double uniform() { return static_cast<double>(words_() >> 11) * 0x1p-53; }

private:
    std::linear_congruential_engine<uint64_t, 6364136223846793005, 1, 0> words_{1};
};

// How a word is split into a layer and a distance along it, and how the parameters apply.
struct Normal {
    static constexpr int layer_shift = 0;
    static constexpr int distance_shift = 9;
    static constexpr int distance_bits = 52;
    static constexpr std::array<double, 2> standard{0, 1};

    static double finish(uint64_t word, double x, double mean, double deviation) {
        return mean + (deviation * std::bit_cast<double>(std::bit_cast<uint64_t>(x) ^ (word >> 8 << 63)));
    }
};

struct Exponential {
    static constexpr int layer_shift = 3;
    static constexpr int distance_shift = 11;
    static constexpr int distance_bits = 53;
    static constexpr std::array<double, 2> standard{1, 0};

    static double finish(uint64_t /*word*/, double x, double scale, double /*unused*/) { return scale * x; }
};

template <class Shape>
class Ziggurat {
public:
    explicit Ziggurat(Function function) : function_(function) {
        for (uint64_t layer = 0; layer < layers_.size(); layer++) layers_[layer] = probe(layer);
        Sampler sampler;
        for (int trial = 0; trial < trials; trial++) {
            Replay<Sampler> replay{Sampler(sampler).next64(), sampler};
            replay.engine.next64();
            if (replay.run(function, 0.3, 1.7) != draw(sampler, 0.3, 1.7)) layers_ = {};
        }
    }

    template <class Engine>
    [[gnu::always_inline]] double draw(Engine& engine, double first, double second) const {
        const uint64_t word = engine.next64();
        const Layer& layer = layers_[(word >> Shape::layer_shift) % layers_.size()];
        const auto distance = static_cast<int64_t>(word >> Shape::distance_shift) & (longest - 1);
        if (distance < layer.inside) [[likely]]
            return Shape::finish(word, static_cast<double>(distance) * layer.step, first, second);
        Replay<Engine> replay{word, engine};
        const double result = replay.run(function_, first, second);
        engine = replay.engine;
        return result;
    }

private:
    static constexpr int64_t longest = int64_t{1} << Shape::distance_bits;

    struct Layer {
        int64_t inside = 0;  // shorter distances are accepted at once
        double step = 0;
    };

    Layer probe(uint64_t layer) const {
        const auto at = [&](int64_t distance) {
            Replay<Sampler> replay{
                (layer << Shape::layer_shift) | (static_cast<uint64_t>(distance) << Shape::distance_shift),
                {}};
            const double value = replay.run(function_, Shape::standard[0], Shape::standard[1]);
            return std::pair(replay.draws == 1, value);
        };
        // A bound that is a little short only leaves a few more draws to NumPy.
        int64_t inside = 0;
        for (int64_t stride = longest / 2; stride >= longest >> 16; stride /= 2)
            inside += at(inside + stride).first ? stride : 0;
        return {inside, at(1).second};
    }

    Function function_;
    std::array<Layer, 256> layers_;
};

template <class Shape>
[[gnu::noinline]] Ziggurat<Shape> make_ziggurat(Function function) {
    return Ziggurat<Shape>(function);
}

template <class Shape>
[[gnu::always_inline]] inline const Ziggurat<Shape>& ziggurat_of(Function function) {
    static const Ziggurat<Shape> ziggurat = make_ziggurat<Shape>(function);
    return ziggurat;
}

template <class Shape>
[[gnu::always_inline]] inline double draw_one(const Bits* bits, Function function, double first,
                                              double second) {
    const Ziggurat<Shape>& ziggurat = ziggurat_of<Shape>(function);
    return with_engine(
        bits, [&](auto& engine) [[gnu::always_inline]] { return ziggurat.draw(engine, first, second); });
}

template <class Shape>
void draw_many(const Bits* bits, double* out, int64_t count, Function function, double first, double second) {
    const Ziggurat<Shape>& ziggurat = ziggurat_of<Shape>(function);
    with_engine(bits, [&](auto& engine) [[gnu::always_inline]] {
        for (int64_t i = 0; i < count; i++) out[i] = ziggurat.draw(engine, first, second);
        return true;
    });
}

// Some builds of NumPy fuse the product and the sum.
[[gnu::noinline]] bool rounds_twice(Function function) {
    Sampler sampler;
    for (int trial = 0; trial < 64; trial++) {
        Replay<Sampler> replay{0, sampler};
        if (replay.run(function, 0.3, 1.7) != 0.3 + (1.7 * sampler.uniform())) return false;
    }
    return true;
}

bool is_plain_uniform(Function function) {
    static const bool is_plain = rounds_twice(function);
    return is_plain;
}

// Masks off the bits above the limit. A limit that fits 32 bits takes only those.
template <class Engine>
[[gnu::always_inline]] inline uint64_t candidate(Engine& engine, uint64_t limit) {
    return (limit >> 32 == 0 ? engine.next32() : engine.next64()) & (~uint64_t{0} >> std::countl_zero(limit));
}

}  // namespace

extern "C" {

double thalweg_normal(const Bits* bits, Function function, double mean, double deviation) {
    return draw_one<Normal>(bits, function, mean, deviation);
}

void thalweg_normal_fill(const Bits* bits, double* out, int64_t count, Function function, double mean,
                         double deviation) {
    draw_many<Normal>(bits, out, count, function, mean, deviation);
}

double thalweg_exponential(const Bits* bits, Function function, double scale) {
    return draw_one<Exponential>(bits, function, scale, 0);
}

void thalweg_exponential_fill(const Bits* bits, double* out, int64_t count, Function function, double scale) {
    draw_many<Exponential>(bits, out, count, function, scale, 0);
}

double thalweg_random(const Bits* bits) {
    return uniform(bits);
}

void thalweg_random_fill(const Bits* bits, double* out, int64_t count) {
    with_engine(bits, [&](auto& engine) {
        if constexpr (requires { engine.fill_uniform(out, count); }) {
            engine.fill_uniform(out, count);
        } else {
            for (int64_t i = 0; i < count; i++) out[i] = engine.uniform();
        }
        return true;
    });
}

double thalweg_uniform(const Bits* bits, Function function, double low, double range) {
    return is_plain_uniform(function) ? low + (range * uniform(bits)) : function(bits, low, range);
}

void thalweg_uniform_fill(const Bits* bits, double* out, int64_t count, Function function, double low,
                          double range) {
    if (!is_plain_uniform(function)) {
        std::generate_n(out, count, [&] { return function(bits, low, range); });
        return;
    }
    constexpr int64_t block = 1024;
    for (int64_t start = 0; start < count; start += block) {
        const int64_t end = std::min(start + block, count);
        thalweg_random_fill(bits, out + start, end - start);
        for (int64_t i = start; i < end; i++) out[i] = low + (range * out[i]);
    }
}

// From `first` to `first + range`, by rejection, as RandomState draws integers.
uint64_t thalweg_masked(const Bits* bits, uint64_t first, uint64_t range) {
    if (range == 0) return first;
    return first + with_engine(bits, [&](auto& engine) {
               uint64_t value = candidate(engine, range);
               while (value > range) value = candidate(engine, range);
               return value;
           });
}

// The same for many. The range falls by `fall` after each, as it does in a shuffle, and is never 0 if it
// falls. A rejected value is overwritten, so that no branch is mispredicted.
void thalweg_masked_fill(const Bits* bits, uint64_t* out, int64_t count, uint64_t first, uint64_t range,
                         uint64_t fall) {
    if (range == 0) {
        std::fill_n(out, count, first);
        return;
    }
    with_engine(bits, [=](auto& engine) {
        uint64_t limit = range;
        for (int64_t i = 0; i < count;) {
            const uint64_t value = candidate(engine, limit);
            const uint64_t accepted = value <= limit ? 1 : 0;
            out[i] = first + value;
            i += static_cast<int64_t>(accepted);
            limit -= fall & -accepted;
        }
        return true;
    });
}

}  // extern "C"

}  // namespace thalweg::runtime::random
