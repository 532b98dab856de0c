// Turns the body of a map into code for a vector of its iterations.
#pragma once

#include <string>
#include <vector>

#include "targets/cpu/accumulators.h"
#include "targets/machine.h"

namespace thalweg::cpu {

// What waiting for the previous update adds to a scalar iteration.
constexpr int chain_latency = 3;

struct WidenRequest {
    const Machine& machine;
    const Aliases& aliases;
    const Loop& loop;
    const std::vector<Accumulator>& accumulators;
    int lanes;
    Expr first;   // the index in lane 0
    Expr active;  // the lanes in use, of which lane 0 is one; null for all
    // Vector registers for each accumulator. Those of one that `fits_in_half` may have half the lanes.
    std::vector<Exprs> partials;
    int parts = 1;  // how many of the machine's vectors will share the lanes
    // Whether any iteration may read this element, even one that the body would have kept from it.
    std::function<bool(Expr)> is_readable;
};

// Costs are rough cycles, with an inner loop's statements counted several times.
struct WidenReport {
    std::string obstacle;  // if not empty, what was emitted is of no use
    int widest_bytes = 1;  // of one lane
    int cost = 0;
    int scalar_cost = 0;  // of one iteration as it was
    int chain_cost = 0;   // the part of `cost` for which the next iteration must wait
    bool calls_vector_math = false;
    bool divides_integers = false;
    bool gathers = false;
    bool masks_by_lane = false;  // whether an access under a mask would go lane by lane

    int inner_cost = 0;         // of one turn of the costliest inner loop
    int carried_registers = 0;  // the most that one inner loop keeps up to date
    bool recurs = false;        // whether a turn of an inner loop needs the one before
    bool diverges = false;      // whether lanes leave an inner loop at different times
};

WidenReport widen(Builder& b, const WidenRequest& request);

// The same statements with every longer vector cut into parts of `lanes`, which the processor overlaps.
Block split_vectors(const Block& block, int lanes, NameSource& names);

}  // namespace thalweg::cpu
