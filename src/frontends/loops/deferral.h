// Keeps a function from writing its parameters until it can no longer fail:
//
//     for i { check c; y[i] = f(i) }    =>    declare t; for i { check c; t[i] = f(i) }
//                                             map i { y[i] = t[i] }
//
// After a failure the loops can then start again as written. It also lets loops with Checks be maps.
#pragma once

#include "frontends/loops/lifted.h"
#include "ir/rewrite.h"

namespace thalweg::c {

// If it fails, the kernel declines.
Check start_again_unless(Expr condition);

// The copies count against the work.
void defer_writes(Lifted& lifted, NameSource& names);

}  // namespace thalweg::c
