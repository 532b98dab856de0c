// A copy of a table in which the cells of each diagonal lie side by side.
#pragma once

#include "analysis/bounds.h"
#include "schedule/site.h"

namespace thalweg::schedule {

// The cell in `row` and `column` is on the diagonal column + lag * row.
struct Sheared {
    Expr element;  // of the table, over these two variables
    Expr row;
    Expr column;
    int64_t lag = 1;  // not 0
    // What the copy holds. No span may end before it begins.
    Span rows;
    Span columns;
    Span diagonals;

    Container copy;
    Expr pitch;

    void declare(Builder& b);
    Expr at(Expr its_row, Expr its_column) const;
    Expr home(Expr its_row, Expr its_column) const;
    // Maps over these rows and columns, as far as they are on the copy's diagonals.
    void for_each_cell(Builder& b, const Span& some_rows, const Span& some_columns,
                       const std::function<void(Expr, Expr)>& body) const;
    void fill(Builder& b) const;
};

}  // namespace thalweg::schedule
