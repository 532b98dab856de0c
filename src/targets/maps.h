// What the lowering passes share, mostly questions about a loop.
#pragma once

#include "analysis/dependences.h"
#include "analysis/effects.h"
#include "analysis/nests.h"
#include "ir/builder.h"

namespace thalweg {

// The statement's loop if it is a map that has no level yet, or null.
const Loop* plain_map(const Stmt& stmt);
// `loop` over another range, at another level.
Loop with_range(const Loop& loop, Expr begin, Expr end, Level level);
// The same iterations, by an index whose step is 1.
Loop with_unit_step(const Loop& loop, NameSource& names);
Expr trip_count(const Loop& loop);
Container declare_on_stack(Builder& b, Scalar type, const Exprs& shape, std::string_view hint);
// Declares registers that start at the combiner's identity.
Exprs declare_identity(Builder& b, const Combiner& combiner, int lanes = 1);

// Whether it is a serial loop that can be vectorised along itself, as a map can.
bool is_forward_loop(const Stmt& stmt, Surroundings& around);

// Whether the memlet is an update that iterations of a map may share.
bool is_reduction(const Memlet& memlet);

// Rough cycles for the statement's own expressions, as scalars. Address arithmetic is free.
int own_cost(const Stmt& stmt);
// The sum of that at any depth.
int total_cost(const Block& block);

}  // namespace thalweg
