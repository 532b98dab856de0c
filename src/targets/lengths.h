// How long the loops of a nest are as a rule, by expressions that can be evaluated before the nest runs.
#pragma once

#include <unordered_set>

#include "analysis/effects.h"

namespace thalweg {

// It is told of the Lets and loops in program order.
class TypicalLengths {
public:
    explicit TypicalLengths(const Block& nest) : effects_(effects_of(nest)) {}

    void learn(const Let& let);
    // The loop's length. From here on its index stands for that of its middle iteration.
    Expr enter(const Loop& loop, Expr guess);
    // The value in the middle iteration of the loops around it, or `guess` if only the nest can tell.
    Expr of(Expr exact, Expr guess);

    // Whether any length so far was guessed, or differs between iterations.
    bool vary() const { return vary_; }

private:
    Effects effects_;
    ExprMap typical_;
    std::unordered_set<Expr> moving_;
    bool vary_ = false;
};

}  // namespace thalweg
