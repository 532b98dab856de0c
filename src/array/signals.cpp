#include "array/signals.h"

#include <algorithm>

#include "array/bins.h"
#include "array/formulas.h"
#include "array/views.h"
#include "library/nodes.h"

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

}  // namespace

// The result is stored, so that what reads it has plain subscripts and no test for the border.
Array pad(Context& context, const Array& array, const std::vector<Margins>& margins, Padding mode) {
    Exprs shape;
    for (int axis = 0; axis < array.rank(); axis++) {
        const Expr added = margins[axis].widths[0] + margins[axis].widths[1];
        if (mode != Padding::Constant && !context.assume(lt(0, array.shape[axis]))) {
            context.check(lt(0, array.shape[axis]) | eq(added, 0), "ValueError",
                          "can't extend empty axis {} using modes other than 'constant' or 'empty'", {axis});
        }
        shape.push_back(context.index(array.shape[axis] + added));
        context.check(le(shape.back(), max_extent), "MemoryError", "Unable to allocate the padded array");
    }
    const Order columns = column_major(array.rank());
    const bool by_columns = array.order == columns && context.assume(is_dense(array, columns));
    Array result = allocate(context, array.type(), shape, by_columns ? columns : Order{});
    const auto inside_from = [&](int first) {
        Array part = result;
        for (int axis = first; axis < array.rank(); axis++)
            part = narrow(part, axis, margins[axis].widths[0], array.shape[axis]);
        return part;
    };
    assign(context, inside_from(0), array);
    for (int axis = 0; axis < array.rank(); axis++) {
        const Array filled = inside_from(axis);
        for (const int side : {0, 1}) {
            const Expr width = margins[axis].widths[side];
            const Expr start = side == 0 ? -width : array.shape[axis];
            const Array margin = narrow(filled, axis, start, width);
            const bool is_narrow = mode > Padding::Edge && context.assume(lt(width, array.shape[axis]));
            const auto store = [&](const Exprs& at) {
                Exprs from = at;
                from[axis] =
                    repeated_position(mode, start + at[axis], array.shape[axis], side == 1, is_narrow);
                context.b.store(margin(at),
                                mode == Padding::Constant ? margins[axis].values[side] : filled(from));
            };
            context.b.maps(margin.shape, store, margin.order);
        }
    }
    return result;
}

Array sliding_windows(Context& context, const Array& array, const std::vector<int>& axes,
                      const Exprs& widths) {
    const Container root = as_container(context, array);
    Container view{context.names.fresh(root.name.text()), root.type, root.shape, root.strides};
    Order order = array.order;
    for (size_t i = 0; i < axes.size(); i++) {
        context.check(le(widths[i], view.shape[axes[i]]), "ValueError",
                      "window shape cannot be larger than input array shape");
        view.shape[axes[i]] = context.index(view.shape[axes[i]] - widths[i] + 1);
        view.shape.push_back(widths[i]);
        view.strides.push_back(root.strides[axes[i]]);
    }
    // A small window is too short for vectors, so its axes go outside the row that it slides along.
    constexpr int64_t small = 16;
    const auto slides = [&](int axis) { return std::ranges::count(axes, axis) > 0; };
    const auto outer =
        std::max<int64_t>(order.rend() - std::find_if(order.rbegin(), order.rend(), slides) - 1, 1);
    const bool goes_outside =
        outer < array.rank() &&
        std::ranges::all_of(widths, [&](Expr width) { return context.assume(le(width, small)); });
    const Order all = row_major(std::ssize(view.shape));
    order.insert(goes_outside ? order.begin() + outer : order.end(), all.begin() + array.rank(), all.end());
    context.emit(View{view, root.name, 0});
    Array result = Array::of(view, order);
    result.writability = Writability::ReadOnly;
    result.is_view = true;
    return result;
}

Array convolve(Context& context, const Array& first, const Array& second, Expr start, Expr count) {
    const bool swaps = context.decide(le(second.shape[0], first.shape[0])) == false;
    const Array& signal = swaps ? second : first;
    const Array& kernel = swaps ? first : second;
    const Expr length = signal.shape[0];
    const Expr taps = kernel.shape[0];
    const Scalar type = signal.type();
    Array result = generate(context, {count}, {}, [&](const Exprs&) { return integer(type, 0); });
    Builder& b = context.b;
    const auto add_terms = [&](Expr begin, Expr end, bool is_clipped) {
        b.map(context.index(end - begin), [&](Expr i) {
            const Expr earliest = begin + i - (taps - 1);
            const auto add = [&](Expr k) {
                b.update(result({begin - start + i}),
                         product_term(signal({earliest + k}), kernel({taps - 1 - k})), product_sum(type));
            };
            b.loop(is_clipped ? max(-earliest, 0) : 0, is_clipped ? min(length - earliest, taps) : taps, add,
                   Level::Map);
        });
    };
    const Expr whole_from = context.index(min(taps - 1, start + count));
    const Expr whole_to = context.index(max(length, whole_from));
    add_terms(start, whole_from, true);
    add_terms(whole_from, whole_to, false);
    add_terms(whole_to, start + count, true);
    return result;
}

Array interpolate(Context& context, const Array& at, const Array& points, const Array& values, Expr left,
                  Expr right) {
    const Expr last = points.shape[0] - 1;
    const Expr highest = context.let(points({last}));
    const Array slopes = generate(context, points.shape, {}, [&](const Exprs& j) {
        const Expr next = min(j[0] + 1, last);
        return (values({next}) - values(j)) / (points({next}) - points(j));
    });
    const Array found = search_sorted(context, points, at, true);
    return generate(context, at.shape, {}, [&](const Exprs& indices) {
        const Expr x = at(indices);
        const Expr j = max(found(indices) - 1, 0);
        const Expr next = min(j + 1, last);
        const auto from = [&](Expr k) { return slopes({j}) * (x - points({k})) + values({k}); };
        // Beside an infinite value, NumPy tries the other end of the interval.
        const Expr other =
            select(formulas::is_nan(from(next)) & eq(values({j}), values({next})), values({j}), from(next));
        const Expr between = select(formulas::is_nan(from(j)), other, from(j));
        const Expr inside = select(eq(j, last) | eq(points({j}), x), values({j}), between);
        return select(formulas::is_nan(x) & lt(0, last), x,
                      select(eq(found(indices), 0), left, select(lt(highest, x), right, inside)));
    });
}

}  // namespace thalweg::array
