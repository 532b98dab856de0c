// Random loops over pivots, tables of intervals, repeated in-place sweeps and rows that share scratch, often
// spoilt by an offset.
#pragma once

#include <string>

#include "schedule/draft.h"
#include "support/dice.h"

namespace thalweg::harness {

// One nest for the function of random_nest(), with elements of this type. Names are numbered from `count`.
std::string random_table(Dice& dice, const std::string& type, int& count);
// Applies whichever of the primitives for tables fits the loop `index`, with random sizes.
void random_table_step(schedule::Draft& draft, Dice& dice, Expr index);

}  // namespace thalweg::harness
