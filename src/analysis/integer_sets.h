// Exact tests on systems of integer constraints, by isl.
#pragma once

#include <optional>

#include "analysis/facts.h"

namespace thalweg {

// Whether the conditions may all hold at once, or nothing if the solver ran out of its quota. Terms
// that are not affine, or that may wrap, become unknowns bounded by `facts`, so false is a proof.
// The conditions have no loads.
std::optional<bool> is_satisfiable(const Exprs& conditions, const Facts& facts);

}  // namespace thalweg
