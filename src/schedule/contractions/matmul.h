// What the statements before a matmul say about its operands.
#pragma once

#include "schedule/site.h"

namespace thalweg::schedule {

// Whether the two are the same elements, with the axes swapped.
bool is_transpose(const Container& left, const Container& right, const Site& site);

// The formula for an element of an operand of the node at the site, if the operand is a temporary that is
// cheap to compute and has no other use. Otherwise the element itself.
Expr formula_for(Expr element, const Site& site);

}  // namespace thalweg::schedule
