// What the primitives that write vector code themselves have in common.
#pragma once

#include "ir/builder.h"

namespace thalweg::schedule {

// The expression on vectors. `known` has the values of its parts that are more than scalars to broadcast,
// and remembers the rest.
Expr on_lanes(Expr expr, ExprMap& known, int lanes);
// first, first + 1, ...
Expr lanes_from(Expr first, int lanes);
// Turns a square of vectors, so that lane j of vector i becomes lane i of vector j.
Exprs transposed(Builder& b, Exprs vectors);

// How many elements lie between the container's first and this one.
Expr offset_of(Expr element, const Container& container);
// The element may lie outside the container.
void prefetch(Builder& b, const Container& container, Expr element, bool to_write = false);
bool is_prefetch(const Stmt& stmt);

}  // namespace thalweg::schedule
