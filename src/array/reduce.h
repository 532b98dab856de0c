// Reductions and running totals along axes.
#pragma once

#include "array/array.h"

namespace thalweg::array {

// For each axis, whether it is reduced.
using Axes = std::vector<bool>;

struct Reduction {
    std::shared_ptr<const Combiner> combiner;
    Exprs initial;  // empty for the combiner's identity
    // The tuple contributed at each index.
    std::function<Exprs(const Exprs&)> contribution;
};

// One array over the kept axes for each member of the tuple.
std::vector<Array> reduce(Context& context, const Exprs& shape, const Order& order, const Axes& axes,
                          const Reduction& reduction);
// The tuple that all the elements reduce to.
Exprs reduce_all(Context& context, const Array& array, const Reduction& reduction);

// How many elements go into each result.
Expr reduced_count(const Array& array, const Axes& axes);
// Puts the reduced axes back, each with one element.
Array restore_axes(const Array& reduced, const Axes& axes);

// Folds the elements, cast to `type`, with Add, Mul, Min, Max, And, Or or Xor. Min and Max raise
// ValueError on no elements. Float sums are regrouped and at least pairwise; products keep order.
Array fold(Context& context, const Array& array, const Axes& axes, Op op, Scalar type);
Array mean(Context& context, const Array& array, const Axes& axes, Scalar type);
// The mean squared distance from the mean, with `correction` taken from the count.
Array variance(Context& context, const Array& array, const Axes& axes, Scalar type, Expr correction);
// The row-major position among the reduced axes of the first Min or Max, or of the first NaN.
Array position_of(Context& context, const Array& array, const Axes& axes, Op op);
// The running Add, Mul, Min or Max along an axis, in order.
Array accumulate(Context& context, const Array& array, int axis, Op op, Scalar type);

}  // namespace thalweg::array
