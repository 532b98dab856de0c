#include "ir/complex.h"
#include "library/nodes.h"

namespace thalweg {
namespace {

std::string verify(const LibraryOperands& operands) {
    if (operands.containers.size() != 3 || !operands.arguments.empty()) return "it takes three containers";
    for (const Container& matrix : operands.containers) {
        if (matrix.shape.size() != 2) return "its operands must have two axes";
        if (matrix.type != operands.containers[0].type) return "its operands must have one type";
        if (is_half(matrix.type.scalar)) return "16-bit floats are for storage only";
    }
    return "";
}

// Row by row, so that the inner map runs along the rows of both c and b.
void expand(Builder& b, const LibraryOperands& operands) {
    const Container& result = operands.containers[0];
    const Container& left = operands.containers[1];
    const Container& right = operands.containers[2];
    b.map(result.shape[0], [&](Expr i) {
        b.map(result.shape[1], [&](Expr j) { b.store(result({i, j}), integer(result.type, 0)); });
        b.map(left.shape[1], [&](Expr k) {
            b.map(result.shape[1], [&](Expr j) {
                b.update(result({i, j}), product_term(left({i, k}), right({k, j})),
                         product_sum(result.type.scalar));
            });
        });
    });
}

}  // namespace

Expr product_term(Expr left, Expr right) {
    if (left.scalar() == Scalar::Bool) return left & right;
    return is_complex(left.scalar()) ? complex_product(left, right) : left * right;
}

std::shared_ptr<const Combiner> product_sum(Scalar type) {
    Combiner sum = *combiner_of(type == Scalar::Bool ? Op::Or : Op::Add, type);
    // BLAS does not sum pairwise either.
    if (sum.pairwise) sum.name = Name("dot_" + std::string(to_string(type)));
    sum.pairwise = false;
    return std::make_shared<const Combiner>(std::move(sum));
}

std::shared_ptr<const Combiner> loose_sum(Scalar type) {
    Combiner sum = *product_sum(type);
    sum.name = Name("loose_" + std::string(to_string(type)));
    return std::make_shared<const Combiner>(std::move(sum));
}

std::shared_ptr<const Combiner> widened_sum() {
    Combiner sum = *combiner_of(Op::Add, Scalar::F64);
    sum.name = Name("add_widened_f32");
    return std::make_shared<const Combiner>(std::move(sum));
}

LibraryNode matmul_node() {
    return {Name("matmul"), verify, [](size_t position) { return position == 0; }, expand};
}

}  // namespace thalweg
