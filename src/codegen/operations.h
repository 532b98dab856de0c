// How C spells constants and legal operations (see legalise.h).
#pragma once

#include <string>
#include <vector>

#include "codegen/prelude.h"
#include "ir/expr.h"

namespace thalweg::codegen {

std::string spell_constant(Prelude& prelude, const Constant& value);
// `operands` are C expressions for those of `expr`. Each is used once, and the result needs no
// parentheses around it.
std::string spell_operation(Prelude& prelude, Expr expr, const std::vector<std::string>& operands);
// A call of the helper function for this operation and its types, whose parameters are a, b and c.
std::string spell_call(Prelude& prelude, Expr expr, const std::vector<std::string>& x,
                       const std::function<std::string()>& body, bool inlined = true);
// A conversion between two vectors of real numbers.
std::string spell_conversion(Prelude& prelude, Type from, Scalar to, const std::string& value);

}  // namespace thalweg::codegen
