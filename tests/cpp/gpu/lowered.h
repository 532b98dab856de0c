// Runs in the interpreter what a GPU target makes of a program, with blocks so small that short inputs fill
// several.
#pragma once

#include <string>
#include <vector>

#include "support/harness.h"

namespace thalweg::harness {

// Expects the lowered program to agree with the original at each size. Returns the remarks, one on each line.
std::string interpret_lowered(const Program& program, const std::vector<Scalars>& sizes,
                              const Trials& trials = {.count = 1}, bool optimise = false);

}  // namespace thalweg::harness
