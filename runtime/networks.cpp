// A network makes the same comparisons whatever the keys, so each lane of a vector can sort its own row.
#include "runtime/networks.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cstdint>
#include <cstring>
#include <vector>

namespace thalweg::runtime {
namespace {

// Its keys, a vector each, fit in the first cache.
constexpr long long longest = 256;
constexpr long long longest_without_vectors = 32;

using Network = std::vector<std::array<uint8_t, 2>>;

// Batcher's merge exchange.
const Network& network_for(unsigned length) {
    thread_local std::array<Network, longest + 1> networks;
    Network& network = networks[length];
    if (!network.empty()) return network;
    const unsigned half = std::bit_ceil(length) / 2;
    const auto add_layer = [&](unsigned distance, unsigned bit, unsigned wanted) {
        for (unsigned i = 0; i + distance < length; i++) {
            if ((i & bit) == wanted)
                network.push_back({static_cast<uint8_t>(i), static_cast<uint8_t>(i + distance)});
        }
    };
    for (unsigned bit = half; bit > 0; bit /= 2) {
        add_layer(bit, bit, 0);
        for (unsigned span = half; span > bit; span /= 2) add_layer(span - bit, bit, bit);
    }
    return network;
}

template <class Key>
void sort_one(Key* keys, const Network& network) {
    for (const auto [low, high] : network) {
        const Key a = keys[low];
        const Key b = keys[high];
        // Two selects on one comparison would be compiled to a branch.
        const Key least = std::min(a, b);
        keys[low] = least;
        keys[high] = a ^ b ^ least;
    }
}

template <class Key, int Bytes>
[[gnu::always_inline]] inline long long sort_in_lanes(Key* keys, long long rows, long long length,
                                                      long long stride) {
    using Vector [[gnu::vector_size(Bytes)]] = Key;
    constexpr long long lanes = Bytes / sizeof(Key);
    if (rows < lanes) return 0;
    const Network& network = network_for(length);
    alignas(Bytes) std::array<std::array<Key, lanes>, longest> columns;
    long long done = 0;
    for (; done + lanes <= rows; done += lanes, keys += lanes * stride) {
        for (long long i = 0; i < length; i++) {
#pragma GCC unroll 8
            for (long long lane = 0; lane < lanes; lane++) columns[i][lane] = keys[(lane * stride) + i];
        }
        for (const auto [low, high] : network) {
            Vector a;
            Vector b;
            std::memcpy(&a, &columns[low], Bytes);
            std::memcpy(&b, &columns[high], Bytes);
            const Vector least = a < b ? a : b;
            const Vector greatest = a ^ b ^ least;
            std::memcpy(&columns[low], &least, Bytes);
            std::memcpy(&columns[high], &greatest, Bytes);
        }
        for (long long i = 0; i < length; i++) {
#pragma GCC unroll 8
            for (long long lane = 0; lane < lanes; lane++) keys[(lane * stride) + i] = columns[i][lane];
        }
    }
    return done;
}

#ifdef __x86_64__
template <class Key>
[[gnu::target("avx512f,avx512bw")]] long long with_avx512(Key* keys, long long rows, long long length,
                                                          long long stride) {
    return sort_in_lanes<Key, 64>(keys, rows, length, stride);
}

template <class Key>
[[gnu::target("avx2")]] long long with_avx2(Key* keys, long long rows, long long length, long long stride) {
    return sort_in_lanes<Key, 32>(keys, rows, length, stride);
}
#endif

template <class Key>
long long with_vectors(Key* keys, long long rows, long long length, long long stride) {
#ifdef __x86_64__
    if (__builtin_cpu_supports("avx512bw")) return with_avx512(keys, rows, length, stride);
    return __builtin_cpu_supports("avx2") ? with_avx2(keys, rows, length, stride) : 0;
#else
    return sort_in_lanes<Key, 16>(keys, rows, length, stride);
#endif
}

}  // namespace

template <class Key>
long long sort_short_rows(Key* keys, long long rows, long long length, long long stride) {
    if (length < 2) return rows;
    if (length > longest) return 0;
    long long done = with_vectors(keys, rows, length, stride);
    if (length > longest_without_vectors) return done;
    for (; done < rows; done++) sort_one(keys + (done * stride), network_for(length));
    return done;
}

template long long sort_short_rows(uint16_t*, long long, long long, long long);
template long long sort_short_rows(uint32_t*, long long, long long, long long);
template long long sort_short_rows(uint64_t*, long long, long long, long long);

}  // namespace thalweg::runtime
