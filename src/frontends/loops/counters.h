// Gives loops back the counters that the source had.
//
//     for k in i..n - 1 { ... a[k + 1] ... }    =>    for k in i + 1..n { ... a[k] ... }
//
// LLVM keeps whichever counter is cheapest, but triangles are recognised by their bounds.
#pragma once

#include "ir/program.h"

namespace thalweg::c {

Block restore_counters(const Block& body);

}  // namespace thalweg::c
