// The normal form of a contraction. However its source orders, splits or fuses the loops, it means
//
//     for each point { total = initial; for each depth { total = step }; targets = values }
//
// where the points are independent, and nothing that `step` reads is written.
#pragma once

#include "analysis/bounds.h"
#include "schedule/site.h"

namespace thalweg::schedule {

struct Axis {
    Expr index;
    Span span;

    Expr extent() const;
    bool depends_on(Expr other) const { return contains(span.begin, other) || contains(span.end, other); }
};

using Axes = std::vector<Axis>;

// What happens at one point.
struct Accumulation {
    Axes depth;  // outermost first
    Expr total;  // a variable, which `step` and `values` use
    Expr initial;
    Expr step;
    // If the source lets the steps be regrouped, `step` combines the total with `term`.
    std::shared_ptr<const Combiner> combiner;
    Expr term;
    bool is_pairwise = false;  // whether the source sums pairwise along the depth
    // Whether the source stores the operands whole, so that a kernel may too.
    bool replaces_temporaries = false;
    Exprs targets;
    Exprs values;

    void substitute(const ExprMap& replacements);
    // The statements for one point. The loops over the depth are maps if they may be.
    void emit(Builder& b) const;
};

// The points, by what the step's operands depend on. No operand depends on both a row and the column.
struct Contraction : Accumulation {
    Axes batch;
    Block views;  // Lets and Views that each member of the batch needs
    Axes groups;  // of rows that meet the same columns, as the pixels of an image meet the same weights
    // The column's span or the depth's may move with the row, by at most one for each.
    Axis row;
    Axis column;

    bool has_ragged_columns() const { return column.depends_on(row.index); }
    bool has_ragged_depth() const { return depth[0].depends_on(row.index); }
    // Whether the columns, or the rows, are known to come out even.
    bool fills_vectors(int lanes) const {
        return !has_ragged_columns() && column.extent() % lanes == Expr(0);
    }
    bool fills_strips(int height) const { return !has_ragged_columns() && row.extent() % height == Expr(0); }
};

// A contraction, and what else the `count` statements at a site do.
struct Match {
    Contraction contraction;
    Block before;
    Block after;
    size_t count = 1;
};

// Finds the contraction in a nest, a matmul or maps around a matmul, with the nests after it that only
// finish its elements. Refuses if there is none.
Match match_contraction(const Site& site);

// Gives each of the points its role. Refuses if they have none.
Contraction arrange(Accumulation accumulation, Axes points, const Surroundings& around);

// The part of `span` in which `outer` leaves `inner` something to do. Refuses if that is not a span.
Span where_not_empty(const Axis& inner, Expr outer, const Span& span);
// All that `inner` takes while `outer` runs over such a span.
Span hull(const Axis& inner, Expr outer, const Span& span);

// Loops over the axes, whose indices they bind.
void emit_loops(Builder& b, const Axes& axes, Level level, const Builder::Body& body);

}  // namespace thalweg::schedule
