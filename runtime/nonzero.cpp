#include "runtime/nonzero.h"

#include <cstdint>
#include <cstring>

#ifdef __x86_64__
#include <immintrin.h>
#endif

namespace thalweg::runtime {
namespace {

// Where the subscripts along one axis go.
struct Output {
    long long* data;
    long long stride;
    long long capacity;

    explicit Output(const thalweg_array& vector)
        : data(static_cast<long long*>(vector.data)), stride(vector.strides[0]), capacity(vector.shape[0]) {}
};

#ifdef __x86_64__
// Takes 64 elements at a time while whole vectors fit, and returns how many it took.
[[gnu::target("avx512f,avx512bw,popcnt")]] long long compress_row(const unsigned char* row, long long length,
                                                                  Output output, long long& count) {
    constexpr long long width = 64;
    constexpr int lanes = 8;
    long long kept = count;
    long long i = 0;
    for (; i + width <= length; i += width) {
        const __m512i bytes = _mm512_loadu_si512(row + i);
        const uint64_t bits = _mm512_test_epi8_mask(bytes, bytes);
        if (bits == 0) continue;
        if (kept + __builtin_popcountll(bits) + lanes > output.capacity) break;
        const __m512i first = _mm512_set_epi64(7, 6, 5, 4, 3, 2, 1, 0) + i;
#pragma GCC unroll 8
        for (int lane = 0; lane < width; lane += lanes) {
            const auto mask = static_cast<__mmask8>(bits >> lane);
            const __m512i positions = first + lane;
            _mm512_storeu_si512(output.data + kept, _mm512_mask_compress_epi64(positions, mask, positions));
            kept += __builtin_popcount(mask);
        }
    }
    count = kept;
    return i;
}
#endif

// Writes each position and keeps it only if its element is true, since a branch would be
// mispredicted. Returns the new count.
long long scan_row(const unsigned char* row, long long length, long long stride, Output output,
                   long long count) {
    const auto step = [&](long long i) {
        output.data[count * output.stride] = i;
        count += row[i * stride] != 0 ? 1 : 0;
    };
    uint64_t word = 0;
    constexpr long long width = sizeof word;
    long long i = 0;
#ifdef __x86_64__
    if (stride == 1 && output.stride == 1 && __builtin_cpu_supports("avx512bw"))
        i = compress_row(row, length, output, count);
#endif
    for (; stride == 1 && i + width <= length && count + width <= output.capacity; i += width) {
        std::memcpy(&word, row + i, width);
        if (word == 0) continue;
#pragma GCC unroll 8
        for (long long lane = 0; lane < width; lane++) step(i + lane);
    }
    for (; i < length && count < output.capacity; i++) step(i);
    return count;
}

long long scan(const thalweg_array* operands, const unsigned char* data, long long axis, long long count) {
    const thalweg_array& mask = operands[0];
    const Output output(operands[axis + 1]);
    if (axis + 1 == mask.rank) return scan_row(data, mask.shape[axis], mask.strides[axis], output, count);
    for (long long i = 0; i < mask.shape[axis] && count < output.capacity; i++) {
        const long long end = scan(operands, data + (i * mask.strides[axis]), axis + 1, count);
        for (; count < end; count++) output.data[count * output.stride] = i;
    }
    return count;
}

}  // namespace

void nonzero(const thalweg_array* operands) noexcept {
    if (operands[0].rank > 0) scan(operands, static_cast<const unsigned char*>(operands[0].data), 0, 0);
}

}  // namespace thalweg::runtime
