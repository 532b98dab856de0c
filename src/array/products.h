// Matrix and vector products. The operands may have any types; both are cast to `type`.
#pragma once

#include "array/array.h"

namespace thalweg::array {

// Emits a register that sums `term` over a shape, in the form that the scheduler knows as a contraction.
Expr sum_of_products(Builder& b, const Exprs& depth, const std::function<Expr(const Exprs&)>& term);
// Of two matrices of one type, or stacks of them, whose extents are known to agree.
Array matrix_product(Context& context, const Array& left, const Array& right);
// The @ operator: vectors, matrices and broadcast stacks of matrices. Raises ValueError.
Array matmul(Context& context, const Array& left, const Array& right, Scalar type);
// Sums over the last axis of `left` and the last but one of `right`, keeping all the others.
Array dot(Context& context, const Array& left, const Array& right, Scalar type);

}  // namespace thalweg::array
