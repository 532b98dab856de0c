// Elements of a table that stay in registers while they take many steps.
#pragma once

#include "analysis/bounds.h"
#include "schedule/site.h"

namespace thalweg::schedule {

struct Held {
    Expr own;         // the register
    Expr is_written;  // afterwards: whether it may go back, since the source would have written the element
};

// Declares a register that starts as `first`, to stand for the element `place` in one or more runs of `body`.
Held hold(Builder& b, Expr first, Expr place, const Block& body);

// The elements that the effects write, each the only one of its array. Refuses if an array that is written
// has another name there, or is used other than by single elements.
Exprs written_places(const Effects& effects, const Surroundings& around);

// For each row and column, a straight step is taken at each depth in turn. It writes only `places`, which
// belong to that row and column, and reaches them by no other subscripts.
struct Steps {
    Expr row;
    Expr column;
    Expr depth;
    Block step;
    Exprs places;
};

struct RegisterTile {
    int64_t lanes;
    int64_t rows;
    int64_t vectors;

    // From three arguments of a primitive.
    static RegisterTile of(const Exprs& arguments, size_t first);
};

// Takes the steps for a tile of rows and columns at a time. The depth must not be empty, unless the places
// are private.
void emit_in_tiles(Builder& b, const Steps& steps, const Span& rows, const Span& columns, const Span& depth,
                   const RegisterTile& tile);

}  // namespace thalweg::schedule
