#include "array/convolution.h"

#include <algorithm>

#include "array/formulas.h"
#include "array/products.h"
#include "array/reduce.h"
#include "array/views.h"
#include "array/winograd.h"
#include "library/nodes.h"

namespace thalweg::array {
namespace {

Exprs joined(Exprs front, const Exprs& back, size_t first = 0) {
    front.insert(front.end(), back.begin() + static_cast<ptrdiff_t>(first), back.end());
    return front;
}

// [pixels, channels]
Groups pixels_by_channels(int rank) {
    Order pixels = channels_last(rank);
    pixels.pop_back();
    return {pixels, {1}};
}

bool has_channels_last(const Array& array) {
    return array.strides()[1] == Expr(1) || array.shape[1] == Expr(1);
}

// An input with zeros wherever a window reaches beyond it, and the slides over that.
struct Padded {
    Array array;
    Slides slides;

    Padded(Context& context, const Array& input, Slides given, const Exprs& results, bool needs_channels_last)
        : array(input), slides(std::move(given)) {
        Exprs shape = input.shape;
        bool must_copy = needs_channels_last && !has_channels_last(input);
        for (int axis = first_sliding_axis; axis < input.rank(); axis++) {
            const Slide& slide = slides[axis - first_sliding_axis];
            const Expr end = slide.position(results[axis] - 1, slide.taps - 1) + 1;
            shape[axis] = context.facts.simplify(max(slide.padding, 0) + max(input.shape[axis], end));
            must_copy = must_copy || !context.facts.equal(shape[axis], input.shape[axis]);
        }
        if (!must_copy) return;
        // Pixels that lie a power of two apart would share their cache sets.
        const int64_t line = 64 / size_of(input.type());
        const bool collides = has_channels_last(input) && shape[1] % (8 * line) == Expr(0);
        shape[1] = shape[1] + (collides ? line : 0);
        array = allocate(context, input.type(), shape,
                         needs_channels_last ? channels_last(input.rank()) : input.order);
        Array inside = narrow(array, 1, 0, input.shape[1]);
        for (int axis = first_sliding_axis; axis < input.rank(); axis++) {
            Expr& padding = slides[axis - first_sliding_axis].padding;
            inside = narrow(inside, axis, max(padding, 0), input.shape[axis]);
            padding = min(padding, 0);
        }
        fill(context, array, number(input.type(), 0));
        assign(context, inside, input);
    }

    // The element that a tap meets, for the result at `at`.
    Expr operator()(Exprs at, Expr channel, const Exprs& tap) const {
        at[1] = channel;
        return array(tapped(at, tap, slides));
    }
};

// Whether each result is made from the one pixel in its own place, so that it is a product of matrices.
bool is_pointwise(const Convolution& self, const Exprs& input, const Exprs& results) {
    const auto is_single = [](const Slide& slide) {
        return slide.taps == Expr(1) && slide.stride == 1 && slide.padding == Expr(0);
    };
    return self.groups == 1 && std::ranges::all_of(self.slides, is_single) &&
           joined({input[0]}, input, first_sliding_axis) == joined({results[0]}, results, first_sliding_axis);
}

// Each channel has a filter of its own, so vectors run across the channels.
Array depthwise(const Convolution& self, const Array& input, const Array& filters, const Exprs& shape) {
    Context& context = self.context;
    const Order order = channels_last(input.rank());
    const Array result = allocate(context, input.type(), shape, order);
    context.bundle([&] {
        Order filters_last = row_major(filters.rank());
        std::rotate(filters_last.begin(), filters_last.begin() + 1, filters_last.end());
        const Array turned = copy(context, filters, filters.type(), filters_last);
        const Array source = has_channels_last(input) ? input : copy(context, input, input.type(), order);
        const auto term = [&](const Exprs& at, const Exprs& tap) {
            const auto [value, is_inside] = clamped(source, tapped(at, tap, self.slides));
            return Exprs{select(is_inside, value, number(value.type(), 0)) * turned(joined({at[1], 0}, tap))};
        };
        assign(context, result,
               fold_taps(context, shape, order, taps_of(self.slides), product_sum(input.type()), term)[0]);
    });
    return result;
}

Array direct(const Convolution& self, const Array& input, const Array& filters, const Exprs& shape) {
    Context& context = self.context;
    Builder& b = context.b;
    const Array result = allocate(context, input.type(), shape, channels_last(input.rank()));
    context.bundle([&] {
        const Padded padded(context, input, self.slides, shape, false);
        Exprs points = shape;
        points[1] = shape[1] / self.groups;
        // The depth runs through a filter as that lies in memory.
        Order nesting = filters.order;
        std::erase(nesting, 0);
        Exprs depth;
        for (const int axis : nesting) depth.push_back(filters.shape[axis]);
        const auto emit_point = [&](Expr group, Exprs at) {
            at[1] = (group * points[1]) + at[1];
            const Expr sum = sum_of_products(b, depth, [&](const Exprs& nested) {
                Exprs weight(filters.shape.size(), at[1]);
                for (size_t level = 0; level < nested.size(); level++) weight[nesting[level]] = nested[level];
                const Expr channel = (group * filters.shape[1]) + weight[1];
                return padded(at, channel, joined({}, weight, first_sliding_axis)) * filters(weight);
            });
            b.store(result(at), sum);
        };
        b.map(self.groups, [&](Expr group) {
            b.maps(points, [&](const Exprs& at) { emit_point(group, at); }, result.order);
        });
    });
    return result;
}

bool is_depthwise(const Convolution& self, const Exprs& filters) {
    return self.groups > 1 && filters[1] == Expr(1) && filters[0] == Expr(self.groups);
}

void require_finite(Context& context, const Array& array) {
    const auto is_finite = [&](const Exprs& at) { return Exprs{formulas::is_finite(array(at))}; };
    context.check(reduce_all(context, array, {combiner_of(Op::And, Scalar::Bool), {}, is_finite})[0],
                  "FloatingPointError", "a transposed convolution met a number that is not finite");
}

}  // namespace

Array Convolution::forward(const Array& input, const Array& filters, const Exprs& shape) const {
    if (is_pointwise(*this, input.shape, shape)) {
        const Array pixels = axes.merge(input, pixels_by_channels(input.rank()));
        const Array matrix = axes.reshape(filters, {filters.shape[0], filters.shape[1]});
        return axes.split(matrix_product(context, pixels, swapped(matrix)), pixels_by_channels(input.rank()),
                          shape);
    }
    if (is_depthwise(*this, filters.shape)) return depthwise(*this, input, filters, shape);
    if (groups == 1 && suits_winograd(input, slides, shape))
        return winograd_convolution(context, input, filters, slides, shape);
    return direct(*this, input, filters, shape);
}

// With a stride of s, the elements whose positions agree modulo s are a phase, and each phase meets its own
// taps. So this is a convolution with a stride of 1, whose channels are the phases of the input's.
Array Convolution::input_gradient(const Array& gradient, const Array& filters, const Exprs& shape) const {
    Convolution back{context, axes, {}, groups};
    Exprs strides;
    Exprs blocks = shape;
    bool has_zeros = false;
    for (size_t axis = 0; axis < slides.size(); axis++) {
        const Slide& slide = slides[axis];
        const int64_t gap = slide.stride == 1 ? slide.dilation : 1;
        const Expr taps = ((slide.reach() - 1) / (slide.stride * gap)) + 1;
        back.slides.push_back({taps, 1, ((taps - 1) * gap) - (slide.padding / slide.stride), gap});
        strides.emplace_back(slide.stride);
        Expr& extent = blocks[first_sliding_axis + axis];
        extent = context.facts.simplify(((extent - 1 + (slide.padding % slide.stride)) / slide.stride) + 1);
        has_zeros = has_zeros || taps * slide.stride != slide.taps;
    }
    const Expr channels = filters.shape[1];
    const Expr results = filters.shape[0] / groups;
    // [groups, phases..., channels, results, taps...]
    const Exprs layout = joined(joined(joined({groups}, strides), {channels, results}), taps_of(back.slides));
    const auto count = static_cast<int>(slides.size());
    const Array turned = generate(context, layout, {}, [&](const Exprs& at) {
        Exprs weight{(at[0] * results) + at[count + 2], at[count + 1]};
        Expr exists = boolean(true);
        for (int axis = 0; axis < count; axis++) {
            const Slide& slide = slides[axis];
            const Expr steps =
                (back.slides[axis].taps - 1 - at[count + 3 + axis]) * back.slides[axis].dilation;
            const Expr offset = at[1 + axis] + (steps * slide.stride);
            exists = exists & eq(offset % slide.dilation, 0) & lt(offset, slide.reach());
            weight.push_back(min(offset / slide.dilation, slide.taps - 1));
        }
        return select(exists, filters(weight), number(filters.type(), 0));
    });
    if (has_zeros) require_finite(context, gradient);
    blocks[1] = shape[1] * product(strides);
    Array phases = back.forward(
        gradient, axes.reshape(turned, joined({blocks[1], results}, taps_of(back.slides))), blocks);
    if (product(strides) == Expr(1)) return phases;
    return generate(context, shape, channels_last(gradient.rank()), [&](Exprs at) {
        Expr phase = groups == 1 ? Expr(0) : at[1] / channels;
        for (int axis = 0; axis < count; axis++) {
            const Expr place = at[first_sliding_axis + axis] + (slides[axis].padding % strides[axis]);
            phase = (phase * strides[axis]) + (place % strides[axis]);
            at[first_sliding_axis + axis] = place / strides[axis];
        }
        at[1] = (phase * channels) + (groups == 1 ? at[1] : at[1] % channels);
        return phases(at);
    });
}

Array Convolution::filter_gradient(const Array& gradient, const Array& input, const Exprs& shape) const {
    if (is_pointwise(*this, input.shape, gradient.shape)) {
        const Array pixels = axes.merge(input, pixels_by_channels(input.rank()));
        const Array rows = axes.merge(gradient, pixels_by_channels(gradient.rank()));
        return axes.reshape(matrix_product(context, swapped(rows), pixels), shape);
    }
    // Vectors run across the filters.
    Order order = channels_last(input.rank());
    std::rotate(order.begin(), order.begin() + 1, order.end());
    const Array result = allocate(context, input.type(), shape, order);
    Builder& b = context.b;
    context.bundle([&] {
        const bool is_alone = is_depthwise(*this, shape);
        const Padded padded(context, input, slides, gradient.shape, is_alone);
        const Array rows = has_channels_last(gradient)
                               ? gradient
                               : copy(context, gradient, gradient.type(), channels_last(gradient.rank()));
        const auto term = [&](const Exprs& weight, Expr channel, Exprs pixel) {
            pixel.insert(pixel.begin() + 1, weight[0]);
            return padded(pixel, channel, joined({}, weight, first_sliding_axis)) * rows(pixel);
        };
        const Exprs pixels = joined({rows.shape[0]}, rows.shape, first_sliding_axis);
        if (is_alone) {
            const auto own = [&](const Exprs& at, const Exprs& pixel) {
                return Exprs{term(at, at[0], pixel)};
            };
            assign(context, result,
                   fold_taps(context, shape, order, pixels, product_sum(input.type()), own)[0]);
            return;
        }
        Exprs points = shape;
        points[0] = shape[0] / groups;
        const auto emit_point = [&](Expr group, Exprs at) {
            at[0] = (group * points[0]) + at[0];
            b.store(result(at), sum_of_products(b, pixels, [&](const Exprs& pixel) {
                        return term(at, (group * shape[1]) + at[1], pixel);
                    }));
        };
        b.map(groups,
              [&](Expr group) { b.maps(points, [&](const Exprs& at) { emit_point(group, at); }, order); });
    });
    return result;
}

}  // namespace thalweg::array
