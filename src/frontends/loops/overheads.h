// What a region's gate weighs besides its work. The expressions are fixed.
#pragma once

#include "frontends/loops/lifted.h"

namespace thalweg::c {

// The work that pays for the system calls which show that its arrays, and so many single `values`, can be
// read.
Expr work_for_probes(const Lifted& lifted, int64_t values);

// The lengths of its loops, where the scalars of its work give them.
Exprs lengths_of(const Lifted& lifted);

}  // namespace thalweg::c
