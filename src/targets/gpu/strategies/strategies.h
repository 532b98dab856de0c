// The auto-scheduler for GPUs. Kernels are made of maps, so its strategies turn other parallelism into maps
// and bring those outside the serial loops. strategies.cpp has their order.
#pragma once

#include "schedule/draft.h"
#include "targets/gpu/plan.h"
#include "targets/machine.h"

namespace thalweg::gpu {

std::vector<schedule::Strategy> strategies(const Machine& machine, const Plan& plan);

using Strategy = void(schedule::Draft& draft, const Plan& plan);

// lines.cpp
Strategy bring_maps_out;
// Does that for a loop at or in the statement at hand. Returns the loop that now stands in its place.
Expr bring_maps_out_of(schedule::Draft& draft, Expr loop);

// parts.cpp
Strategy part_serial_nests, part_mixed_maps, run_work_ahead;
// Gives the last `count` statements of a loop a new one, which it returns. What they need from the others
// gets an axis, if that makes it no larger than an array that the loop uses.
Expr part_last(schedule::Draft& draft, Expr loop, ptrdiff_t count);

// fronts.cpp
Strategy run_by_columns, run_wavefronts;

const Loop* serial_loop(const Stmt& stmt);
bool has_map(const Block& block);

}  // namespace thalweg::gpu
