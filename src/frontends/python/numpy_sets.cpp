// NumPy's unique values, membership and operations on sets.
#include <algorithm>

#include "array/bins.h"
#include "array/reshape.h"
#include "array/sorting.h"
#include "frontends/python/join.h"
#include "frontends/python/shared_arguments.h"

namespace thalweg::python {
namespace {

using Call = const Invocation&;

struct Wanted {
    bool index = false;
    bool inverse = false;
    bool counts = false;
    bool equal_nan = true;
};

Array gather(Context& context, const Array& vector, const Array& positions) {
    return map(context, {positions}, std::cref(vector));
}

Array selected(Context& context, const Array& vector, const Array& mask) {
    return subscript(context, vector, {mask});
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

// The unique values, and what else is wanted of the runs that begin at `firsts`.
Values with_details(Context& context, const Array& values, const Array& positions, const Array& starts,
                    const Array& firsts, const Wanted& wanted, const Exprs& shape) {
    Values results{values};
    if (wanted.index) results.emplace_back(gather(context, positions, firsts));
    if (wanted.inverse) {
        const Array runs = runs_of(context, starts, positions);
        results.emplace_back(shape.size() == 1 ? runs : restride(context, runs, shape, dense_strides(shape)));
    }
    if (wanted.counts) {
        const Expr last = firsts.shape[0] - 1;
        results.emplace_back(generate(context, firsts.shape, {}, [&](const Exprs& at) {
            return select(eq(at[0], last), starts.shape[0], firsts({min(at[0] + 1, last)})) - firsts(at);
        }));
    }
    return results;
}

Values unique_elements(Context& context, const Array& given, const Wanted& wanted) {
    const Array flat = ravel(context, given);
    const bool has_positions = wanted.index || wanted.inverse;
    const Array positions = has_positions ? argsort(context, flat, 0) : Array{};
    const Array sorted = has_positions ? gather(context, flat, positions) : sort(context, flat, 0, false);
    const Array starts = starts_of_runs(context, sorted, wanted.equal_nan);
    const Array firsts = nonzero(context, starts)[0];
    return with_details(context, gather(context, sorted, firsts), positions, starts, firsts, wanted,
                        given.shape);
}

Array unique_of(Context& context, const Array& array) {
    return *unique_elements(context, array, {})[0].as<Array>();
}

// The slices along an axis are sorted by each of their elements in turn, from the last.
Values unique_slices(Context& context, const Array& given, int axis, const Wanted& wanted) {
    Order moves = row_major(given.rank());
    std::rotate(moves.begin(), moves.begin() + axis, moves.begin() + axis + 1);
    const Array slices = transpose(given, moves);
    const Expr count = slices.shape[0];
    const Expr width = context.index(product({slices.shape.begin() + 1, slices.shape.end()}));
    const Array rows = slices.rank() == 2 ? slices
                                          : restride(context, copy(context, slices, slices.type(), {}),
                                                     {count, width}, {width, 1});
    const Array positions = generate(context, {count}, {}, [](const Exprs& at) { return at[0]; });
    context.b.loop(0, width, [&](Expr round) {
        const auto by_column = [&] {
            assign(context, positions, sort_again(context, positions, pick(rows, 1, width - 1 - round), 0));
        };
        context.b.append(context.collect(by_column).block);
    });
    const auto differs = [&](const Exprs& at) {
        const auto of_row = [&](Expr row) { return rows({positions({row}), at[1]}); };
        return Exprs{on_elements("not_equal", {of_row(max(at[0] - 1, 0)), of_row(at[0])})};
    };
    const Array changes = reduce(context, rows.shape, {0, 1}, {false, true},
                                 {combiner_of(Op::Or, Scalar::Bool), {}, differs})[0];
    const Array starts =
        generate(context, {count}, {}, [&](const Exprs& at) { return eq(at[0], 0) | changes(at); });
    const Array firsts = nonzero(context, starts)[0];
    Exprs shape = given.shape;
    shape[axis] = firsts.shape[0];
    const Array values = generate(context, shape, moves, [&](Exprs at) {
        at[axis] = positions({firsts({at[axis]})});
        return given(at);
    });
    return with_details(context, values, positions, starts, firsts, wanted, {count});
}

Value unique(Call call) {
    const Array given = call.array("ar");
    const Wanted wanted{call.flag("return_index"), call.flag("return_inverse"), call.flag("return_counts"),
                        call.flag("equal_nan", true)};
    const int axis = call.has("axis") ? call.axis(given.rank()) : -1;
    const Values results = axis < 0 || given.rank() == 1
                               ? unique_elements(call.translator, given, wanted)
                               : unique_slices(call.translator, given, axis, wanted);
    return results.size() == 1 ? results[0] : Tuple{results};
}

// The forms of the array API standard.
Definition unique_form(const char* name, const char* result, Wanted wanted) {
    wanted.equal_nan = false;
    return {name, "x", [result, wanted](Call call) -> Value {
                const Values results = unique_elements(call.translator, call.array("x"), wanted);
                if (results.size() == 1) return results[0];
                return make_named_tuple(call.translator, "numpy.lib._arraysetops_impl", result, results);
            }};
}

Array found_by_search(Context& context, const Array& values, const Array& members) {
    const Array sorted = sort(context, members, 0, false);
    // One more element gives every search a place to look at.
    const Expr count = sorted.shape[0];
    const Array padded = allocate(context, sorted.type(), {context.index(count + 1)});
    assign(context, narrow(padded, 0, 0, count), sorted);
    fill(context, narrow(padded, 0, count, 1), 0);
    const Array places = search_sorted(context, sorted, values, false);
    return generate(context, values.shape, {}, [&](const Exprs& at) {
        return lt(places(at), count) & eq(padded({places(at)}), values(at));
    });
}

// The table has a place for each integer from `low` on, and a last one for all others.
Array found_in_table(Context& context, const Array& values, const Array& members, Expr low, Expr size) {
    const Array table =
        generate(context, {context.index(size + 1)}, {}, [](const Exprs&) { return boolean(false); });
    const auto place = [&](Expr value) {
        return cast(Scalar::I64,
                    min(cast(Scalar::U64, value) - cast(Scalar::U64, low), cast(Scalar::U64, size)));
    };
    context.b.loop(0, members.shape[0],
                   [&](Expr i) { context.b.store(table({place(members({i}))}), boolean(true)); });
    return generate(context, values.shape, {}, [&](const Exprs& at) { return table({place(values(at))}); });
}

Array membership(Call call, const Array& elements, const Array& tested) {
    Translator& translator = call.translator;
    Scalar type = promote(promote(elements.type(), tested.type()), Scalar::U8);
    if (is_complex(type) || (is_integer(elements.type()) && is_integer(tested.type()) && !is_integer(type)))
        translator.unsupported(std::string(call.name) +
                               " of complex numbers, or of uint64 and a signed type");
    if (is_half(type)) type = Scalar::F32;
    const Array values = to_array(translator, elements, type);
    const Array members = to_array(translator, ravel(translator, tested), type);
    if (!is_integer(type)) return found_by_search(translator, values, members);
    const auto [low, high] = extremes(translator, members);
    const Expr span = translator.let(cast(Scalar::U64, high) - cast(Scalar::U64, low), "span");
    const Expr room = cast(Scalar::U64, (values.size() + members.size()) * 8);
    const Value found = conditional(
        translator, lt(span, room),
        [&] {
            return found_in_table(translator, values, members, low,
                                  translator.let(cast(Scalar::I64, span) + 1, "size"));
        },
        [&] { return found_by_search(translator, values, members); });
    return *found.as<Array>();
}

Array negated(Context& context, const Array& flags) {
    return map(context, {flags}, [](const Exprs& x) { return ~x[0]; });
}

Value is_member(Call call) {
    if (call.has("kind")) choice_of(call, "kind", {"sort"});
    const Array found = membership(call, call.array("element"), call.array("test_elements"));
    return call.flag("invert") ? negated(call.translator, found) : found;
}

Array set_of(Call call, std::string_view parameter) {
    const Array given = call.array(parameter);
    return call.flag("assume_unique") ? ravel(call.translator, given) : unique_of(call.translator, given);
}

Array joined(Context& context, const Array& first, const Array& second) {
    return concatenate(context, {ravel(context, first), ravel(context, second)}, 0,
                       promote(first.type(), second.type()));
}

// The positions in a sorted vector whose element equals the next.
Array repeats_in(Context& context, const Array& sorted) {
    return nonzero(context,
                   generate(context, {context.index(max(sorted.shape[0] - 1, 0))}, {}, [&](const Exprs& at) {
                       return on_elements("equal", {sorted(at), sorted({at[0] + 1})});
                   }))[0];
}

Value intersection(Call call) {
    Translator& translator = call.translator;
    if (!call.flag("return_indices")) {
        const Array sorted =
            sort(translator, joined(translator, set_of(call, "ar1"), set_of(call, "ar2")), 0, false);
        return gather(translator, sorted, repeats_in(translator, sorted));
    }
    // Each set's values, and where they came from.
    std::vector<Values> sets;
    for (const char* parameter : {"ar1", "ar2"}) {
        sets.push_back(call.flag("assume_unique")
                           ? Values{set_of(call, parameter)}
                           : unique_elements(translator, call.array(parameter), {true}));
    }
    const Array all = joined(translator, *sets[0][0].as<Array>(), *sets[1][0].as<Array>());
    const Array positions = argsort(translator, all, 0);
    const Array sorted = gather(translator, all, positions);
    const Array repeats = repeats_in(translator, sorted);
    Tuple results{{gather(translator, sorted, repeats)}};
    for (const int which : {0, 1}) {
        const Expr before = which == 0 ? 0 : sets[0][0].as<Array>()->shape[0];
        const Array places =
            map(translator, {repeats}, [&](const Exprs& x) { return positions({x[0] + which}) - before; });
        results.items.emplace_back(
            sets[which].size() == 1 ? places : subscript(translator, *sets[which][1].as<Array>(), {places}));
    }
    return results;
}

Value in_one_only(Call call) {
    Translator& translator = call.translator;
    const Array sorted =
        sort(translator, joined(translator, set_of(call, "ar1"), set_of(call, "ar2")), 0, false);
    const Array starts = starts_of_runs(translator, sorted, false);
    const Expr last = sorted.shape[0] - 1;
    return selected(translator, sorted, generate(translator, sorted.shape, {}, [&](const Exprs& at) {
                        return starts(at) & (eq(at[0], last) | starts({min(at[0] + 1, last)}));
                    }));
}

Value difference(Call call) {
    const Array first = set_of(call, "ar1");
    return selected(call.translator, first,
                    negated(call.translator, membership(call, first, call.array("ar2"))));
}

}  // namespace

Definitions numpy_sets() {
    return {
        {"numpy.unique", "ar return_index? return_inverse? return_counts? axis? * equal_nan? sorted?",
         unique},
        unique_form("numpy.unique_values", "", {}),
        unique_form("numpy.unique_counts", "UniqueCountsResult", {.counts = true}),
        unique_form("numpy.unique_inverse", "UniqueInverseResult", {.inverse = true}),
        unique_form("numpy.unique_all", "UniqueAllResult", {true, true, true}),
        {"numpy.isin", "element test_elements assume_unique? invert? * kind?", is_member},
        {"numpy.intersect1d", "ar1 ar2 assume_unique? return_indices?", intersection},
        {"numpy.setxor1d", "ar1 ar2 assume_unique?", in_one_only},
        {"numpy.setdiff1d", "ar1 ar2 assume_unique?", difference},
        {"numpy.union1d", "ar1 ar2",
         [](Call call) {
             return unique_of(call.translator, joined(call.translator, call.array("ar1"), call.array("ar2")));
         }},
    };
}

}  // namespace thalweg::python
