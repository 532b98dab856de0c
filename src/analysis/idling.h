// When some statements do nothing at all.
#pragma once

#include "ir/program.h"

namespace thalweg {

// Conditions without which the block changes nothing, raises nothing and runs to its end. They mention
// nothing that it binds, and are meant to be evaluated just before it. Their loads may be out of bounds
// there.
Exprs conditions_for_work(const Block& block);

// The same block for when `condition`, one of those, is known to hold before it.
Block assuming(const Block& block, Expr condition);

}  // namespace thalweg
