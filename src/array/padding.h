// np.pad.
#pragma once

#include "array/array.h"

namespace thalweg::array {

enum class Padding : uint8_t {
    Constant,
    Empty,
    Edge,
    Reflect,
    Symmetric,
    Wrap,
    Ramp,
    Maximum,
    Minimum,
    Mean,
    Median,
};

// What goes before and after one axis.
struct Margins {
    std::array<Expr, 2> widths;   // not negative
    std::array<Expr, 2> values;   // for Constant, of the array's type; for Ramp, the f64 at the far end
    std::array<Expr, 2> lengths;  // for a statistic, how many elements it is of; null for all
};

// With `is_odd`, a mirror image is also turned about the edge's value. Raises ValueError if an empty
// axis would have to be repeated.
Array pad(Context& context, const Array& array, const std::vector<Margins>& margins, Padding mode,
          bool is_odd);

}  // namespace thalweg::array
