// Operations that treat each element alone. Each fills a fresh array; fusion removes most of them.
#pragma once

#include "array/array.h"

namespace thalweg::array {

// A pure function of indices or elements: it emits nothing.
using Formula = std::function<Expr(const Exprs&)>;

// A new array whose element at each index is given by the formula.
Array generate(Context& context, const Exprs& shape, const Order& order, const Formula& element);
// The memory order that follows the operands' own, which have one shape. Row-major wins conflicts.
Order common_order(const std::vector<Array>& operands, int rank);
// The formula on the elements of the operands, broadcast together.
Array map(Context& context, const std::vector<Array>& operands, const Formula& formula);
Array copy(Context& context, const Array& array, Scalar type, const Order& order);
inline Array copy(Context& context, const Array& array) {
    return copy(context, array, array.type(), array.order);
}

// Raises ValueError on a read-only array. Call it before any write to an existing one.
void prepare_write(Context& context, const Array& target);
// `source` as it is now, for reading while `target` is written, in the given shape. Surplus leading
// axes of one element are dropped.
Array assignable(Context& context, const Array& source, const Array& target, const Exprs& shape);
void fill(Context& context, const Array& target, Expr value);
// Broadcasts and casts. The source is read in full before anything is written.
void assign(Context& context, const Array& target, const Array& source);

}  // namespace thalweg::array
