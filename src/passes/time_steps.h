// What rewrites of stencils share: the border that a nest leaves of an array, and unrolling a time loop so
// that its buffers can take turns.
#pragma once

#include "analysis/bounds.h"
#include "analysis/nests.h"
#include "ir/builder.h"

namespace thalweg {

// A nest that writes each element of a box once, with one loop for each axis.
struct Interior {
    Elementwise nest;        // renumbered to start from 0
    std::vector<int> order;  // the axes, outermost first
    std::vector<Span> box;   // by axis, and within the shape
    Exprs origins;           // by axis, where the loop really starts

    static std::optional<Interior> of(const Stmt& stmt, const Surroundings& around);
    // Maps over the rest of an array of this shape, in two faces for each axis. The body gets the subscripts,
    // and the box of their face.
    using Face = std::function<void(const Exprs& at, const std::vector<Span>& face)>;
    void emit_border(Builder& b, const Exprs& shape, const Face& body) const;

    Stmt renumbered;  // which `nest` points into
};

// `step` gives the body for each turn of the `period`, and puts `mark` where the turn passes to the next.
using Turn = std::function<Block(int turn, const Block& mark)>;
// Emits a serial Loop of step 1 between modest bounds, or an endless While, with `period` iterations in each
// of its own. Returns how many turns have passed when it ends, modulo the period.
Expr unroll_in_turns(Builder& b, const Stmt& loop, int period, const Turn& step);

}  // namespace thalweg
