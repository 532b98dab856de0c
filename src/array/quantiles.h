// The statistics that rest on an element's rank. Elements are real.
#pragma once

#include "array/reduce.h"

namespace thalweg::array {

// NumPy's methods. Those from Lower on pick one element.
enum class Quantile : uint8_t {
    Linear,
    AveragedInvertedCdf,
    InterpolatedInvertedCdf,
    Hazen,
    Weibull,
    MedianUnbiased,
    NormalUnbiased,
    Midpoint,
    Lower,
    Higher,
    Nearest,
    InvertedCdf,
    ClosestObservation,
};

// NaN where there are no elements, or where one is NaN unless `skips_nan`.
Array median(Context& context, const Array& array, const Axes& axes, bool skips_nan);
// In `type`, at each of the f64 `fractions`, from 0 to 1, whose axes come first in the result. Raises
// IndexError on no elements.
Array quantiles(Context& context, const Array& array, const Axes& axes, const Array& fractions,
                Quantile method, Scalar type, bool skips_nan);

}  // namespace thalweg::array
