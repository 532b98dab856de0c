// Single numbers beside arrays, and NumPy 2's rules for the type that operands meet in.
#pragma once

#include <variant>

#include "array/array.h"

namespace thalweg::array {

struct Number {
    Expr value;  // has no loads
    // A literal of the source language (bool, i64, f64 or c128), which adopts its partner's precision.
    bool weak = false;
    // The same number cast to other types already. A variable whose type varies keeps one register
    // for each type, so that arithmetic on it need not ask which type it has now.
    Exprs casts;

    Scalar type() const { return value.scalar(); }
    // Wraps or rounds, and never fails.
    Expr as(Scalar wanted) const;

    bool operator==(const Number&) const = default;
};

using Operand = std::variant<Number, Array>;
using Operands = std::vector<Operand>;

// bool, then integers, then floats, then complex.
int kind_of(Scalar type);
// "int32", "float64".
std::string dtype_name(Scalar type);
Scalar type_of(const Operand& operand);
bool is_weak(const Operand& operand);

// The smallest type that holds both, or else the nearest one that does not lose their range.
Scalar promote(Scalar a, Scalar b);
Scalar common_type(const Operands& operands);
// Whether a cast stays within its kind or moves up.
bool is_same_kind_cast(Scalar from, Scalar to);

// When an integer of any type lies in the range of `type`.
Expr fits(Expr value, Scalar type);
// Like Number::as(), but a weak integer that does not fit raises OverflowError.
Expr adopt(Context& context, const Number& number, Scalar type);

// A number becomes a new array with no axes.
Array as_array(Context& context, const Operand& operand);
// The other way: an array with no axes is read.
Operand collapse(Context& context, const Array& array);

}  // namespace thalweg::array
