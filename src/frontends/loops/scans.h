// Bounds the subscripts that come from an array which the loops only read:
//
//     for i { for j { b[i][j] = a[order[i]][j] } }    =>    the entry finds the least and greatest of
//     order[..]
//
// The pass must be short beside the loops, so a sparse product, which uses each subscript once, is left to
// unbounded.h.
#pragma once

#include "frontends/loops/memory.h"
#include "ir/rewrite.h"

namespace thalweg::c {

// Adds scans and their scalars for the accesses that have no bounds, where that gives them some.
void bound_by_scans(Lifted& lifted, Memory& memory, Assumptions& assumptions, NameSource& names);
// Whether the entry knows the value only after a scan.
bool needs_scan(const Lifted& lifted, Expr expr);

}  // namespace thalweg::c
