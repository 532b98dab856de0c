#include "array/reduce.h"

#include <algorithm>
#include <limits>

#include "array/elementwise.h"
#include "array/views.h"
#include "ir/complex.h"
#include "ir/position_combiner.h"
#include "library/nodes.h"

namespace thalweg::array {
namespace {

Exprs keep(const Exprs& all, const Axes& axes, bool reduced = false) {
    Exprs kept;
    for (size_t axis = 0; axis < all.size(); axis++) {
        if (axes[axis] == reduced) kept.push_back(all[axis]);
    }
    return kept;
}

Order kept_order(const Order& order, const Axes& axes) {
    Order kept;
    for (const int axis : order) {
        if (!axes[axis])
            kept.push_back(static_cast<int>(std::count(axes.begin(), axes.begin() + axis, false)));
    }
    return kept;
}

// Updates `targets` from every index. Reduced axes are maps only if the combiner may regroup.
void emit_updates(Context& context, const Exprs& shape, const Order& order, const Axes& axes,
                  const Reduction& reduction, const std::function<Exprs(const Exprs&)>& targets) {
    Exprs indices(shape.size());
    const std::function<void(size_t)> nest = [&](size_t depth) {
        if (depth == shape.size()) {
            context.b.emit(
                Tasklet{targets(keep(indices, axes)), reduction.contribution(indices), reduction.combiner});
            return;
        }
        const int axis = order[depth];
        const auto body = [&](Expr index) {
            indices[axis] = index;
            nest(depth + 1);
        };
        context.b.loop(0, shape[axis], body,
                       axes[axis] && !reduction.combiner->regroups ? Level::Serial : Level::Map);
    };
    nest(0);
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
Scalar working_type(Op op, Scalar type) {
    if (op == Op::Add && type >= Scalar::F16) return is_complex(type) ? Scalar::C128 : Scalar::F64;
    return is_half(type) ? Scalar::F32 : type;
}

Op bool_equivalent(Op op) {
    if (op == Op::Add || op == Op::Max) return Op::Or;
    return op == Op::Mul || op == Op::Min ? Op::And : op;
}

std::shared_ptr<const Combiner> combiner_for(Context& context, Op op, Scalar type) {
    if (is_complex(type) && (op == Op::Min || op == Op::Max))
        context.unsupported("the minimum or maximum of complex numbers");
    if (type == Scalar::Bool) return combiner_of(bool_equivalent(op), type);
    if (op != Op::Mul || is_integer(type)) return combiner_of(op, type);
    // Regrouping a product could turn 1e300 * 1e-300 * 1e300 * 1e-300 into inf * 0.
    Combiner ordered = *combiner_of(op, type);
    ordered.name = Name("ordered_" + ordered.name.text());
    ordered.regroups = false;
    return std::make_shared<const Combiner>(std::move(ordered));
}

Array fold_wide(Context& context, const Array& array, const Axes& axes, Op op, Scalar type) {
    const Scalar wide = working_type(op, type);
    const auto element = [&](const Exprs& indices) { return Exprs{cast(wide, cast(type, array(indices)))}; };
    const Exprs initial = op == Op::Add ? Exprs{integer(wide, 0)} : Exprs{};
    const auto combiner =
        op == Op::Add && type == Scalar::F32 ? widened_sum() : combiner_for(context, op, wide);
    return reduce(context, array.shape, array.order, axes, {combiner, initial, element})[0];
}

Array divide(Context& context, const Array& totals, Expr count, Scalar type) {
    const Expr divisor = context.let(cast(Scalar::F64, count));
    return map(context, {totals}, [&](const Exprs& x) {
        if (is_complex(x[0].scalar()))
            return cast(type, make_complex(real(x[0]) / divisor, imag(x[0]) / divisor));
        return cast(type, cast(Scalar::F64, x[0]) / divisor);
    });
}

}  // namespace

std::vector<Array> reduce(Context& context, const Exprs& shape, const Order& order, const Axes& axes,
                          const Reduction& reduction) {
    const Exprs kept = keep(shape, axes);
    const Exprs values =
        kept.empty() ? reduce_to_scalars(context, shape, order, reduction) : initial_values(reduction);
    std::vector<Array> totals;
    for (const Expr value : values) {
        totals.push_back(
            generate(context, kept, kept_order(order, axes), [&](const Exprs&) { return value; }));
    }
    if (kept.empty()) return totals;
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
    return product(keep(array.shape, axes, true));
}

Array restore_axes(const Array& reduced, const Axes& axes) {
    Array result = reduced;
    for (int axis = 0; axis < std::ssize(axes); axis++) {
        if (axes[axis]) result = insert_axis(result, axis);
    }
    result.is_view = reduced.is_view;
    return result;
}

Array fold(Context& context, const Array& array, const Axes& axes, Op op, Scalar type) {
    if (op == Op::Min || op == Op::Max) {
        const std::string name = op == Op::Min ? "minimum" : "maximum";
        for (const Expr extent : keep(array.shape, axes, true)) {
            context.check(lt(0, extent), "ValueError",
                          "zero-size array to reduction operation " + name + " which has no identity");
        }
    }
    const Array totals = fold_wide(context, array, axes, op, type);
    return totals.type() == type ? totals : copy(context, totals, type, totals.order);
}

Array mean(Context& context, const Array& array, const Axes& axes, Scalar type) {
    return divide(context, fold_wide(context, array, axes, Op::Add, type), reduced_count(array, axes), type);
}

Array variance(Context& context, const Array& array, const Axes& axes, Scalar type, Expr correction) {
    const Scalar wide = is_half(type) ? Scalar::F32 : type;
    const Array centre = restore_axes(mean(context, array, axes, type), axes);
    const Array squares = map(context, {array, centre}, [&](const Exprs& x) {
        const Expr value = cast(wide, x[0]);
        const Expr middle = cast(wide, x[1]);
        if (!is_complex(wide)) return (value - middle) * (value - middle);
        const Expr distance = partwise(Op::Sub, value, middle);
        return real(distance) * real(distance) + imag(distance) * imag(distance);
    });
    const Expr freedom = cast(Scalar::F64, reduced_count(array, axes)) - cast(Scalar::F64, correction);
    return divide(context, fold_wide(context, squares, axes, Op::Add, squares.type()),
                  max(freedom, number(Scalar::F64, 0)), real_part(type));
}

Array position_of(Context& context, const Array& array, const Axes& axes, Op op) {
    if (is_complex(array.type())) context.unsupported("argmin or argmax of complex numbers");
    const Exprs extents = keep(array.shape, axes, true);
    for (const Expr extent : extents) {
        context.check(lt(0, extent), "ValueError",
                      "attempt to get arg" + std::string(info(op).name) + " of an empty sequence");
    }
    const Scalar type = array.type() == Scalar::Bool ? Scalar::U8 : working_type(op, array.type());
    const auto element = [&](const Exprs& indices) {
        const Exprs along = keep(indices, axes, true);
        Expr position = 0;
        for (size_t i = 0; i < along.size(); i++) position = position * extents[i] + along[i];
        return Exprs{cast(type, array(indices)), position};
    };
    const Array positions =
        reduce(context, array.shape, array.order, axes, {position_combiner(op, type), {}, element})[1];
    const Order rows = row_major(positions.rank());
    return positions.order == rows ? positions : copy(context, positions, Scalar::I64, rows);
}

Array accumulate(Context& context, const Array& array, int axis, Op op, Scalar type) {
    const Scalar wide = is_half(type) ? Scalar::F32 : type;
    const auto combiner = combiner_for(context, op, wide);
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
