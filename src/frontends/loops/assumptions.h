// The values that are fixed while a region of loops runs, and what its entry tests about them.
#pragma once

#include <unordered_map>
#include <unordered_set>

#include "analysis/facts.h"

namespace thalweg::c {

class Assumptions {
public:
    // Holds the tests throughout. Scopes may add what is true at one point of the loops.
    Facts facts;

    void add_scalar(Expr scalar);
    const Exprs& scalars() const { return scalars_; }
    // Whether it is integer arithmetic on the scalars, which the entry can evaluate.
    bool is_fixed(Expr expr) const;

    // Has the entry test a fixed condition over the true integers, so that overflow fails it. Returns false,
    // and tests nothing, if the condition is known not to hold.
    bool assume(Expr condition);
    // Assumes that the scalars in `expr` are no larger than sizes are, so that sums of them cannot wrap.
    void assume_modest(Expr expr);
    const Exprs& tests() const { return tests_; }
    // The tests that the optimiser's prover can use.
    Exprs guards() const;

    // What is known of a value that the loops compute from data.
    void set_range(Expr value, Interval range) { ranges_.emplace(value, range); }
    Interval range(Expr value) const;
    // The same by fixed expressions, which are null if there are none.
    void set_limits(Expr value, Expr least, Expr greatest) {
        limits_.emplace(value, std::pair(least, greatest));
    }
    std::pair<Expr, Expr> limits(Expr value) const;

private:
    Exprs scalars_;
    std::unordered_set<Expr> is_scalar_;
    Exprs tests_;
    std::unordered_map<Expr, Interval> ranges_;
    std::unordered_map<Expr, std::pair<Expr, Expr>> limits_;
};

}  // namespace thalweg::c
