#include "array/windows.h"

#include <algorithm>

#include "array/reduce.h"

namespace thalweg::array {
namespace {

// Calls `use` with each index into a shape of constants, in row-major order.
void for_each_tap(const Exprs& taps, const std::function<void(const Exprs&)>& use) {
    for (int64_t number = 0; number < as_integer(product(taps)); number++) {
        Exprs tap(taps.size());
        Expr rest = number;
        for (size_t axis = taps.size(); axis-- > 0; rest = rest / taps[axis]) tap[axis] = rest % taps[axis];
        use(tap);
    }
}

// Whether there are few enough, and a constant number, to be written out.
bool are_few(const Exprs& taps) {
    constexpr int64_t most_written_out = 27;
    return as_integer(product(taps)).value_or(most_written_out + 1) <= most_written_out;
}

}  // namespace

Order channels_last(int rank) {
    Order order = row_major(rank);
    std::rotate(order.begin() + 1, order.begin() + first_sliding_axis, order.end());
    return order;
}

Exprs taps_of(const Slides& slides) {
    Exprs taps;
    for (const Slide& slide : slides) taps.push_back(slide.taps);
    return taps;
}

Exprs tapped(Exprs at, const Exprs& tap, const Slides& slides) {
    for (size_t axis = 0; axis < slides.size(); axis++)
        at[first_sliding_axis + axis] = slides[axis].position(at[first_sliding_axis + axis], tap[axis]);
    return at;
}

Clamped clamped(const Array& array, Exprs at) {
    Expr is_inside = boolean(true);
    for (int axis = first_sliding_axis; axis < array.rank(); axis++) {
        is_inside = is_inside & le(0, at[axis]) & lt(at[axis], array.shape[axis]);
        at[axis] = min(max(at[axis], 0), array.shape[axis] - 1);
    }
    return {array(at), is_inside};
}

std::vector<Array> fold_taps(Context& context, const Exprs& shape, const Order& order, const Exprs& taps,
                             const std::shared_ptr<const Combiner>& combiner,
                             const std::function<Exprs(const Exprs&, const Exprs&)>& contribution) {
    const auto rank = static_cast<int>(shape.size());
    if (are_few(taps)) {
        std::vector<Array> results;
        for (size_t member = 0; member < combiner->identity.size(); member++) {
            results.push_back(generate(context, shape, order, [&](const Exprs& at) {
                Exprs total;
                for_each_tap(taps, [&](const Exprs& tap) {
                    const Exprs next = contribution(at, tap);
                    total = total.empty() ? next : combine(*combiner, total, next);
                });
                return total[member];
            }));
        }
        return results;
    }
    Exprs all = shape;
    all.insert(all.end(), taps.begin(), taps.end());
    Axes axes(all.size(), true);
    std::fill_n(axes.begin(), rank, false);
    // The fastest axis stays innermost, for the vectors.
    Order nesting = order;
    for (int axis = rank; axis < std::ssize(all); axis++) nesting.insert(nesting.end() - 1, axis);
    const auto each = [&](const Exprs& at) { return contribution(kept(at, axes), kept(at, axes, true)); };
    return reduce(context, all, nesting, axes, {combiner, {}, each});
}

}  // namespace thalweg::array
