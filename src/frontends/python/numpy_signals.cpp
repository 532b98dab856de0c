// NumPy's padding, windows and convolutions.
#include <algorithm>
#include <numbers>

#include "array/elementwise.h"
#include "array/formulas.h"
#include "array/padding.h"
#include "array/signals.h"
#include "array/ufunc_formulas.h"
#include "frontends/python/shared_arguments.h"
#include "frontends/python/subscripts.h"

namespace thalweg::python {
namespace {

using Call = const Invocation&;

// One item for all, a pair for both sides, or either of those for each axis.
Value entry_for(Call call, const Value& given, int rank, int axis, int side) {
    const auto is_sequence = [](const Value& value) {
        return value.is<Tuple>() || (value.is<Array>() && value.as<Array>()->rank() > 0);
    };
    const auto items = [&](const Value& value) {
        return is_sequence(value) ? unpack(call.translator, value) : Values{value};
    };
    const auto pick_from = [&](const Values& all, int count, int position) {
        if (all.size() != 1 && std::ssize(all) != count)
            call.translator.unsupported("np.pad with sequences of these lengths");
        return all[all.size() == 1 ? 0 : position];
    };
    const Values rows = items(given);
    const bool is_nested = !rows.empty() && is_sequence(rows[0]);
    return pick_from(is_nested ? items(pick_from(rows, rank, axis)) : rows, 2, side);
}

Margins margins_for(Call call, const Array& source, int axis) {
    Translator& translator = call.translator;
    Margins margins;
    for (const int side : {0, 1}) {
        // NumPy makes an array of each argument first, so its numbers are not weak.
        const auto entry = [&](std::string_view parameter) {
            if (!call.given.contains(parameter)) return Number{0};
            return Number{
                to_number(translator, entry_for(call, call[parameter], source.rank(), axis, side)).value};
        };
        const Number width = entry("pad_width");
        if (!is_signed(width.type())) translator.fail("TypeError", "`pad_width` must be of integral type.");
        margins.widths[side] = to_shape(translator, width)[0];
        if (call.has("stat_length")) margins.lengths[side] = to_shape(translator, entry("stat_length"))[0];
        const bool is_ramp = call["mode"] == std::string("linear_ramp");
        margins.values[side] =
            translator.let(is_ramp ? to_element(translator, entry("end_values"), Scalar::F64)
                                   : to_element(translator, entry("constant_values"), source.type()));
    }
    return margins;
}

Value pad_array(Call call) {
    const Array source = call.array("array");
    const auto mode =
        static_cast<Padding>(choice_of(call, "mode",
                                       {"constant", "empty", "edge", "reflect", "symmetric", "wrap",
                                        "linear_ramp", "maximum", "minimum", "mean", "median"}));
    const std::initializer_list<std::pair<const char*, bool>> options{
        {"constant_values", mode == Padding::Constant},
        {"end_values", mode == Padding::Ramp},
        {"stat_length", mode > Padding::Ramp},
        {"reflect_type", mode == Padding::Reflect || mode == Padding::Symmetric}};
    for (const auto& [option, suits] : options) {
        if (call.given.contains(option) && !suits)
            call.translator.fail("ValueError",
                                 std::string("unsupported keyword argument for this mode: ") + option);
    }
    const bool is_odd = choice_of(call, "reflect_type", {"even", "odd"}) == 1;
    if (source.rank() == 0 || (is_odd && source.type() == Scalar::Bool) ||
        (is_complex(source.type()) && (mode == Padding::Ramp || mode == Padding::Median)))
        call.translator.unsupported("np.pad of this shape or dtype");
    std::vector<Margins> margins(source.rank());
    for (int axis = 0; axis < source.rank(); axis++) margins[axis] = margins_for(call, source, axis);
    return pad(call.translator, source, margins, mode, is_odd);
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
    for (Array& operand : operands) {
        if (operand.rank() == 0 && !is_correlation) operand = insert_axis(operand, 0);
        if (operand.rank() != 1) translator.fail("ValueError", "object too deep for desired array");
        translator.check(lt(0, operand.shape[0]), "ValueError", "the operands cannot be empty");
        operand = to_array(translator, operand, is_half(type) ? Scalar::F32 : type);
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
    const Expr count = translator.index(counts[mode]);
    return to_array(translator,
                    convolve(translator, first, is_correlation ? flip(second, 0) : second, start, count),
                    type);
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

// A window's height at a position that runs in steps of 2 from -reach to reach.
using Profile = std::function<Expr(Expr position, Expr reach)>;

Value taper(Call call, const Profile& height) {
    const Expr count = call.translator.index(max(call.index("M"), 0));
    return generate(
        call.translator, to_shape(call.translator, python_number(count)), {}, [&](const Exprs& at) {
            const Expr position = cast(Scalar::F64, at[0] * 2 + 1 - count);
            return select(eq(count, 1), literal(1).value, height(position, cast(Scalar::F64, count - 1)));
        });
}

Definition cosine_window(const char* name, const std::vector<double>& weights) {
    const auto height = [weights](Expr position, Expr reach) {
        Expr sum = literal(weights[0]).value;
        for (size_t k = 1; k < weights.size(); k++) {
            const Expr angle = literal(static_cast<double>(k) * std::numbers::pi).value * position / reach;
            sum = sum + literal(weights[k]).value * apply(Op::Cos, {angle});
        }
        return sum;
    };
    return {name, "M", [height](Call call) { return taper(call, height); }};
}

Value triangular_window(Call call) {
    return taper(call, [](Expr position, Expr reach) {
        return literal(1).value - apply(Op::Abs, {position}) / reach;
    });
}

Value kaiser_window(Call call) {
    const Expr beta = call.translator.let(to_element(call.translator, call.number("beta"), Scalar::F64));
    const Expr peak = call.translator.let(formulas::bessel_i0(beta));
    return taper(call, [&](Expr position, Expr reach) {
        const Expr share = position / reach;
        return formulas::bessel_i0(beta * apply(Op::Sqrt, {literal(1).value - share * share})) / peak;
    });
}

}  // namespace

Definitions numpy_signals() {
    return {
        {"numpy.pad", "array pad_width mode? * constant_values? end_values? stat_length? reflect_type?",
         pad_array},
        {"numpy.lib.stride_tricks.sliding_window_view", "x window_shape axis?", window_view},
        {"numpy.convolve numpy.correlate", "a v mode?", slide},
        {"numpy.polyval", "p x", polynomial},
        {"numpy.bartlett", "M", triangular_window},
        {"numpy.kaiser", "M beta", kaiser_window},
        cosine_window("numpy.hanning", {0.5, 0.5}),
        cosine_window("numpy.hamming", {0.54, 0.46}),
        cosine_window("numpy.blackman", {0.42, 0.5, 0.08}),
    };
}

}  // namespace thalweg::python
