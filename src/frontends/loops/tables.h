// The leading axes of arrays whose rows are reached through tables of pointers:
//
//     (*(a + 24 * (i + 1)))[j]    =>    a[i + 1, j], with the entries 24 bytes apart
#pragma once

#include <optional>

#include "frontends/loops/memory.h"

namespace thalweg::c {

// A way through tables, as in Address::path.
struct Route {
    Exprs path;
    const Domain* domain;
};

struct Tables {
    std::vector<size_t> members;  // the routes that go through these
    std::vector<TableLevel> levels;
    // Of the levels that have more than one entry.
    Exprs shape;
    Exprs strides;
    std::vector<Exprs> subscripts;  // for each member

    // Notes that the loops reach all the entries of this member, if they surely do, whatever the loops
    // that `beyond` varies with are at.
    bool trust(size_t member, const Route& route, Expr beyond);
};

// Sorts routes of one length from one root by their tables. Nothing if an entry has no bounds.
std::optional<std::vector<Tables>> recover_tables(const std::vector<Route>& routes, Assumptions& assumptions);

}  // namespace thalweg::c
