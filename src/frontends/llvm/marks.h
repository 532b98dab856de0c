// A file's flags belong to its loops, wherever inlining and link-time optimisation take them. So they are
// written on each function and each loop before anything is inlined.
#pragma once

#include <vector>

#include "frontends/llvm/options.h"

namespace llvm {
class Function;
class Loop;
class Module;
}  // namespace llvm

namespace thalweg::c {

// Marks the functions on the blacklist, and if another process will optimise the module, all the others too.
// Returns whether it marked any.
bool mark_functions(llvm::Module& module, bool for_linker);

// No later run of the pass, such as the linker's, will take over this nest.
void leave_alone(llvm::Loop& nest);

// Whether the user has asked for the function as it is.
bool is_left_alone(const llvm::Function& function);

// This process's options, overridden by the marks on the nests and on their function. Where marks
// differ, the one that allows less holds.
Options options_of(const std::vector<llvm::Loop*>& nests);

// What the function's own file was compiled with, if that was for a later link.
Options marked_options(const llvm::Function& function);

}  // namespace thalweg::c
