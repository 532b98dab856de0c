// np.polynomial's power series, whose coefficients start at the lowest power.
#include "array/elementwise.h"
#include "array/formulas.h"
#include "array/linear_algebra.h"
#include "array/reshape.h"
#include "array/ufuncs.h"
#include "frontends/python/join.h"
#include "frontends/python/linalg.h"
#include "frontends/python/subscripts.h"

namespace thalweg::python {
namespace {

using Call = const Invocation&;

// Each derivative or integral is translated by itself.
constexpr int64_t max_order = 64;

// Without its last zeros, but with at least one element if it has any.
Array trimmed(Translator& translator, const Array& series) {
    const Expr zeros = count_until(translator, flip(series, 0), is_nonzero);
    return narrow(series, 0, 0, translator.let(max(series.size() - zeros, min(series.size(), 1)), "n"));
}

// New arrays of one inexact type.
std::vector<Array> as_series(Call call, const Values& items, bool trims = true) {
    Translator& translator = call.translator;
    std::vector<Array> all;
    Scalar type = Scalar::F32;
    for (const Value& item : items) {
        const Array series = coefficients_of(call, item);
        translator.check(lt(0, series.size()), "ValueError", "Coefficient array is empty");
        if (series.type() == Scalar::Bool)
            translator.fail("ValueError", "Coefficient arrays have no common type");
        type = promote(type, linalg_type(translator, series));
        all.push_back(trims ? trimmed(translator, series) : series);
    }
    for (Array& series : all) series = copy(translator, series, type, {0});
    return all;
}

Value add_or_subtract(Call call) {
    Translator& translator = call.translator;
    const std::vector<Array> terms = as_series(call, {call["c1"], call["c2"]});
    const Op op = call.name.ends_with("add") ? Op::Add : Op::Sub;
    const Expr shared = translator.let(min(terms[0].size(), terms[1].size()), "n");
    const Array result =
        allocate(translator, terms[0].type(), {translator.let(max(terms[0].size(), terms[1].size()), "n")});
    Builder& b = translator.b;
    b.map(shared,
          [&](Expr i) { b.store(result({i}), formulas::extended(op, {terms[0]({i}), terms[1]({i})})); });
    b.loop(shared, terms[0].size(), [&](Expr i) { b.store(result({i}), terms[0]({i})); }, Level::Map);
    const auto from_second = [&](Expr i) {
        b.store(result({i}), op == Op::Add ? terms[1]({i}) : formulas::extended(Op::Neg, {terms[1]({i})}));
    };
    b.loop(shared, terms[1].size(), from_second, Level::Map);
    return trimmed(translator, result);
}

Value multiply(Call call) {
    const std::vector<Array> factors = as_series(call, {call["c1"], call["c2"]});
    return trimmed(call.translator,
                   to_array(call.translator, call.numpy("convolve", {factors[0], factors[1]})));
}

Value divide(Call call) {
    Translator& translator = call.translator;
    const std::vector<Array> series = as_series(call, {call["c1"], call["c2"]});
    const Array& rest = series[0];
    const Expr degree = translator.index(series[1].size() - 1);
    const Number highest{translator.let(series[1]({degree}))};
    translator.check(is_nonzero(highest.value), "ZeroDivisionError", "the divisor is zero");
    const auto zero = [&]() -> Value {
        return call.ufunc("multiply", {narrow(rest, 0, 0, 1), Number{0, true}});
    };
    const auto long_division = [&]() -> Value {
        const Array monic = std::get<Array>(call.ufunc("divide", {narrow(series[1], 0, 0, degree), highest}));
        const Expr steps = translator.index(rest.size() - degree);
        Builder& b = translator.b;
        b.loop(0, steps, [&](Expr step) {
            const Expr start = steps - 1 - step;
            const Expr share = b.let(rest({start + degree}));
            b.map(degree, [&](Expr k) {
                const Expr term = formulas::multiply(monic({k}), share, translator.fused_complex);
                b.store(rest({start + k}), formulas::extended(Op::Sub, {rest({start + k}), term}));
            });
        });
        const Value quotient = call.ufunc("divide", {narrow(rest, 0, degree, steps), highest});
        return Tuple{{quotient, conditional(translator, eq(degree, 0), zero, [&] {
                          return trimmed(translator, narrow(rest, 0, 0, degree));
                      })}};
    };
    return conditional(translator, lt(degree, rest.size()), long_division,
                       [&] { return Tuple{{zero(), rest}}; });
}

Array inexact_coefficients(Call call) {
    const Array given = call.array("c");
    if (is_half(given.type())) call.translator.unsupported(std::string(call.name) + " of float16");
    const Array result = given.rank() == 0 ? insert_axis(given, 0) : given;
    call.translator.check(lt(0, result.shape[0]), "IndexError", "a polynomial has no coefficients");
    return as_type(call.translator, result, linalg_type(call.translator, result));
}

// Horner's rule. The coefficients' other axes broadcast against those of the points.
Array evaluate(Translator& translator, Array coefficients, const Operand& x) {
    const Scalar type = common_type({coefficients, x});
    const Array given = as_array(translator, x);
    const Exprs shape = broadcast_shapes(translator, {pick(coefficients, 0, 0).shape, given.shape});
    while (coefficients.rank() <= std::ssize(shape)) coefficients = insert_axis(coefficients, 1);
    Exprs stacked = shape;
    stacked.insert(stacked.begin(), coefficients.shape[0]);
    const Array terms = flip(stretch(translator, coefficients, stacked), 0);
    const Array points = stretch(translator, given, shape);
    const Order order = common_order({pick(terms, 0, 0), points}, points.rank());
    const Array result = allocate(translator, type, shape, order);
    Builder& b = translator.b;
    const auto at_point = [&](const Exprs& at) {
        const Expr point = b.let(cast(type, points(at)));
        const Expr value = b.declare_register(type, "value");
        b.store(value, integer(type, 0));
        b.loop(0, terms.shape[0], [&](Expr k) {
            b.store(value, formulas::extended(Op::Add,
                                              {cast(type, pick(terms, 0, k)(at)),
                                               formulas::multiply(value, point, translator.fused_complex)}));
        });
        b.store(result(at), value);
    };
    b.maps(shape, at_point, order);
    return result;
}

Value value_at(Call call) {
    const Operand points = call.operand("x");
    if (is_half(type_of(points))) call.translator.unsupported("polyval of float16");
    Array coefficients = inexact_coefficients(call);
    if (const auto* array = std::get_if<Array>(&points); array != nullptr && call.flag("tensor", true)) {
        for (int axis = 0; axis < array->rank(); axis++)
            coefficients = insert_axis(coefficients, coefficients.rank());
    }
    return collapse(call.translator, evaluate(call.translator, coefficients, points));
}

int64_t order_of(Call call) {
    const int64_t order = call.constant("m", 1);
    if (order < 0) call.translator.fail("ValueError", "The order must be non-negative");
    if (order > max_order || call.array("c").rank() > 1)
        call.translator.unsupported(std::string(call.name) + " of this order, or of several axes");
    return order;
}

Array scaled(Call call, const Array& series) {
    if (!call.has("scl")) return series;
    const Array result = allocate(call.translator, series.type(), series.shape);
    store_result(call.translator, "multiply", call.ufunc("multiply", {series, call.number("scl")}), result);
    return result;
}

Value differentiate(Call call) {
    Translator& translator = call.translator;
    const int64_t order = order_of(call);
    const Array given = inexact_coefficients(call);
    const auto derivative = [&] {
        Array series = copy(translator, given);
        for (int64_t round = 0; round < order; round++) {
            const Array before = scaled(call, series);
            series = generate(translator, {translator.index(before.size() - 1)}, {}, [&](const Exprs& at) {
                return formulas::multiply(cast(before.type(), at[0] + 1), before({at[0] + 1}), false);
            });
        }
        return series;
    };
    return conditional(translator, lt(order, given.size()), derivative, [&]() -> Value {
        return call.ufunc("multiply", {narrow(given, 0, 0, 1), Number{0, true}});
    });
}

// The integral of zero stays one coefficient long.
Array integral(Call call, const Array& series, const Number& constant) {
    Translator& translator = call.translator;
    const Scalar type = series.type();
    const Array result = allocate(translator, type, {translator.index(series.size() + 1)});
    Builder& b = translator.b;
    b.store(result({0}), formulas::multiply(series({0}), integer(type, 0), false));
    b.map(series.size(),
          [&](Expr j) { b.store(result({j + 1}), formulas::divide(series({j}), cast(type, j + 1))); });
    const Operand bound = call.has("lbnd") ? call.number("lbnd") : Number{0, true};
    const Operand shift =
        call.ufunc("subtract", {constant, collapse(translator, evaluate(translator, result, bound))});
    if (kind_of(type_of(shift)) > kind_of(type))
        translator.unsupported("polyint of real numbers with complex ones");
    assign(translator, pick(result, 0, 0),
           as_array(translator, call.ufunc("add", {pick(result, 0, 0), shift})));
    const Expr is_zero = eq(series.size(), 1) & ~is_nonzero(series({0}));
    return narrow(result, 0, 0, translator.let(select(is_zero, 1, result.size()), "n"));
}

Value integrate(Call call) {
    Translator& translator = call.translator;
    const int64_t order = order_of(call);
    Values constants;
    if (call.has("k")) constants = call["k"].is<Number>() ? Values{call["k"]} : unpack(translator, call["k"]);
    if (std::ssize(constants) > order) translator.fail("ValueError", "Too many integration constants");
    constants.resize(order, python_number(0));
    Array series = copy(translator, inexact_coefficients(call));
    for (const Value& constant : constants)
        series = integral(call, scaled(call, series), to_number(translator, constant));
    return series;
}

Value list_of_series(Call call) {
    const std::vector<Array> all =
        as_series(call, unpack(call.translator, call["alist"]), call.flag("trim", true));
    return Tuple{Values(all.begin(), all.end()), true};
}

Value trim_sequence(Call call) {
    const auto* series = call["seq"].as<Array>();
    if (series == nullptr || series->rank() != 1)
        call.translator.unsupported("trimseq of anything but a vector");
    Array shorter = trimmed(call.translator, *series);
    return conditional(
        call.translator, eq(shorter.size(), series->size()), [&] { return *series; },
        [&] { return shorter; });
}

}  // namespace

Definitions numpy_series() {
    const std::string series = "numpy.polynomial.polynomial.";
    return {
        {series + "polyadd " + series + "polysub", "c1 c2", add_or_subtract},
        {series + "polymul", "c1 c2", multiply},
        {series + "polydiv", "c1 c2", divide},
        {series + "polyval", "x c tensor?", value_at},
        {series + "polyder", "c m? scl?", differentiate},
        {series + "polyint", "c m? k? lbnd? scl?", integrate},
        {"numpy.polynomial.polyutils.as_series", "alist trim?", list_of_series},
        {"numpy.polynomial.polyutils.trimseq", "seq", trim_sequence},
    };
}

}  // namespace thalweg::python
