// The kernels of a contraction. Each keeps a tile of totals in registers while it runs along the depth.
#pragma once

#include "schedule/contractions/operands.h"

namespace thalweg::schedule {

// A few rows of a block, during one block of the depth.
struct Strip {
    int lanes;
    Span rows;
    Span vectors;                 // of the block, from the start of a tile
    Expr first_column;            // of the block
    std::vector<Container> sums;  // for each part of a total
    Expr first_sum;               // its first row in those
    Expr is_fresh;                // whether the sums hold nothing yet
    Expr takes_initial;           // whether the tiles then start from the initial value
    Expr is_last;
    int fewest_vectors = 0;  // bounds, which spare the code for tiles that cannot be needed
    Expr most_vectors;

    Expr height() const { return rows.end - rows.begin; }
    // The sums of one vector of a row, or those that start some columns early.
    Exprs sums_at(Expr row, Expr vector, Expr early = 0) const;
};

struct Kernel {
    Builder& b;
    const Contraction& contraction;
    const Arithmetic& arithmetic;
    const Blocking& blocking;
    const Aliases& aliases;
    Operands& operands;
};

// These take the steps at some places into the sums: for all rows of the strip, or for one.
void emit_strip_in_tiles(const Kernel& kernel, const Strip& strip, const Span& places);
void emit_row_in_tiles(const Kernel& kernel, const Strip& strip, Expr row_index, const Span& places);

}  // namespace thalweg::schedule
