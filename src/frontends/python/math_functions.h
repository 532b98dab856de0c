// What the definitions of `math`, `cmath` and `scipy.special` share.
#pragma once

#include "frontends/python/functions.h"

namespace thalweg::python {

// The value as `math` takes it.
Expr to_float(Translator& translator, const Value& value);
// Raises ValueError where the condition holds.
void check_domain(Translator& translator, Expr outside);
// Raises OverflowError if the value is infinite although the operands `are_finite`.
Expr without_overflow(Translator& translator, Expr value, Expr are_finite);
// math.isclose, given the magnitudes of the operands and of their difference.
Expr is_within_tolerance(const Invocation& call, Expr first, Expr second, Expr gap);
// math.comb, or with `is_ordered` math.perm, of numbers that are not negative.
Expr count_choices(Translator& translator, Expr n, Expr k, bool is_ordered);
// Of a number that is not negative.
Expr whole_factorial(Translator& translator, Expr n);

Definitions math_integers();
Definitions math_sums();
Definitions cmath_functions();

}  // namespace thalweg::python
