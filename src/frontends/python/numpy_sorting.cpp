// NumPy's sorts, partitions, searches, medians and quantiles.
#include "array/bins.h"
#include "array/quantiles.h"
#include "array/reshape.h"
#include "array/sorting.h"
#include "frontends/python/join.h"
#include "frontends/python/shared_arguments.h"
#include "frontends/python/subscripts.h"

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

// The vector of positions that `kth` names, counted from the start.
Array ranks_of(Call call, const Array& source, int axis) {
    Translator& translator = call.translator;
    choice_of(call, "kind", {"introselect"});
    const Array given = call.array("kth");
    if (!is_integer(given.type()) || given.type() == Scalar::U64 || given.rank() > 1)
        translator.unsupported(std::string(call.name) + " with this 'kth'");
    const Array listed = to_array(translator, given.rank() == 0 ? insert_axis(given, 0) : given, Scalar::I64);
    const Expr length = source.shape[axis];
    const Expr is_outside = holds_anywhere(translator, listed.shape, [&](const Exprs& at) {
        return lt(listed(at), -length) | le(length, listed(at));
    });
    translator.check(~is_outside | eq(source.size(), 0), "ValueError", "kth out of bounds ({})", {length});
    return map(translator, {listed}, [&](const Exprs& x) {
        return max(min(select(lt(x[0], 0), x[0] + length, x[0]), length - 1), 0);
    });
}

// Sorted, or partitioned if the function takes `kth`.
Array arranged(Call call, const Array& source) {
    const int axis = call.axis(source.rank(), "axis", -1);
    return call.given.contains("kth") ? partition(call.translator, source, axis, ranks_of(call, source, axis))
                                      : sort(call.translator, source, axis, is_stable(call));
}

Value arranged_copy(Call call) {
    const Array given = call.array("a");
    return arranged(call, is_flattened(call) ? ravel(call.translator, given) : given);
}

Value arrange_in_place(Call call) {
    if (is_flattened(call)) call.translator.fail("TypeError", "an integer is required for the axis");
    const Array target = call.array("a");
    assign(call.translator, target, arranged(call, target));
    return None{};
}

Value arranging_positions(Call call) {
    const Array given = call.array("a");
    const Array source = is_flattened(call) || given.rank() == 0 ? ravel(call.translator, given) : given;
    const int axis = call.axis(source.rank(), "axis", -1);
    if (call.given.contains("kth"))
        return argpartition(call.translator, source, axis, ranks_of(call, source, axis));
    is_stable(call);
    return argsort(call.translator, source, axis);
}

Value sort_as_complex(Call call) {
    Array sorted = arranged(call, call.array("a"));
    if (is_complex(sorted.type())) return sorted;
    const bool is_small = is_integer(sorted.type()) && size_of(sorted.type()) <= 2;
    return to_array(call.translator, sorted, is_small ? Scalar::C64 : Scalar::C128);
}

Value sort_by_keys(Call call) {
    Translator& translator = call.translator;
    std::vector<Array> keys;
    for (const Value& key : unpack(translator, call["keys"])) {
        keys.push_back(to_array(translator, key));
        translator.check(have_one_shape(keys.back(), keys[0]), "ValueError",
                         "all keys need to be the same shape");
    }
    if (keys.empty()) translator.fail("TypeError", "need sequence of keys with len > 0 in lexsort");
    if (keys[0].rank() == 0) translator.unsupported("np.lexsort of single numbers");
    return lexsort(translator, keys, call.axis(keys[0].rank(), "axis", -1));
}

// A real operand, in a type that comparisons take.
Array comparable(Call call, std::string_view parameter) {
    const Array given = call.array(parameter);
    if (is_complex(given.type())) call.translator.unsupported(std::string(call.name) + " of complex numbers");
    if (is_half(given.type())) return to_array(call.translator, given, Scalar::F32);
    return given.type() == Scalar::Bool ? to_array(call.translator, given, Scalar::U8) : given;
}

Array in_order_of_sorter(Call call, const Array& source) {
    Translator& translator = call.translator;
    const Array sorter = call.array("sorter");
    if (sorter.rank() != 1 || !is_integer(sorter.type()))
        translator.unsupported("np.searchsorted with this 'sorter'");
    translator.check(have_one_shape(sorter, source), "ValueError", "sorter.size must equal a.size");
    const Array positions = to_array(translator, sorter, Scalar::I64);
    const Expr is_outside = holds_anywhere(translator, source.shape, [&](const Exprs& at) {
        return lt(positions(at), 0) | le(source.shape[0], positions(at));
    });
    translator.check(~is_outside, "ValueError", "Sorter index out of range.");
    return map(translator, {positions}, std::cref(source));
}

Value search(Call call) {
    Translator& translator = call.translator;
    Array sorted = comparable(call, "a");
    const Array values = comparable(call, "v");
    const bool is_right = choice_of(call, "side", {"left", "right"}) == 1;
    if (sorted.rank() != 1) translator.fail("ValueError", "np.searchsorted takes an array with one axis");
    if (call.has("sorter")) sorted = in_order_of_sorter(call, sorted);
    const Scalar type = promote(sorted.type(), values.type());
    const Array wide = to_array(translator, sorted, type);
    return collapse(translator,
                    search_sorted(translator, wide, to_array(translator, values, type), is_right));
}

Value digitize(Call call) {
    Translator& translator = call.translator;
    const Array values = comparable(call, "x");
    const Array bins = comparable(call, "bins");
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
    const Scalar type = promote(bins.type(), values.type());
    const Array rising = generate(translator, {length}, {}, [&](const Exprs& at) {
        return cast(type, select(falls, bins({length - 1 - at[0]}), bins(at)));
    });
    const Array found =
        search_sorted(translator, rising, to_array(translator, values, type), !call.flag("right"));
    return collapse(translator, map(translator, {found},
                                    [&](const Exprs& x) { return select(falls, length - x[0], x[0]); }));
}

bool skips_nan(Call call) {
    return call.name.starts_with("numpy.nan");
}

Value find_median(Call call) {
    const Array source = call.array("a");
    if (is_complex(source.type()))
        call.translator.unsupported(std::string(call.name) + " of complex numbers");
    if (const Array* out = out_of(call);
        out != nullptr && is_float(source.type()) && out->type() > source.type())
        call.translator.unsupported(std::string(call.name) + " with a wider 'out'");
    const Axes axes = reduced_axes(call, source.rank());
    return deliver_reduced(call, median(call.translator, source, axes, skips_nan(call)), axes);
}

Array fractions_of(Call call) {
    Translator& translator = call.translator;
    const bool is_percent = call.name.ends_with("percentile");
    const Array given = call.array("q");
    if (given.rank() > 1 || (given.type() != Scalar::F64 && !is_integer(given.type())))
        translator.unsupported(std::string(call.name) + " with a 'q' of this shape or dtype");
    const Array fractions = map(translator, {given}, [&](const Exprs& x) {
        return is_percent ? cast(Scalar::F64, x[0]) / number(Scalar::F64, 100) : cast(Scalar::F64, x[0]);
    });
    const Expr is_outside = holds_anywhere(translator, fractions.shape, [&](const Exprs& at) {
        return ~(le(number(Scalar::F64, 0), fractions(at)) & le(fractions(at), number(Scalar::F64, 1)));
    });
    translator.check(
        ~is_outside, "ValueError",
        is_percent ? "Percentiles must be in the range [0, 100]" : "Quantiles must be in the range [0, 1]");
    return fractions;
}

Quantile method_of(Call call) {
    const auto method = static_cast<Quantile>(
        choice_of(call, "method",
                  {"linear", "averaged_inverted_cdf", "interpolated_inverted_cdf", "hazen", "weibull",
                   "median_unbiased", "normal_unbiased", "midpoint", "lower", "higher", "nearest",
                   "inverted_cdf", "closest_observation"}));
    // NumPy takes the elements themselves at ranks whose type is an integer.
    const bool is_whole = call.name.ends_with("quantile") && is_integer(type_of(call.operand("q")));
    return is_whole && method == Quantile::Linear ? Quantile::Lower : method;
}

Value quantiles_of(Call call, const Array& source, const Array& fractions) {
    Translator& translator = call.translator;
    const Quantile method = method_of(call);
    if (source.type() == Scalar::Bool && method < Quantile::Lower)
        translator.unsupported(std::string(call.name) + " between bools");
    const bool is_weak_fraction = call["q"].is<Number>() && call["q"].as<Number>()->weak;
    const bool keeps_type = method >= Quantile::Lower || (is_float(source.type()) && is_weak_fraction);
    const Scalar type = keeps_type ? source.type() : Scalar::F64;
    if (const Array* out = out_of(call); out != nullptr && out->type() != type)
        translator.unsupported(std::string(call.name) + " with an 'out' of another dtype");
    const Axes axes = reduced_axes(call, source.rank());
    const Array result = quantiles(translator, source, axes, fractions, method, type, skips_nan(call));
    Axes all = axes;
    all.insert(all.begin(), fractions.rank(), false);
    if (!skips_nan(call) || !is_float(source.type()) || type == source.type() || call.has("out"))
        return deliver_reduced(call, result, all);
    // The first row decides the dtype, and one of nothing but NaN gives the source's.
    Array first = source;
    for (int axis = source.rank(); axis-- > 0;) first = axes[axis] ? first : pick(first, axis, 0);
    return conditional(
        translator, truth(translator, call.numpy("all", {call.ufunc("isnan", {first})})),
        [&] { return deliver_reduced(call, to_array(translator, result, source.type()), all); },
        [&] { return deliver_reduced(call, result, all); });
}

Value find_quantiles(Call call) {
    Translator& translator = call.translator;
    const Array source = call.array("a");
    if (is_complex(source.type())) translator.fail("TypeError", "a must be an array of real numbers");
    const Array fractions = fractions_of(call);
    if (!skips_nan(call)) return quantiles_of(call, source, fractions);
    return conditional(
        translator, translator.choose(lt(0, source.size()), boolean(true), boolean(false)),
        [&] { return quantiles_of(call, source, fractions); },
        [&] { return forward(call, "nanmean", {source}, {"axis", "out", "keepdims"}); });
}

}  // namespace

Definitions numpy_sorting() {
    const std::string ordered = "a axis? kind? * stable?";
    const std::string ranked = "a kth axis? kind?";
    return {
        {"numpy.sort", ordered, arranged_copy},
        {"ndarray.sort", ordered, arrange_in_place},
        {"numpy.argsort ndarray.argsort", ordered, arranging_positions},
        {"numpy.partition", ranked, arranged_copy},
        {"ndarray.partition", ranked, arrange_in_place},
        {"numpy.argpartition ndarray.argpartition", ranked, arranging_positions},
        {"numpy.sort_complex", "a", sort_as_complex},
        {"numpy.lexsort", "keys axis?", sort_by_keys},
        {"numpy.searchsorted ndarray.searchsorted", "a v side? sorter?", search},
        {"numpy.digitize", "x bins right?", digitize},
        // What `overwrite_input` leaves in the input is unspecified, so it may as well be what was there.
        {"numpy.median numpy.nanmedian", "a axis? out? overwrite_input? keepdims?", find_median},
        {"numpy.percentile numpy.quantile numpy.nanpercentile numpy.nanquantile",
         "a q axis? out? overwrite_input? method? keepdims?", find_quantiles},
    };
}

}  // namespace thalweg::python
