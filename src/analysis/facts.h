// What is known about integers at one point of a function, and simplification under it.
//
// The prover is sound under wrapping: it reasons about a sum only when ranges show that it fits in
// 64 bits. It gives up after a fixed amount of work, so "no" means "not proved". Nothing is ever
// learnt about an expression with a load, since memory changes.
#pragma once

#include <functional>
#include <memory>

#include "ir/program.h"

namespace thalweg {

struct Interval {
    int64_t low;
    int64_t high;
};

class Facts {
public:
    Facts();
    // Starts from the function's guards and the shapes of its parameters.
    explicit Facts(const Function& function);
    Facts(const Facts&) = delete;
    Facts& operator=(const Facts&) = delete;
    ~Facts();

    // Forgets, when it ends, all that was learnt during its life.
    class Scope {
    public:
        explicit Scope(Facts& facts);
        Scope(const Scope&) = delete;
        Scope& operator=(const Scope&) = delete;
        ~Scope();

    private:
        Facts& facts_;
        size_t mark_;
    };

    // For a function that is still being built. These outlive every Scope.
    void add_parameter(Expr scalar);
    void add_parameter(const Container& array);

    void assume(Expr condition);
    // Like assume(), but outlives every Scope: for a guard added to the function.
    void assume_throughout(Expr condition);
    void define(Expr variable, Expr value);
    // Inside a loop: begin <= index < end.
    void enter_loop(Expr index, Expr begin, Expr end);
    // What holds for the rest of the block after a Let, Declare, View or Check.
    void learn(const Stmt& stmt);

    bool proves(Expr condition) const;
    bool equal(Expr a, Expr b) const;
    // Bounds on a scalar bool or integer; a u64 that may pass 2^63 gets the whole i64 range.
    Interval range(Expr expr) const;
    // An expression with the same bits. i64 arithmetic takes its canonical linear form, and decided
    // comparisons, selects, minima, quotients and overflow tests go.
    Expr simplify(Expr expr) const;
    // The same value with the known definitions put in for their variables.
    Expr open(Expr expr) const;

    // A condition over the `allowed` variables alone, without loads, that implies `condition` here;
    // or nothing. Definitions are opened and loop indices give way to their worst bound, so this
    // is what lifts a check out of its loops.
    Expr sufficient(Expr condition, const std::function<bool(Expr)>& allowed) const;

private:
    struct State;
    std::unique_ptr<State> state_;
};

}  // namespace thalweg
