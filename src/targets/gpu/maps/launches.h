// The two ways in which a kernel takes the iterations of a box. Each emits what the host does around the
// kernel too, or throws Unfit.
#pragma once

#include "targets/gpu/maps/box.h"
#include "targets/gpu/plan.h"

namespace thalweg::gpu {

// A thread for each iteration.
void launch_threads(Builder& b, const Plan& plan, const Survey& survey, const Box& box);

// A block for each iteration. If `short_rows` is not 0, arrays that the body declares are kept in shared
// memory, and the result is the condition that each has at most that many elements. Otherwise it is true.
Expr launch_teams(Builder& b, const Plan& plan, const Survey& survey, const Box& box, int threads,
                  int64_t short_rows = 0);

}  // namespace thalweg::gpu
