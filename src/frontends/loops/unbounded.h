// Reads whose addresses come from data, so that the entry cannot tell what they reach:
//
//     for i { y[i] = x[k[i]] }    =>    for i { check x + k[i] lies outside y; y[i] = x[k[i]] }
//
// The kernel reads exactly where the source does, so all that must be ruled out is a read of something that
// the loops write. Often the language does that. Otherwise, around each pointer lies a stretch of memory that
// has none of it, and a Check keeps the read inside. If one fails, the loops must start again as written: see
// deferral.h.
#pragma once

#include "frontends/loops/members.h"
#include "ir/rewrite.h"

namespace thalweg::c {

// Adds the parameters and the Checks for these reads. All other arrays must have their placements.
void check_unbounded_reads(Lifted& lifted, const Accesses& reads, Memory& memory, Assumptions& assumptions,
                           NameSource& names);

bool has_unbounded_reads(const Function& lifted);
// Throws UserError if optimised code takes such a parameter to have a size, as a copy of it would.
void require_no_extents(const Function& lifted, const Program& lowered);

}  // namespace thalweg::c
