// What a binary ufunc does along an axis. Elements are cast to `type`, which the ufunc takes and gives.
#pragma once

#include "array/reduce.h"
#include "array/ufuncs.h"

namespace thalweg::array {

// Raises ValueError where it needs an identity that the ufunc lacks, or one order for several axes.
Array reduce_with(Context& context, const Ufunc& ufunc, const Array& array, const Axes& axes, Scalar type,
                  const Terms& terms = {});
Array accumulate_with(Context& context, const Ufunc& ufunc, const Array& array, int axis, Scalar type);
// Reduces from each of the i64 `starts` to the next, and over one element at least. Raises IndexError.
Array reduce_segments(Context& context, const Ufunc& ufunc, const Array& array, const Array& starts, int axis,
                      Scalar type);

}  // namespace thalweg::array
