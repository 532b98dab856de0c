// What the primitives that change the order of loops share.
#pragma once

#include "schedule/primitives.h"

namespace thalweg::schedule {

// Gives `outer` and `inner`, which are about to change places, their new bounds.
void exchange_bounds(Loop& outer, Loop& inner, Facts& facts);

// steps.cpp
Edit run_in_steps;

}  // namespace thalweg::schedule
