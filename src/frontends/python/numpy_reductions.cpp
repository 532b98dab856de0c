// NumPy's reductions and running totals.
#include <algorithm>
#include <limits>

#include "array/bins.h"
#include "array/formulas.h"
#include "array/reshape.h"
#include "array/ufunc_methods.h"
#include "frontends/python/shared_arguments.h"
#include "ir/complex.h"

namespace thalweg::python {
namespace {

using Call = const Invocation&;
using Reducer = std::function<Array(const Array&, const Axes&)>;

constexpr double infinity = std::numeric_limits<double>::infinity();

bool skips_nan(Call call) {
    return call.name.starts_with("numpy.nan");
}

Axes axes_of(Call call, int rank) {
    // A ufunc's own reduce() runs along the first axis unless told otherwise.
    const bool is_first = call.name.ends_with(".reduce") && !call.given.contains("axis");
    if (rank == 0 && (is_first || (call["axis"].is<Number>() &&
                                   (call.constant("axis") == 0 || call.constant("axis") == -1))))
        return {};
    if (!is_first) return reduced_axes(call, rank);
    Axes axes(rank, false);
    axes[0] = true;
    return axes;
}

Value reduction(Call call, const Reducer& reducer) {
    const Array source = call.array("a");
    const Axes axes = axes_of(call, source.rank());
    return deliver_reduced(call, reducer(source, axes), axes);
}

// For the functions that skip NaN, the source with this in its place.
Array without_nan(Call call, const Array& source, double instead) {
    if (!skips_nan(call) || kind_of(source.type()) < 2) return source;
    return map(call.translator, {source}, [&](const Exprs& x) {
        return select(on_elements("isnan", x), number(source.type(), instead), x[0]);
    });
}

// Sums and products of small integers are widened, so that they seldom wrap, unless `out` has a say.
Scalar folded_type(Call call, const Ufunc& row, Scalar type) {
    const bool is_widened = (row.combiner == Op::Add || row.combiner == Op::Mul) && kind_of(type) < 2;
    if (const Array* out = out_of(call)) {
        type = promote(type, out->type());
    } else if (is_widened) {
        type = is_unsigned(type) ? Scalar::U64 : Scalar::I64;
    }
    const std::optional<Scalar> wanted = call.dtype();
    const Scalar working =
        working_type(call.translator, row, Operands(2, Number{number(wanted.value_or(type), 0)}));
    if (working != wanted.value_or(working))
        call.translator.unsupported(std::string(call.name) + " with this 'dtype'");
    if (result_type(row, working) != working)
        call.translator.fail("TypeError", "No loop matching the specified signature and casting was found");
    return working;
}

Value reduce_call(Call call, const Ufunc& row) {
    Translator& translator = call.translator;
    return reduction(call, [&](const Array& given, const Axes& axes) {
        const Array source = row.combiner == Op::Min || row.combiner == Op::Max
                                 ? given
                                 : without_nan(call, given, row.combiner == Op::Mul ? 1 : 0);
        const Scalar type = folded_type(call, row, source.type());
        Terms terms{chosen_by(call, source)};
        if (call.has("initial")) {
            terms.initial = translator.let(to_element(translator, call.number("initial"), type));
        } else if (call.given.contains("initial") && row.combiner != Op::Min && row.combiner != Op::Max) {
            translator.unsupported(std::string(call.name) + " with None for 'initial'");
        }
        return reduce_with(translator, row, source, axes, type, terms);
    });
}

Scalar mean_type(Call call, Scalar type) {
    Scalar usual = kind_of(type) > 1 ? type : Scalar::F64;
    if (const Array* out = out_of(call); out != nullptr && kind_of(type) > 1 && is_float(out->type()))
        usual = promote(usual, out->type());
    const Scalar wanted = call.dtype().value_or(usual);
    if (kind_of(wanted) < std::max(kind_of(type), 2))
        call.translator.unsupported(std::string(call.name) + " in " + dtype_name(wanted));
    return wanted;
}

Array on_array(Call call, std::string_view name, const Operands& operands) {
    return as_array(call.translator, call.ufunc(name, operands));
}

// Those that `where` chooses, less any NaN that the function skips.
Formula sample_of(Call call, const Array& source) {
    Formula chosen = chosen_by(call, source);
    if (!skips_nan(call) || kind_of(source.type()) < 2) return chosen;
    return [=](const Exprs& at) {
        return on_elements("equal", {source(at), source(at)}) & (chosen ? chosen(at) : boolean(true));
    };
}

Value average(Call call) {
    return reduction(call, [&](const Array& source, const Axes& axes) {
        return mean(call.translator, source, axes, mean_type(call, source.type()), sample_of(call, source));
    });
}

Expr correction_of(Call call) {
    const Expr ddof = call.given.contains("ddof") ? call.number("ddof").as(Scalar::F64) : literal(0).value;
    if (!call.given.contains("correction")) return ddof;
    call.translator.check(~cast(Scalar::Bool, ddof), "ValueError",
                          "ddof and correction can't be provided simultaneously.");
    return call.number("correction").as(Scalar::F64);
}

Value spread(Call call) {
    Translator& translator = call.translator;
    return reduction(call, [&](const Array& source, const Axes& axes) {
        const Expr correction = correction_of(call);
        const Scalar type = mean_type(call, source.type());
        const Formula chosen = sample_of(call, source);
        Array centre;
        if (call.has("mean")) {
            if (kind_of(source.type()) > 1 && common_type({source, call.operand("mean")}) != source.type())
                translator.unsupported(std::string(call.name) + " with a 'mean' of this dtype");
            centre = broadcast_to(translator, to_array(translator, call["mean"], type), source.shape);
        } else {
            centre = restore_axes(mean(translator, source, axes, type, chosen), axes);
        }
        Array result = variance(translator, source, axes, centre, call.has("dtype") ? type : real_part(type),
                                correction, chosen);
        if (skips_nan(call) && kind_of(source.type()) > 1) {
            result = map(translator, {result, count_chosen(translator, source, axes, chosen)},
                         [&](const Exprs& x) {
                             return select(lt(correction, cast(Scalar::F64, x[1])), x[0],
                                           formulas::like(x[0], std::numeric_limits<double>::quiet_NaN()));
                         });
        }
        return call.name.ends_with("std") ? on_array(call, "sqrt", {result}) : result;
    });
}

Value position(Call call) {
    Translator& translator = call.translator;
    if (call["axis"].is<Tuple>())
        translator.fail("TypeError", "'tuple' object cannot be interpreted as an integer");
    if (const Array* out = out_of(call); out != nullptr && out->type() != Scalar::I64)
        translator.unsupported(std::string(call.name) + " with an 'out' of " + dtype_name(out->type()));
    const bool is_min = call.name.ends_with("min");
    return reduction(call, [&](const Array& source, const Axes& axes) {
        if (const Formula is_number = sample_of(call, source)) {
            const Array counts = count_chosen(translator, source, axes, is_number);
            const Expr lacks_one =
                holds_anywhere(translator, counts.shape, [&](const Exprs& at) { return eq(counts(at), 0); });
            translator.check(~lacks_one, "ValueError", "All-NaN slice encountered");
        }
        return position_of(translator, without_nan(call, source, is_min ? infinity : -infinity), axes,
                           is_min ? Op::Min : Op::Max);
    });
}

Value peak_to_peak(Call call) {
    return reduction(call, [&](const Array& source, const Axes& axes) {
        const auto extreme = [&](const char* name) {
            return reduce_with(call.translator, *find_ufunc(name), source, axes, source.type());
        };
        if (const Array* out = out_of(call); out != nullptr && out->type() != source.type())
            call.translator.unsupported("np.ptp with an 'out' of another dtype");
        return on_array(call, "subtract", {extreme("maximum"), extreme("minimum")});
    });
}

Value count_nonzero(Call call) {
    return reduction(call, [&](const Array& source, const Axes& axes) {
        return fold(call.translator, copy(call.translator, source, Scalar::Bool, source.order), axes, Op::Add,
                    Scalar::I64);
    });
}

Array running(Call call, const Ufunc& row, const Array& source, int axis) {
    return accumulate_with(call.translator, row, source, axis, folded_type(call, row, source.type()));
}

Value cumulative(Call call, const Ufunc& row) {
    const Array given = without_nan(call, call.array("a"), row.combiner == Op::Mul ? 1 : 0);
    const Array source = call.has("axis") && given.rank() > 0 ? given : ravel(call.translator, given);
    return deliver_whole(call, running(call, row, source, call.axis(source.rank())));
}

// The forms of the array API standard.
Value cumulative_from_identity(Call call, const Ufunc& row) {
    Translator& translator = call.translator;
    const Array given = call.array("x");
    const Array source = given.rank() == 0 ? insert_axis(given, 0) : given;
    if (!call.has("axis") && source.rank() > 1)
        translator.fail("ValueError",
                        "For arrays which have more than one dimension ``axis`` argument is required.");
    const int axis = call.axis(source.rank());
    const Array totals = running(call, row, source, axis);
    if (!call.flag("include_initial")) return deliver_whole(call, totals);
    Exprs layer = totals.shape;
    layer[axis] = 1;
    const Array first = generate(translator, layer, totals.order, [&](const Exprs&) {
        return integer(totals.type(), row.combiner == Op::Mul ? 1 : 0);
    });
    return deliver_whole(call, concatenate(translator, {first, totals}, axis, totals.type()));
}

int only_axis(Call call, const Array& source) {
    if (source.rank() == 0) call.translator.fail("TypeError", "cannot run along an axis of a scalar");
    const std::vector<int> axes = !call.given.contains("axis") ? std::vector{0}
                                  : call.has("axis")           ? call.axes(source.rank())
                                                               : row_major(source.rank());
    if (axes.size() != 1)
        call.translator.fail("ValueError", std::string(call.name) + " does not allow multiple axes");
    return axes[0];
}

Value accumulate_call(Call call, const Ufunc& row) {
    const Array source = call.array("a");
    return deliver_whole(call, running(call, row, source, only_axis(call, source)));
}

Value reduce_at(Call call, const Ufunc& row) {
    const Array source = call.array("a");
    const Array starts = call.array("indices");
    if (starts.rank() != 1 || !can_cast(starts.type(), Scalar::I64, Casting::Safe))
        call.translator.unsupported(std::string(call.name) + " with indices of this shape or dtype");
    const int axis = only_axis(call, source);
    return deliver_whole(
        call, reduce_segments(call.translator, row, source, to_array(call.translator, starts, Scalar::I64),
                              axis, folded_type(call, row, source.type())));
}

Definition with_ufunc(const std::string& names, const std::string& parameters, std::string_view ufunc,
                      Value (*body)(Call, const Ufunc&)) {
    return {names, parameters, [row = find_ufunc(ufunc), body](Call call) { return body(call, *row); }};
}

Value trace(Call call) {
    const Value line = forward(call, "diagonal", {call["a"]}, {"offset", "axis1", "axis2"});
    return forward(call, "sum", {line, python_number(-1)}, {"dtype", "out"});
}

}  // namespace

Definitions numpy_reductions() {
    const std::string typed = "a axis? dtype? out? keepdims?";
    const std::string plain = "a axis? out? keepdims?";
    const std::string terms = " initial? where?";
    const std::string along = "a axis? dtype? out?";
    const std::string standard = "x * axis? dtype? out? include_initial?";
    Definitions table{
        with_ufunc("numpy.sum ndarray.sum number.sum numpy.nansum", typed + terms, "add", reduce_call),
        with_ufunc("numpy.prod ndarray.prod number.prod numpy.nanprod", typed + terms, "multiply",
                   reduce_call),
        with_ufunc("numpy.min numpy.amin ndarray.min number.min", plain + terms, "minimum", reduce_call),
        with_ufunc("numpy.max numpy.amax ndarray.max number.max", plain + terms, "maximum", reduce_call),
        with_ufunc("numpy.nanmin", plain + terms, "fmin", reduce_call),
        with_ufunc("numpy.nanmax", plain + terms, "fmax", reduce_call),
        with_ufunc("numpy.any", plain + " * where?", "logical_or", reduce_call),
        with_ufunc("numpy.all", plain + " * where?", "logical_and", reduce_call),
        with_ufunc("ndarray.any number.any", "a axis? * out? keepdims? where?", "logical_or", reduce_call),
        with_ufunc("ndarray.all number.all", "a axis? * out? keepdims? where?", "logical_and", reduce_call),
        with_ufunc("numpy.cumsum ndarray.cumsum numpy.nancumsum", along, "add", cumulative),
        with_ufunc("numpy.cumprod ndarray.cumprod numpy.nancumprod", along, "multiply", cumulative),
        with_ufunc("numpy.cumulative_sum", standard, "add", cumulative_from_identity),
        with_ufunc("numpy.cumulative_prod", standard, "multiply", cumulative_from_identity),
        {"numpy.mean ndarray.mean number.mean numpy.nanmean", typed + " * where?", average},
        {"numpy.var numpy.std numpy.nanvar numpy.nanstd",
         along + " ddof? keepdims? * where? mean? correction?", spread},
        {"ndarray.var ndarray.std", along + " ddof? keepdims? * where? mean?", spread},
        {"numpy.argmin ndarray.argmin numpy.argmax ndarray.argmax numpy.nanargmin numpy.nanargmax",
         "a axis? out? * keepdims?", position},
        {"numpy.ptp", plain, peak_to_peak},
        {"numpy.count_nonzero", "a axis? * keepdims?", count_nonzero},
        {"numpy.trace ndarray.trace", "a offset? axis1? axis2? dtype? out?", trace},
    };
    for (const Ufunc& row : all_ufuncs()) {
        if (row.arity != 2 || row.second || row.rule == Ufunc::Rule::Scaling) continue;
        const std::string name = "numpy." + std::string(row.name);
        table.push_back(with_ufunc(name + ".accumulate", along, row.name, accumulate_call));
        if (row.name == "arctan2") continue;
        table.push_back(with_ufunc(name + ".reduce", typed + terms, row.name, reduce_call));
        table.push_back(with_ufunc(name + ".reduceat", "a indices axis? dtype? out?", row.name, reduce_at));
    }
    return table;
}

}  // namespace thalweg::python
