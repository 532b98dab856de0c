// Products of matrices and tensors.
#include <algorithm>

#include "array/einsum.h"
#include "array/elementwise.h"
#include "array/linear_algebra.h"
#include "array/products.h"
#include "array/reshape.h"
#include "frontends/python/linalg.h"
#include "frontends/python/subscripts.h"

namespace thalweg::python {
namespace {

using Call = const Invocation&;

// By squaring, in NumPy's order.
Value matrix_power(Call call) {
    Translator& translator = call.translator;
    Array square = call.array("a");
    check_square(translator, square);
    const int64_t exponent = call.constant("n");
    if (exponent == 0) {
        return generate(translator, square.shape, order_like(square), [&](const Exprs& at) {
            return cast(square.type(), eq(at[at.size() - 2], at.back()));
        });
    }
    if (exponent < 0) square = invert(translator, square);
    std::optional<Array> result;
    for (int64_t rest = exponent; rest != 0; rest /= 2) {
        if (rest != exponent) square = matmul(translator, square, square, square.type());
        if (rest % 2 != 0) result = result ? matmul(translator, *result, square, square.type()) : square;
    }
    return *result;
}

// Brackets a chain of matrices so that it takes the fewest multiplications at the example's sizes.
Array chain_product(Translator& translator, const std::vector<Array>& chain) {
    const size_t count = chain.size();
    std::vector<Exprs> costs(count, Exprs(count, 0));
    std::vector<std::vector<size_t>> splits(count, std::vector<size_t>(count));
    for (size_t length = 1; length < count; length++) {
        for (size_t first = 0, last = length; last < count; first++, last++) {
            for (size_t split = first; split < last; split++) {
                const Expr cost = costs[first][split] + costs[split + 1][last] +
                                  chain[first].shape[0] * chain[split].shape[1] * chain[last].shape[1];
                if (split > first && !translator.assume(lt(cost, costs[first][last]))) continue;
                costs[first][last] = cost;
                splits[first][last] = split;
            }
        }
    }
    const std::function<Array(size_t, size_t)> multiply = [&](size_t first, size_t last) {
        if (first == last) return chain[first];
        const Array left = multiply(first, splits[first][last]);
        const Array right = multiply(splits[first][last] + 1, last);
        return matmul(translator, left, right, promote(left.type(), right.type()));
    };
    return multiply(0, count - 1);
}

Value multi_dot(Call call) {
    Translator& translator = call.translator;
    const Values items = unpack(translator, call["arrays"]);
    if (items.size() < 2) translator.fail("ValueError", "Expecting at least two arrays.");
    if (items.size() == 2) return call.numpy("dot", items);
    std::vector<Array> chain;
    for (const Value& item : items) chain.push_back(to_array(translator, item));
    const bool from_row = chain.front().rank() == 1;
    const bool to_column = chain.back().rank() == 1;
    if (from_row) chain.front() = insert_axis(chain.front(), 0);
    if (to_column) chain.back() = insert_axis(chain.back(), 1);
    if (std::ranges::any_of(chain, [](const Array& each) { return each.rank() != 2; }))
        translator.fail("LinAlgError", "Array must be two-dimensional");
    Array result = chain_product(translator, chain);
    if (to_column) result = pick(result, 1, 0);
    return collapse(translator, from_row ? pick(result, 0, 0) : result);
}

// The letters for a list of axis numbers.
std::string term_of(Translator& translator, const Value& list) {
    constexpr int64_t letters = 26;
    std::string term;
    for (const Value& item : unpack(translator, list)) {
        if (item.is<Ellipsis>()) {
            term += "...";
            continue;
        }
        const int64_t label = to_constant(translator, item, "a subscript of np.einsum");
        if (label < 0 || label >= 2 * letters)
            translator.fail("ValueError", "subscript is not within the valid range [0, 52)");
        term += static_cast<char>(label < letters ? 'A' + label : 'a' + label - letters);
    }
    return term;
}

// The subscripts come first as a string, or else after each operand as a list.
std::string parse_einsum(Translator& translator, const Values& given, std::vector<Array>& operands) {
    if (given.size() < 2)
        translator.fail("ValueError", "must specify the subscripts and at least one operand");
    if (const auto* notation = given[0].as<std::string>()) {
        for (size_t i = 1; i < given.size(); i++) operands.push_back(to_array(translator, given[i]));
        return *notation;
    }
    std::string notation;
    for (size_t i = 0; i + 1 < given.size(); i += 2) {
        operands.push_back(to_array(translator, given[i]));
        notation += (i == 0 ? "" : ",") + term_of(translator, given[i + 1]);
    }
    return given.size() % 2 == 0 ? notation : notation + "->" + term_of(translator, given.back());
}

Value einstein_sum(Call call) {
    Translator& translator = call.translator;
    std::vector<Array> arrays;
    const std::string notation = parse_einsum(translator, call["operands"].as<Tuple>()->items, arrays);
    const Scalar common = common_type(Operands(arrays.begin(), arrays.end()));
    const Scalar type = call.dtype().value_or(common);
    if (promote(common, type) != type || (arrays.size() == 1 && type != common))
        translator.unsupported("np.einsum with this 'dtype'");
    return call.deliver_exactly(
        collapse(translator, einsum(translator, notation, arrays, type, call.flag("optimize"))));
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
    const auto axis_of = [&](int rank, std::string_view own) {
        return call.axis(rank, call.has("axis") ? "axis" : own, -1);
    };
    const std::array arrays{call.array("a"), call.array("b")};
    if (arrays[0].rank() == 0 || arrays[1].rank() == 0) translator.unsupported("np.cross of a number");
    const std::array axes{axis_of(arrays[0].rank(), "axisa"), axis_of(arrays[1].rank(), "axisb")};
    // Some releases take two components, with a warning.
    const Expr has_three = eq(arrays[0].shape[axes[0]], 3) & eq(arrays[1].shape[axes[1]], 3);
    if (!translator.insist(has_three))
        translator.unsupported("np.cross of what may not have three components");
    const auto term = [&](int first, int second) {
        return call.ufunc("multiply",
                          {pick(arrays[0], axes[0], first % 3), pick(arrays[1], axes[1], second % 3)});
    };
    std::vector<Array> parts;
    for (int i = 0; i < 3; i++)
        parts.push_back(
            as_array(translator, call.ufunc("subtract", {term(i + 1, i + 2), term(i + 2, i + 1)})));
    const int last = parts[0].rank();
    Exprs shape = parts[0].shape;
    shape.push_back(3);
    const Array result = allocate(translator, parts[0].type(), shape);
    translator.b.maps(parts[0].shape, [&](const Exprs& at) {
        for (int i = 0; i < 3; i++) translator.b.store(pick(result, last, i)(at), parts[i](at));
    });
    const int axis = axis_of(last + 1, "axisc");
    return axis == last ? Value(result)
                        : call.numpy("moveaxis", {result, python_number(last), python_number(axis)});
}

Value outer_of_vectors(Call call) {
    const Array left = call.array("x1");
    const Array right = call.array("x2");
    if (left.rank() != 1 || right.rank() != 1)
        call.translator.fail("ValueError", "Input arrays must be one-dimensional");
    return call.ufunc("multiply", {insert_axis(left, 1), right});
}

// np.vecdot, np.matvec and np.vecmat, which conjugate a vector on the left.
Value product_with_vectors(Call call, const std::string& notation) {
    Translator& translator = call.translator;
    std::vector<Array> arrays{call.array("x1"), call.array("x2")};
    for (Array& array : arrays) {
        if (array.rank() == 0) translator.fail("ValueError", "an operand does not have enough dimensions");
        if (call.has("axis"))
            array = to_array(translator, call.numpy("moveaxis", {array, call["axis"], python_number(-1)}));
    }
    const bool sums_rows = notation.starts_with("...j,...ji");
    translator.check(
        eq(arrays[0].shape.back(), arrays[1].shape[std::max(arrays[1].rank() - (sums_rows ? 2 : 1), 0)]),
        "ValueError", "the operands have a mismatch in their core dimension");
    if (is_complex(arrays[0].type()) && notation.starts_with("...j,"))
        arrays[0] = std::get<Array>(call.ufunc("conjugate", {arrays[0]}));
    const Scalar type = promote(arrays[0].type(), arrays[1].type());
    return collapse(translator, einsum(translator, notation, arrays, type, false));
}

Value last_diagonal(Call call) {
    return call.numpy("diagonal", {call["x"], python_number(call.index("offset", 0)), python_number(-2),
                                   python_number(-1)});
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

Definitions numpy_products() {
    return {
        {"numpy.einsum", "*operands out? dtype? optimize?", einstein_sum},
        {"numpy.tensordot", "a b axes?", tensor_product},
        {"numpy.linalg.tensordot", "a b * axes?", tensor_product},
        {"numpy.cross", "a b axisa? axisb? axisc? axis?", cross_product},
        {"numpy.linalg.cross", "a b * axis?", cross_product},
        {"numpy.kron", "a b", kronecker_product},
        {"numpy.linalg.matrix_power", "a n", matrix_power},
        {"numpy.linalg.multi_dot", "arrays", multi_dot},
        {"numpy.linalg.outer", "x1 x2", outer_of_vectors},
        {"numpy.linalg.matmul", "x1 x2",
         [](Call call) { return call.numpy("matmul", {call["x1"], call["x2"]}); }},
        {"numpy.vecdot numpy.linalg.vecdot", "x1 x2 * axis?",
         [](Call call) { return product_with_vectors(call, "...j,...j"); }},
        {"numpy.matvec", "x1 x2", [](Call call) { return product_with_vectors(call, "...ij,...j"); }},
        {"numpy.vecmat", "x1 x2", [](Call call) { return product_with_vectors(call, "...j,...ji"); }},
        {"numpy.linalg.matrix_transpose", "x",
         [](Call call) -> Value {
             const Array matrices = call.array("x");
             if (matrices.rank() < 2)
                 call.translator.fail("ValueError", "Input array must be at least 2-dimensional");
             return swap_last_axes(matrices);
         }},
        {"numpy.linalg.diagonal", "x * offset?", last_diagonal},
        {"numpy.linalg.trace", "x * offset? dtype?",
         [](Call call) {
             return call.numpy("sum", {last_diagonal(call), python_number(-1), call["dtype"]});
         }},
    };
}

}  // namespace thalweg::python
