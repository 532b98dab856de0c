// The combiner of argmin and argmax.
#pragma once

#include "ir/program.h"

namespace thalweg {

// Whether `a` is strictly the better for Min or Max, where a NaN beats any number.
Expr beats(Op op, Expr a, Expr b);
// Over (value, i64 position). Of equal values it keeps the lowest position.
std::shared_ptr<const Combiner> position_combiner(Op op, Scalar type);

}  // namespace thalweg
