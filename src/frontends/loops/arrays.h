// Turns accesses through pointers into elements of array parameters.
#pragma once

#include "frontends/loops/members.h"
#include "ir/rewrite.h"

namespace thalweg::c {

// Adds the parameters and their placements, and puts their elements in the body. Leaves out, and returns,
// the reads whose reach cannot be told at the entry. Throws UserError if that is so of a write.
Accesses recover_arrays(Lifted& lifted, Memory& memory, Assumptions& assumptions, NameSource& names);

// The access's offset in elements, rounded down. A pitch in bytes must be a whole number of them.
Expr in_elements(const MemoryAccess& access, const Memory& memory, Assumptions& assumptions);
// Whether they are in one array of records, and in different fields.
bool are_different_fields(const MemoryAccess& a, const MemoryAccess& b);
[[noreturn]] void refuse_unbounded(const MemoryAccess& access, const Memory& memory);
[[noreturn]] void refuse_unaligned(const MemoryAccess& access, const Memory& memory);

}  // namespace thalweg::c
