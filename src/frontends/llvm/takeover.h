// Decides which of a function's loops Thalweg takes over, tells the user, and does it.
#pragma once

#include <llvm/IR/PassManager.h>

namespace thalweg::c {

// `is_before_link` says that the function will be optimised again, with its callers in other files.
// Returns whether it changed the function.
bool take_over_loops(llvm::Function& function, llvm::FunctionAnalysisManager& analyses, bool is_before_link);

}  // namespace thalweg::c
