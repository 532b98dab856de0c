// The iterations in which a statement runs, and the extremes that an expression takes over them.
//
// This is what turns a claim about every iteration into one test at a region's entry. Unlike Facts, it
// works with the true integers and with products, as in (i * n + j) * m + k: the entry evaluates its
// results with checks for overflow. So the sums in what it is given must not wrap, except inside a cast
// or the dividend of a remainder.
#pragma once

#include <vector>

#include "analysis/linear.h"
#include "frontends/loops/assumptions.h"

namespace thalweg::c {

enum class End : int8_t { Low = -1, High = 1 };

class Domain {
public:
    struct Counter {
        Expr index;  // null for a loop that has none
        Expr begin;
        Expr end;
    };
    // One iteration, by an expression's value there. Both are fixed.
    struct Sample {
        Expr value;
        Expr is_reached;
    };

    explicit Domain(Assumptions& assumptions) : assumptions_(&assumptions) {}

    Domain inside(const Counter& loop) const;
    Domain where(Expr condition) const;
    // The same, where control may skip iterations for reasons that it does not record.
    Domain uncertain() const;

    const std::vector<Counter>& loops() const { return loops_; }
    const Exprs& conditions() const { return conditions_; }
    // Whether it is a variable that is neither fixed nor an index.
    bool is_datum(Expr part) const;
    // Whether the statement surely runs for every combination of indices between fixed bounds.
    bool is_box() const;
    // Roughly how many iterations there are, as a fixed expression.
    Expr volume() const { return volume_; }

    // A fixed bound on the i64 `expr`, or null. It may assume that a stride is not negative.
    Expr bound(Expr expr, End end) const;
    // A fixed condition under which this one holds in every iteration, or null.
    Expr sufficient(Expr condition) const;
    // Has the entry make sure that the condition holds in every iteration, if it can.
    bool ensure(Expr condition) const;
    // Iterations in which `expr` is at or near that end. Only the last may be known to be reached.
    std::vector<Sample> samples(Expr expr, End end) const;

private:
    class Search;

    void learn(Expr condition);
    void learn_unsigned(Expr condition);
    Sample sample(Expr expr, End end, int64_t margin, End otherwise) const;

    Assumptions* assumptions_;
    std::vector<Counter> loops_;
    Exprs conditions_;
    std::vector<Linear> limits_;  // each is at least 0
    Expr volume_ = 1;
    bool is_certain_ = true;
};

}  // namespace thalweg::c
