// The plan of fuse_producers for one block: which temporaries are computed where they are read.
#pragma once

#include <string>
#include <unordered_set>

#include "analysis/nests.h"
#include "analysis/surroundings.h"

namespace thalweg {

// A statement that gives every element of a temporary of its block a value, as a function of the index.
struct Producer {
    Elementwise nest;
    Exprs loads;  // of its value

    // Estimates that take in the producers likely to be fused into this one.
    int cost = 0;
    int streams = 0;            // arrays that it walks through
    int dying = 0;              // arrays of its rank that it is the last to read
    bool is_contiguous = true;  // whether it walks them as it does its own memory

    bool is_fused = false;
    std::vector<Location> consumers;  // if fused
    std::string refusal;              // if not, and the user would care
    // Reads that alone stand in the way of fusion, and of less than it writes, so cheaper to copy.
    Exprs worth_copying;

    // The values that its indices have when it computes this element of the temporary.
    ExprMap indices_at(Expr element) const { return Elementwise::indices_at(nest.target, element); }
};

class FusionPlan {
public:
    // The producers at the `kept` positions stay.
    FusionPlan(const Block& block, Surroundings& surroundings, const std::unordered_set<size_t>& kept);

    // By position in the block.
    std::vector<std::optional<Producer>> producers;
    // Producers that were fused only for several of their operands to stay, where they could have
    // stayed alone.
    std::vector<size_t> better_kept;

    // The position of the producer whose value a statement at `position` sees in `container`.
    std::optional<size_t> source(Name container, size_t position) const;

private:
    class Planner;

    std::unordered_map<Name, std::vector<size_t>> positions_;  // of each temporary's producers
};

}  // namespace thalweg
