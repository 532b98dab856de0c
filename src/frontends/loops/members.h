// Tells apart the arrays that lie behind one pointer, where their sizes are not known until the loops run:
//
//     s->a[i], s->b[i]          members of a struct, each with room to spare
//     u[k], (u + n)[k]          parts of one buffer
#pragma once

#include "frontends/loops/memory.h"

namespace thalweg::c {

using Accesses = std::vector<const MemoryAccess*>;

// Only a guess, which the entry must test.
std::vector<Accesses> guess_members(Accesses accesses, const Assumptions& assumptions);
// These are known not to overlap.
std::vector<Accesses> find_parts(const Accesses& accesses, const Assumptions& assumptions);

}  // namespace thalweg::c
