// Where a container's elements lie in the array that owns its memory, once sizes are known.
#pragma once

#include <optional>

#include "blocks/boxes.h"

namespace thalweg::blocks {

// Strides and the offset count elements.
struct Layout {
    Integers shape;
    Integers strides;
    int64_t offset = 0;

    bool operator==(const Layout&) const = default;
};

// Element `at` of a view is the owner's element origin + the sum of at[i] * steps[i] along axes[i].
struct AxisMap {
    Integers origin;
    Integers axes;  // -1 for one that goes nowhere
    Integers steps;

    bool operator==(const AxisMap&) const = default;
};

AxisMap identity_map(size_t rank);
// Nothing if an axis of the view runs along several of the owner's, as after most reshapes.
std::optional<AxisMap> map_axes(const Layout& view, const Layout& owner);

}  // namespace thalweg::blocks
