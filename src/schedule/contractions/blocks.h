#pragma once

#include "schedule/contractions/arithmetic.h"
#include "schedule/contractions/plan.h"

namespace thalweg::schedule {

// The contraction in blocks that stay in the caches and tiles that stay in registers. Its box must be filled.
void emit_blocks(Builder& b, const Contraction& contraction, const Arithmetic& arithmetic,
                 const Extents& extents, const Blocking& blocking, const Aliases& aliases);

}  // namespace thalweg::schedule
