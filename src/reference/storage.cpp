#include "reference/storage.h"

#include <fmt/format.h>

#include <algorithm>

namespace thalweg::reference {

bool AddressRange::meets(const AddressRange& other) const {
    return std::max(begin, other.begin) < std::min(end, other.end);
}

bool Storage::is_empty() const {
    return std::ranges::find(shape, 0) != shape.end();
}

AddressRange Storage::range() const {
    if (is_empty() || data == nullptr) return {data, data};
    const int64_t size = size_of(container->type.scalar);
    AddressRange range{data, data + size};
    for (size_t axis = 0; axis < shape.size(); axis++) {
        const int64_t reach = (shape[axis] - 1) * strides[axis] * size;
        (reach < 0 ? range.begin : range.end) += reach;
    }
    return range;
}

std::optional<size_t> Storage::dense_bytes(size_t limit) const {
    if (is_empty()) return 0;
    size_t bytes = size_of(container->type.scalar);
    std::vector<std::pair<int64_t, int64_t>> axes;
    for (size_t axis = 0; axis < shape.size(); axis++) {
        if (__builtin_mul_overflow(bytes, shape[axis], &bytes) || bytes > limit) return std::nullopt;
        if (shape[axis] > 1) axes.emplace_back(strides[axis], shape[axis]);
    }
    std::ranges::sort(axes);
    int64_t expected = 1;
    for (const auto& [stride, extent] : axes) {
        if (stride != expected)
            throw Violation(container->name, "is declared with strides that are not dense");
        expected *= extent;
    }
    return bytes;
}

std::shared_ptr<const Allocation> Storage::allocation() const {
    auto alive = memory.lock();
    if (!alive) throw Violation(container->name, "refers to dead memory, or to an empty slot");
    return alive;
}

char* Storage::element(std::span<const int64_t> subscripts) const {
    __int128 offset = 0;
    for (size_t axis = 0; axis < shape.size(); axis++) {
        if (subscripts[axis] < 0 || subscripts[axis] >= shape[axis]) {
            throw Violation(container->name,
                            fmt::format("has shape [{}], so [{}] is out of bounds", fmt::join(shape, ", "),
                                        fmt::join(subscripts, ", ")));
        }
        offset += __int128{subscripts[axis]} * strides[axis];
    }
    const int size = size_of(container->type.scalar);
    const AddressRange whole = allocation()->range;
    offset *= size;
    if (offset < whole.begin - data || offset + size > whole.end - data) {
        throw Violation(container->name, "reaches outside the memory that it views");
    }
    return data + static_cast<int64_t>(offset);
}

}  // namespace thalweg::reference
