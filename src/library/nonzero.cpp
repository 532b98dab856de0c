#include "library/nodes.h"

namespace thalweg {
namespace {

std::string verify(const LibraryOperands& operands) {
    const std::vector<Container>& containers = operands.containers;
    if (containers.empty() || containers[0].type != Scalar::Bool || !operands.arguments.empty()) {
        return "its first operand must be a container of bool";
    }
    if (containers.size() != containers[0].shape.size() + 1)
        return "it takes one vector for each axis of the mask";
    for (size_t i = 1; i < containers.size(); i++) {
        if (containers[i].type != Scalar::I64 || containers[i].shape.size() != 1)
            return "it writes vectors of i64";
    }
    return "";
}

void expand(Builder& b, const LibraryOperands& operands) {
    const Container& mask = operands.containers[0];
    const Expr cursor = b.declare_register(Scalar::I64, "cursor");
    b.store(cursor, 0);
    Exprs indices;
    const auto append = [&] {
        const Expr position = b.let(cursor);
        for (size_t axis = 0; axis < indices.size(); axis++)
            b.store(operands.containers[axis + 1]({position}), indices[axis]);
        b.store(cursor, position + 1);
    };
    const Builder::Body nest = [&] {
        if (indices.size() == mask.shape.size()) {
            b.branch(mask(indices), append);
            return;
        }
        b.loop(0, mask.shape[indices.size()], [&](Expr index) {
            indices.push_back(index);
            nest();
        });
    };
    nest();
}

}  // namespace

LibraryNode nonzero_node() {
    return {Name("nonzero"), verify, [](size_t position) { return position > 0; }, expand};
}

}  // namespace thalweg
