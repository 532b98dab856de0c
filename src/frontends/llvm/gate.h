// Puts generated code in front of the loops that it stands for:
//
//     if (sizes allow && there is enough work && entry(...)) take its results; else the loops as written
//
// The first two tests are inlined, so that short loops lose next to nothing.
#pragma once

#include "frontends/llvm/entry.h"

namespace thalweg::c {

// Regions share no blocks, unless one lies inside a loop of an earlier one.
void install(std::vector<Replacement>& replacements, llvm::Function& host, const Machine& machine);

}  // namespace thalweg::c
