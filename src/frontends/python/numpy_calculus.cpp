// NumPy's calculus on samples: differences, slopes, areas and interpolation.
#include <algorithm>
#include <numbers>

#include "array/bins.h"
#include "array/reshape.h"
#include "array/signals.h"
#include "array/sorting.h"
#include "frontends/python/join.h"
#include "frontends/python/operators.h"
#include "frontends/python/shared_arguments.h"

namespace thalweg::python {
namespace {

using Call = const Invocation&;

Array with_ends(Call call, const Array& source) {
    const int axis = call.axis(source.rank(), "axis", -1);
    Exprs layer = source.shape;
    layer[axis] = 1;
    std::vector<Array> parts;
    for (const std::string_view name : {"prepend", "a", "append"}) {
        if (!call.given.contains(name)) continue;
        const Array part = name == "a" ? source : call.array(name);
        parts.push_back(part.rank() == 0 ? stretch(call.translator, part, layer) : part);
    }
    if (parts.size() == 1) return source;
    return concatenate(call.translator, parts, axis, common_type(Operands(parts.begin(), parts.end())));
}

Value differences(Call call) {
    constexpr int64_t max_order = 16;
    Array result = call.array("a");
    const int64_t order = call.constant("n", 1);
    if (order < 0 || order > max_order || result.rank() == 0)
        call.translator.unsupported("np.diff of this order or shape");
    if (order > 0) result = with_ends(call, result);
    for (int64_t round = 0; round < order; round++) {
        const int axis = call.axis(result.rank(), "axis", -1);
        const Operands ends{slice(call.translator, result, axis, {1, {}, {}}),
                            slice(call.translator, result, axis, {{}, -1, {}})};
        result = std::get<Array>(call.ufunc(result.type() == Scalar::Bool ? "not_equal" : "subtract", ends));
    }
    return result;
}

Value flat_differences(Call call) {
    Translator& translator = call.translator;
    const Array line = ravel(translator, call.array("ary"));
    if (line.type() == Scalar::Bool) translator.unsupported("np.ediff1d of bool");
    std::vector<Array> parts{to_array(translator, call.numpy("diff", {line}))};
    for (const std::string name : {"to_begin", "to_end"}) {
        if (!call.has(name)) continue;
        const Array part = ravel(translator, call.array(name));
        if (!is_same_kind_cast(part.type(), line.type()))
            translator.fail(
                "TypeError",
                "dtype of `" + name + "` must be compatible with input `ary` under the `same_kind` rule.");
        parts.insert(name == "to_begin" ? parts.begin() : parts.end(), part);
    }
    return parts.size() == 1 ? parts[0] : concatenate(translator, parts, 0, line.type());
}

Value unwrap_phase(Call call) {
    Translator& translator = call.translator;
    const auto on = [&](std::string_view name, const Value& a, const Value& b) {
        return binary_operator(translator, name, a, b);
    };
    const Array phase = call.array("p");
    if (phase.type() == Scalar::Bool || is_complex(phase.type()))
        translator.unsupported("np.unwrap of this dtype");
    const int axis = call.axis(phase.rank(), "axis", -1);
    const Array steps =
        to_array(translator, call.numpy("diff", {phase, python_number(1), python_number(axis)}));
    const Number period =
        call.given.contains("period") ? call.number("period") : literal(2 * std::numbers::pi);
    const Scalar type = common_type({steps, period});
    const Value two = python_number(2);
    const Value high = on(is_integer(type) ? "floor_divide" : "divide", period, two);
    const Value low = unary_operator(translator, "negative", high);
    const Value wrapped = on("add", on("remainder", on("subtract", steps, low), period), low);
    Value is_rising_half =
        on("bitwise_and", on("equal", wrapped, low), on("greater", steps, python_number(0)));
    if (is_integer(type))
        is_rising_half =
            on("bitwise_and", is_rising_half, on("equal", on("remainder", period, two), python_number(0)));
    const Value turns = on("subtract", call.numpy("where", {is_rising_half, high, wrapped}), steps);
    const Value is_small = on("less", call.ufunc("absolute", {steps}),
                              call.has("discont") ? call["discont"] : on("divide", period, two));
    const Value shifts =
        call.numpy("cumsum", {call.numpy("where", {is_small, python_number(0), turns}), python_number(axis)});
    Array result = allocate(translator, type, phase.shape, order_like(phase));
    const auto part = [&](const Array& array, const Slice& bounds) {
        return slice(translator, array, axis, bounds);
    };
    assign(translator, part(result, {{}, 1, {}}), part(phase, {{}, 1, {}}));
    assign(translator, part(result, {1, {}, {}}),
           to_array(translator, on("add", part(phase, {1, {}, {}}), shifts)));
    return result;
}

// The samples of one period in order, between the last of the period before and the first of the next.
void make_periodic(Call call, Array& at, Array& points, Array& values) {
    Translator& translator = call.translator;
    const Number period{
        translator.let(apply(Op::Abs, {to_element(translator, call.number("period"), Scalar::F64)}))};
    translator.check(period.as(Scalar::Bool), "ValueError", "period must be a non-zero value");
    at = as_array(translator, call.ufunc("remainder", {at, period}));
    const Array wrapped = std::get<Array>(call.ufunc("remainder", {points, period}));
    const Array order = argsort(translator, wrapped, 0);
    const Expr count = points.shape[0];
    const auto source = [&](Expr i) {
        return order({select(eq(i, 0), count - 1, select(lt(count, i), 0, i - 1))});
    };
    const Exprs shape{translator.index(count + 2)};
    values = generate(translator, shape, {}, [&](const Exprs& i) { return values({source(i[0])}); });
    points = generate(translator, shape, {}, [&](const Exprs& i) {
        const Expr point = wrapped({source(i[0])});
        return select(eq(i[0], 0), point - period.value,
                      select(lt(count, i[0]), point + period.value, point));
    });
}

Value interpolate_values(Call call) {
    Translator& translator = call.translator;
    const auto real_array = [&](std::string_view parameter) {
        const Array given = call.array(parameter);
        if (is_complex(given.type())) translator.unsupported("np.interp at complex points");
        return to_array(translator, given, Scalar::F64);
    };
    Array points = real_array("xp");
    Array values = call.array("fp");
    values = to_array(translator, values, promote(values.type(), Scalar::F64));
    Array at = real_array("x");
    if (points.rank() != 1 || values.rank() != 1)
        translator.fail("ValueError", "xp and fp must have one axis");
    translator.check(lt(0, points.shape[0]), "ValueError", "array of sample points is empty");
    translator.check(eq(points.shape[0], values.shape[0]), "ValueError",
                     "fp and xp are not of the same length.");
    if (call.has("period")) make_periodic(call, at, points, values);
    const auto beyond = [&](std::string_view parameter, Expr end) {
        const bool is_given = call.has(parameter) && !call.has("period");
        return translator.let(is_given ? to_element(translator, call.number(parameter), values.type())
                                       : values({end}));
    };
    const Expr left = beyond("left", 0);
    const Expr right = beyond("right", values.shape[0] - 1);
    return collapse(translator, interpolate(translator, at, points, values, left, right));
}

// Fills in the slopes along one axis.
struct Slopes {
    Call call;
    Array samples;
    Array result;
    int axis;
    int64_t edge_order;

    Expr extent() const { return samples.shape[axis]; }

    void put(Expr place, Expr count, const Operand& slopes) const {
        assign(call.translator, narrow(result, axis, place, count), std::get<Array>(slopes));
    }

    void from_two(Expr place, Expr from, Expr gap, Expr count, const Number& divisor) const {
        const Operand rise = call.ufunc(
            "subtract", {narrow(samples, axis, from + gap, count), narrow(samples, axis, from, count)});
        put(place, count, call.ufunc("divide", {rise, divisor}));
    }

    void from_three(Expr place, Expr from, Expr count, const std::function<Operand(int)>& weight) const {
        const auto term = [&](int i) {
            return call.ufunc("multiply", {weight(i), narrow(samples, axis, from + i, count)});
        };
        put(place, count, call.ufunc("add", {call.ufunc("add", {term(0), term(1)}), term(2)}));
    }

    void with_step(const Number& step) const {
        const auto on_step = [&](std::string_view name, double factor) {
            return Number{std::get<Number>(call.ufunc(name, {literal(factor), step})).value, step.weak};
        };
        from_two(1, 0, 2, call.translator.index(extent() - 2), on_step("multiply", 2));
        if (edge_order == 1) {
            from_two(0, 0, 1, 1, step);
            from_two(extent() - 1, extent() - 2, 1, 1, step);
            return;
        }
        if (step.weak)
            call.translator.check(step.as(Scalar::Bool), "ZeroDivisionError", "float division by zero");
        from_three(0, 0, 1, [&](int i) { return on_step("divide", std::array{-1.5, 2.0, -0.5}[i]); });
        from_three(extent() - 1, extent() - 3, 1,
                   [&](int i) { return on_step("divide", std::array{0.5, -2.0, 1.5}[i]); });
    }

    // The slope of the parabola through three samples, at the one numbered `where`.
    void from_parabolas(const Array& gaps, int where, Expr from, Expr count) const {
        from_three(from + where, from, count, [&](int i) {
            Array weights = generate(call.translator, {count}, {}, [&](const Exprs& at) {
                const Expr a = gaps({from + at[0]});
                const Expr b = gaps({from + at[0] + 1});
                const std::array<Exprs, 3> tops{
                    {{-(a + a + b), a + b, -a}, {-b, b - a, a}, {b, -(b + a), b + b + a}}};
                return tops[where][i] / Exprs{a * (a + b), a * b, b * (a + b)}[i];
            });
            while (weights.rank() < samples.rank() - axis) weights = insert_axis(weights, 1);
            return weights;
        });
    }

    void with_gaps(const Array& gaps) const {
        from_parabolas(gaps, 1, 0, call.translator.index(extent() - 2));
        if (edge_order == 1) {
            from_two(0, 0, 1, 1, {call.translator.let(gaps({0}))});
            from_two(extent() - 1, extent() - 2, 1, 1, {call.translator.let(gaps({extent() - 2}))});
            return;
        }
        from_parabolas(gaps, 0, 0, 1);
        from_parabolas(gaps, 2, extent() - 3, 1);
    }

    // NumPy takes evenly spaced coordinates for a step, which rounds differently.
    void with_coordinates(Array places) const {
        Translator& translator = call.translator;
        if (places.rank() != 1) translator.fail("ValueError", "distances must be either scalars or 1d");
        if (is_integer(places.type())) places = to_array(translator, places, Scalar::F64);
        if (places.type() != Scalar::F32 && places.type() != Scalar::F64)
            translator.unsupported("np.gradient with coordinates of " + dtype_name(places.type()));
        translator.check(eq(places.shape[0], extent()), "ValueError",
                         "when 1d, distances must match the length of the corresponding dimension");
        const Array gaps = to_array(translator, call.numpy("diff", {places}));
        const Expr first = translator.let(gaps({0}));
        const Expr is_uneven =
            holds_anywhere(translator, gaps.shape, [&](const Exprs& at) { return ne(gaps(at), first); });
        conditional(
            translator, is_uneven,
            [&] {
                with_gaps(gaps);
                return None{};
            },
            [&] {
                with_step({first});
                return None{};
            });
    }
};

Value gradient(Call call) {
    Translator& translator = call.translator;
    Array samples = call.array("f");
    const int64_t edge_order = call.constant("edge_order", 1);
    if (samples.type() == Scalar::Bool || edge_order < 1)
        translator.unsupported("np.gradient with these arguments");
    const std::vector<int> axes = call.has("axis") ? call.axes(samples.rank()) : row_major(samples.rank());
    Operands steps;
    for (const Value& step : call["steps"].as<Tuple>()->items) {
        const Operand given = to_operand(translator, step);
        steps.push_back(std::holds_alternative<Array>(given) ? collapse(translator, std::get<Array>(given))
                                                             : given);
    }
    if (steps.empty()) steps.emplace_back(literal(1));
    if (steps.size() != axes.size() && (steps.size() != 1 || std::holds_alternative<Array>(steps[0])))
        translator.fail("TypeError", "invalid number of arguments");
    if (edge_order > 2) translator.fail("ValueError", "'edge_order' greater than 2 not supported");
    if (is_integer(samples.type())) samples = to_array(translator, samples, Scalar::F64);
    Tuple results;
    for (size_t i = 0; i < axes.size(); i++) {
        translator.check(lt(edge_order, samples.shape[axes[i]]), "ValueError",
                         "Shape of array too small to calculate a numerical gradient");
        const Slopes slopes{call, samples,
                            allocate(translator, samples.type(), samples.shape, order_like(samples)), axes[i],
                            edge_order};
        if (const auto* step = std::get_if<Number>(&steps[i % steps.size()])) {
            slopes.with_step(*step);
        } else {
            slopes.with_coordinates(std::get<Array>(steps[i]));
        }
        results.items.emplace_back(slopes.result);
    }
    return axes.size() == 1 ? results.items[0] : results;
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

}  // namespace

Definitions numpy_calculus() {
    return {
        {"numpy.diff", "a n? axis? prepend? append?", differences},
        {"numpy.ediff1d", "ary to_end? to_begin?", flat_differences},
        {"numpy.unwrap", "p discont? axis? * period?", unwrap_phase},
        {"numpy.interp", "x xp fp left? right? period?", interpolate_values},
        {"numpy.gradient", "f *steps axis? edge_order?", gradient},
        {"numpy.trapezoid", "y x? dx? axis?", trapezoid},
    };
}

}  // namespace thalweg::python
