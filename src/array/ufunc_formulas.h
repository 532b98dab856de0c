// The formulas that only ufuncs need. As in formulas.h, operands have one type, which is no 16-bit float
// unless a function says so.
#pragma once

#include "ir/builder.h"

namespace thalweg::array::formulas {

// These two take 16-bit floats too.
Expr next_after(Expr x, Expr toward);
Expr spacing(Expr x);
// x * 2^exponent for an i64 exponent, rounded once.
Expr scale(Expr x, Expr exponent);
// x = fraction * 2^exponent, with the fraction's magnitude in [0.5, 1). The exponent is an i32.
Expr binary_fraction(Expr x);
Expr binary_exponent(Expr x);
Expr fractional_part(Expr x);
// The set bits of an integer's magnitude, as a u8.
Expr count_bits(Expr x);
Expr log2_add_exp2(Expr a, Expr b);
// Sign, Exp2, Expm1, Log2 and Log1p, extended to complex numbers.
Expr direction(Expr x);
Expr elementary(Op op, Expr x);
// The modified Bessel function of the first kind and order 0.
Expr bessel_i0(Expr x);

// These emit a loop.
Expr common_divisor(Builder& b, Expr x, Expr y);
Expr common_multiple(Builder& b, Expr x, Expr y);

}  // namespace thalweg::array::formulas
