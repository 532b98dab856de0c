// A region of loops as a function of the IR, with what its entry must work out before it calls that.
#pragma once

#include <string>
#include <vector>

#include "ir/program.h"

namespace thalweg::c {

// Where an array parameter lies, in bytes from one of the region's pointers. The expressions are fixed.
struct Placement {
    size_t root = 0;
    Expr begin;
    Expr end;
    // The loops as written reach these two ends, so all between them can be read. It may be empty.
    Expr known_begin;
    Expr known_end;
    size_t group = 0;  // arrays of one group are known to share no element
};

struct Lifted {
    Function function;
    std::vector<Placement> placements;  // for each array parameter
    Exprs tests;                        // on the scalars, over the true integers
    Expr work;                          // roughly how long Clang's code takes, in operations on one lane of a vector
    Expr error_number;                  // over the last results: what errno becomes, or 0; may be null
};

}  // namespace thalweg::c
