// The largest or the mean element of each window, and the gradients of those. Elements are f32 or f64.
#pragma once

#include "array/windows.h"

namespace thalweg::array {

Array max_pool(Context& context, const Array& input, const Slides& slides, const Exprs& shape);
// The row-major position in its channel of each window's first largest element, or of its last NaN.
Array max_pool_positions(Context& context, const Array& input, const Slides& slides, const Exprs& shape);
// The sum of each window's elements.
Array sum_pool(Context& context, const Array& input, const Slides& slides, const Exprs& shape);
// The mean over windows that cover the input evenly, and overlap where its extent is no multiple.
Array adaptive_mean_pool(Context& context, const Array& input, const Exprs& shape);

// For each element of the input, the sum of `gradient` over the windows that it lies in. With `positions`,
// only over those that chose it.
Array spread_over_windows(Context& context, const Array& gradient, const Slides& slides, const Exprs& shape,
                          const Array* positions);

}  // namespace thalweg::array
