// Questions about host statements, and rewrites of them, that the steps of placement share.
#pragma once

#include "ir/rewrite.h"

namespace thalweg::gpu {

bool is_node(const Stmt& stmt, const char* name);
// A kernel, or a product in the vendor's library.
bool is_launch(const Stmt& stmt);
// A Loop or a While.
bool is_loop(const Stmt& stmt);
// Whether it has so few elements that moving it costs no more than moving one.
bool is_small(const Container& container);

// Replaces each statement outside kernels, the kernels among them, children first.
Block rewrite_host(const Block& block, const std::function<Block(const Stmt&)>& change);
Block joined(Block first, const Block& second);
// The same as a plain store, for one thread.
Tasklet without_update(const Tasklet& tasklet);
// In place of the While `loop`, one that runs `start`, leaves unless the condition holds, and runs `body`.
Stmt with_test_inside(const Stmt& loop, Block start, Expr condition, const Block& body, NameSource& names);

}  // namespace thalweg::gpu
