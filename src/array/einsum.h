// Sums of products in Einstein's notation.
#pragma once

#include "array/array.h"

namespace thalweg::array {

// One nest over all the letters; or, `by_pairs`, one for each pair of operands that sums over some. With one
// operand and nothing to sum, the result is a view. Raises ValueError.
Array einsum(Context& context, const std::string& notation, const std::vector<Array>& operands, Scalar type,
             bool by_pairs);

}  // namespace thalweg::array
