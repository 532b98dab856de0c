// The built-in library nodes, one file each.
#pragma once

#include "library/library.h"

namespace thalweg {

LibraryNode matmul_node();
LibraryNode nonzero_node();

// target += a * b, for any type that matmul takes; the sum may regroup.
void accumulate_product(Builder& b, Expr target, Expr left, Expr right);

}  // namespace thalweg
