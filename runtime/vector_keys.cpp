#include "runtime/vector_keys.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cstdint>
#include <utility>

#ifdef __x86_64__
#include <immintrin.h>
#endif

namespace thalweg::runtime {

#ifdef __x86_64__
namespace {

#define VECTOR_INLINE [[gnu::target("avx512f,popcnt"), gnu::always_inline]] inline

template <class Key>
struct Lanes {
    static constexpr int count = 64 / sizeof(Key);
    static constexpr bool are_wide = sizeof(Key) == 8;
    using Vector [[gnu::vector_size(64)]] = Key;

    // In a struct, since a template's argument loses its attributes.
    struct Register {
        Vector keys;
    };

    static unsigned first(long long wanted) { return (1U << std::clamp<long long>(wanted, 0, count)) - 1; }

    // The other lanes get the greatest key.
    VECTOR_INLINE static Vector load(const Key* from, unsigned mask = ~0U) {
        const __m512i last = _mm512_set1_epi32(-1);
        return Vector(are_wide ? _mm512_mask_loadu_epi64(last, mask, from)
                               : _mm512_mask_loadu_epi32(last, mask, from));
    }

    VECTOR_INLINE static void store(Key* to, Vector keys, unsigned mask = ~0U) {
        if constexpr (are_wide) {
            _mm512_mask_storeu_epi64(to, mask, __m512i(keys));
        } else {
            _mm512_mask_storeu_epi32(to, mask, __m512i(keys));
        }
    }

    VECTOR_INLINE static unsigned below(Vector keys, Vector pivot) {
        return are_wide ? _mm512_cmplt_epu64_mask(__m512i(keys), __m512i(pivot))
                        : _mm512_cmplt_epu32_mask(__m512i(keys), __m512i(pivot));
    }

    VECTOR_INLINE static Vector compress(Vector keys, unsigned mask) {
        const auto bits = __m512i(keys);
        return Vector(are_wide ? _mm512_mask_compress_epi64(bits, mask, bits)
                               : _mm512_mask_compress_epi32(bits, mask, bits));
    }
};

// A bitonic network. Key i is lane i / Size of vector i % Size, so most steps compare whole vectors.
template <class Key, int Size, class = std::make_integer_sequence<int, Lanes<Key>::count>>
struct Network;

template <class Key, int Size, int... Lane>
struct Network<Key, Size, std::integer_sequence<int, Lane...>> {
    using Vector = typename Lanes<Key>::Vector;
    using Registers = std::array<typename Lanes<Key>::Register, Size>;
    static constexpr int lanes = Lanes<Key>::count;

    // Orders each key i with key i ^ Partner.
    template <int Partner>
    VECTOR_INLINE static void exchange(Registers& all) {
        constexpr int top = std::bit_floor(static_cast<unsigned>(Partner));
        const Registers old = all;
#pragma GCC unroll 16
        for (int i = 0; i < Size; i++) {
            const Vector own = old[i].keys;
            const Vector beside = old[i ^ (Partner % Size)].keys;
            const Vector other = __builtin_shufflevector(beside, beside, (Lane ^ (Partner / Size))...);
            const Vector least = own < other ? own : other;
            const Vector greatest = own < other ? other : own;
            if constexpr (top < Size) {
                all[i].keys = (i & top) != 0 ? greatest : least;
            } else {
                all[i].keys = __builtin_shufflevector(least, greatest,
                                                      ((Lane & (top / Size)) != 0 ? lanes + Lane : Lane)...);
            }
        }
    }

    template <int Distance>
    VECTOR_INLINE static void finish_merge(Registers& all) {
        if constexpr (Distance > 0) {
            exchange<Distance>(all);
            finish_merge<Distance / 2>(all);
        }
    }

    template <int Length>
    VECTOR_INLINE static void sort_runs(Registers& all) {
        if constexpr (Length > 2) sort_runs<Length / 2>(all);
        exchange<Length - 1>(all);
        finish_merge<Length / 4>(all);
    }

    // Each perfect shuffle turns the bits of a key's place by one, until they are in the order of memory.
    template <int Turned = 1>
    VECTOR_INLINE static void transpose(Registers& all) {
        if constexpr (Turned < Size) {
            const Registers old = all;
#pragma GCC unroll 8
            for (size_t i = 0; i < Size / 2; i++) {
                const Vector a = old[i].keys;
                const Vector b = old[i + (Size / 2)].keys;
                all[2 * i].keys = __builtin_shufflevector(a, b, ((Lane / 2) + (Lane % 2 * lanes))...);
                all[(2 * i) + 1].keys =
                    __builtin_shufflevector(a, b, (((lanes + Lane) / 2) + (Lane % 2 * lanes))...);
            }
            transpose<2 * Turned>(all);
        }
    }

    [[gnu::target("avx512f,popcnt")]] static void sort(Key* keys, long long count) {
        Registers all;
#pragma GCC unroll 16
        for (long long i = 0; i < Size; i++) {
            const long long start = std::min(i * lanes, count);
            all[i].keys = Lanes<Key>::load(keys + start, Lanes<Key>::first(count - start));
        }
        sort_runs<Size * lanes>(all);
        transpose(all);
#pragma GCC unroll 16
        for (long long i = 0; i < Size; i++) {
            const long long start = std::min(i * lanes, count);
            Lanes<Key>::store(keys + start, all[i].keys, Lanes<Key>::first(count - start));
        }
    }
};

// Keys that have been read are dealt to the free room at both ends.
template <class Key>
struct Dealer {
    using Vector = typename Lanes<Key>::Vector;

    Vector pivot;
    Key* low;
    Key* high;

    // There must be room for a whole vector at the low end.
    VECTOR_INLINE void deal(Vector keys, unsigned present = (1U << Lanes<Key>::count) - 1) {
        const unsigned lower = Lanes<Key>::below(keys, pivot) & present;
        const int higher = std::popcount(present ^ lower);
        Lanes<Key>::store(low, Lanes<Key>::compress(keys, lower));
        low += std::popcount(lower);
        high -= higher;
        Lanes<Key>::store(high, Lanes<Key>::compress(keys, present ^ lower), (1U << higher) - 1);
    }
};

// A batch from each end is set aside to make room. Reading on at the end with less keeps enough at both.
template <class Key>
[[gnu::target("avx512f,popcnt")]] long long deal_all(Key* keys, long long count, Key pivot) {
    constexpr long long lanes = Lanes<Key>::count;
    constexpr long long vectors = 4;
    constexpr long long batch = vectors * lanes;
    std::array<Key, 3 * batch> aside;
    std::copy_n(keys, batch, aside.begin());
    std::copy_n(keys + count - batch, batch, aside.begin() + batch);
    Dealer<Key> dealer{typename Lanes<Key>::Vector{} + pivot, keys, keys + count};
    const Key* begin = keys + batch;
    const Key* end = keys + count - batch;
    while (end - begin >= batch) {
        const bool is_low = begin - dealer.low <= dealer.high - end;
        const Key* from = is_low ? begin : end - batch;
        begin += is_low ? batch : 0;
        end -= is_low ? 0 : batch;
        std::array<typename Lanes<Key>::Register, vectors> read;
#pragma GCC unroll 4
        for (long long i = 0; i < vectors; i++) read[i].keys = Lanes<Key>::load(from + (i * lanes));
#pragma GCC unroll 4
        for (long long i = 0; i < vectors; i++) dealer.deal(read[i].keys);
    }
    // The odd keys go first, so that the room is then a whole number of vectors.
    std::copy(begin, end, aside.begin() + (2 * batch));
    const long long left = (2 * batch) + (end - begin);
    const long long whole = left / lanes * lanes;
    const unsigned odd = Lanes<Key>::first(left - whole);
    dealer.deal(Lanes<Key>::load(aside.data() + whole, odd), odd);
    for (long long i = 0; i < whole; i += lanes) dealer.deal(Lanes<Key>::load(aside.data() + i));
    return dealer.low - keys;
}

}  // namespace

bool has_vector_keys() {
    return __builtin_cpu_supports("avx512f");
}

template <class Key>
void sort_few(Key* keys, long long count) {
    constexpr std::array networks{Network<Key, 1>::sort, Network<Key, 2>::sort, Network<Key, 4>::sort,
                                  Network<Key, 8>::sort, Network<Key, 16>::sort};
    if (count > 1)
        networks[std::bit_width(static_cast<unsigned>((count - 1) / Lanes<Key>::count))](keys, count);
}

template <class Key>
long long move_below(Key* keys, long long count, Key pivot) {
    return deal_all(keys, count, pivot);
}
#else
bool has_vector_keys() {
    return false;
}

template <class Key>
void sort_few(Key* keys, long long count) {
    std::sort(keys, keys + count);
}

template <class Key>
long long move_below(Key* keys, long long count, Key pivot) {
    return std::partition(keys, keys + count, [=](Key key) { return key < pivot; }) - keys;
}
#endif

template void sort_few(uint32_t*, long long);
template void sort_few(uint64_t*, long long);
template long long move_below(uint32_t*, long long, uint32_t);
template long long move_below(uint64_t*, long long, uint64_t);

}  // namespace thalweg::runtime
