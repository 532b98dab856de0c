// Recognises the stores of a serial loop that accumulate, and writes them as updates.
#pragma once

#include <optional>
#include <unordered_set>

#include "analysis/aliases.h"
#include "ir/rewrite.h"

namespace thalweg {

// A loop, with what must run before and after it.
struct Bracketed {
    Block before;
    Stmt loop;
    Block after;
};

class Reductions {
public:
    Reductions(NameSource& names, const Aliases& aliases, bool fastmath)
        : names_(names), aliases_(aliases), fastmath_(fastmath) {}

    // The same work with every store to `container` an update that may regroup without changing the
    // result, or nothing if they are not all of one such kind.
    std::optional<Bracketed> recognise(const Bracketed& work, const Container& container);

    // The f64 containers that hold only small whole numbers, and to which the loops at hand add only -1, 0
    // or 1. Such a sum is exact in any order, for more steps than a program could take.
    std::unordered_set<Name> counts;
    // Whether a container is still such a count after this statement writes it.
    static bool keeps_count(const Stmt& stmt);

private:
    std::optional<Bracketed> as_updates(const Bracketed& work, const Container& container) const;
    std::optional<Bracketed> without_tag(const Bracketed& work, const Container& container);
    std::optional<Bracketed> as_flag(const Bracketed& work, const Container& container);
    std::optional<Bracketed> as_extreme_of_numbers(const Bracketed& work, const Container& container);
    std::optional<Bracketed> as_float_extreme(const Bracketed& work, const Container& container);

    NameSource& names_;
    const Aliases& aliases_;
    bool fastmath_;
    std::unordered_set<Expr> without_negative_zero_;  // the accumulators made here
};

}  // namespace thalweg
