// Sorting, and the statistics that rest on it. Elements are real and not 16-bit floats. NaN sorts last.
#pragma once

#include "array/reduce.h"

namespace thalweg::array {

// A new array. Only with `stable` do zeros of both signs, and NaNs, keep their order.
Array sort(Context& context, const Array& array, int axis, bool stable);
// The positions along the axis that sort it. Equal elements keep their order.
Array argsort(Context& context, const Array& array, int axis);

// NaN where there are no elements, or where one is NaN unless `skips_nan`.
Array median(Context& context, const Array& array, const Axes& axes, bool skips_nan);
// Interpolates in `type` at each of the f64 `fractions`, from 0 to 1, whose axes come first in the
// result. Raises IndexError on no elements.
Array quantiles(Context& context, const Array& array, const Axes& axes, const Array& fractions, Scalar type,
                bool skips_nan);

// Where each run of equal elements begins in a sorted vector. All NaNs are one run.
Array starts_of_runs(Context& context, const Array& sorted);

}  // namespace thalweg::array
