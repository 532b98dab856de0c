// A table of intervals, in which a cell is found from the ways to split its interval in two:
//
//     t[i, j] = best over k of f(t[i, k], t[k + 1, j])
//
// The source may go by rows, by columns or by lengths. Here each cell has coordinates x and y, which are its
// subscripts with one of them negated, so that it needs only cells whose x and y are no greater than its own.
#pragma once

#include "analysis/bounds.h"
#include "schedule/site.h"

namespace thalweg::schedule {

struct Intervals {
    Expr x;  // variables
    Expr y;
    Block cell;    // over x and y
    Exprs places;  // that it writes, and reaches by no other subscripts. The first is the table's.
    int64_t sign;  // the table's element is [-sign * x, sign * y]
    // There is a cell wherever each of these, which are linear, is at most 0.
    Exprs constraints;
    // Around the cells.
    Span xs;
    Span ys;
    Span lengths;  // x + y

    // Refuses if the two loops at the site fill no such table.
    static Intervals of(const Site& site);

    // The part of `span` in which `index` names a cell, when `point` gives x and y.
    Span cells_along(Expr index, const ExprMap& point, Span span) const;
};

}  // namespace thalweg::schedule
