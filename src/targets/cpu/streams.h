// Help for loops that stream through memory. An ordinary store first reads its cache line, which is wasted
// on an array that is written whole and is too large to stay. And the processor's own prefetching falls
// behind when a loop reads many rows at once.
#pragma once

#include <unordered_map>
#include <unordered_set>

#include "targets/cpu/passes.h"

namespace thalweg::cpu {

// The arrays that one statement of the nest writes and nothing else in it touches, unless they are small.
std::unordered_set<Name> outputs_of(const Effects& nest, const Lowering& lowering);
// Whether streaming pays for this output of the nest, as a condition to test when the code runs.
Expr outgrows_cache(Name output, const Effects& nest, const Lowering& lowering);

// The first store of the block that writes one of the outputs a whole vector at a time, or null.
Expr streamable_store(const Block& block, const std::unordered_set<Name>& outputs, const Lowering& lowering);
// Makes those stores stream when `enabled` holds and they are aligned.
Block stream_stores(const Block& block, const std::unordered_set<Name>& outputs, Expr enabled,
                    const Lowering& lowering);
// How many elements lie from this one to the next aligned vector.
Expr elements_to_boundary(Builder& b, Expr element, int lanes);
// Must follow streaming stores before another thread may read what they wrote.
void finish_streams(Builder& b);

// A matrix of which each iteration of a nest reduces several rows.
struct JammedRows {
    Expr last_pass;  // the index of the last loop over them
    int64_t count = 0;
};
using JammedInputs = std::unordered_map<Name, JammedRows>;

JammedInputs inputs_of(const Effects& nest);
// Asks for what the block, which is the vector code of the loop `pass`, will read of those later.
void prefetch_rows(Builder& b, const Block& block, Expr pass, const JammedInputs& inputs,
                   const Lowering& lowering);

// Where the loop around a short map walks down a large array, asks for the map's piece of a later row.
void prefetch_column(Builder& b, const Loop& map, const std::unordered_set<Name>& outputs,
                     const Lowering& lowering);

// For the library nodes that the functions above emit.
codegen::Dispatchers stream_dispatchers();

}  // namespace thalweg::cpu
