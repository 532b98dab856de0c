// How C spells vectors of bools. A dialect keeps one either as the bits of an unsigned integer, or as
// flags: a vector of integers that are 0 or -1.
#pragma once

#include <functional>
#include <string>

#include "codegen/prelude.h"
#include "ir/expr.h"

namespace thalweg::codegen {

// Between a mask and flags of any width.
std::string spell_flags(Prelude& prelude, Type flags, const std::string& mask);
std::string spell_mask(Prelude& prelude, Type flags, const std::string& value);

std::string spell_comparison(Prelude& prelude, Op op, Type type, const std::string& a, const std::string& b);
std::string spell_select(Prelude& prelude, Type type, const std::string& mask, const std::string& then,
                         const std::string& otherwise);
std::string spell_not(Prelude& prelude, int lanes, const std::string& mask);
std::string spell_everywhere(Prelude& prelude, int lanes, const std::string& condition);
std::string spell_lane(Prelude& prelude, int lanes, const std::string& mask, const std::string& lane);
std::string spell_any(Prelude& prelude, int lanes, const std::string& mask);

// The lanes `source(0)`, `source(1)` ... of two vectors of any type but complex, laid end to end.
std::string spell_shuffle(Prelude& prelude, Type from, const std::string& a, const std::string& b, int lanes,
                          const std::function<int64_t(int)>& source);

// The mask whose lanes `expr` joins by Or, half against half, or null. That is how the IR asks for any lane.
Expr folded_mask(Expr expr);

}  // namespace thalweg::codegen
