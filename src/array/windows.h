// A window that slides over the axes of [batch, channels, ...], as in convolutions and pooling.
#pragma once

#include "array/elementwise.h"

namespace thalweg::array {

// Along one axis, tap t of result o lies at o * stride + t * dilation - padding.
struct Slide {
    Expr taps;
    int64_t stride = 1;
    Expr padding = 0;  // before the first element; it may be negative
    int64_t dilation = 1;

    Expr position(Expr result, Expr tap) const { return (result * stride) + (tap * dilation) - padding; }
    // From the first tap to the last, both included.
    Expr reach() const { return ((taps - 1) * dilation) + 1; }
};

using Slides = std::vector<Slide>;

// The batch and the channels come before the axes that a window slides along.
constexpr int first_sliding_axis = 2;

Order channels_last(int rank);
Exprs taps_of(const Slides& slides);
// The index of the element that a tap meets, for the result at `at`.
Exprs tapped(Exprs at, const Exprs& tap, const Slides& slides);

// Where a position may lie outside an array: the nearest element, and whether that is the one meant.
struct Clamped {
    Expr element;
    Expr is_inside;
};
Clamped clamped(const Array& array, Exprs at);

// For each member of the combiner's tuple, an array of what `contribution(index, tap)` folds to.
std::vector<Array> fold_taps(Context& context, const Exprs& shape, const Order& order, const Exprs& taps,
                             const std::shared_ptr<const Combiner>& combiner,
                             const std::function<Exprs(const Exprs&, const Exprs&)>& contribution);

}  // namespace thalweg::array
