// The auto-scheduler for CPUs. Each strategy knows one kind of nest, and writes steps for it with sizes
// that follow from the machine. strategies.cpp has their order.
#pragma once

#include "schedule/draft.h"
#include "targets/machine.h"

namespace thalweg::cpu {

std::vector<schedule::Strategy> strategies(const Machine& machine);

using Strategy = void(schedule::Draft& draft, const Machine& machine);

Strategy run_work_ahead;

Strategy contractions;
// Does for the nest at `loop` what that strategy does. Returns whether it found a contraction.
bool schedule_contraction(schedule::Draft& draft, Expr loop, const Machine& machine);
// Passes over memory
Strategy step_in_registers, total_in_registers, read_data_once, total_side_by_side, jam_rows;

// borders.cpp and stencils.cpp
Strategy cut_borders, tile_time_loops, slide_windows, share_passes, block_planes;

}  // namespace thalweg::cpu
