// How a contraction is cut into tasks. The extents are symbolic, so the generated code works that out.
#pragma once

#include "analysis/nests.h"
#include "schedule/contractions/contraction.h"

namespace thalweg::schedule {

// The arguments of `contract`. A step is one vector of one row meeting one place of the depth.
struct Blocking {
    int lanes;
    int tile_rows;  // a strip of the result has this many
    int tile_vectors;
    int64_t block_depth;
    int64_t block_vectors;
    Expr block_strips;
    Expr threads;
    int64_t least_steps;   // for blocks to be used at all
    int64_t thread_steps;  // that are worth a thread
    bool fuses;
};

// The box around a contraction.
struct Extents {
    Expr batch;
    Expr groups;
    Span columns;
    Expr vectors;  // that the columns fill
    Expr depth;
    Expr is_filled;

    static Extents of(const Contraction& contraction, int lanes, const Facts& facts);
};

// A task computes one block of rows by one block of columns of one member of the batch, over one layer of the
// depth. There are several layers only where a sum may be regrouped. They give a small result to many
// threads, and keep short the chains of a streamed product.
struct Plan {
    Expr column_blocks;
    Expr row_blocks;
    Expr layers;
    Expr tasks;  // in each layer
    Expr parts;  // the tasks are handed out in this many runs
    Expr depth;
    Expr block_depth;
    // With few rows or few columns, copying the column operands would cost more than it saves, so they are
    // read in place.
    Expr streams;
    Expr is_far;  // whether they stream, and from beyond the core's own caches
    Expr vectors;
    Expr strips;        // of one member
    Expr most_vectors;  // in one block
    Expr most_strips;
    bool has_pairs = false;  // whether every block is known to have at least two vectors
};

Plan emit_plan(Builder& b, const Contraction& contraction, const Extents& extents, const Blocking& blocking,
               bool may_stream, bool is_turned, bool may_layer);

// For a dividend that is not negative and a positive divisor.
Expr quotient(Expr dividend, Expr divisor);
Expr quotient_up(Expr dividend, Expr divisor);

}  // namespace thalweg::schedule
