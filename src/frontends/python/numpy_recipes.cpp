// NumPy's functions that are a few steps of others.
#include <limits>
#include <numbers>

#include "array/bins.h"
#include "array/reshape.h"
#include "frontends/python/frame.h"
#include "frontends/python/functions.h"
#include "frontends/python/operators.h"

namespace thalweg::python {
namespace {

using Call = const Invocation&;

Value real_constant(double value) {
    return python_number(number(Scalar::F64, value));
}

Array vector_of(Call call, const Value& value) {
    const Array array = to_array(call.translator, value);
    if (array.rank() != 1 || (kind_of(array.type()) > 1 && array.type() != Scalar::F64))
        call.translator.unsupported(std::string(call.name) +
                                    " of anything but vectors of integers or float64");
    return to_array(call.translator, array, Scalar::F64);
}

Array edges_along(Call call, const Array& values, const Value& bins, const Value& range) {
    Translator& translator = call.translator;
    if (!bins.is<Number>()) {
        if (to_array(translator, bins).type() != Scalar::F64)
            translator.unsupported("np.histogram2d with edges that are not float64");
        const Array edges = vector_of(call, bins);
        if (!translator.insist(lt(1, edges.shape[0]))) translator.unsupported("np.histogram2d with no bins");
        const auto falls = [&](const Exprs& at) { return lt(edges({at[0] + 1}), edges(at)); };
        translator.check(~holds_anywhere(translator, {edges.shape[0] - 1}, falls), "ValueError",
                         "`bins` must be monotonically increasing");
        return edges;
    }
    const Expr count = to_index(translator, bins);
    translator.check(lt(0, count), "ValueError", "`bins` must be positive, when an integer");
    Exprs ends;
    if (range.is<None>()) {
        if (!translator.insist(lt(0, values.size()))) translator.unsupported("np.histogram2d of no values");
        const auto [low, high] = extremes(translator, values);
        ends = {low, high};
    } else {
        for (const Value& end : unpack(translator, range, 2)) {
            if (kind_of(to_number(translator, end).type()) > 1 &&
                to_number(translator, end).type() != Scalar::F64)
                translator.unsupported("np.histogram2d with a range that is not float64");
            ends.push_back(to_number(translator, end).as(Scalar::F64));
        }
    }
    const Expr infinity = number(Scalar::F64, std::numeric_limits<double>::infinity());
    translator.check(lt(-infinity, ends[0]) & le(ends[0], ends[1]) & lt(ends[1], infinity), "ValueError",
                     "the range is not finite and increasing");
    const Expr margin = select(eq(ends[0], ends[1]), number(Scalar::F64, 0.5), number(Scalar::F64, 0));
    return to_array(translator,
                    call.numpy("linspace", {python_number(ends[0] - margin), python_number(ends[1] + margin),
                                            python_number(count + 1)}));
}

Value joint_histogram(Call call) {
    Translator& translator = call.translator;
    const std::array<Array, 2> values{vector_of(call, call["x"]), vector_of(call, call["y"])};
    translator.check(eq(values[0].size(), values[1].size()), "ValueError",
                     "x and y must have the same length.");
    Values bins(2, call.has("bins") ? call["bins"] : python_number(10));
    if (!bins[0].is<Number>() &&
        translator.constant_of(le(items_of(translator, bins[0]).count, 2), "a number of bins") != 0)
        bins = unpack(translator, call["bins"], 2);
    const Values ranges = call.has("range") ? unpack(translator, call["range"], 2) : Values(2);
    std::vector<Array> edges;
    std::vector<Array> places;
    for (const size_t axis : {0, 1}) {
        edges.push_back(edges_along(call, values[axis], bins[axis], ranges[axis]));
        places.push_back(search_sorted(translator, edges[axis], values[axis], true));
    }
    // There is a bin for outliers at each end of an axis, and the last edge belongs to the bin before it.
    const Exprs shape{translator.index(edges[0].size() + 1), translator.index(edges[1].size() + 1)};
    const Array positions = generate(translator, values[0].shape, {}, [&](const Exprs& at) {
        const auto along = [&](size_t axis) {
            return places[axis](at) - cast(Scalar::I64, eq(values[axis](at), edges[axis]({shape[axis] - 2})));
        };
        return max(along(0), 0) * shape[1] + max(along(1), 0);
    });
    const std::optional<Array> weights =
        call.has("weights") ? std::optional(vector_of(call, call["weights"])) : std::nullopt;
    if (weights)
        translator.check(eq(weights->size(), positions.size()), "ValueError",
                         "The weights and list don't have the same length.");
    const Array sums =
        sum_by_position(translator, positions, translator.let(product(shape)), Scalar::F64,
                        [&](const Exprs& at) { return weights ? (*weights)(at) : number(Scalar::F64, 1); });
    const Array totals =
        generate(translator, {translator.index(shape[0] - 2), translator.index(shape[1] - 2)}, {},
                 [&](const Exprs& at) { return sums({(at[0] + 1) * shape[1] + at[1] + 1}); });
    return Tuple{{totals, edges[0], edges[1]}};
}

// Modified Gram-Schmidt on the powers of x and then on y, which is as stable as a QR factorisation.
Value fit_polynomial(Call call) {
    constexpr int64_t max_degree = 8;
    Translator& translator = call.translator;
    const Array x = vector_of(call, call["x"]);
    const Array y = vector_of(call, call["y"]);
    const int64_t terms = call.constant("deg") + 1;
    if (terms < 1 || terms > max_degree + 1 || !translator.insist(eq(x.size(), y.size())))
        translator.unsupported("np.polyfit of a degree above 8, or with lengths that may differ");
    const auto dot = [&](const Array& a, const Array& b) {
        return to_number(translator, call.numpy("sum", {call.ufunc("multiply", {a, b})})).value;
    };
    std::vector<Array> columns{
        generate(translator, x.shape, {}, [](const Exprs&) { return number(Scalar::F64, 1); })};
    while (std::ssize(columns) < terms)
        columns.push_back(std::get<Array>(call.ufunc("multiply", {columns.back(), x})));
    Exprs sizes;
    for (const Array& column : columns) sizes.push_back(dot(column, column));
    columns.push_back(y);
    std::vector<Exprs> shares(terms, Exprs(terms + 1));
    const char* message = "np.polyfit is poorly conditioned, or its data are not finite";
    for (int64_t i = 0; i < terms; i++) {
        const Expr size = dot(columns[i], columns[i]);
        translator.check(lt(sizes[i] * number(Scalar::F64, 1e-16), size), unrepresentable, message);
        for (int64_t j = i + 1; j <= terms; j++) {
            shares[i][j] = translator.let(dot(columns[i], columns[j]) / size);
            columns[j] = generate(translator, x.shape, {}, [&](const Exprs& at) {
                return columns[j](at) - shares[i][j] * columns[i](at);
            });
        }
    }
    Tuple coefficients;
    for (int64_t i = terms; i-- > 0;) {
        for (int64_t j = i + 1; j < terms; j++)
            shares[i][terms] = translator.let(shares[i][terms] - shares[i][j] * shares[j][terms]);
        coefficients.items.push_back(python_number(shares[i][terms]));
    }
    return to_array(translator, coefficients);
}

Value along_axis(Call call) {
    Translator& translator = call.translator;
    const Array source = call.array("arr");
    if (source.rank() != 2) translator.unsupported("np.apply_along_axis on anything but a matrix");
    const int axis = call.axis(2);
    const Items lines{source.shape[1 - axis], [&](Expr position) {
                          return call_without_writes(translator, call["func1d"],
                                                     pick(source, 1 - axis, position));
                      }};
    const Array rows = gather_items(translator, lines, {});
    if (rows.rank() > 2) translator.unsupported("np.apply_along_axis of a function that gives a matrix");
    return axis == 0 && rows.rank() == 2 ? transpose(rows, {1, 0}) : rows;
}

Value without_nan(Call call, double instead) {
    Array source = call.real_array("a");
    if (!is_float(source.type())) return source;
    return map(call.translator, {source},
               [&](const Exprs& x) { return select(eq(x[0], x[0]), x[0], number(source.type(), instead)); });
}

Value position_ignoring_nan(Call call) {
    const Value is_empty = call.numpy("all", {call.ufunc("isnan", {call.real_array("a")}), call["axis"]});
    call.translator.check(~truth(call.translator, call.numpy("any", {is_empty})), "ValueError",
                          "All-NaN slice encountered");
    const bool is_min = call.name.ends_with("min");
    const double infinity = std::numeric_limits<double>::infinity();
    return call.numpy(is_min ? "argmin" : "argmax",
                      {without_nan(call, is_min ? infinity : -infinity), call["axis"]});
}

Value unwrap_phase(Call call) {
    Translator& translator = call.translator;
    const Array phase = vector_of(call, call["p"]);
    if (!translator.insist(lt(0, phase.size()))) translator.unsupported("np.unwrap of what may be empty");
    const Expr pi = number(Scalar::F64, std::numbers::pi);
    const Array steps = to_array(translator, call.numpy("diff", {phase}));
    const Value turned = binary_operator(translator, "remainder", call.ufunc("add", {steps, Number{pi}}),
                                         real_constant(2 * std::numbers::pi));
    const Array corrections = map(translator, {steps, to_array(translator, turned)}, [&](const Exprs& x) {
        const Expr zero = number(Scalar::F64, 0);
        const Expr wrapped = select(eq(x[1] - pi, -pi) & lt(zero, x[0]), pi, x[1] - pi);
        return select(lt(apply(Op::Abs, {x[0]}), pi), zero, wrapped - x[0]);
    });
    const Array rest = narrow(phase, 0, 1, steps.shape[0]);
    const Operand moved =
        call.ufunc("add", {rest, to_array(translator, call.numpy("cumsum", {corrections}))});
    return concatenate(translator, {narrow(phase, 0, 0, 1), std::get<Array>(moved)}, 0, Scalar::F64);
}

}  // namespace

Definitions numpy_recipes() {
    return {
        {"numpy.histogram2d", "x y bins? range? * weights?", joint_histogram},
        {"numpy.polyfit", "x y deg", fit_polynomial},
        {"numpy.apply_along_axis", "func1d axis arr", along_axis},
        {"numpy.nanargmin numpy.nanargmax", "a axis?", position_ignoring_nan},
        {"numpy.nancumsum", "a axis?",
         [](Call call) { return call.numpy("cumsum", {without_nan(call, 0), call["axis"]}); }},
        {"numpy.unwrap", "p", unwrap_phase},
        {"numpy.ediff1d", "ary",
         [](Call call) {
             const Array line = ravel(call.translator, call.array("ary"));
             if (line.type() == Scalar::Bool) call.translator.unsupported("np.ediff1d of bool");
             return call.numpy("diff", {line});
         }},
    };
}

}  // namespace thalweg::python
