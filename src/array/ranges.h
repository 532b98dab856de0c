// Evenly spaced values, rounded as NumPy rounds them.
#pragma once

#include "array/number.h"

namespace thalweg::array {

Array arange(Context& context, const Number& start, const Number& stop, const Number& step,
             std::optional<Scalar> dtype);
Array linspace(Context& context, const Number& start, const Number& stop, Expr count, bool endpoint,
               std::optional<Scalar> dtype);

}  // namespace thalweg::array
