// The strategies for linear algebra in scalar loops, and what they share.
#pragma once

#include "targets/cpu/strategies/strategies.h"

namespace thalweg::cpu {

// preparation.cpp
Strategy peel_first_rows, privatise_parameters;
// solves.cpp
Strategy block_substitutions;
// panels.cpp
Strategy block_panels;
// ordered_sums.cpp
Strategy run_ordered_sums;

// Gives an axis for the loop's iterations to one value that its first `count` statements hand to the others,
// and that would keep `distribute` from parting them. Returns whether there was one.
bool expand_shared(schedule::Draft& draft, Expr loop, ptrdiff_t count);

}  // namespace thalweg::cpu
