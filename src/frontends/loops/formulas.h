// Functions of LLVM's and of the C library's that the IR has no operation for.
#pragma once

#include "ir/expr.h"

namespace thalweg::c {

// The integers are unsigned, and the results have their type.
Expr count_ones(Expr bits);
Expr count_leading_zeros(Expr bits);
Expr count_trailing_zeros(Expr bits);
Expr swap_bytes(Expr bits);

// Halves go away from zero.
Expr round_half_away(Expr x);
// (a + bi)(c + di) as C's Annex G has it, which recovers infinities from a product that is all NaN.
Expr careful_complex_product(Expr a, Expr b, Expr c, Expr d);

}  // namespace thalweg::c
