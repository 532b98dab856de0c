// Random passes over a matrix, factorisations, solves and nests that share scratch, often spoilt by a stray
// access.
#pragma once

#include <string>

#include "schedule/draft.h"
#include "support/dice.h"

namespace thalweg::harness {

// Statements for the function of random_nest(), with elements of this type. Names are numbered from `count`.
std::string random_algebra(Dice& dice, const std::string& type, int& count);
// Applies some of the primitives for those at the loop `index`, with random arguments.
void random_algebra_step(schedule::Draft& draft, Dice& dice, Expr index);

}  // namespace thalweg::harness
