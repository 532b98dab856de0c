// The built-in library nodes, one file each.
#pragma once

#include "library/library.h"

namespace thalweg {

LibraryNode matmul_node();
LibraryNode nonzero_node();
LibraryNode prefetch_node();
// On square matrices of f64 or c128, in place. Sums may regroup and fuse.
//   cholesky(a)              the lower half becomes its Cholesky factor. If there is none, it gets a zero
//                            on its diagonal and is otherwise unspecified.
//   lu(a, pivots)            the two triangles, with a zero on the diagonal if it is singular; row i was
//                            swapped with row pivots[i]
//   lu_solve(x, a, pivots)   x[n, m] becomes the solution of the system that lu() factorised
std::vector<LibraryNode> factorisation_nodes();
// On each row of a matrix of u16, u32 or u64. The last stride of every operand is 1.
//   sort(keys)                  ascending, in place
//   select_ranks(keys, ranks)   the same at the positions in `ranks`; the other keys are in any order
//   argsort(positions, keys)    the positions that sort the row, with equal keys in their own order
std::vector<LibraryNode> sorting_nodes();

// One term of a matrix product, and the combiner that sums them, for any type that matmul takes.
Expr product_term(Expr left, Expr right);
std::shared_ptr<const Combiner> product_sum(Scalar type);
// A sum under fast-math whose terms are sums of products, each of which may be added by itself.
std::shared_ptr<const Combiner> loose_sum(Scalar type);
// A sum in f64 that stands for one in f32, and so need be no more accurate than that.
std::shared_ptr<const Combiner> widened_sum();

}  // namespace thalweg
