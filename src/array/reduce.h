// Reductions and running totals along axes.
#pragma once

#include "array/elementwise.h"

namespace thalweg::array {

// For each axis, whether it is reduced.
using Axes = std::vector<bool>;

struct Reduction {
    std::shared_ptr<const Combiner> combiner;
    Exprs initial;  // empty for the combiner's identity
    // The tuple contributed at each index.
    std::function<Exprs(const Exprs&)> contribution;
};

// What goes into a reduction.
struct Terms {
    Formula chosen;  // whether the element at an index counts; null for all
    Expr initial;    // of the reduction's type; null for none

    Expr or_else(const Exprs& indices, Expr element, Expr neutral) const {
        return chosen ? select(chosen(indices), element, neutral) : element;
    }
};

// The extents or indices of the axes that are kept, or else of those that are `reduced`.
Exprs kept(const Exprs& all, const Axes& axes, bool reduced = false);
Order kept_order(const Order& order, const Axes& axes);
// Nests a loop for each axis: a serial one for those in `serial`, and a map for the rest.
void for_each_index(Builder& b, const Exprs& shape, const Order& order, const Axes& serial,
                    const std::function<void(const Exprs&)>& body);

// One array over the kept axes for each member of the tuple.
std::vector<Array> reduce(Context& context, const Exprs& shape, const Order& order, const Axes& axes,
                          const Reduction& reduction);
// The tuple that all the elements reduce to.
Exprs reduce_all(Context& context, const Array& array, const Reduction& reduction);

// How many elements go into each result.
Expr reduced_count(const Array& array, const Axes& axes);
// Puts the reduced axes back, each with one element.
Array restore_axes(const Array& reduced, const Axes& axes);

// Folds the elements, cast to `type`, with Add, Mul, Min, Max, And, Or or Xor. Min and Max take real
// numbers, and raise ValueError on no terms. Float sums are regrouped and at least pairwise; products
// keep order.
Array fold(Context& context, const Array& array, const Axes& axes, Op op, Scalar type,
           const Terms& terms = {});
// How many of the elements are chosen, for each result.
Array count_chosen(Context& context, const Array& array, const Axes& axes, const Formula& chosen);
Array mean(Context& context, const Array& array, const Axes& axes, Scalar type, const Formula& chosen = {});
// The mean squared distance from `centre`, which broadcasts to the array, with `correction` taken from
// the count.
Array variance(Context& context, const Array& array, const Axes& axes, const Array& centre, Scalar type,
               Expr correction, const Formula& chosen = {});
// The row-major position among the reduced axes of the first Min or Max, or of the first NaN.
Array position_of(Context& context, const Array& array, const Axes& axes, Op op);
// The running results of fold() along an axis, in order.
Array accumulate(Context& context, const Array& array, int axis, Op op, Scalar type);

}  // namespace thalweg::array
