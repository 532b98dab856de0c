#include "array/padding.h"

#include "array/bins.h"
#include "array/quantiles.h"
#include "array/ufunc_methods.h"
#include "array/views.h"

namespace thalweg::array {
namespace {

// The position inside the extent that one in a margin repeats. Margins seldom exceed the extent.
Expr repeated_position(Padding mode, Expr position, Expr extent, bool is_after, bool is_narrow) {
    if (mode == Padding::Edge) return is_after ? extent - 1 : 0;
    if (mode == Padding::Wrap)
        return is_narrow ? position + (is_after ? -extent : extent) : position % extent;
    const int doubled = mode == Padding::Symmetric ? 1 : 0;
    const Expr period = (extent - 1 + doubled) * 2;
    if (is_narrow) return (is_after ? period : 0) - doubled - position;
    const Expr phase = position % period;
    return select(lt(phase, extent), phase, period - doubled - phase);
}

// One side of one axis. `inside` has its margins along the earlier axes already.
struct Side {
    Array inside;
    int axis = 0;
    bool is_after = false;
    Expr width;

    Expr extent() const { return inside.shape[axis]; }
    Expr start() const { return is_after ? extent() : -width; }
    Expr edge(Exprs at) const {
        at[axis] = is_after ? extent() - 1 : 0;
        return inside(at);
    }
};

Formula repetition(Context& context, const Side& side, Padding mode, bool is_odd) {
    const Expr fits = lt(side.width, side.extent());
    if (is_odd && !context.insist(fits))
        context.unsupported("np.pad with an odd reflection as wide as the array");
    const bool is_narrow = is_odd || (mode > Padding::Edge && context.assume(fits));
    return [=](const Exprs& at) {
        Exprs from = at;
        from[side.axis] =
            repeated_position(mode, side.start() + at[side.axis], side.extent(), side.is_after, is_narrow);
        if (!is_odd) return side.inside(from);
        return on_elements("subtract",
                           {on_elements("add", {side.edge(at), side.edge(at)}), side.inside(from)});
    };
}

// Rounded as np.linspace rounds it, which depends on whether any of the ramps is level.
Formula ramp(Context& context, const Side& side, Expr end) {
    const Expr steps = context.let(cast(Scalar::F64, side.width));
    const auto rise = [=](const Exprs& at) { return cast(Scalar::F64, side.edge(at)) - end; };
    Exprs layer = side.inside.shape;
    layer[side.axis] = 1;
    const Expr has_level = holds_anywhere(
        context, layer, [&](const Exprs& at) { return ~cast(Scalar::Bool, rise(at) / steps); });
    return [=](const Exprs& at) {
        const Expr step = cast(Scalar::F64, side.is_after ? side.width - 1 - at[side.axis] : at[side.axis]);
        const Expr value = select(has_level, step / steps * rise(at), step * (rise(at) / steps)) + end;
        return is_integer(side.inside.type()) ? apply(Op::Floor, {value}) : value;
    };
}

Formula statistic(Context& context, const Side& side, Padding mode, Expr length) {
    const Expr count = length ? context.index(min(length, side.extent())) : side.extent();
    const Array part = narrow(side.inside, side.axis, side.is_after ? side.extent() - count : 0, count);
    const Scalar type = part.type();
    Axes axes(part.rank(), false);
    axes[side.axis] = true;
    Array values;
    if (mode == Padding::Mean) {
        values = mean(context, part, axes, kind_of(type) > 1 ? type : Scalar::F64);
    } else if (mode == Padding::Median) {
        values = median(context, part, axes, false);
    } else {
        values = reduce_with(context, *find_ufunc(mode == Padding::Maximum ? "maximum" : "minimum"), part,
                             axes, type);
    }
    return [=](const Exprs& at) {
        const Expr value = values(kept(at, axes));
        return is_integer(type) && value.scalar() != type ? apply(Op::Rint, {value}) : value;
    };
}

}  // namespace

// The result is stored, so that what reads it has plain subscripts and no test for the border.
Array pad(Context& context, const Array& array, const std::vector<Margins>& margins, Padding mode,
          bool is_odd) {
    if (mode >= Padding::Ramp && !context.insist(lt(0, array.size())))
        context.unsupported("np.pad in this mode of what may be empty");
    Exprs shape;
    for (int axis = 0; axis < array.rank(); axis++) {
        const Expr added = margins[axis].widths[0] + margins[axis].widths[1];
        if (mode > Padding::Empty && !context.assume(lt(0, array.shape[axis]))) {
            context.check(lt(0, array.shape[axis]) | eq(added, 0), "ValueError",
                          "can't extend empty axis {} using modes other than 'constant' or 'empty'", {axis});
        }
        shape.push_back(context.index(array.shape[axis] + added));
        context.check(le(shape.back(), max_extent), "MemoryError", "Unable to allocate the padded array");
    }
    const Order columns = column_major(array.rank());
    const bool by_columns = array.order == columns && context.assume(is_dense(array, columns)) &&
                            !context.insist(is_dense(array, row_major(array.rank())));
    Array result = allocate(context, array.type(), shape, by_columns ? columns : Order{});
    const auto inside_from = [&](int first) {
        Array part = result;
        for (int axis = first; axis < array.rank(); axis++)
            part = narrow(part, axis, margins[axis].widths[0], array.shape[axis]);
        return part;
    };
    assign(context, inside_from(0), array);
    for (int axis = 0; axis < array.rank() && mode != Padding::Empty; axis++) {
        const Margins& wanted = margins[axis];
        Formula element;
        for (const int which : {0, 1}) {
            const Side side{inside_from(axis), axis, which == 1, wanted.widths[which]};
            if (mode == Padding::Constant) {
                element = [&, which](const Exprs&) { return wanted.values[which]; };
            } else if (mode < Padding::Ramp) {
                element = repetition(context, side, mode, is_odd);
            } else if (mode == Padding::Ramp) {
                element = ramp(context, side, wanted.values[which]);
            } else if (which == 0 || wanted.lengths[0] || wanted.lengths[1]) {
                element = statistic(context, side, mode, wanted.lengths[which]);
            }
            const Array margin = narrow(side.inside, axis, side.start(), side.width);
            const auto store = [&](const Exprs& at) {
                context.b.store(margin(at), cast(array.type(), element(at)));
            };
            context.b.maps(margin.shape, store, margin.order);
        }
    }
    return result;
}

}  // namespace thalweg::array
