// Turns accesses through pointers into elements of array parameters.
#pragma once

#include "frontends/loops/domain.h"
#include "frontends/loops/lifted.h"
#include "ir/rewrite.h"

namespace thalweg::c {

struct MemoryAccess {
    Expr place;  // a Load of a name of its own, which is a Let's whole value or a Tasklet's only target
    size_t root = 0;
    Expr bytes;  // from the root
    bool writes = false;
    Domain domain;
    Location location;
};

// Adds the parameters and their placements, and puts their elements in the body. `roots` has the name of
// each pointer. Throws UserError if it cannot be told, at the entry, what memory an access may reach.
void recover_arrays(Lifted& lifted, const std::vector<MemoryAccess>& accesses,
                    const std::vector<std::string>& roots, Assumptions& assumptions, NameSource& names);

}  // namespace thalweg::c
