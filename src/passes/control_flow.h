// Rewrites of control flow that simplify applies to one statement at a time.
#pragma once

#include <optional>

#include "analysis/aliases.h"
#include "ir/rewrite.h"

namespace thalweg {

// Whether control never reaches the end of the block.
bool diverges(const Block& block);

// The body of a Sequence with this label, with as many of its Exits as possible dropped from tail
// position or replaced by moving what follows them into the other arm of their Branch.
Block structure_exits(const Block& body, Name label);

// Stores of Selects that do the work of a Branch whose arms only assign cheap values.
std::optional<Block> branch_as_selects(const Stmt& stmt, const Aliases& aliases, NameSource& names);

}  // namespace thalweg
