#include "targets/cpu/strategies/strategies.h"

#include "targets/cpu/strategies/algebra.h"
#include "targets/cpu/strategies/recurrences.h"

namespace thalweg::cpu {

std::vector<schedule::Strategy> strategies(const Machine& machine) {
    const std::vector<Strategy*> in_order{
        // Tables, whose loops look like sums and sweeps to the others
        tile_pivots,
        fill_intervals,
        pipeline_sweeps,

        peel_first_rows,
        privatise_parameters,

        // Before contractions, which would take their sums one row at a time
        block_factorisations,
        block_panels,

        // Contractions, and then what only looks like one
        contractions,
        block_substitutions,

        // Loops around passes over memory, which the strategies below would take for their own
        step_in_registers,
        read_data_once,
        total_in_registers,

        // Stencils
        unroll_colours,
        cut_borders,
        tile_time_loops,
        slide_windows,
        share_passes,
        block_planes,

        // Recurrences
        join_sweeps,
        divert_scratch,
        privatise_scratch,
        share_scratch,
        block_solves,
        block_pivots,
        peel_first_cells,
        peel_last_row,
        cut_around_pivots,
        run_wavefronts,
        roll_diagonally,
        delay_stores,
        run_in_batches,
        tabulate_bit_loops,
        run_channels_together,
        run_ordered_sums,
        // Makes maps, whose rows the next may run together
        run_work_ahead,

        run_rows_together,

        // Passes over memory
        total_side_by_side,
        jam_rows,
    };
    std::vector<schedule::Strategy> bound;
    bound.reserve(in_order.size());
    for (Strategy* strategy : in_order)
        bound.emplace_back([strategy, machine](schedule::Draft& draft) { strategy(draft, machine); });
    return bound;
}

}  // namespace thalweg::cpu
