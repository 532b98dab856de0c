// Random arithmetic whose value the IR fully specifies.
#pragma once

#include <functional>

#include "ir/expr.h"
#include "support/dice.h"

namespace thalweg::harness {

// Gives an operand of any type; the one that it is passed is preferred.
using Leaves = std::function<Expr(Scalar)>;

Expr random_value(Dice& dice, Scalar type, int depth, const Leaves& leaves);
// A cast that avoids the cases which the IR leaves open.
Expr safe_cast(Scalar type, Expr value);
// A float becomes a small whole number other than -0.0, so that sums of products are exact.
Expr tame(Expr value);

}  // namespace thalweg::harness
