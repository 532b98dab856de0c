// Elementary functions on vectors, as formulas for a processor with fused multiply-add. libmvec's take about
// twice as long, make their caller spill every vector register, and go lane by lane as soon as one result
// underflows, which Gaussians and softmax do all the time.
#pragma once

#include "ir/expr.h"

namespace thalweg::cpu {

// Whether it is Exp, Log, Pow or Tanh, of f32 or f64.
bool is_written_out(Op op, Scalar type);
// Within 2 ulp, or 3 for Tanh, special values included. A power that is a float comes out exactly.
Expr written_out(Op op, const Exprs& x);

}  // namespace thalweg::cpu
