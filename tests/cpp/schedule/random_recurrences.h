// Random sweeps, tables, factorisations and chains, in the shapes that the strategies for recurrences look
// for, and often spoilt by an offset or a stray access.
#pragma once

#include <string>

#include "schedule/draft.h"
#include "support/dice.h"

namespace thalweg::harness {

// Statements for the function of random_nest(), with elements of this type. Names are numbered from `count`.
std::string random_recurrence(Dice& dice, const std::string& type, int& count);
// Applies one of the primitives for recurrences at the loop `index`, with random arguments.
void random_recurrence_step(schedule::Draft& draft, Dice& dice, Expr index);

}  // namespace thalweg::harness
