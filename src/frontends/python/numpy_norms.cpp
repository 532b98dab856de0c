// Norms of vectors and matrices, and condition numbers.
#include <algorithm>
#include <limits>

#include "array/elementwise.h"
#include "array/formulas.h"
#include "array/linear_algebra.h"
#include "array/reduce.h"
#include "frontends/python/decompositions.h"
#include "frontends/python/join.h"
#include "frontends/python/linalg.h"
#include "ir/complex.h"

namespace thalweg::python {
namespace {

using Call = const Invocation&;
using AxisList = std::vector<int>;
using formulas::like;

constexpr double infinity = std::numeric_limits<double>::infinity();

Axes marked(int rank, const AxisList& list) {
    Axes axes(rank, false);
    for (const int axis : list) axes[axis] = true;
    return axes;
}

Array folded(Translator& translator, const Array& sizes, const AxisList& axes, Op op) {
    if (op == Op::Max) return largest_size(translator, sizes, axes);
    return fold(translator, sizes, marked(sizes.rank(), axes), op, sizes.type());
}

Array magnitudes(Call call, const Array& source) {
    return as_array(call.translator, call.ufunc("absolute", {source}));
}

Array euclidean(Call call, const Array& source, const AxisList& axes) {
    const Array squares = map(call.translator, {source}, [](const Exprs& x) {
        return is_complex(x[0].scalar()) ? real(x[0]) * real(x[0]) + imag(x[0]) * imag(x[0]) : x[0] * x[0];
    });
    return as_array(call.translator, call.ufunc("sqrt", {folded(call.translator, squares, axes, Op::Add)}));
}

using Rule = std::function<Array()>;
using Rules = std::vector<std::pair<double, Rule>>;

// By the rule for this order, which need not be known until the function runs.
Array by_order(Translator& translator, const Value& order, std::span<const Rules::value_type> rules,
               const Rule& otherwise) {
    if (rules.empty()) return otherwise();
    const auto* given = order.as<Number>();
    if (given == nullptr || is_complex(given->type())) translator.unsupported("a norm of this order");
    const Value result = conditional(
        translator, eq(given->as(Scalar::F64), number(Scalar::F64, rules[0].first)),
        [&]() -> Value { return rules[0].second(); },
        [&]() -> Value { return by_order(translator, order, rules.subspan(1), otherwise); });
    if (!result.is<Array>()) translator.unsupported("a norm whose order is computed while the function runs");
    return *result.as<Array>();
}

Array power_norm(Call call, const Array& source, const Number& order, const AxisList& axes) {
    Translator& translator = call.translator;
    const Scalar type = real_part(source.type());
    const Number exponent = order.weak ? order : Number{order.as(type)};
    const Array powers = as_array(translator, call.ufunc("power", {magnitudes(call, source), exponent}));
    const Number root{number(type, 1) / order.as(type)};
    return as_array(translator, call.ufunc("power", {folded(translator, powers, axes, Op::Add), root}));
}

Array vector_norm(Call call, const Array& source, const Value& order, const AxisList& axes) {
    Translator& translator = call.translator;
    if (order.is<None>()) return euclidean(call, source, axes);
    if (const auto* text = order.as<std::string>())
        translator.fail("ValueError", "Invalid norm order '" + *text + "' for vectors");
    const auto of_sizes = [&](Op op) -> Rule {
        return [&, op] { return folded(translator, magnitudes(call, source), axes, op); };
    };
    const auto count = [&] {
        const auto one = [&](const Exprs& x) { return cast(real_part(source.type()), is_nonzero(x[0])); };
        return folded(translator, map(translator, {source}, one), axes, Op::Add);
    };
    const Rules rules{{2, [&] { return euclidean(call, source, axes); }},
                      {1, of_sizes(Op::Add)},
                      {infinity, of_sizes(Op::Max)},
                      {-infinity, of_sizes(Op::Min)},
                      {0, count}};
    return by_order(translator, order, rules,
                    [&] { return power_norm(call, source, *order.as<Number>(), axes); });
}

Array inexact(Call call, std::string_view parameter) {
    const Array source = call.array(parameter);
    if (is_half(source.type())) call.translator.unsupported(std::string(call.name) + " of float16");
    return as_type(call.translator, source, linalg_type(call.translator, source));
}

Value finish(Call call, const Array& norms, int rank, const AxisList& axes) {
    return collapse(call.translator, call.flag("keepdims") ? restore_axes(norms, marked(rank, axes)) : norms);
}

Value norm(Call call) {
    Translator& translator = call.translator;
    const Array source = inexact(call, "x");
    if (const auto* list = call["axis"].as<Tuple>(); list != nullptr && list->is_list)
        translator.fail("TypeError", "'axis' must be None, an integer or a tuple of integers");
    const AxisList axes = call.has("axis") ? call.axes(source.rank()) : row_major(source.rank());
    if (!call.has("axis") && !call.has("ord"))
        return finish(call, euclidean(call, source, axes), source.rank(), axes);
    if (axes.empty() || axes.size() > 2)
        translator.fail("ValueError", "Improper number of dimensions to norm.");
    const Array norms = axes.size() == 1 ? vector_norm(call, source, call["ord"], axes)
                                         : matrix_norm(call, source, call["ord"], axes[0], axes[1]);
    return finish(call, norms, source.rank(), axes);
}

Value norm_of_vectors(Call call) {
    const Array source = inexact(call, "x");
    const AxisList axes = call.has("axis") ? call.axes(source.rank()) : row_major(source.rank());
    return finish(call, vector_norm(call, source, call["ord"], axes), source.rank(), axes);
}

Value norm_of_matrices(Call call) {
    const Array source = inexact(call, "x");
    const int rows = normalise_axis(call.translator, -2, source.rank());
    return finish(call, matrix_norm(call, source, call["ord"], rows, rows + 1), source.rank(),
                  {rows, rows + 1});
}

Array condition_numbers(Call call, const Array& source) {
    Translator& translator = call.translator;
    const int rows = source.rank() - 2;
    const auto spectral = [&](bool inverted) -> Rule {
        return [&, inverted] {
            const Array values = singular_values(translator, source);
            return map(translator, {pick(values, rows, 0), pick(values, rows, values.shape.back() - 1)},
                       [&](const Exprs& x) { return inverted ? x[1] / x[0] : x[0] / x[1]; });
        };
    };
    const auto by_inverse = [&] {
        const Array inverse = inverse_or_nan(translator, source);
        const Array first = matrix_norm(call, source, call["p"], rows, rows + 1);
        return map(translator, {first, matrix_norm(call, inverse, call["p"], rows, rows + 1)},
                   [&](const Exprs& x) { return cast(first.type(), cast(Scalar::F64, x[0]) * x[1]); });
    };
    if (!call.has("p")) return spectral(false)();
    if (call["p"].is<std::string>()) return by_inverse();
    return by_order(translator, call["p"], Rules{{2, spectral(false)}, {-2, spectral(true)}}, by_inverse);
}

// A NaN that the matrix did not bring means that it is singular.
Value condition(Call call) {
    Translator& translator = call.translator;
    const Array source = inexact(call, "x");
    check_matrices(translator, source);
    translator.check(lt(0, rows_of(source)) & lt(0, source.shape.back()), "LinAlgError",
                     "cond is not defined on empty arrays");
    const Array numbers = condition_numbers(call, source);
    const Array has_nan = folded(translator, as_array(translator, call.ufunc("isnan", {source})),
                                 {source.rank() - 2, source.rank() - 1}, Op::Or);
    return collapse(translator, map(translator, {numbers, has_nan}, [](const Exprs& x) {
                        return select(formulas::is_nan(x[0]) & ~x[1], like(x[0], infinity), x[0]);
                    }));
}

}  // namespace

Array largest_size(Translator& translator, const Array& sizes, const AxisList& axes) {
    const Reduction greatest{combiner_of(Op::Max, sizes.type()),
                             {integer(sizes.type(), 0)},
                             [&](const Exprs& at) { return Exprs{sizes(at)}; }};
    return reduce(translator, sizes.shape, sizes.order, marked(sizes.rank(), axes), greatest)[0];
}

Array matrix_norm(Call call, const Array& source, const Value& order, int rows, int columns) {
    Translator& translator = call.translator;
    const auto spectral = [&](Op op) -> Rule {
        return [&, op] {
            Order axes = row_major(source.rank());
            std::erase_if(axes, [&](int axis) { return axis == rows || axis == columns; });
            axes.insert(axes.end(), {rows, columns});
            return folded(translator, singular_values(translator, transpose(source, axes)),
                          {source.rank() - 2}, op);
        };
    };
    const auto of_sums = [&](int summed, int other, Op op) -> Rule {
        return [&, summed, other, op] {
            const Array sums = folded(translator, magnitudes(call, source), {summed}, Op::Add);
            return folded(translator, sums, {other > summed ? other - 1 : other}, op);
        };
    };
    const auto invalid = [&]() -> Array {
        translator.fail("ValueError", "Invalid norm order for matrices.");
    };
    if (order.is<None>() || order == std::string("fro") || order == std::string("f"))
        return euclidean(call, source, {rows, columns});
    if (order.is<std::string>()) return order == std::string("nuc") ? spectral(Op::Add)() : invalid();
    const Rules rules{{1, of_sums(rows, columns, Op::Max)},
                      {-1, of_sums(rows, columns, Op::Min)},
                      {infinity, of_sums(columns, rows, Op::Max)},
                      {-infinity, of_sums(columns, rows, Op::Min)},
                      {2, spectral(Op::Max)},
                      {-2, spectral(Op::Min)}};
    return by_order(translator, order, rules, invalid);
}

Definitions numpy_norms() {
    return {
        {"numpy.linalg.norm", "x ord? axis? keepdims?", norm},
        {"numpy.linalg.vector_norm", "x * axis? keepdims? ord?", norm_of_vectors},
        {"numpy.linalg.matrix_norm", "x * keepdims? ord?", norm_of_matrices},
        {"numpy.linalg.cond", "x p?", condition},
    };
}

}  // namespace thalweg::python
