// NumPy's histograms, searches and covariances.
#include "array/bins.h"
#include "array/formulas.h"
#include "array/products.h"
#include "array/reduce.h"
#include "array/reshape.h"
#include "frontends/python/functions.h"
#include "frontends/python/join.h"
#include "frontends/python/subscripts.h"
#include "ir/complex.h"

namespace thalweg::python {
namespace {

using Call = const Invocation&;

Array with_axis(const Array& array) {
    return array.rank() == 0 ? insert_axis(array, 0) : array;
}

std::optional<std::pair<Number, Number>> range_of(Call call) {
    if (!call.has("range")) return std::nullopt;
    std::vector<Number> ends;
    for (const Value& end : unpack(call.translator, call["range"], 2)) {
        const Scalar type = ends.emplace_back(to_number(call.translator, end)).type();
        if (!is_integer(type) && type != Scalar::F32 && type != Scalar::F64)
            call.translator.unsupported("np.histogram with a range of " + dtype_name(type));
    }
    return std::pair(ends[0], ends[1]);
}

Histogram histogram_of(Call call) {
    Translator& translator = call.translator;
    Array values = call.real_array("a");
    if (values.type() == Scalar::Bool) values = to_array(translator, values, Scalar::U8);
    std::optional<Array> weights;
    if (call.has("weights")) {
        translator.check(have_one_shape(values, weights.emplace(call.array("weights"))), "ValueError",
                         "weights should have the same shape as a.");
        weights = with_axis(*weights);
    }
    values = with_axis(values);
    if (!call.given.contains("bins") || call["bins"].is<Number>())
        return histogram(translator, values, weights, call.index("bins", 10), range_of(call));
    const Array edges = call.real_array("bins");
    if (edges.rank() == 0 || edges.type() == Scalar::Bool)
        translator.unsupported("np.histogram with these bins");
    if (edges.rank() > 1) translator.fail("ValueError", "`bins` must be 1d, when an array");
    return histogram(translator, values, weights, edges);
}

Value make_histogram(Call call) {
    const auto [totals, edges] = histogram_of(call);
    if (!call.flag("density")) return Tuple{{totals, edges}};
    const Array widths = to_array(call.translator, call.numpy("diff", {edges}), Scalar::F64);
    const Operand total = to_operand(call.translator, call.numpy("sum", {totals}));
    return Tuple{{call.ufunc("divide", {call.ufunc("divide", {totals, widths}), total}), edges}};
}

Value count_values(Call call) {
    Translator& translator = call.translator;
    const Array given = call.array("x");
    if (kind_of(given.type()) > 1 || given.type() == Scalar::U64)
        translator.unsupported("np.bincount of " + dtype_name(given.type()));
    if (given.rank() != 1) translator.fail("ValueError", "np.bincount takes an array with one axis");
    const Expr least = to_shape(translator, python_number(call.index("minlength", 0)))[0];
    const Array narrow = given.type() == Scalar::Bool ? to_array(translator, given, Scalar::U8) : given;
    const auto [low, high] = extremes(translator, narrow);
    translator.check(le(formulas::like(low, 0), low), "ValueError",
                     "'list' argument must have no negative elements");
    const Expr highest = translator.let(select(lt(0, given.size()), cast(Scalar::I64, high), -1), "highest");
    translator.check(lt(highest, max_extent), "MemoryError", "Unable to allocate a count for {}", {highest});
    const Expr count = translator.let(max(highest + 1, least), "count");
    const Array positions = to_array(translator, narrow, Scalar::I64);
    const auto counts = [&] {
        return sum_by_position(translator, positions, count, Scalar::I64,
                               [](const Exprs&) { return Expr(1); });
    };
    if (!call.has("weights")) return counts();
    const Array weights = call.real_array("weights");
    const auto totals = [&] {
        translator.check(have_one_shape(given, weights), "ValueError",
                         "The weights and list don't have the same length.");
        return sum_by_position(translator, positions, count, Scalar::F64, std::cref(weights));
    };
    // With no values NumPy ignores the weights, and its result is of integers.
    const Expr has_values = translator.choose(lt(0, given.size()), boolean(true), boolean(false));
    return conditional(translator, has_values, totals, counts);
}

Scalar search_type(const Array& sorted, const Array& values) {
    const Scalar type = promote(sorted.type(), values.type());
    return type == Scalar::Bool ? Scalar::U8 : type;
}

Value search(Call call) {
    Translator& translator = call.translator;
    const Array sorted = call.real_array("a");
    const Array values = call.real_array("v");
    const bool is_right = call["side"] == std::string("right");
    if (call.has("side") && !is_right && !(call["side"] == std::string("left")))
        translator.unsupported("np.searchsorted on this side");
    if (sorted.rank() != 1) translator.fail("ValueError", "np.searchsorted takes an array with one axis");
    const Scalar type = search_type(sorted, values);
    const Array wide = to_array(translator, sorted, type);
    return collapse(translator,
                    search_sorted(translator, wide, to_array(translator, values, type), is_right));
}

Value digitize(Call call) {
    Translator& translator = call.translator;
    const Array values = call.real_array("x");
    const Array bins = call.real_array("bins");
    if (bins.rank() != 1) translator.fail("ValueError", "np.digitize takes bins with one axis");
    const Expr length = bins.shape[0];
    const auto any_step = [&](bool up) {
        return holds_anywhere(translator, {translator.index(max(length - 1, 0))}, [&](const Exprs& at) {
            return lt(cast(Scalar::F64, bins({at[0] + (up ? 0 : 1)})),
                      cast(Scalar::F64, bins({at[0] + (up ? 1 : 0)})));
        });
    };
    const Expr falls = any_step(false);
    translator.check(~(falls & any_step(true)), "ValueError",
                     "bins must be monotonically increasing or decreasing");
    const Scalar type = search_type(bins, values);
    const Array rising = generate(translator, {length}, {}, [&](const Exprs& at) {
        return cast(type, select(falls, bins({length - 1 - at[0]}), bins(at)));
    });
    const Array found =
        search_sorted(translator, rising, to_array(translator, values, type), !call.flag("right"));
    return collapse(translator, map(translator, {found},
                                    [&](const Exprs& x) { return select(falls, length - x[0], x[0]); }));
}

Value weighted_average(Call call) {
    Translator& translator = call.translator;
    const Array values = call.array("a");
    const auto reduced = [&](const char* name, const Value& array, const Value& type) {
        const Value keeps = python_number(boolean(call.flag("keepdims")));
        return to_operand(translator, call.numpy(name, {array, call["axis"], type, None{}, keeps}));
    };
    if (!call.has("weights")) return reduced("mean", values, None{});
    Array weights = call.array("weights");
    if (weights.rank() == values.rank()) {
        translator.check(have_one_shape(values, weights), call.has("axis") ? "ValueError" : "TypeError",
                         "the shapes of a and weights differ");
        if (values.rank() > 1 && call["axis"].is<Tuple>() &&
            !translator.insist(have_one_shape(values, weights)))
            translator.unsupported("np.average with weights of this shape");
    } else {
        if (!call.has("axis")) translator.fail("TypeError", "Axis must be specified when shapes differ.");
        if (weights.rank() != 1 || !call["axis"].is<Number>())
            translator.unsupported("np.average with weights of this shape");
        const int along = call.axis(values.rank());
        translator.check(eq(weights.shape[0], values.shape[along]), "ValueError",
                         "Shape of weights must be consistent with shape of a along specified axis.");
        for (int axis = 0; axis < values.rank(); axis++) {
            if (axis != along) weights = insert_axis(weights, axis);
        }
    }
    const Scalar type = promote(promote(values.type(), weights.type()),
                                kind_of(values.type()) > 1 ? Scalar::Bool : Scalar::F64);
    const Operand scale = reduced("sum", weights, Dtype{type});
    translator.check(truth(translator, call.numpy("all", {scale})), "ZeroDivisionError",
                     "Weights sum to zero, can't be normalized");
    const Operands factors{to_array(translator, values, type), to_array(translator, weights, type)};
    return call.ufunc("divide", {reduced("sum", call.ufunc("multiply", factors), None{}), scale});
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
    rows = to_array(translator, rows, type);
    const Array centres = insert_axis(mean(translator, rows, {false, true}, type), 1);
    const Array centred = std::get<Array>(call.ufunc("subtract", {rows, centres}));
    const Array partner = is_complex(type) ? std::get<Array>(call.ufunc("conjugate", {centred})) : centred;
    const Expr freedom = rows.shape[1] - call.index("ddof", call.flag("bias") ? 0 : 1);
    const Number scale{number(Scalar::F64, 1) / cast(Scalar::F64, max(freedom, 0))};
    const Array products = matmul(translator, centred, transpose(partner, {1, 0}), type);
    Array result = std::get<Array>(call.ufunc("multiply", {products, scale}));
    if (translator.constant_of(eq(rows.shape[0], 1), "np.cov of a number of variables") == 0) return result;
    return pick(pick(result, 0, 0), 0, 0);
}

Value correlation(Call call) {
    Translator& translator = call.translator;
    const Array matrix = covariance(call);
    if (matrix.rank() == 0) return call.ufunc("divide", {matrix, matrix});
    const Array deviations = generate(translator, {matrix.shape[0]}, {}, [&](const Exprs& at) {
        return apply(Op::Sqrt, {cast(Scalar::F64, matrix({at[0], at[0]}))});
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
        {"numpy.histogram", "a bins? range? density? weights?", make_histogram},
        {"numpy.bincount", "x weights? minlength?", count_values},
        {"numpy.searchsorted ndarray.searchsorted", "a v side?", search},
        {"numpy.digitize", "x bins right?", digitize},
        {"numpy.average", "a axis? weights? * keepdims?", weighted_average},
        {"numpy.cov", "m y? rowvar? bias? ddof?", covariance},
        {"numpy.corrcoef", "x y? rowvar?", correlation},
    };
}

}  // namespace thalweg::python
