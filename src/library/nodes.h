// The built-in library nodes, one file each.
#pragma once

#include "library/library.h"

namespace thalweg {

LibraryNode matmul_node();
LibraryNode nonzero_node();

// One term of a matrix product, and the combiner that sums them, for any type that matmul takes.
Expr product_term(Expr left, Expr right);
std::shared_ptr<const Combiner> product_sum(Scalar type);

}  // namespace thalweg
