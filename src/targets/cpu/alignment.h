// Where a stencil's vectors should start. A vector as long as a cache line otherwise spans two, and arrays
// from one allocator mostly lie alike, so aligning one access aligns many.
#pragma once

#include "targets/cpu/passes.h"

namespace thalweg::cpu {

// The element of the map that most accesses line up with, or null if the map is no stencil or would gain
// nothing on this machine.
Expr busiest_element(const Loop& map, const Effects& effects, const Lowering& lowering);
// Whether the arguments that the map uses together are so large that what it writes would not stay cached.
Expr outgrow_cache_together(const Effects& effects, const Lowering& lowering);

}  // namespace thalweg::cpu
