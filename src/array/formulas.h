// Arithmetic that is more than one IR operation, rounded as NumPy and Python round it.
// Operands have one type, which is never a 16-bit float.
#pragma once

#include "ir/expr.h"

namespace thalweg::array::formulas {

Expr like(Expr model, double value);
Expr is_nan(Expr x);
Expr is_infinite(Expr x);
Expr is_finite(Expr x);
Expr sign_bit(Expr x);

// Add, Sub, Neg, Eq, Ne, Lt, Le, Min and Max, extended to bools and complex numbers. The latter
// are ordered by their real parts, then their imaginary ones.
Expr extended(Op op, const Exprs& x);
// With `fused`, complex numbers round as in NumPy's SIMD loops on a processor with FMA.
Expr multiply(Expr a, Expr b, bool fused);
Expr absolute(Expr x, bool fused);
// NumPy scales a complex quotient by a reciprocal, where Python divides.
Expr divide(Expr a, Expr b, bool by_reciprocal = true);
Expr reciprocal(Expr x);
Expr floor_divide(Expr a, Expr b);
Expr remainder(Expr a, Expr b);
// Integer exponents are not negative.
Expr power(Expr base, Expr exponent);
// A complex one is written on the parts, which have vector functions.
Expr exponential(Expr x);
Expr sign(Expr x);
Expr conjugate(Expr x);
Expr log_add_exp(Expr a, Expr b);

}  // namespace thalweg::array::formulas
