#include "array/signals.h"

#include <algorithm>

#include "array/bins.h"
#include "array/formulas.h"
#include "array/views.h"
#include "ir/complex.h"
#include "library/nodes.h"

namespace thalweg::array {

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
    const bool has_parts = is_complex(values.type());
    const Expr last = points.shape[0] - 1;
    const Expr highest = context.let(points({last}));
    // `part` gives a real value, or the real or the imaginary part of a complex one.
    const auto between = [&](Expr x, Expr j, Expr (*part)(Expr)) {
        const Expr next = min(j + 1, last);
        const auto value = [&](Expr k) { return part(values({k})); };
        const Expr rise = value(next) - value(j);
        const Expr run = points({next}) - points({j});
        const Expr slope = has_parts ? rise * (formulas::like(run, 1) / run) : rise / run;
        const auto from = [&](Expr k) { return slope * (x - points({k})) + value(k); };
        // Beside an infinite value, NumPy tries the other end of the interval.
        const Expr other =
            select(formulas::is_nan(from(next)) & eq(value(j), value(next)), value(j), from(next));
        return select(formulas::is_nan(from(j)), other, from(j));
    };
    const Array found = search_sorted(context, points, at, true);
    return generate(context, at.shape, {}, [&](const Exprs& indices) {
        const Expr x = at(indices);
        const Expr j = max(found(indices) - 1, 0);
        const Expr blend = has_parts ? make_complex(between(x, j, real), between(x, j, imag))
                                     : between(x, j, [](Expr value) { return value; });
        const Expr inside = select(eq(j, last) | eq(points({j}), x), values({j}), blend);
        return select(formulas::is_nan(x) & lt(0, last), cast(values.type(), x),
                      select(eq(found(indices), 0), left, select(lt(highest, x), right, inside)));
    });
}

}  // namespace thalweg::array
