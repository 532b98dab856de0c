// The strategies for recurrences, and what they share.
#pragma once

#include "targets/cpu/strategies/strategies.h"

namespace thalweg::cpu {

// sweeps.cpp
Strategy join_sweeps, divert_scratch, privatise_scratch, share_scratch, run_rows_together;
// channels.cpp
Strategy run_channels_together, unroll_colours;
// wavefronts.cpp
Strategy peel_first_cells, peel_last_row, run_wavefronts, roll_diagonally;

// solves.cpp
Strategy block_factorisations, block_solves, block_pivots;
// tables.cpp
Strategy tile_pivots, fill_intervals, pipeline_sweeps;
// chains.cpp
Strategy cut_around_pivots, delay_stores, run_in_batches, tabulate_bit_loops;
// The same for a statement inside the one at hand.
void delay_stores_of(schedule::Draft& draft, const Stmt& stmt, const Machine& machine);

// The lanes of a vector of the widest elements that the statements touch.
int lanes_for(const Block& body, const Machine& machine);
// The steps in a tile of a wavefront, each of which fills this much of a buffer.
int64_t tile_width(int64_t step_bytes, const Machine& machine);

}  // namespace thalweg::cpu
