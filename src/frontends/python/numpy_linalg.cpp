// np.linalg, and the products of tensors.
#include <algorithm>

#include "array/einsum.h"
#include "array/linear_algebra.h"
#include "array/products.h"
#include "array/reshape.h"
#include "frontends/python/functions.h"

namespace thalweg::python {
namespace {

using Call = const Invocation&;

Value solve_systems(Call call) {
    const Array matrices = call.array("a");
    return solve(call.translator, matrices, call.array("b"));
}

Value sign_and_logarithm(Call call) {
    const auto [sign, logarithm] = log_determinant(call.translator, call.array("a"));
    return Builtin{named_tuple, {collapse(call.translator, sign), collapse(call.translator, logarithm)}};
}

// By squaring, in NumPy's order.
Value matrix_power(Call call) {
    Translator& translator = call.translator;
    Array square = call.array("a");
    const int64_t exponent = call.constant("n");
    if (square.rank() != 2 || !translator.insist(eq(square.shape[0], square.shape[1])))
        translator.unsupported("np.linalg.matrix_power of what may not be one square matrix");
    if (exponent == 0) return call.numpy("identity", {python_number(square.shape[0]), Dtype{square.type()}});
    if (exponent < 0) square = invert(translator, square);
    std::optional<Array> result;
    for (int64_t rest = exponent; rest != 0; rest /= 2) {
        if (rest != exponent) square = matmul(translator, square, square, square.type());
        if (rest % 2 != 0) result = result ? matmul(translator, *result, square, square.type()) : square;
    }
    return *result;
}

Value einstein_sum(Call call) {
    const auto* notation = call["subscripts"].as<std::string>();
    if (notation == nullptr) call.translator.unsupported("np.einsum with lists for subscripts");
    std::vector<Array> arrays;
    for (const Value& each : call["rest"].as<Tuple>()->items)
        arrays.push_back(to_array(call.translator, each));
    const Scalar type = common_type(Operands(arrays.begin(), arrays.end()));
    return collapse(call.translator, einsum(call.translator, *notation, arrays, type, call.flag("optimize")));
}

// As a matrix, with the `summed` axes joined along one side and the others, which go to `kept`, along the
// other.
Array as_matrix(Translator& translator, const Array& array, const Order& summed, bool sums_rows,
                Exprs& kept) {
    Order others = row_major(array.rank());
    std::erase_if(others, [&](int axis) { return std::ranges::count(summed, axis) > 0; });
    for (const int axis : others) kept.push_back(array.shape[axis]);
    Order axes;
    Exprs shape;
    for (const Order& side : {sums_rows ? summed : others, sums_rows ? others : summed}) {
        Expr extent = 1;
        for (const int axis : side) extent = extent * array.shape[axes.emplace_back(axis)];
        shape.push_back(translator.index(extent));
    }
    return reshape(translator, transpose(array, axes), shape);
}

Value tensor_product(Call call) {
    Translator& translator = call.translator;
    const std::array arrays{call.array("a"), call.array("b")};
    const auto* pair = call["axes"].as<Tuple>();
    const int64_t count = pair != nullptr ? 0 : call.constant("axes", 2);
    if (pair != nullptr ? pair->items.size() != 2
                        : count < 0 || count > std::min(arrays[0].rank(), arrays[1].rank()))
        translator.unsupported("np.tensordot with these axes");
    std::array<Order, 2> summed{row_major(count), row_major(count)};
    for (int& axis : summed[0]) axis += arrays[0].rank() - static_cast<int>(count);
    for (size_t i = 0; pair != nullptr && i < 2; i++)
        summed[i] = Invocation{translator, call.name, {{"axis", pair->items[i]}}}.axes(arrays[i].rank());
    Expr agree = boolean(summed[0].size() == summed[1].size());
    for (size_t i = 0; i < summed[0].size() && !is_false(agree); i++)
        agree = agree & eq(arrays[0].shape[summed[0][i]], arrays[1].shape[summed[1][i]]);
    translator.check(agree, "ValueError", "shape-mismatch for sum");
    Exprs shape;
    const Array left = as_matrix(translator, arrays[0], summed[0], false, shape);
    const Array right = as_matrix(translator, arrays[1], summed[1], true, shape);
    return reshape(translator, matmul(translator, left, right, promote(left.type(), right.type())), shape);
}

Value cross_product(Call call) {
    Translator& translator = call.translator;
    const std::array arrays{call.array("a"), call.array("b")};
    for (const Array& array : arrays) {
        if (array.rank() == 0 || !translator.insist(eq(array.shape.back(), 3)))
            translator.unsupported("np.cross of what may not have three components");
    }
    const auto term = [&](int first, int second) {
        return call.ufunc("multiply", {pick(arrays[0], arrays[0].rank() - 1, first % 3),
                                       pick(arrays[1], arrays[1].rank() - 1, second % 3)});
    };
    std::vector<Array> parts;
    for (int i = 0; i < 3; i++)
        parts.push_back(
            as_array(translator, call.ufunc("subtract", {term(i + 1, i + 2), term(i + 2, i + 1)})));
    return stack(translator, parts, -1, parts[0].type());
}

Value kronecker_product(Call call) {
    Translator& translator = call.translator;
    Array left = call.array("a");
    Array right = call.array("b");
    if (left.rank() == 0 || right.rank() == 0) translator.unsupported("np.kron of a number");
    while (left.rank() < right.rank()) left = insert_axis(left, 0);
    while (right.rank() < left.rank()) right = insert_axis(right, 0);
    Exprs shape(left.rank());
    for (int axis = left.rank(); axis-- > 0;) {
        shape[axis] = translator.index(left.shape[axis] * right.shape[axis]);
        left = insert_axis(left, axis + 1);
        right = insert_axis(right, axis);
    }
    return reshape(translator, std::get<Array>(call.ufunc("multiply", {left, right})), shape);
}

}  // namespace

Definitions numpy_linalg() {
    return {
        {"numpy.linalg.cholesky", "a * upper?",
         [](Call call) { return cholesky(call.translator, call.array("a"), call.flag("upper")); }},
        {"numpy.einsum", "subscripts *rest optimize?", einstein_sum},
        {"numpy.tensordot", "a b axes?", tensor_product},
        {"numpy.cross", "a b", cross_product},
        {"numpy.kron", "a b", kronecker_product},
        {"numpy.linalg.matrix_power", "a n", matrix_power},
        {"numpy.linalg.solve", "a b", solve_systems},
        {"numpy.linalg.inv", "a", [](Call call) { return invert(call.translator, call.array("a")); }},
        {"numpy.linalg.det", "a",
         [](Call call) { return collapse(call.translator, determinant(call.translator, call.array("a"))); }},
        {"numpy.linalg.slogdet", "a", sign_and_logarithm},
    };
}

}  // namespace thalweg::python
