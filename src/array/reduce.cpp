#include "array/reduce.h"

#include <algorithm>
#include <limits>

#include "array/formulas.h"
#include "array/number.h"
#include "array/views.h"
#include "ir/complex.h"
#include "ir/position_combiner.h"
#include "library/nodes.h"

namespace thalweg::array {
namespace {

// Updates `targets` from every index. Reduced axes are maps only if the combiner may regroup.
void emit_updates(Context& context, const Exprs& shape, const Order& order, const Axes& axes,
                  const Reduction& reduction, const std::function<Exprs(const Exprs&)>& targets) {
    const Axes serial = reduction.combiner->regroups ? Axes(axes.size(), false) : axes;
    for_each_index(context.b, shape, order, serial, [&](const Exprs& indices) {
        context.b.emit(
            Tasklet{targets(kept(indices, axes)), reduction.contribution(indices), reduction.combiner});
    });
}

const Exprs& initial_values(const Reduction& reduction) {
    return reduction.initial.empty() ? reduction.combiner->identity : reduction.initial;
}

Exprs reduce_to_scalars(Context& context, const Exprs& shape, const Order& order,
                        const Reduction& reduction) {
    Exprs totals;
    for (const Expr initial : initial_values(reduction)) {
        totals.push_back(context.b.declare_register(initial.type(), "total"));
        context.b.store(totals.back(), initial);
    }
    emit_updates(context, shape, order, Axes(shape.size(), true), reduction,
                 [&](const Exprs&) { return totals; });
    for (Expr& total : totals) total = context.let(total, "total");
    return totals;
}

// The type that arithmetic on `type` is done in. Sums get double precision, which makes them more
// accurate than pairwise along any axis.
Scalar wide_type(Op op, Scalar type) {
    if (op == Op::Add && type >= Scalar::F16) return is_complex(type) ? Scalar::C128 : Scalar::F64;
    return is_half(type) ? Scalar::F32 : type;
}

Op bool_equivalent(Op op) {
    if (op == Op::Add || op == Op::Max) return Op::Or;
    return op == Op::Mul || op == Op::Min ? Op::And : op;
}

std::shared_ptr<const Combiner> combiner_for(Op op, Scalar type) {
    if (type == Scalar::Bool) return combiner_of(bool_equivalent(op), type);
    if (op != Op::Mul || is_integer(type)) return combiner_of(op, type);
    // Regrouping a product could turn 1e300 * 1e-300 * 1e300 * 1e-300 into inf * 0.
    Combiner ordered = *combiner_of(op, type);
    ordered.name = Name("ordered_" + ordered.name.text());
    ordered.regroups = false;
    return std::make_shared<const Combiner>(std::move(ordered));
}

Array fold_wide(Context& context, const Array& array, const Axes& axes, Op op, Scalar type,
                const Terms& terms) {
    const Scalar wide = wide_type(op, type);
    const auto combiner = op == Op::Add && type == Scalar::F32 ? widened_sum() : combiner_for(op, wide);
    const auto element = [&](const Exprs& at) {
        return Exprs{terms.or_else(at, cast(wide, cast(type, array(at))), combiner->identity[0])};
    };
    Exprs initial = op == Op::Add ? Exprs{integer(wide, 0)} : Exprs{};
    if (terms.initial) initial = {context.let(cast(wide, terms.initial))};
    return reduce(context, array.shape, array.order, axes, {combiner, initial, element})[0];
}

// Each total over the number of its terms, less the correction.
Array per_term(Context& context, const Array& array, const Axes& axes, Scalar sum_type, Scalar type,
               Expr correction, const Formula& chosen) {
    const Array totals = fold_wide(context, array, axes, Op::Add, sum_type, {chosen});
    const auto freedom = [&](Expr count) {
        const Expr whole = cast(Scalar::F64, count);
        return correction ? max(whole - cast(Scalar::F64, correction), number(Scalar::F64, 0)) : whole;
    };
    const Expr shared = chosen ? Expr() : context.let(freedom(reduced_count(array, axes)));
    const Array counts = chosen ? count_chosen(context, array, axes, chosen) : Array{};
    return generate(context, totals.shape, totals.order, [&](const Exprs& at) {
        const Expr total = totals(at);
        const Expr divisor = chosen ? freedom(counts(at)) : shared;
        if (is_complex(total.scalar()))
            return cast(type, make_complex(real(total) / divisor, imag(total) / divisor));
        return cast(type, cast(Scalar::F64, total) / divisor);
    });
}

std::shared_ptr<const Combiner> complex_position_combiner(Op op, Scalar type) {
    const auto wins = [&](Expr a, Expr b) {
        const Expr is_better = formulas::extended(Op::Lt, op == Op::Min ? Exprs{a, b} : Exprs{b, a});
        return (formulas::is_nan(a) | is_better) & ~formulas::is_nan(b);
    };
    Combiner combiner = *position_combiner(op, real_part(type));
    combiner.name = Name(combiner.name.text() + "_complex");
    const Expr best = combiner.left[0] = variable(Name("best"), type);
    const Expr value = combiner.right[0] = variable(Name("value"), type);
    const Expr replaces = wins(value, best) | (~wins(best, value) & lt(combiner.right[1], combiner.left[1]));
    combiner.result = {select(replaces, value, best), select(replaces, combiner.right[1], combiner.left[1])};
    combiner.identity[0] = make_complex(combiner.identity[0], combiner.identity[0]);
    return std::make_shared<const Combiner>(std::move(combiner));
}

}  // namespace

Exprs kept(const Exprs& all, const Axes& axes, bool reduced) {
    Exprs result;
    for (size_t axis = 0; axis < all.size(); axis++) {
        if (axes[axis] == reduced) result.push_back(all[axis]);
    }
    return result;
}

Order kept_order(const Order& order, const Axes& axes) {
    Order result;
    for (const int axis : order) {
        if (!axes[axis])
            result.push_back(static_cast<int>(std::count(axes.begin(), axes.begin() + axis, false)));
    }
    return result;
}

void for_each_index(Builder& b, const Exprs& shape, const Order& order, const Axes& serial,
                    const std::function<void(const Exprs&)>& body) {
    Exprs indices(shape.size());
    const std::function<void(size_t)> nest = [&](size_t depth) {
        if (depth == shape.size()) {
            body(indices);
            return;
        }
        const int axis = order[depth];
        const auto step = [&](Expr index) {
            indices[axis] = index;
            nest(depth + 1);
        };
        b.loop(0, shape[axis], step, serial[axis] ? Level::Serial : Level::Map);
    };
    nest(0);
}

std::vector<Array> reduce(Context& context, const Exprs& shape, const Order& order, const Axes& axes,
                          const Reduction& reduction) {
    const Exprs outer = kept(shape, axes);
    const Exprs values =
        outer.empty() ? reduce_to_scalars(context, shape, order, reduction) : initial_values(reduction);
    std::vector<Array> totals;
    for (const Expr value : values) {
        totals.push_back(
            generate(context, outer, kept_order(order, axes), [&](const Exprs&) { return value; }));
    }
    if (outer.empty()) return totals;
    emit_updates(context, shape, order, axes, reduction, [&](const Exprs& indices) {
        Exprs places;
        for (const Array& total : totals) places.push_back(total(indices));
        return places;
    });
    return totals;
}

Exprs reduce_all(Context& context, const Array& array, const Reduction& reduction) {
    return reduce_to_scalars(context, array.shape, array.order, reduction);
}

Expr reduced_count(const Array& array, const Axes& axes) {
    return product(kept(array.shape, axes, true));
}

Array restore_axes(const Array& reduced, const Axes& axes) {
    Array result = reduced;
    for (int axis = 0; axis < std::ssize(axes); axis++) {
        if (axes[axis]) result = insert_axis(result, axis);
    }
    result.is_view = reduced.is_view;
    return result;
}

Array fold(Context& context, const Array& array, const Axes& axes, Op op, Scalar type, const Terms& terms) {
    if ((op == Op::Min || op == Op::Max) && !terms.initial) {
        const std::string name = op == Op::Min ? "minimum" : "maximum";
        for (const Expr extent : kept(array.shape, axes, true)) {
            context.check(lt(0, extent), "ValueError",
                          "zero-size array to reduction operation " + name + " which has no identity");
        }
    }
    const Array totals = fold_wide(context, array, axes, op, type, terms);
    return totals.type() == type ? totals : copy(context, totals, type, totals.order);
}

Array count_chosen(Context& context, const Array& array, const Axes& axes, const Formula& chosen) {
    const auto one = [&](const Exprs& at) { return Exprs{cast(Scalar::I64, chosen(at))}; };
    return reduce(context, array.shape, array.order, axes, {combiner_of(Op::Add, Scalar::I64), {}, one})[0];
}

Array mean(Context& context, const Array& array, const Axes& axes, Scalar type, const Formula& chosen) {
    return per_term(context, array, axes, type, type, {}, chosen);
}

Array variance(Context& context, const Array& array, const Axes& axes, const Array& centre, Scalar type,
               Expr correction, const Formula& chosen) {
    const Scalar wide = promote(promote(array.type(), centre.type()), Scalar::F32);
    const Array squares = map(context, {array, centre}, [&](const Exprs& x) {
        const Expr value = cast(wide, x[0]);
        const Expr middle = cast(wide, x[1]);
        if (!is_complex(wide)) return (value - middle) * (value - middle);
        const Expr distance = partwise(Op::Sub, value, middle);
        return real(distance) * real(distance) + imag(distance) * imag(distance);
    });
    return per_term(context, squares, axes, squares.type(), type, correction, chosen);
}

Array position_of(Context& context, const Array& array, const Axes& axes, Op op) {
    const Exprs extents = kept(array.shape, axes, true);
    for (const Expr extent : extents) {
        context.check(lt(0, extent), "ValueError",
                      "attempt to get arg" + std::string(info(op).name) + " of an empty sequence");
    }
    const Scalar type = array.type() == Scalar::Bool ? Scalar::U8 : wide_type(op, array.type());
    const auto element = [&](const Exprs& indices) {
        const Exprs along = kept(indices, axes, true);
        Expr position = 0;
        for (size_t i = 0; i < along.size(); i++) position = position * extents[i] + along[i];
        return Exprs{cast(type, array(indices)), position};
    };
    const auto combiner =
        is_complex(type) ? complex_position_combiner(op, type) : position_combiner(op, type);
    const Array positions = reduce(context, array.shape, array.order, axes, {combiner, {}, element})[1];
    const Order rows = row_major(positions.rank());
    return positions.order == rows ? positions : copy(context, positions, Scalar::I64, rows);
}

Array accumulate(Context& context, const Array& array, int axis, Op op, Scalar type) {
    const Scalar wide = is_half(type) ? Scalar::F32 : type;
    const auto combiner = combiner_for(op, wide);
    const Array result = allocate(context, type, array.shape, array.order);
    const Array lines = pick(result, axis, 0);
    Builder& b = context.b;
    const auto run = [&](const Exprs& line) {
        const Expr total = b.declare_register(type, "total");
        b.store(total, cast(type, combiner->identity[0]));
        b.loop(0, array.shape[axis], [&](Expr position) {
            Exprs indices = line;
            indices.insert(indices.begin() + axis, position);
            const Expr element = cast(type, array(indices));
            const Expr next = cast(type, combine(*combiner, {cast(wide, total)}, {cast(wide, element)})[0]);
            // A complex 1 is no identity beside an infinity.
            b.store(total, is_complex(type) ? select(eq(position, 0), element, next) : next);
            b.store(result(indices), total);
        });
    };
    b.maps(lines.shape, run, lines.order);
    return result;
}

}  // namespace thalweg::array
