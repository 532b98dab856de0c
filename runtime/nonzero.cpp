#include "runtime/nonzero.h"

#include <cstdint>
#include <cstring>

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
