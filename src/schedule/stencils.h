// What the primitives for stencils find out before they edit, which a strategy needs to choose their sizes.
// Each function throws a Refusal where its primitive would.
#pragma once

#include "analysis/sweeps.h"
#include "schedule/site.h"

namespace thalweg::schedule {

struct TimeLoop {
    Block scratch;  // the Declares taken out of its body
    Sweeps sweeps;
    Cone cone;
};

TimeLoop examine_time_loop(const Site& site);

// The statements from the site up to and with the one at `last`.
struct Pipeline {
    Block ahead;                         // those that can go first, and are no stages
    std::vector<Container> temporaries;  // that live only here
    Sweeps sweeps;
    // The rows that each stage must compute for one row of the results, counted from that row.
    std::vector<Interval> halos;
};

Pipeline examine_pipeline(const Site& site, size_t last);

}  // namespace thalweg::schedule
