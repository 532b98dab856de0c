// Turns the body of a map into code for a vector of its iterations.
#pragma once

#include <string>
#include <vector>

#include "targets/cpu/accumulators.h"
#include "targets/machine.h"

namespace thalweg::cpu {

struct WidenRequest {
    const Machine& machine;
    const Aliases& aliases;
    const Loop& loop;
    const std::vector<Accumulator>& accumulators;
    int lanes;
    Expr first;                   // the index in lane 0
    Expr active;                  // the lanes in use, of which lane 0 is one; null for all
    std::vector<Exprs> partials;  // vector registers for each accumulator
};

struct WidenReport {
    std::string obstacle;  // if not empty, what was emitted is of no use
    int widest_bytes = 1;  // of one lane
    int cost = 0;
    int chain_cost = 0;  // the part of that for which the next iteration must wait
    bool calls_vector_math = false;
    bool masks_by_lane = false;  // whether an access under a mask would go lane by lane
};

WidenReport widen(Builder& b, const WidenRequest& request);

// Combines the lanes of a tuple of vectors.
Exprs fold_lanes(const Combiner& combiner, Exprs vectors);

}  // namespace thalweg::cpu
