// A strip of rows that advance together, each a fixed number of columns behind the one above.
#pragma once

#include "analysis/bounds.h"
#include "schedule/site.h"

namespace thalweg::schedule {

// In step t, the row `lane` below the first is at the column t - lag * lane from the first.
struct Diagonals {
    Expr rows;
    Expr columns;
    int64_t lag = 0;

    Expr steps() const { return columns + ((rows - 1) * lag); }
    // The rows that have a column in this step.
    Span lanes(Expr step) const {
        return lag == 0 ? Span{0, rows}
                        : Span{max((step - columns + lag) / lag, 0), min((step / lag) + 1, rows)};
    }
};

// The element that `base` names `row` rows and `column` columns further on.
struct Neighbour {
    Expr base;
    int64_t row = 0;
    int64_t column = 0;
};

// One axis must follow `row` and another `column`, a step at a time. The others must be fixed.
std::optional<Neighbour> neighbour_of(Expr element, Expr row, Expr column,
                                      const std::function<bool(Expr)>& is_fixed);
// The part of `span` for which the subscript that follows `index`, a step at a time, is in range.
Span where_in_range(Expr element, const Container& container, Expr index, Span span);

// Whether the block has only Lets, tasklets, branches and registers, all on scalars.
bool is_straight(const Block& block);
// The elements that a straight block uses on every path.
struct Paths {
    std::unordered_set<Expr> touched;
    std::unordered_set<Expr> written;
    std::unordered_set<Expr> written_first;  // before any read

    static Paths of(const Block& block);
};
// Whether a straight block writes the element on every path; and whether it does so before any read of it.
bool is_always_written(const Block& block, Expr element);
bool is_written_first(const Block& block, Expr element);
// The block with its integer Lets put in where they are used, and its subscripts in canonical form.
Block with_plain_subscripts(const Block& block);

}  // namespace thalweg::schedule
