#include "blocks/places.h"

#include <algorithm>
#include <cstdlib>

namespace thalweg::blocks {

AxisMap identity_map(size_t rank) {
    AxisMap map{Integers(rank), {}, Integers(rank, 1)};
    for (size_t axis = 0; axis < rank; axis++) map.axes.push_back(static_cast<int64_t>(axis));
    return map;
}

std::optional<AxisMap> map_axes(const Layout& view, const Layout& owner) {
    if (view == owner) return identity_map(owner.shape.size());
    AxisMap map{Integers(owner.shape.size()), Integers(view.shape.size(), -1), Integers(view.shape.size())};
    if (is_empty(box_of(view.shape))) return map;
    Integers order;  // of the owner's axes that go somewhere, slowest first
    for (int64_t axis = 0; axis < std::ssize(owner.shape); axis++) {
        if (owner.shape[axis] > 1) order.push_back(axis);
    }
    std::ranges::stable_sort(order, std::greater(), [&](int64_t axis) { return owner.strides[axis]; });
    int64_t rest = view.offset;
    for (const int64_t axis : order) {
        if (owner.strides[axis] <= 0) return std::nullopt;
        map.origin[axis] = rest / owner.strides[axis];
        rest %= owner.strides[axis];
    }
    if (rest != 0) return std::nullopt;
    Box reach;
    for (const int64_t start : map.origin) reach.push_back({start, start + 1});
    for (size_t i = 0; i < view.shape.size(); i++) {
        const int64_t stride = view.strides[i];
        if (view.shape[i] == 1 || stride == 0) continue;
        const auto axis =
            std::ranges::find_if(order, [&](int64_t a) { return owner.strides[a] <= std::abs(stride); });
        if (axis == order.end() || stride % owner.strides[*axis] != 0) return std::nullopt;
        map.axes[i] = *axis;
        map.steps[i] = stride / owner.strides[*axis];
        (stride < 0 ? reach[*axis].begin : reach[*axis].end) += map.steps[i] * (view.shape[i] - 1);
    }
    return is_inside(reach, box_of(owner.shape)) ? std::optional(map) : std::nullopt;
}

}  // namespace thalweg::blocks
