// exp on vectors, as a formula. libmvec's takes about twice as long, makes its caller spill every vector
// register, and goes lane by lane as soon as one result underflows, which Gaussians and softmax do all the
// time.
#pragma once

#include "ir/expr.h"

namespace thalweg::cpu {

// Within 2 ulp for any f32 or f64, on a processor with fused multiply-add.
Expr exponential(Expr x);

}  // namespace thalweg::cpu
