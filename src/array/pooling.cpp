#include "array/pooling.h"

#include <algorithm>

#include "array/formulas.h"
#include "ir/position_combiner.h"
#include "library/nodes.h"

namespace thalweg::array {
namespace {

Expr position_in_channel(const Exprs& at, const Exprs& shape) {
    Expr position = 0;
    for (size_t axis = first_sliding_axis; axis < shape.size(); axis++)
        position = (position * shape[axis]) + at[axis];
    return position;
}

Array fold_elements(Context& context, const Array& input, const Slides& slides, const Exprs& shape,
                    const std::shared_ptr<const Combiner>& combiner) {
    // Without gaps in a window, the nearest element to a tap outside is one of its own.
    const bool may_repeat = combiner->result[0].is(Op::Max) &&
                            std::ranges::all_of(slides, [](const Slide& each) { return each.dilation == 1; });
    const auto element = [&](const Exprs& at, const Exprs& tap) {
        const auto [value, is_inside] = clamped(input, tapped(at, tap, slides));
        return Exprs{may_repeat ? value : select(is_inside, value, combiner->identity[0])};
    };
    return fold_taps(context, shape, input.order, taps_of(slides), combiner, element)[0];
}

std::shared_ptr<const Combiner> last_nan_wins(Scalar type) {
    Combiner combiner = *position_combiner(Op::Max, type);
    combiner.name = Name(combiner.name.text() + "_last_nan");
    const Exprs& best = combiner.left;
    const Exprs& next = combiner.right;
    const Expr replaces = lt(best[0], next[0]) | (eq(best[0], next[0]) & lt(next[1], best[1])) |
                          (formulas::is_nan(next[0]) & (~formulas::is_nan(best[0]) | lt(best[1], next[1])));
    combiner.result = {select(replaces, next[0], best[0]), select(replaces, next[1], best[1])};
    return std::make_shared<const Combiner>(std::move(combiner));
}

}  // namespace

Array max_pool(Context& context, const Array& input, const Slides& slides, const Exprs& shape) {
    return fold_elements(context, input, slides, shape, combiner_of(Op::Max, input.type()));
}

Array max_pool_positions(Context& context, const Array& input, const Slides& slides, const Exprs& shape) {
    const auto combiner = last_nan_wins(input.type());
    const auto element = [&](const Exprs& at, const Exprs& tap) {
        const Exprs place = tapped(at, tap, slides);
        const auto [value, is_inside] = clamped(input, place);
        return Exprs{select(is_inside, value, combiner->identity[0]),
                     select(is_inside, position_in_channel(place, input.shape), combiner->identity[1])};
    };
    return fold_taps(context, shape, input.order, taps_of(slides), combiner, element)[1];
}

Array sum_pool(Context& context, const Array& input, const Slides& slides, const Exprs& shape) {
    return fold_elements(context, input, slides, shape, product_sum(input.type()));
}

Array adaptive_mean_pool(Context& context, const Array& input, const Exprs& shape) {
    const auto first = [&](int axis, Expr result) { return result * input.shape[axis] / shape[axis]; };
    const auto count = [&](int axis, Expr result) {
        return ((((result + 1) * input.shape[axis]) - 1) / shape[axis]) + 1 - first(axis, result);
    };
    Exprs taps;
    for (int axis = first_sliding_axis; axis < input.rank(); axis++) {
        const Expr spare = select(eq(input.shape[axis] % shape[axis], 0), 0, 2);
        taps.push_back(context.index(min((input.shape[axis] / shape[axis]) + spare, input.shape[axis])));
    }
    const auto element = [&](Exprs at, const Exprs& tap) {
        Expr is_inside = boolean(true);
        for (int axis = first_sliding_axis; axis < input.rank(); axis++) {
            is_inside = is_inside & lt(tap[axis - first_sliding_axis], count(axis, at[axis]));
            at[axis] = first(axis, at[axis]) + tap[axis - first_sliding_axis];
        }
        return Exprs{select(is_inside, clamped(input, at).element, number(input.type(), 0))};
    };
    const Array sums = fold_taps(context, shape, input.order, taps, product_sum(input.type()), element)[0];
    return generate(context, shape, input.order, [&](const Exprs& at) {
        Expr size = 1;
        for (int axis = first_sliding_axis; axis < input.rank(); axis++) size = size * count(axis, at[axis]);
        return sums(at) / cast(input.type(), size);
    });
}

// Each element looks back at the windows that start at or before it, so nothing is scattered.
Array spread_over_windows(Context& context, const Array& gradient, const Slides& slides, const Exprs& shape,
                          const Array* positions) {
    Exprs windows;
    for (const Slide& slide : slides) windows.push_back(((slide.reach() - 1) / slide.stride) + 1);
    const auto share = [&](const Exprs& at, const Exprs& back) {
        Exprs window = at;
        Expr counts = boolean(true);
        for (size_t axis = 0; axis < slides.size(); axis++) {
            const Slide& slide = slides[axis];
            const Expr place = at[first_sliding_axis + axis] + slide.padding;
            const Expr offset = (place % slide.stride) + (back[axis] * slide.stride);
            window[first_sliding_axis + axis] = (place / slide.stride) - back[axis];
            counts = counts & lt(offset, slide.reach()) & eq(offset % slide.dilation, 0);
        }
        if (positions != nullptr)
            counts = eq(clamped(*positions, window).element, position_in_channel(at, shape));
        const auto [value, is_inside] = clamped(gradient, window);
        return Exprs{select(is_inside & counts, value, number(gradient.type(), 0))};
    };
    return fold_taps(context, shape, gradient.order, windows, product_sum(gradient.type()), share)[0];
}

}  // namespace thalweg::array
