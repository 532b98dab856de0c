#include "runtime/device/layout.h"

#include <algorithm>
#include <cstdlib>
#include <numeric>

namespace thalweg::device {
namespace {

// The host works on one piece while the next is on its way.
constexpr size_t piece_bytes = size_t{16} << 20;
// Drivers copy row by row, at a cost for each, and count the pitch in an int.
constexpr size_t least_pitch = 1024;
constexpr size_t most_pitch = INT32_MAX;

// If the span is cut into rows of this pitch, how far into them the views reach.
size_t width_at(size_t pitch, const Span& span, const std::vector<View>& views) {
    size_t width = 0;
    for (const View& view : views) {
        size_t reach = ((view.span.start - span.start) % pitch) + view.element_size;
        for (const auto& [extent, stride] : view.axes) reach += (extent - 1) * (stride % pitch);
        width = std::max(width, reach);
    }
    return width;
}

// All rows but the last, which the span may cut short. There are none if gaps are not worth skipping.
Rows sparsest_rows(const Span& span, const std::vector<View>& views) {
    Rows best{.count = 0};
    size_t least = span.bytes / 4;
    for (const View& view : views) {
        for (const auto& [extent, pitch] : view.axes) {
            if (pitch < least_pitch || pitch > most_pitch) continue;
            const Rows rows{width_at(pitch, span, views), (span.bytes - 1) / pitch, pitch};
            if (rows.width > pitch || rows.bytes() >= least) continue;
            best = rows;
            least = rows.bytes();
        }
    }
    return best;
}

size_t grain_of(const Span& span, const std::vector<View>& views) {
    size_t grain = std::gcd(size_t{8}, span.bytes);
    for (const View& view : views)
        grain =
            std::gcd(std::gcd(grain, view.element_size), static_cast<size_t>(view.span.start - span.start));
    return grain;
}

}  // namespace

Span span_of(const thalweg_array& array, size_t element_size) {
    long long lowest = 0;
    long long highest = 0;
    for (long long axis = 0; axis < array.rank; axis++) {
        if (array.shape[axis] <= 0) return {};
    }
    for (long long axis = 0; axis < array.rank; axis++)
        (array.strides[axis] < 0 ? lowest : highest) += (array.shape[axis] - 1) * array.strides[axis];
    return {static_cast<char*>(array.data) + (lowest * static_cast<long long>(element_size)),
            (highest - lowest + 1) * element_size};
}

bool fills(const thalweg_array& array, size_t element_size, const Span& span) {
    if (span_of(array, element_size) != span) return false;
    // Each round looks for the axis that steps over the elements that are known to be adjacent.
    long long adjacent = 1;
    for (long long round = 0; round < array.rank; round++) {
        for (long long axis = 0; axis < array.rank; axis++) {
            if (std::abs(array.strides[axis]) == adjacent) adjacent *= array.shape[axis];
        }
    }
    return adjacent * element_size == span.bytes;
}

View::View(const thalweg_array& array, size_t size) : span(span_of(array, size)), element_size(size) {
    for (long long axis = 0; axis < array.rank; axis++) {
        if (array.shape[axis] > 1)
            axes.push_back({static_cast<size_t>(array.shape[axis]), std::abs(array.strides[axis]) * size});
    }
}

Layout layout_of(const Span& span, const std::vector<View>& views, bool may_skip) {
    Layout layout{.grain = grain_of(span, views)};
    const auto add = [&](size_t offset, const Rows& rows) {
        layout.pieces.push_back({offset, layout.bytes, rows});
        layout.bytes += rows.bytes();
    };
    const Rows rows = may_skip ? sparsest_rows(span, views) : Rows{.count = 0};
    for (size_t row = 0; row < rows.count;) {
        const size_t count = std::clamp(piece_bytes / rows.width, size_t{1}, rows.count - row);
        add(row * rows.pitch, {rows.width, count, rows.pitch});
        row += count;
    }
    for (size_t offset = rows.count * rows.pitch; offset < span.bytes; offset += piece_bytes)
        add(offset, {std::min(piece_bytes, span.bytes - offset)});
    return layout;
}

}  // namespace thalweg::device
