// Changes of shape that keep the elements in row-major order, and joining of arrays.
#pragma once

#include "array/array.h"

namespace thalweg::array {

Expr have_one_shape(const Array& a, const Array& b);

// A row-major view that starts at the same element, with strides that the caller vouches for.
Array restride(Context& context, const Array& array, const Exprs& shape, const Exprs& strides);
// A view wherever the strides allow one, and otherwise a copy. One extent may be negative, and then
// takes what the others leave. Raises ValueError.
Array reshape(Context& context, const Array& array, Exprs shape);
// One axis: a view only if the array is dense and row-major.
Array ravel(Context& context, const Array& array);

// Where a reshape of a transpose is a view only for some sizes, and nothing in the finished function
// could tell, makes it always a copy, which fusion can see through.
Function settle_reshapes(Function function);

// Raises ValueError unless the parts agree in every other axis.
Array concatenate(Context& context, const std::vector<Array>& parts, int64_t axis, Scalar type);
// Along a new axis.
Array stack(Context& context, std::vector<Array> parts, int64_t axis, Scalar type);

}  // namespace thalweg::array
