// Which bytes arrays occupy, and so which of a buffer's need to be copied.
#pragma once

#include "runtime/device/backend.h"

namespace thalweg::device {

// From an array's lowest byte to its highest. An empty array has no bytes.
struct Span {
    char* start = nullptr;
    size_t bytes = 0;

    char* end() const { return start + bytes; }
    bool holds(const void* address) const {
        return reinterpret_cast<uintptr_t>(address) - reinterpret_cast<uintptr_t>(start) < bytes;
    }
    bool operator==(const Span&) const = default;
};

Span span_of(const thalweg_array& array, size_t element_size);
// Whether every byte of the span belongs to an element of the array.
bool fills(const thalweg_array& array, size_t element_size, const Span& span);

// An array that is not empty, with its axes turned to run upward.
struct View {
    struct Axis {
        size_t extent;
        size_t stride;  // in bytes
    };

    View(const thalweg_array& array, size_t element_size);

    Span span;
    size_t element_size;
    std::vector<Axis> axes;
};

// What is copied in one step.
struct Piece {
    size_t offset;  // in the buffer
    size_t packed;  // with all pieces end to end
    Rows rows;
};

struct Layout {
    std::vector<Piece> pieces;
    size_t bytes = 0;  // in all pieces
    // A power of two up to 8. Each run of this many bytes lies in one element, or in none.
    size_t grain = 1;
};

// Covers the views, or all of the span if there are none. Wide gaps are left out if `may_skip`.
Layout layout_of(const Span& span, const std::vector<View>& views, bool may_skip);

}  // namespace thalweg::device
