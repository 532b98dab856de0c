// What a rewrite must know before it writes a copy back to a parameter. It may write only the elements that
// the source does: all of a box that the source sweeps, and otherwise those whose copy has changed since it
// was taken. The parameter itself cannot show that, as another thread may own the element.
#pragma once

#include "analysis/bounds.h"

namespace thalweg {

// Whether the two scalars differ in any bit.
Expr differs(Expr a, Expr b);

// A condition under which the memlet touches every element of the box, unless something leaves early; or
// null.
Expr sweeps_box(const Memlet& memlet, const Effects& effects, const Container& container,
                const std::vector<Span>& box, Facts& facts);

}  // namespace thalweg
