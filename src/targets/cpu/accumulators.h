// Reductions into one place: finding them in a map, and giving them registers of their own.
#pragma once

#include <functional>
#include <memory>
#include <vector>

#include "analysis/aliases.h"
#include "analysis/effects.h"
#include "ir/builder.h"

namespace thalweg::cpu {

// Updates whose targets are the same in every iteration, and which may wait until the map ends.
struct Accumulator {
    Exprs targets;
    std::shared_ptr<const Combiner> combiner;
    std::vector<Stmt> updates;
    bool in_registers = false;
};

// `effects` are those of the map statement.
std::vector<Accumulator> find_accumulators(const Effects& effects, const Aliases& aliases);
// The position of the accumulator that `stmt` updates, or nothing.
std::optional<size_t> find_update(const std::vector<Accumulator>& accumulators, const Stmt& stmt);

// Declares registers, sends the updates in `body` to them, and returns them as an accumulator.
Accumulator privatise(Builder& b, const Accumulator& accumulator, Block& body);
// Updates the accumulator's targets with what was gathered apart.
void merge(Builder& b, const Accumulator& accumulator, const Exprs& values);

// Runs `emit_range` over the range in blocks, and combines the blocks' results in a balanced tree.
// The accumulators are registers that hold the identity.
void accumulate_pairwise(Builder& b, const std::vector<Accumulator>& accumulators, Expr begin, Expr end,
                         int64_t block, const std::function<void(Expr, Expr)>& emit_range);

// Whether all that it is given is converted from a type of at most half its size.
bool fits_in_half(const Accumulator& accumulator);
// Combines the lanes of a tuple of vectors, until `lanes` are left.
Exprs fold_lanes(const Combiner& combiner, Exprs vectors, int lanes = 1);

}  // namespace thalweg::cpu
