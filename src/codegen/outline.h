// Turns a kernel (see targets/gpu/kernel.h) into the function that each of its threads runs.
#pragma once

#include "analysis/aliases.h"
#include "ir/rewrite.h"

namespace thalweg::codegen {

// The i64 variables that number the block and the thread.
Expr kernel_block();
Expr kernel_thread();
// The label of the Sequence that a Block loop becomes.
Name step_label();

// In the result:
//  - the scalars, the results and the arrays are the host's variables, registers and memory that the kernel
//    may need, in the order of their first use;
//  - all main memory is on the heap, and an array that may be called unaliased has the alias group -1;
//  - shared memory is declared first, and stack memory has no axis for the threads;
//  - barriers (see barriers.h) stand between the bodies of the Block loops;
//  - every loop has the step 1, and is serial, or at Level::Vector if it should be unrolled.
// What no device can run is a UserError.
Function outline(const Stmt& kernel, int threads, const Function& host, const Aliases& aliases,
                 NameSource& names);

}  // namespace thalweg::codegen
