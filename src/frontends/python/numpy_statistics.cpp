// NumPy's weighted averages and covariances.
#include <algorithm>

#include "array/bins.h"
#include "array/formulas.h"
#include "array/products.h"
#include "array/reduce.h"
#include "array/reshape.h"
#include "frontends/python/shared_arguments.h"
#include "ir/complex.h"

namespace thalweg::python {
namespace {

using Call = const Invocation&;

Array with_axis(const Array& array) {
    return array.rank() == 0 ? insert_axis(array, 0) : array;
}

// The weights, ready to broadcast. They have the values' shape, or else that of the axes named.
Array weights_for(Call call, const Array& values) {
    Translator& translator = call.translator;
    Array weights = call.array("weights");
    const std::vector<int> axes = call.has("axis") ? call.axes(values.rank()) : std::vector<int>{};
    const char* error = call.has("axis") ? "ValueError" : "TypeError";
    const char* message = "the shape of the weights suits neither the array nor its axes";
    if (weights.rank() == values.rank() &&
        (std::ssize(axes) != values.rank() || std::ranges::is_sorted(axes))) {
        translator.check(have_one_shape(values, weights), error, message);
        return weights;
    }
    if (weights.rank() == values.rank() &&
        translator.constant_of(have_one_shape(values, weights), "a shape of weights") != 0)
        return weights;
    if (!call.has("axis") || weights.rank() != std::ssize(axes)) translator.fail(error, message);
    Order moves = row_major(weights.rank());
    for (const int i : moves) translator.check(eq(weights.shape[i], values.shape[axes[i]]), error, message);
    std::ranges::sort(moves, {}, [&](int i) { return axes[i]; });
    weights = transpose(weights, moves);
    for (int axis = 0; axis < values.rank(); axis++) {
        if (std::ranges::count(axes, axis) == 0) weights = insert_axis(weights, axis);
    }
    return weights;
}

Value weighted_average(Call call) {
    Translator& translator = call.translator;
    const Array values = call.array("a");
    const auto reduced = [&](const char* name, const Value& array) {
        return to_operand(translator, forward(call, name, {array}, {"axis", "keepdims"}));
    };
    Operand result;
    Operand scale;
    if (call.has("weights")) {
        const Array given = weights_for(call, values);
        const Scalar type = promote(promote(values.type(), given.type()),
                                    kind_of(values.type()) > 1 ? Scalar::Bool : Scalar::F64);
        const Array weights = to_array(translator, given, type);
        scale = reduced("sum", weights);
        translator.check(truth(translator, call.numpy("all", {scale})), "ZeroDivisionError",
                         "Weights sum to zero, can't be normalized");
        const Operand terms = call.ufunc("multiply", {to_array(translator, values, type), weights});
        result = call.ufunc("divide", {reduced("sum", terms), scale});
    } else {
        const Axes axes = reduced_axes(call, values.rank());
        result = reduced("mean", values);
        translator.check(lt(0, product(kept(values.shape, axes))), "ZeroDivisionError", "division by zero");
        scale = Number{cast(type_of(result), reduced_count(values, axes))};
    }
    if (!call.flag("returned")) return result;
    if (const auto* averages = std::get_if<Array>(&result)) {
        const Array spread = stretch(translator, as_array(translator, scale), averages->shape);
        const bool is_whole =
            std::holds_alternative<Array>(scale) && std::get<Array>(scale).shape == averages->shape;
        scale = is_whole ? scale : copy(translator, spread, spread.type(), row_major(spread.rank()));
    }
    return Tuple{{result, scale}};
}

// `fweights` or `aweights`, as f64.
std::optional<Array> sample_weights(Call call, const std::string& parameter, Expr count) {
    Translator& translator = call.translator;
    if (!call.has(parameter)) return std::nullopt;
    Array weights = to_array(translator, call.real_array(parameter), Scalar::F64);
    if (weights.rank() != 1) translator.unsupported("np.cov with weights of this shape");
    const auto refuse = [&](const char* error, const char* message, Expr (*is_wrong)(Expr)) {
        const auto anywhere = [&](const Exprs& at) { return is_wrong(weights(at)); };
        translator.check(~holds_anywhere(translator, weights.shape, anywhere), error, parameter + message);
    };
    if (parameter == "fweights")
        refuse("TypeError", " must be integer", [](Expr x) { return ne(x, apply(Op::Rint, {x})); });
    translator.check(eq(weights.shape[0], count), "RuntimeError",
                     "incompatible numbers of samples and " + parameter);
    refuse("ValueError", " cannot be negative", [](Expr x) { return lt(x, formulas::like(x, 0)); });
    return weights;
}

struct Weighting {
    std::optional<Array> weights;
    Expr freedom;  // f64
};

Weighting weighting_of(Call call, Expr count) {
    const std::optional<Array> frequencies = sample_weights(call, "fweights", count);
    const std::optional<Array> reliabilities = sample_weights(call, "aweights", count);
    const Expr ddof = cast(Scalar::F64, call.index("ddof", call.flag("bias") ? 0 : 1));
    if (!frequencies && !reliabilities) return {{}, cast(Scalar::F64, count) - ddof};
    const auto sum = [&](const Value& terms) {
        return to_number(call.translator, call.numpy("sum", {terms})).value;
    };
    if (!reliabilities) return {frequencies, sum(*frequencies) - ddof};
    // NumPy would leave the product in the caller's array.
    if (frequencies && call["fweights"].is<Array>() && call["fweights"].as<Array>()->type() == Scalar::F64)
        call.translator.unsupported("np.cov with 'aweights' and 'fweights' of float64");
    const Array weights = frequencies
                              ? std::get<Array>(call.ufunc("multiply", {*frequencies, *reliabilities}))
                              : *reliabilities;
    const Expr total = sum(weights);
    return {weights, total - ddof * sum(call.ufunc("multiply", {weights, *reliabilities})) / total};
}

// One row for each variable.
Array observations(Call call, std::string_view parameter) {
    const Array given = call.array(parameter);
    if (given.rank() > 2) call.translator.fail("ValueError", "np.cov takes at most 2 dimensions");
    if (given.rank() < 2) return insert_axis(with_axis(given), 0);
    const bool stays =
        call.flag("rowvar", true) ||
        (parameter == "y" && call.translator.constant_of(eq(given.shape[0], 1), "np.cov of a shape") != 0);
    return stays ? given : transpose(given, {1, 0});
}

// The centred rows times their own transpose, which a product can compute by halves.
Array covariance(Call call) {
    Translator& translator = call.translator;
    Array rows = observations(call, call.name == "numpy.cov" ? "m" : "x");
    Scalar type = promote(rows.type(), Scalar::F64);
    if (call.has("y")) {
        if (!translator.insist(lt(0, rows.shape[0]))) translator.unsupported("np.cov of what may be empty");
        const Array more = observations(call, "y");
        type = promote(type, more.type());
        rows = concatenate(translator, {rows, more}, 0, type);
    }
    if (call.has("dtype")) {
        if (kind_of(*call.dtype()) < kind_of(type) || is_half(*call.dtype()))
            translator.unsupported(std::string(call.name) + " in " + dtype_name(*call.dtype()));
        type = *call.dtype();
    }
    rows = to_array(translator, rows, type);
    const auto [weights, freedom] = weighting_of(call, rows.shape[1]);
    const Array centres =
        weights ? to_array(translator, call.numpy("average", {rows, python_number(1), *weights}), type)
                : mean(translator, rows, {false, true}, type);
    const Array centred = std::get<Array>(call.ufunc("subtract", {rows, insert_axis(centres, 1)}));
    Array partner = weights ? std::get<Array>(call.ufunc("multiply", {centred, *weights})) : centred;
    if (is_complex(type)) partner = std::get<Array>(call.ufunc("conjugate", {partner}));
    const Number scale{number(Scalar::F64, 1) / max(freedom, number(Scalar::F64, 0))};
    const Array products = matmul(translator, centred, transpose(partner, {1, 0}), partner.type());
    Array result = to_array(translator, call.ufunc("multiply", {products, scale}), partner.type());
    if (translator.constant_of(eq(rows.shape[0], 1), "np.cov of a number of variables") == 0) return result;
    return pick(pick(result, 0, 0), 0, 0);
}

Value correlation(Call call) {
    Translator& translator = call.translator;
    const Array matrix = covariance(call);
    if (matrix.rank() == 0) return call.ufunc("divide", {matrix, matrix});
    const Array deviations = generate(translator, {matrix.shape[0]}, {}, [&](const Exprs& at) {
        return apply(Op::Sqrt, {cast(real_part(matrix.type()), matrix({at[0], at[0]}))});
    });
    const Operand scaled =
        call.ufunc("divide", {call.ufunc("divide", {matrix, insert_axis(deviations, 1)}), deviations});
    const auto clipped = [](Expr x) { return min(max(x, formulas::like(x, -1)), formulas::like(x, 1)); };
    return map(translator, {std::get<Array>(scaled)}, [&](const Exprs& x) {
        return is_complex(matrix.type()) ? make_complex(clipped(real(x[0])), clipped(imag(x[0])))
                                         : clipped(x[0]);
    });
}

}  // namespace

Definitions numpy_statistics() {
    return {
        {"numpy.average", "a axis? weights? returned? * keepdims?", weighted_average},
        {"numpy.cov", "m y? rowvar? bias? ddof? fweights? aweights? * dtype?", covariance},
        {"numpy.corrcoef", "x y? rowvar? * dtype?", correlation},
    };
}

}  // namespace thalweg::python
