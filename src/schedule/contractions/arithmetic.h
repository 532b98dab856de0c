// The step of a contraction as a kernel computes it: on real parts, fused where that is allowed, and with its
// operands sorted by whether they come with the row or the column.
#pragma once

#include "schedule/contractions/contraction.h"

namespace thalweg::schedule {

struct Arithmetic {
    // One of each for a real number, and two for a complex one.
    Exprs totals;  // variables
    Exprs initial;
    Exprs steps;
    Expr result;  // the contraction's own total, from `totals`
    // Whether each block of the depth is summed apart and then added, which keeps rounding errors small.
    bool restarts = false;
    // The largest parts of the steps that vary, and that are free of the column or else of the rows.
    Exprs row_operands;
    Exprs column_operands;

    static Arithmetic of(const Contraction& contraction, bool fuses, NameSource& names);

    // The steps on vectors, given those for the totals and the operands.
    Exprs on_vectors(ExprMap known, int lanes) const;
    // Rough cycles for the steps, without the operands.
    int cost() const;
    int widest_bytes() const;
};

// Refuses a contraction that a kernel has no means or no reason to compute.
void need_kernel(const Contraction& contraction, NameSource names);

// Whether all that the column operands read lies along the column, so that vectors can load it.
bool has_contiguous_columns(const Contraction& contraction, const Aliases& aliases);

}  // namespace thalweg::schedule
