// Finds the serial loops that are maps but for their running totals.
#pragma once

#include <optional>

#include "targets/lowering.h"

namespace thalweg::gpu {

// map rows { before; for index { body }; after }, with any number of maps around. All four are straight code.
struct Chain {
    struct Total {
        Expr place;  // a register of `before`
        Combiner combiner;

        // Whether an iteration either keeps it or replaces it. The combiner then also takes a bool that says
        // which.
        bool is_latest() const { return combiner.identity.size() == 2; }
    };

    std::vector<Loop> rows;  // outermost first; their bodies mean nothing
    Block before;
    Loop loop;  // without its checks
    Block after;

    // The body with its checks, if it has any.
    Block checked;
    // The registers of `before` that the loop sets. It reads only those that are totals.
    Exprs registers;
    // The terms of a total may use those of earlier stages.
    std::vector<std::vector<Total>> stages;
    // What must hold beforehand for the iterations to be independent.
    Expr condition = boolean(true);
};

// With no maps around the loop, the chain works on copies of the registers, and `after` stores those that are
// `live`. Under `fastmath`, sums and products of floats count as totals.
std::optional<Chain> find_chain(const Stmt& stmt, Lowering& lowering, bool fastmath,
                                const std::function<bool(Name)>& is_live);

// Only what it takes to set the bool register `fails` if a check of the straight code does.
Block checks_as_updates(const Block& body, Expr fails);

}  // namespace thalweg::gpu
