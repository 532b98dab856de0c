// Operations that look at an element's neighbours.
#pragma once

#include "array/array.h"

namespace thalweg::array {

// A read-only view in which each of `axes` runs over the windows that fit, and a new last axis within them.
Array sliding_windows(Context& context, const Array& array, const std::vector<int>& axes,
                      const Exprs& widths);

// `count` elements from `start` of the full convolution of two vectors of one type, neither empty. They
// include all those for which the shorter lies inside the longer.
Array convolve(Context& context, const Array& first, const Array& second, Expr start, Expr count);

// np.interp on f64, with at least one point. The values, `left` and `right` may be c128 instead.
Array interpolate(Context& context, const Array& at, const Array& points, const Array& values, Expr left,
                  Expr right);

}  // namespace thalweg::array
