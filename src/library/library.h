// Library nodes: operations that a target may implement better than their loops.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "ir/builder.h"

namespace thalweg {

// A Library statement with its containers looked up.
struct LibraryOperands {
    std::vector<Container> containers;
    Exprs arguments;
};

struct LibraryNode {
    Name name;
    // The shape and type rule: what is wrong with the operands, or "".
    std::function<std::string(const LibraryOperands&)> verify;
    // Whether it writes the container at this position. It may read any; what it writes overlaps no
    // other operand.
    std::function<bool(size_t)> writes;
    // Its meaning, in plain IR.
    std::function<void(Builder&, const LibraryOperands&)> expand;
};

// Null if there is no such node. The built-in ones are always there:
//   matmul(c, a, b)         c[m, n] = a[m, k] @ b[k, n], all of one type; sums may regroup and fuse
//   nonzero(mask, p0, ...)  for each axis of the bool mask, an i64 vector that receives the subscripts
//                           of its true elements in row-major order; each is as long as their count
const LibraryNode* find_library_node(Name name);
void register_library_node(LibraryNode node);

}  // namespace thalweg
