// NumPy's sorts, medians, quantiles, unique values and membership.
#include "array/bins.h"
#include "array/reshape.h"
#include "array/sorting.h"
#include "frontends/python/functions.h"

namespace thalweg::python {
namespace {

using Call = const Invocation&;

bool is_stable(Call call) {
    if (!call.has("kind")) return call.has("stable") && call.flag("stable");
    const auto is = [&](const char* kind) { return call["kind"] == std::string(kind); };
    const bool stable = is("stable") || is("mergesort");
    if (call.has("stable") || !(stable || is("quicksort") || is("heapsort")))
        call.translator.unsupported(std::string(call.name) + " of this kind");
    return stable;
}

// An axis of None asks for all the elements, where leaving it out asks for the last.
bool is_flattened(Call call) {
    return call.given.contains("axis") && !call.has("axis");
}

Value sorted_copy(Call call) {
    const Array given = call.real_array("a");
    const Array source = is_flattened(call) ? ravel(call.translator, given) : given;
    return sort(call.translator, source, call.axis(source.rank(), "axis", -1), is_stable(call));
}

Value sort_in_place(Call call) {
    if (is_flattened(call)) call.translator.fail("TypeError", "an integer is required for the axis");
    const Array target = call.real_array("a");
    const int axis = call.axis(target.rank(), "axis", -1);
    assign(call.translator, target, sort(call.translator, target, axis, is_stable(call)));
    return None{};
}

Value sorting_positions(Call call) {
    is_stable(call);
    const Array given = call.real_array("a");
    const Array source = is_flattened(call) || given.rank() == 0 ? ravel(call.translator, given) : given;
    return argsort(call.translator, source, call.axis(source.rank(), "axis", -1));
}

Axes reduced_axes(Call call, int rank) {
    Axes axes(rank, !call.has("axis"));
    for (const int axis : call.has("axis") ? call.axes(rank) : std::vector<int>{}) axes[axis] = true;
    return axes;
}

bool skips_nan(Call call) {
    return call.name.starts_with("numpy.nan");
}

// Given no elements, the functions that skip NaN return what nanmean does.
Array sample_of(Call call) {
    const Array source = call.real_array("a");
    if (skips_nan(call) && !call.translator.insist(lt(0, source.size())))
        call.translator.unsupported(std::string(call.name) + " of what may be empty");
    return source;
}

Value deliver(Call call, const Array& result, const Axes& axes) {
    return collapse(call.translator, call.flag("keepdims") ? restore_axes(result, axes) : result);
}

Value find_median(Call call) {
    const Array source = sample_of(call);
    const Axes axes = reduced_axes(call, source.rank());
    return deliver(call, median(call.translator, source, axes, skips_nan(call)), axes);
}

Array fractions_of(Call call) {
    Translator& translator = call.translator;
    const bool is_percent = call.name.ends_with("percentile");
    const Array given = call.array("q");
    if (given.rank() > 1 || (given.type() != Scalar::F64 && !(is_percent && is_integer(given.type()))))
        translator.unsupported(std::string(call.name) + " with a 'q' of this shape or dtype");
    const Array fractions = map(translator, {given}, [&](const Exprs& x) {
        return is_percent ? cast(Scalar::F64, x[0]) / number(Scalar::F64, 100) : x[0];
    });
    const Expr is_outside = holds_anywhere(translator, fractions.shape, [&](const Exprs& at) {
        return ~(le(number(Scalar::F64, 0), fractions(at)) & le(fractions(at), number(Scalar::F64, 1)));
    });
    translator.check(
        ~is_outside, "ValueError",
        is_percent ? "Percentiles must be in the range [0, 100]" : "Quantiles must be in the range [0, 1]");
    return fractions;
}

Value find_quantiles(Call call) {
    Translator& translator = call.translator;
    if (call.given.contains("method") && !(call["method"] == std::string("linear")))
        translator.unsupported(std::string(call.name) + " with this method");
    const Array source = sample_of(call);
    const Array fractions = fractions_of(call);
    // Where NaN is skipped, NumPy's dtype and layout depend on the first row and on how it loops.
    const bool is_odd = skips_nan(call) && (source.type() == Scalar::F32 ||
                                            (fractions.rank() > 0 && call.has("axis") && source.rank() > 1));
    if (source.type() == Scalar::Bool || is_odd)
        translator.unsupported(std::string(call.name) + " of this dtype, or with this 'q' and 'axis'");
    const bool is_weak_fraction = call["q"].is<Number>() && call["q"].as<Number>()->weak;
    const Scalar type = source.type() == Scalar::F32 && is_weak_fraction ? Scalar::F32 : Scalar::F64;
    Axes axes = reduced_axes(call, source.rank());
    const Array result = quantiles(translator, source, axes, fractions, type, skips_nan(call));
    axes.insert(axes.begin(), fractions.rank(), false);
    return deliver(call, result, axes);
}

Array gather(Context& context, const Array& vector, const Array& positions) {
    return map(context, {positions}, std::cref(vector));
}

// For each element of the source, the number of its run.
Array runs_of(Context& context, const Array& starts, const Array& positions) {
    const Array runs = allocate(context, Scalar::I64, starts.shape);
    Builder& b = context.b;
    const Expr run = b.declare_register(Scalar::I64, "run");
    b.store(run, -1);
    b.loop(0, starts.shape[0], [&](Expr i) {
        b.store(run, run + cast(Scalar::I64, starts({i})));
        b.store(runs({b.let(positions({i}))}), run);
    });
    return runs;
}

Value unique(Call call) {
    Translator& translator = call.translator;
    const Array given = call.real_array("ar");
    const Array flat = ravel(translator, given);
    const bool has_index = call.flag("return_index");
    const bool has_inverse = call.flag("return_inverse");
    const Array positions = has_index || has_inverse ? argsort(translator, flat, 0) : Array{};
    const Array sorted =
        has_index || has_inverse ? gather(translator, flat, positions) : sort(translator, flat, 0, false);
    const Array starts = starts_of_runs(translator, sorted);
    const Array firsts = nonzero(translator, starts)[0];
    Values results{gather(translator, sorted, firsts)};
    if (has_index) results.emplace_back(gather(translator, positions, firsts));
    if (has_inverse) {
        const Array runs = runs_of(translator, starts, positions);
        results.emplace_back(
            given.rank() == 1 ? runs : restride(translator, runs, given.shape, dense_strides(given.shape)));
    }
    if (call.flag("return_counts")) {
        const Expr last = firsts.shape[0] - 1;
        results.emplace_back(generate(translator, firsts.shape, {}, [&](const Exprs& at) {
            return select(eq(at[0], last), flat.shape[0], firsts({min(at[0] + 1, last)})) - firsts(at);
        }));
    }
    return results.size() == 1 ? results[0] : Tuple{results};
}

Value is_member(Call call) {
    Translator& translator = call.translator;
    const Array elements = call.real_array("element");
    const Array members = ravel(translator, call.real_array("test_elements"));
    const Scalar type = promote(promote(elements.type(), members.type()), Scalar::U8);
    if (is_integer(elements.type()) && is_integer(members.type()) && !is_integer(type))
        translator.unsupported("np.isin of uint64 and a signed type");
    const Array values = to_array(translator, elements, type);
    const Array sorted = sort(translator, to_array(translator, members, type), 0, false);
    // One more element gives every search a place to look at.
    const Expr count = sorted.shape[0];
    const Array padded = allocate(translator, type, {translator.index(count + 1)});
    assign(translator, narrow(padded, 0, 0, count), sorted);
    fill(translator, narrow(padded, 0, count, 1), 0);
    const Array places = search_sorted(translator, sorted, values, false);
    const bool inverts = call.flag("invert");
    return generate(translator, values.shape, {}, [&](const Exprs& at) {
        const Expr is_found = lt(places(at), count) & eq(padded({places(at)}), values(at));
        return inverts ? ~is_found : is_found;
    });
}

}  // namespace

Definitions numpy_sorting() {
    const std::string ordered = "a axis? kind? * stable?";
    return {
        {"numpy.sort", ordered, sorted_copy},
        {"ndarray.sort", ordered, sort_in_place},
        {"numpy.argsort ndarray.argsort", ordered, sorting_positions},
        {"numpy.median numpy.nanmedian", "a axis? * keepdims?", find_median},
        {"numpy.percentile numpy.quantile numpy.nanpercentile numpy.nanquantile",
         "a q axis? * method? keepdims?", find_quantiles},
        {"numpy.unique", "ar return_index? return_inverse? return_counts?", unique},
        {"numpy.isin", "element test_elements * invert?", is_member},
    };
}

}  // namespace thalweg::python
