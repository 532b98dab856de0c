#include "array/ufunc_methods.h"

#include <algorithm>
#include <limits>

#include "array/bins.h"
#include "array/views.h"

namespace thalweg::array {
namespace {

bool skips_nan(const Ufunc& ufunc) {
    return ufunc.name == "fmin" || ufunc.name == "fmax";
}

// Taking an element twice changes nothing.
bool is_extreme(const Ufunc& ufunc) {
    return ufunc.combiner == Op::Min || ufunc.combiner == Op::Max;
}

// Whether the operation of its combiner does the same on this type.
bool is_plain(const Ufunc& ufunc, Scalar type) {
    return ufunc.combiner && !(is_extreme(ufunc) && is_complex(type)) &&
           !(skips_nan(ufunc) && is_float(type));
}

// gcd and lcm ignore signs. Without them each remainder is ready sooner, which is what counts in a chain.
Expr next_total(Builder& b, const Ufunc& ufunc, Expr total, Expr value) {
    if ((ufunc.name != "gcd" && ufunc.name != "lcm") || !is_signed(total.scalar()))
        return apply_to_elements(b, ufunc, {total, value});
    const auto magnitude = [](Expr x) { return cast(Scalar::U64, apply(Op::Abs, {cast(Scalar::I64, x)})); };
    return cast(total.scalar(), apply_to_elements(b, ufunc, {magnitude(total), magnitude(value)}));
}

Array extreme_of_numbers(Context& context, const Array& array, const Axes& axes, Op op, Scalar type,
                         const Terms& terms) {
    const Scalar wide = is_half(type) ? Scalar::F32 : type;
    const Expr best = variable(Name("best"), wide);
    const Expr value = variable(Name("value"), wide);
    const Expr nan = number(wide, std::numeric_limits<double>::quiet_NaN());
    const Expr replaces = (op == Op::Min ? lt(value, best) : lt(best, value)) | ne(best, best);
    const auto combiner =
        std::make_shared<const Combiner>(Combiner{Name("f" + combiner_of(op, wide)->name.text()),
                                                  {best},
                                                  {value},
                                                  {select(replaces, value, best)},
                                                  {nan}});
    const auto element = [&](const Exprs& at) {
        return Exprs{terms.or_else(at, cast(wide, cast(type, array(at))), nan)};
    };
    const Exprs initial{terms.initial ? context.let(cast(wide, terms.initial)) : nan};
    const Array result = reduce(context, array.shape, array.order, axes, {combiner, initial, element})[0];
    return type == wide ? result : copy(context, result, type, result.order);
}

Array reduce_in_order(Context& context, const Ufunc& ufunc, Array array, const Axes& axes, Scalar type,
                      const Terms& terms) {
    const Expr initial = terms.initial || !ufunc.identity ? terms.initial : number(type, *ufunc.identity);
    const Array totals =
        generate(context, kept(array.shape, axes), kept_order(array.order, axes), [&](Exprs at) {
            for (int axis = 0; axis < array.rank(); axis++) {
                if (axes[axis]) at.insert(at.begin() + axis, 0);
            }
            return initial ? initial : cast(type, array(at));
        });
    if (!initial && !is_extreme(ufunc)) {
        const auto axis = static_cast<int>(std::ranges::find(axes, true) - axes.begin());
        if (axis == array.rank()) return totals;
        array = narrow(array, axis, 1, context.index(array.shape[axis] - 1));
    }
    Builder& b = context.b;
    for_each_index(b, array.shape, array.order, axes, [&](const Exprs& at) {
        const Expr total = totals(kept(at, axes));
        b.branch(terms.chosen ? terms.chosen(at) : boolean(true),
                 [&] { b.store(total, next_total(b, ufunc, total, cast(type, array(at)))); });
    });
    return totals;
}

// On some processors NumPy's vector loops for these skip all but the last element.
void refuse_unsettled(Context& context, const Ufunc& ufunc, Scalar type) {
    if ((ufunc.name == "power" || ufunc.name == "arctan2") && is_float(type))
        context.unsupported("a reduction of floats by np." + std::string(ufunc.name) +
                            ", whose result varies in NumPy");
}

}  // namespace

Array reduce_with(Context& context, const Ufunc& ufunc, const Array& array, const Axes& axes, Scalar type,
                  const Terms& terms) {
    refuse_unsettled(context, ufunc, type);
    const std::string operation = "reduction operation '" + std::string(ufunc.name) + "'";
    if (!ufunc.combiner && !ufunc.identity && std::ranges::count(axes, true) > 1)
        context.fail("ValueError", operation + " is not reorderable, so at most one axis may be specified");
    if (!terms.initial && !ufunc.identity && (!ufunc.combiner || is_extreme(ufunc))) {
        if (terms.chosen)
            context.fail("ValueError", operation + " has no identity, so a where mask needs 'initial'");
        for (const Expr extent : kept(array.shape, axes, true))
            context.check(lt(0, extent), "ValueError",
                          "zero-size array to reduction operation " + std::string(ufunc.name) +
                              " which has no identity");
    }
    if (skips_nan(ufunc) && is_float(type))
        return extreme_of_numbers(context, array, axes, *ufunc.combiner, type, terms);
    // A complex 1 is no identity beside an infinity, so it cannot stand for what is left out.
    if (ufunc.combiner == Op::Mul && is_complex(type) && terms.chosen) {
        return reduce_in_order(context, ufunc, array, axes, type,
                               {terms.chosen, terms.initial ? terms.initial : number(type, 1)});
    }
    return is_plain(ufunc, type) ? fold(context, array, axes, *ufunc.combiner, type, terms)
                                 : reduce_in_order(context, ufunc, array, axes, type, terms);
}

Array accumulate_with(Context& context, const Ufunc& ufunc, const Array& array, int axis, Scalar type) {
    if (is_plain(ufunc, type)) return accumulate(context, array, axis, *ufunc.combiner, type);
    const Array result = allocate(context, type, array.shape, array.order);
    const Array lines = pick(result, axis, 0);
    Builder& b = context.b;
    const auto run = [&](Exprs at) {
        at.insert(at.begin() + axis, 0);
        const Expr total = b.declare_register(type, "total");
        b.store(total, cast(type, array(at)));
        b.store(result(at), total);
        b.loop(1, array.shape[axis], [&](Expr position) {
            at[axis] = position;
            b.store(total, next_total(b, ufunc, total, cast(type, array(at))));
            b.store(result(at), total);
        });
    };
    b.branch(context.choose(lt(0, array.shape[axis]), boolean(true), boolean(false)),
             [&] { b.maps(lines.shape, run, lines.order); });
    return result;
}

Array reduce_segments(Context& context, const Ufunc& ufunc, const Array& array, const Array& starts, int axis,
                      Scalar type) {
    refuse_unsettled(context, ufunc, type);
    const Expr length = array.shape[axis];
    const auto is_outside = [&](const Exprs& at) { return lt(starts(at), 0) | le(length, starts(at)); };
    context.check(~holds_anywhere(context, starts.shape, is_outside), "IndexError",
                  "index out-of-bounds in " + std::string(ufunc.name) + ".reduceat [0, {})", {length});
    Exprs shape = array.shape;
    shape[axis] = starts.shape[0];
    const Array result = allocate(context, type, shape);
    const bool is_sum = ufunc.combiner == Op::Add && kind_of(type) > 1;
    const Scalar wide = is_sum                            ? promote(type, Scalar::F64)
                        : is_half(type) && ufunc.combiner ? Scalar::F32
                                                          : type;
    Builder& b = context.b;
    const auto run = [&](const Exprs& place) {
        const Expr next = place[axis] + 1;
        const Expr begin = b.let(starts({place[axis]}), "begin");
        const Expr end =
            b.let(select(lt(next, shape[axis]), starts({min(next, shape[axis] - 1)}), length), "end");
        const auto element = [&](Expr position) {
            Exprs at = place;
            at[axis] = position;
            return cast(wide, cast(type, array(at)));
        };
        const Expr total = b.declare_register(wide, "total");
        b.store(total, element(begin));
        const auto add = [&](Expr position) {
            b.update(total, element(position), combiner_of(Op::Add, wide));
        };
        const auto step = [&](Expr position) {
            b.store(total, next_total(b, ufunc, total, element(position)));
        };
        if (is_sum) {
            b.loop(begin + 1, end, add, Level::Map);
        } else {
            b.loop(begin + 1, end, step);
        }
        b.store(result(place), cast(type, total));
    };
    b.maps(shape, run, array.order);
    return result;
}

}  // namespace thalweg::array
