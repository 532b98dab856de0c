// Where the threads of a block must wait for each other.
#pragma once

#include "analysis/aliases.h"

namespace thalweg::codegen {

// The name of the Library statement that stands for a barrier. Only the printer knows it.
Name barrier_node();

// The kernel's body, with a barrier wherever one thread could otherwise touch memory that another is still
// writing, or write what another has yet to read. Whole containers count, not their elements.
Block with_barriers(const Block& body, const Aliases& aliases);
bool has_barrier(const Block& body);

}  // namespace thalweg::codegen
