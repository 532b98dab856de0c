// What the definition of an operator works with, and the tables of those.
#pragma once

#include "array/merged_axes.h"
#include "frontends/aten/graph.h"

namespace thalweg::aten {

using array::Array;
using Arrays = std::vector<Array>;

// Arguments go by their names in the operator's schema. No tensor is empty, except among those of `cat`.
struct Call {
    array::Context& context;
    array::MergedAxes& axes;
    const Node& node;
    const Arrays& values;

    // Whether the schema has it, and it is not None.
    bool has(std::string_view name) const;
    bool is_tensor(std::string_view name) const;
    const Array& tensor(std::string_view name) const;
    // In the type that arithmetic on it is done in.
    Array wide(std::string_view name) const;
    std::vector<std::optional<Array>> tensors(std::string_view name) const;
    Expr number(std::string_view name) const;
    // Leaves to PyTorch a number that the type cannot hold, which it may refuse, wrap or ignore.
    void expect_to_fit(std::string_view name, Scalar type) const;
    Exprs numbers(std::string_view name) const;
    // These must be constants.
    int64_t integer(std::string_view name) const { return constant(number(name)); }
    bool flag(std::string_view name) const { return has(name) && integer(name) != 0; }
    const std::string& text(std::string_view name) const;
    int64_t constant(Expr value) const;
    // Counted from either end. A tensor without axes counts as having one.
    int position(Expr axis, int rank) const;
    int axis(int rank, std::string_view name = "dim") const { return position(number(name), rank); }

    const TensorType& result(size_t position = 0) const { return *node.results.at(position); }
    // With axes of one element in front, and each extent that of `shape` or 1.
    Array fitted(const Array& array, const Exprs& shape) const;
    // The formula on the elements of arrays that broadcast to the shape.
    Array map(Arrays operands, const Exprs& shape, const array::Formula& formula) const;
    Array converted(const Array& array, Scalar type) const;
    Array reshaped(const Array& array, const Exprs& shape) const;

private:
    const Argument& argument(std::string_view name) const;
};

// 16-bit floats are computed with as f32.
inline Scalar widened(Scalar type) {
    return is_half(type) ? Scalar::F32 : type;
}
// Like cast(), but to and from 16-bit floats by way of f32, as PyTorch does.
Expr convert(Scalar type, Expr value);

// A result is converted and reshaped to what the graph says, so only its elements and their order matter.
struct Operator {
    std::string names;  // separated by spaces
    std::function<Arrays(const Call&)> define;

    template <class Definition>
    Operator(std::string all, Definition definition) : names(std::move(all)) {
        define = [definition](const Call& call) { return Arrays{definition(call)}; };
    }
};

using Operators = std::vector<Operator>;

Operators elementwise_operators();
Operators layout_operators();
Operators indexing_operators();
Operators reduction_operators();
Operators product_operators();
Operators window_operators();

}  // namespace thalweg::aten
