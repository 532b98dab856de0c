// Seeded loop nests of the kinds that schedules are for, and seeded schedules for them.
#pragma once

#include <string>

#include "schedule/draft.h"
#include "support/inputs.h"

namespace thalweg::harness {

// IR text for a function of the sizes n, m and k: products, stencils in time loops, recurrences,
// factorisations and reductions, with offsets, bounds and operands drawn at random.
std::string random_nest(uint64_t seed, bool only_recurrences = false);

// Sizes for it that lie around the boundaries of tiles and vectors, small enough to interpret.
std::vector<Scalars> boundary_sizes(uint64_t seed);

// Tries primitives with random arguments, and keeps those that are not refused.
schedule::Strategy random_strategy(uint64_t seed);

}  // namespace thalweg::harness
