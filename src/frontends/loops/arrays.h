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
[[noreturn]] void refuse_unaligned(const MemoryAccess& access, const Memory& memory);

}  // namespace thalweg::c
