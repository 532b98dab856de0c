// Sorting. NaN sorts last, and complex numbers go by their real parts first.
#pragma once

#include "array/reduce.h"

namespace thalweg::array {

// A new array. Only with `stable` do zeros of both signs, and NaNs, keep their order.
Array sort(Context& context, const Array& array, int axis, bool stable);
// The positions along the axis that sort it. Equal elements keep their order.
Array argsort(Context& context, const Array& array, int axis);
// The same by several keys of one shape, of which the last decides first.
Array lexsort(Context& context, const std::vector<Array>& keys, int axis);
// The positions in the order of one more key, and in their own where that ties.
Array sort_again(Context& context, const Array& positions, const Array& key, int axis);

// Like a sort at the `ranks`, a vector of i64 positions in range. Between them the order is open.
Array partition(Context& context, const Array& array, int axis, const Array& ranks);
Array argpartition(Context& context, const Array& array, int axis, const Array& ranks);

// Where each run of equal elements begins in a sorted vector.
Array starts_of_runs(Context& context, const Array& sorted, bool equal_nan);

}  // namespace thalweg::array
