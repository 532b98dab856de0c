// The primitives. Each is an edit at the site that its first argument names, plus a question to the
// dependence analysis. Each returns the names of what it made, or throws a Refusal.
#pragma once

#include "schedule/site.h"

namespace thalweg::schedule {

// `arguments` are those after the first.
using Edit = Exprs(Site& site, const Exprs& arguments);

struct Primitive {
    std::string_view name;
    size_t fewest_arguments;  // counting the first
    size_t most_arguments;
    Edit* edit;
};

const std::vector<Primitive>& primitives();

// Applies a primitive to what arguments[0] names, at or after `site`. Primitives are built of others so.
Exprs apply(const Site& site, std::string_view primitive, const Exprs& arguments);

// ranges.cpp
Edit split, split_exactly, cut, cut_reversed, carve, shift, skew, specialise;
// order.cpp
Edit interchange, reorder, tile;
// fusion.cpp
Edit fuse, distribute, expand;
// unroll.cpp
Edit unroll, jam, unroll_and_jam;
// levels.cpp
Edit make_map, serialise, parallelise, vectorise;
// ahead.cpp
Edit run_ahead;
// staging.cpp
Edit pack, buffer, compute_at;
// contractions/
Edit contract, precompute, tabulate;
// rows.cpp
Edit privatise, compute_once, spread, accumulate;
// cells.cpp
Edit absorb_first, prune, store_later, watch_later;
// wavefront.cpp
Edit wavefront;
// rolling_rows.cpp
Edit roll_diagonally;
// solves.cpp
Edit start_sums, turn_rows;
// tables/
Edit tile_pivots, tile_intervals, fill_by_lengths, pipeline_sweeps;
// row_sums.cpp and stagger.cpp
Edit sum_rows, stagger;
// peeling.cpp
Edit rotate, privatise_until_last;
// bit_tables.cpp
Edit tabulate_bits;

// early_checks.cpp, swaps.cpp, time_tiles.cpp and windows.cpp
Edit check_first, check_ahead, unroll_swaps, tile_in_time, slide;

// iterations.cpp
Edit update_in_place, keep_in_registers, stop_when_settled;
// isolate.cpp and bins.cpp
Edit isolate, compensate, bin;

// Makes the pairwise sums that each iteration of the site's map has for itself accurate in any order, and
// returns the code around what `rearrange` makes of that map. If `piece` names a loop in it, only the
// totals of that loop's iterations pay for this.
Block with_compensation(const Site& site, Expr piece, const std::function<Block(const Loop&)>& rearrange);
// The one loop in the body of `outer`, with the Lets before it put in where they are used.
Stmt only_loop_in(const Stmt& outer, const Surroundings& around);
// The effects as they are once updates no longer commute.
Effects with_updates_as_writes(Effects effects);
// The loop as a map if it can be one, and otherwise as a serial loop.
Stmt map_if_possible(const Stmt& loop, Surroundings& around);

}  // namespace thalweg::schedule
