// NumPy's padding, windows, convolutions and calculus on samples.
#include <algorithm>
#include <numbers>

#include "array/elementwise.h"
#include "array/formulas.h"
#include "array/signals.h"
#include "frontends/python/functions.h"

namespace thalweg::python {
namespace {

using Call = const Invocation&;

Number literal(double value) {
    return {number(Scalar::F64, value), true};
}

// The position of a string argument among those that compile.
size_t choice_of(Call call, std::string_view parameter, const std::vector<std::string>& choices,
                 size_t usual) {
    if (!call.given.contains(parameter)) return usual;
    const auto* text = call[parameter].as<std::string>();
    const auto found = text != nullptr ? std::ranges::find(choices, *text) : choices.end();
    if (found == choices.end())
        call.translator.unsupported(std::string(call.name) + " with this '" + std::string(parameter) + "'");
    return found - choices.begin();
}

// One number for all, a pair for both sides, or either of those for each axis.
Number entry_for(Call call, const Value& given, int rank, int axis, int side) {
    const auto pick_from = [&](const Value& value, int count, int position) {
        const Values items = items_or_self(value);
        if (items.size() != 1 && std::ssize(items) != count)
            call.translator.unsupported("np.pad with sequences of these lengths");
        return items[items.size() == 1 ? 0 : position];
    };
    const Values rows = items_or_self(given);
    const bool is_nested = !rows.empty() && rows[0].is<Tuple>();
    return to_number(call.translator, pick_from(is_nested ? pick_from(given, rank, axis) : given, 2, side));
}

Value pad_array(Call call) {
    Translator& translator = call.translator;
    const Array source = call.array("array");
    const auto mode = static_cast<Padding>(
        choice_of(call, "mode", {"constant", "edge", "reflect", "symmetric", "wrap"}, 0));
    const bool has_values = call.given.contains("constant_values");
    if (source.rank() == 0 || (has_values && mode != Padding::Constant))
        translator.unsupported("np.pad with these arguments");
    const Value values = has_values ? call["constant_values"] : python_number(0);
    std::vector<Margins> margins(source.rank());
    for (int axis = 0; axis < source.rank(); axis++) {
        for (const int side : {0, 1}) {
            const Number width = entry_for(call, call["pad_width"], source.rank(), axis, side);
            if (!is_signed(width.type()))
                translator.fail("TypeError", "`pad_width` must be of integral type.");
            margins[axis].widths[side] = to_shape(translator, width)[0];
            // NumPy makes an array of them first.
            const Number value{entry_for(call, values, source.rank(), axis, side).value};
            margins[axis].values[side] = translator.let(to_element(translator, value, source.type()));
        }
    }
    return pad(translator, source, margins, mode);
}

Value window_view(Call call) {
    Translator& translator = call.translator;
    const Array source = call.array("x");
    const Exprs widths = to_shape(translator, call["window_shape"]);
    std::vector<int> axes = call.has("axis") ? std::vector<int>() : row_major(source.rank());
    for (const Value& each : call.has("axis") ? items_or_self(call["axis"]) : Values{})
        axes.push_back(normalise_axis(translator, to_constant(translator, each, "an axis"), source.rank()));
    if (axes.size() != widths.size())
        translator.fail("ValueError", "each axis needs one extent of the window");
    return sliding_windows(translator, source, axes, widths);
}

Value slide(Call call) {
    Translator& translator = call.translator;
    const bool is_correlation = call.name == "numpy.correlate";
    const size_t mode = choice_of(call, "mode", {"full", "same", "valid"}, is_correlation ? 2 : 0);
    std::array operands{call.array("a"), call.array("v")};
    const Scalar type = promote(operands[0].type(), operands[1].type());
    if (is_half(type)) translator.unsupported(std::string(call.name) + " of float16");
    for (Array& operand : operands) {
        if (operand.rank() == 0 && !is_correlation) operand = insert_axis(operand, 0);
        if (operand.rank() != 1) translator.fail("ValueError", "object too deep for desired array");
        translator.check(lt(0, operand.shape[0]), "ValueError", "the operands cannot be empty");
        operand = to_array(translator, operand, type);
    }
    auto& [first, second] = operands;
    if (is_correlation && is_complex(type)) second = std::get<Array>(call.ufunc("conjugate", {second}));
    const Expr is_usual =
        translator.choose(le(second.shape[0], first.shape[0]), boolean(true), boolean(false));
    const Expr shorter = select(is_usual, second.shape[0], first.shape[0]);
    const Expr longer = select(is_usual, first.shape[0], second.shape[0]);
    const Expr centre = (shorter - select(is_usual | boolean(!is_correlation), 1, 0)) / 2;
    const Exprs starts{0, centre, shorter - 1};
    const Exprs counts{longer + shorter - 1, longer, longer - shorter + 1};
    const Expr start = translator.index(starts[mode]);
    return convolve(translator, first, is_correlation ? flip(second, 0) : second, start,
                    translator.index(counts[mode]));
}

Value interpolate_values(Call call) {
    Translator& translator = call.translator;
    const auto real_array = [&](std::string_view parameter) {
        return to_array(translator, call.real_array(parameter), Scalar::F64);
    };
    const Array points = real_array("xp");
    const Array values = real_array("fp");
    const Array at = real_array("x");
    if (points.rank() != 1 || values.rank() != 1)
        translator.fail("ValueError", "xp and fp must have one axis");
    translator.check(lt(0, points.shape[0]), "ValueError", "array of sample points is empty");
    translator.check(eq(points.shape[0], values.shape[0]), "ValueError",
                     "fp and xp are not of the same length.");
    const auto beyond = [&](std::string_view parameter, Expr end) {
        return translator.let(call.has(parameter)
                                  ? to_element(translator, call.number(parameter), Scalar::F64)
                                  : values({end}));
    };
    const Expr left = beyond("left", 0);
    const Expr right = beyond("right", values.shape[0] - 1);
    return collapse(translator, interpolate(translator, at, points, values, left, right));
}

Array gradient_along(Call call, const Array& samples, int axis, const Number& step, int64_t edge_order) {
    Translator& translator = call.translator;
    const Expr extent = samples.shape[axis];
    translator.check(lt(edge_order, extent), "ValueError",
                     "Shape of array too small to calculate a numerical gradient");
    Array result = allocate(translator, samples.type(), samples.shape, order_like(samples));
    const auto on_step = [&](std::string_view name, double factor) {
        return Number{std::get<Number>(call.ufunc(name, {literal(factor), step})).value, step.weak};
    };
    const auto difference = [&](Expr place, Expr from, Expr gap, Expr count, const Number& divisor) {
        const Operand rise = call.ufunc(
            "subtract", {narrow(samples, axis, from + gap, count), narrow(samples, axis, from, count)});
        assign(translator, narrow(result, axis, place, count),
               std::get<Array>(call.ufunc("divide", {rise, divisor})));
    };
    const auto parabola = [&](Expr place, Expr from, const std::array<double, 3>& weights) {
        const auto term = [&](int i) {
            return call.ufunc("multiply",
                              {on_step("divide", weights[i]), narrow(samples, axis, from + i, 1)});
        };
        const Operand sum = call.ufunc("add", {call.ufunc("add", {term(0), term(1)}), term(2)});
        assign(translator, narrow(result, axis, place, 1), std::get<Array>(sum));
    };
    difference(1, 0, 2, translator.index(extent - 2), on_step("multiply", 2));
    if (edge_order == 1) {
        difference(0, 0, 1, 1, step);
        difference(extent - 1, extent - 2, 1, 1, step);
    } else {
        if (step.weak) translator.check(step.as(Scalar::Bool), "ZeroDivisionError", "float division by zero");
        parabola(0, 0, {-1.5, 2, -0.5});
        parabola(extent - 1, extent - 3, {0.5, -2, 1.5});
    }
    return result;
}

Value gradient(Call call) {
    Translator& translator = call.translator;
    Array samples = call.array("f");
    const int64_t edge_order = call.constant("edge_order", 1);
    if (samples.type() == Scalar::Bool || edge_order < 1)
        translator.unsupported("np.gradient with these arguments");
    const std::vector<int> axes = call.has("axis") ? call.axes(samples.rank()) : row_major(samples.rank());
    Values steps = call["steps"].as<Tuple>()->items;
    if (steps.empty()) steps.emplace_back(literal(1));
    if (!std::ranges::all_of(steps, &Value::is<Number>))
        translator.unsupported("np.gradient with coordinates");
    if (steps.size() != 1 && steps.size() != axes.size())
        translator.fail("TypeError", "invalid number of arguments");
    if (edge_order > 2) translator.fail("ValueError", "'edge_order' greater than 2 not supported");
    if (is_integer(samples.type())) samples = to_array(translator, samples, Scalar::F64);
    Tuple slopes;
    for (size_t i = 0; i < axes.size(); i++) {
        slopes.items.emplace_back(
            gradient_along(call, samples, axes[i], *steps[i % steps.size()].as<Number>(), edge_order));
    }
    return axes.size() == 1 ? slopes.items[0] : slopes;
}

Value trapezoid(Call call) {
    Translator& translator = call.translator;
    const Array heights = call.array("y");
    const int64_t given = call.constant("axis", -1);
    if (given < -heights.rank() || given >= heights.rank())
        translator.unsupported("np.trapezoid along this axis");
    const int axis = call.axis(heights.rank(), "axis", -1);
    Operand widths = call.has("dx") ? call.operand("dx") : literal(1);
    if (call.has("x")) {
        const Array places = call.array("x");
        Array gaps = to_array(
            translator,
            call.numpy("diff", {places, python_number(1), python_number(places.rank() == 1 ? 0 : given)}));
        for (int later = axis + 1; places.rank() == 1 && later < heights.rank(); later++)
            gaps = insert_axis(gaps, 1);
        widths = gaps;
    }
    const Operand sums = call.ufunc("add", {slice(translator, heights, axis, {1, {}, {}}),
                                            slice(translator, heights, axis, {{}, -1, {}})});
    const Operand areas = call.ufunc("divide", {call.ufunc("multiply", {widths, sums}), literal(2)});
    return call.numpy("sum", {areas, python_number(given)});
}

// Horner's rule, with the loop over the coefficients inside that over the points.
Value polynomial(Call call) {
    Translator& translator = call.translator;
    const Array coefficients = call.array("p");
    const Array points = call.array("x");
    const Scalar type = promote(coefficients.type(), points.type());
    if (coefficients.rank() != 1 || is_half(type) || is_half(points.type()) ||
        !translator.insist(lt(0, coefficients.shape[0])))
        translator.unsupported("np.polyval with these arguments");
    const Array result = allocate(translator, type, points.shape, points.order);
    Builder& b = translator.b;
    const auto evaluate = [&](const Exprs& at) {
        const Expr x = b.let(cast(type, points(at)));
        const Expr y = b.declare_register(type, "y");
        b.store(y, integer(type, 0));
        b.loop(0, coefficients.shape[0], [&](Expr k) {
            b.store(y, formulas::extended(Op::Add, {formulas::multiply(y, x, translator.fused_complex),
                                                    cast(type, coefficients({k}))}));
        });
        b.store(result(at), y);
    };
    b.maps(points.shape, evaluate, points.order);
    return collapse(translator, result);
}

// A sum of cosines of multiples of an angle that runs from -pi to pi.
Definition taper(const char* name, const std::vector<double>& weights) {
    return {name, "M", [weights](Call call) -> Value {
                const Expr count = call.translator.index(max(call.index("M"), 0));
                return generate(call.translator, to_shape(call.translator, python_number(count)), {},
                                [&](const Exprs& at) {
                                    Expr sum = literal(weights[0]).value;
                                    for (size_t k = 1; k < weights.size(); k++) {
                                        const Expr angle =
                                            literal(static_cast<double>(k) * std::numbers::pi).value *
                                            cast(Scalar::F64, at[0] * 2 + 1 - count) /
                                            cast(Scalar::F64, count - 1);
                                        sum = sum + literal(weights[k]).value * apply(Op::Cos, {angle});
                                    }
                                    return select(eq(count, 1), literal(1).value, sum);
                                });
            }};
}

}  // namespace

Definitions numpy_signals() {
    return {
        {"numpy.pad", "array pad_width mode? * constant_values?", pad_array},
        {"numpy.lib.stride_tricks.sliding_window_view", "x window_shape axis?", window_view},
        {"numpy.convolve numpy.correlate", "a v mode?", slide},
        {"numpy.interp", "x xp fp left? right?", interpolate_values},
        {"numpy.gradient", "f *steps axis? edge_order?", gradient},
        {"numpy.trapezoid", "y x? dx? axis?", trapezoid},
        {"numpy.polyval", "p x", polynomial},
        taper("numpy.hanning", {0.5, 0.5}),
        taper("numpy.hamming", {0.54, 0.46}),
        taper("numpy.blackman", {0.42, 0.5, 0.08}),
    };
}

}  // namespace thalweg::python
