// Rewrites expressions into the few forms that C spells directly.
#pragma once

#include <functional>

#include "ir/program.h"

namespace thalweg::codegen {

// In the result:
//  - a load from memory has one subscript, its offset, and a bool is loaded as u8;
//  - a load from a register has no mask;
//  - shift counts are in range, and the only cast of a float to an integer is from f64 to i64;
//  - casts join only real numbers, a half only with f32 and f64, and a bool only as a scalar source;
//  - complex numbers are only loaded, built, taken apart or given to functions;
//  - vectors of bools are neither compared nor selected;
//  - Min and Max take only vectors, and give their second operand if either is a NaN;
//  - there is no Abs of an integer.
// These rules are not idempotent, so each expression goes through once.
class Legaliser {
public:
    using Lookup = std::function<const Container&(Name)>;

    explicit Legaliser(Lookup lookup) : lookup_(std::move(lookup)) {}

    Expr value(Expr expr);
    // The place that a store writes, and what must be written there.
    std::pair<Expr, Expr> store(Expr target, Expr value);

private:
    Expr place(Expr load);

    Lookup lookup_;
    ExprMap done_;
};

// The value of a bool or integer constant, or of a broadcast of one.
std::optional<int64_t> uniform_integer(Expr expr);

}  // namespace thalweg::codegen
