#include "array/products.h"

#include <algorithm>

#include "array/elementwise.h"
#include "array/reduce.h"
#include "array/reshape.h"
#include "array/views.h"
#include "library/nodes.h"

namespace thalweg::array {
namespace {

int summed_axis(const Array& right) {
    return std::max(right.rank() - 2, 0);
}

void check_alignment(Context& context, const Array& left, const Array& right) {
    if (left.rank() == 0 || right.rank() == 0)
        context.fail("ValueError", "matmul: an operand does not have enough dimensions");
    Exprs details;
    std::string message = "shapes " + describe_shape(left.shape, details);
    message += " and " + describe_shape(right.shape, details) + " not aligned";
    context.check(eq(left.shape.back(), right.shape[summed_axis(right)]), "ValueError", message, details);
}

// With a vector on one side each element is used once, so a plain reduction is all it takes.
Array times_vector(Context& context, const Array& array, int axis, const Array& vector, Scalar type) {
    Axes axes(array.rank(), false);
    axes[axis] = true;
    const auto term = [&](const Exprs& indices) {
        return Exprs{product_term(cast(type, array(indices)), cast(type, vector({indices[axis]})))};
    };
    return reduce(context, array.shape, array.order, axes, {product_sum(type), {integer(type, 0)}, term})[0];
}

Array multiply_matrices(Context& context, const Array& left, const Array& right) {
    // A single row or column makes it a product with a vector, which the optimiser treats as such.
    if (left.rank() == 2 && right.rank() == 2 && !context.assume(eq(right.shape[1], 1)))
        context.assume(eq(left.shape[0], 1));
    if (left.rank() == 2 || right.rank() > 2 ||
        !context.facts.proves(is_dense(left, row_major(left.rank())))) {
        return matrix_product(context, left, right);
    }
    // A dense stack times one matrix is one tall product.
    Exprs shape(left.shape.begin(), left.shape.end() - 1);
    const Array tall =
        restride(context, left, {context.index(product(shape)), left.shape.back()}, {left.shape.back(), 1});
    shape.push_back(right.shape.back());
    return restride(context, matrix_product(context, tall, right), shape, dense_strides(shape));
}

Array product_as(Context& context, const Array& left, const Array& right, Scalar type,
                 Array (*of_matrices)(Context&, const Array&, const Array&)) {
    check_alignment(context, left, right);
    const Scalar wide = is_half(type) ? Scalar::F32 : type;
    const auto widened = [&](const Array& x) {
        return x.type() == wide ? x : copy(context, x, wide, x.order);
    };
    Array result;
    if (right.rank() == 1) {
        result = times_vector(context, left, left.rank() - 1, right, wide);
    } else if (left.rank() == 1) {
        result = times_vector(context, right, summed_axis(right), left, wide);
    } else {
        const Array first = widened(left);
        result = of_matrices(context, first, widened(right));
    }
    const Order rows = row_major(result.rank());
    return result.type() == type && result.order == rows ? result : copy(context, result, type, rows);
}

// Each row of `left` becomes a matrix of one row, broadcast against the stack on the right.
Array dot_matrices(Context& context, const Array& left, const Array& right) {
    if (right.rank() == 2) return multiply_matrices(context, left, right);
    Array rows = left;
    for (int axis = 1; axis < right.rank(); axis++) rows = insert_axis(rows, rows.rank() - 1);
    const Array result = matrix_product(context, rows, right);
    return pick(result, result.rank() - 2, 0);
}

}  // namespace

Expr sum_of_products(Builder& b, const Exprs& depth, const std::function<Expr(const Exprs&)>& term) {
    const Scalar type = term(Exprs(depth.size(), 0)).scalar();
    const Expr total = b.declare_register(type, "total");
    b.store(total, integer(type, 0));
    b.maps(depth, [&](const Exprs& at) { b.update(total, term(at), product_sum(type)); });
    return total;
}

Array matrix_product(Context& context, const Array& left, const Array& right) {
    const auto batch_of = [](const Array& stack) {
        return Exprs(stack.shape.begin(), stack.shape.end() - 2);
    };
    const Exprs batch = broadcast_shapes(context, {batch_of(left), batch_of(right)});
    const auto with_batch = [&](Expr rows, Expr columns) {
        Exprs shape = batch;
        shape.insert(shape.end(), {rows, columns});
        return shape;
    };
    const Expr rows = left.shape[left.rank() - 2];
    const Expr depth = left.shape.back();
    const Expr columns = right.shape.back();
    const std::vector<Array> operands{allocate(context, left.type(), with_batch(rows, columns)),
                                      stretch(context, left, with_batch(rows, depth)),
                                      stretch(context, right, with_batch(depth, columns))};
    context.b.maps(batch, [&](const Exprs& indices) {
        std::vector<Name> matrices;
        for (Array operand : operands) {
            for (const Expr index : indices) operand = pick(operand, 0, index);
            matrices.push_back(as_container(context, operand).name);
        }
        context.b.emit(Library{Name("matmul"), {}, matrices});
    });
    return operands[0];
}

Array matmul(Context& context, const Array& left, const Array& right, Scalar type) {
    return product_as(context, left, right, type, multiply_matrices);
}

Array dot(Context& context, const Array& left, const Array& right, Scalar type) {
    return product_as(context, left, right, type, dot_matrices);
}

}  // namespace thalweg::array
