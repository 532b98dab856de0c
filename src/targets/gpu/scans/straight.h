// Questions about straight code: Lets, tasklets, branches and registers.
#pragma once

#include <unordered_set>

#include "analysis/surroundings.h"
#include "ir/rewrite.h"

namespace thalweg::gpu {

// The statements that set the `needed` variables and registers, or the containers that it `keeps`, with all
// that those need but memory. Afterwards `needed` has what they need from before the block.
Block slice(const Block& block, std::unordered_set<Name>& needed,
            const std::function<bool(Name)>& keeps = {});
// Without what has no effect outside the block.
Block without_dead_code(const Block& block);

// Reads of an element that the block has surely just stored take the stored value.
Block forward_stores(const Block& block, const Surroundings& around, NameSource& names);

// What a block computes, in terms of the registers as they were before it. Loads from memory stay loads.
struct Trace {
    struct Store {
        Stmt stmt;
        Expr element;
        ExprMap conditions;  // the values of those of the branches around it
    };

    ExprMap values;  // of the variables and the registers that it sets
    std::vector<Store> stores;
    Exprs loads;

    static Trace of(const Block& block);
    Expr value(Expr expr) const { return substitute(expr, values); }
};

}  // namespace thalweg::gpu
