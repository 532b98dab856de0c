// Convolutions and pooling.
#include "array/convolution.h"
#include "array/pooling.h"
#include "array/reduce.h"
#include "array/views.h"
#include "frontends/aten/call.h"

namespace thalweg::aten {
namespace {

using array::first_sliding_axis;
using array::Slides;

// One number may stand for all the axes.
Expr option(const Call& call, const char* name, size_t axis, Expr usual) {
    const Exprs given = call.numbers(name);
    return given.empty() ? usual : given[std::min(axis, given.size() - 1)];
}

Array floats(const Call& call, const char* name) {
    if (!is_float(call.tensor(name).type())) call.context.unsupported("windows over integers");
    return call.wide(name);
}

array::Convolution convolution_of(const Call& call) {
    array::Convolution convolution{call.context, call.axes, {}, call.integer("groups")};
    const Exprs& filters = call.tensor("weight").shape;
    if (call.tensor("input").shape.size() != filters.size())
        call.context.unsupported("a convolution without a batch");
    for (size_t axis = 0; axis + first_sliding_axis < filters.size(); axis++) {
        convolution.slides.push_back(
            {filters[first_sliding_axis + axis], call.constant(option(call, "stride", axis, 1)),
             option(call, "padding", axis, 0), call.constant(option(call, "dilation", axis, 1))});
    }
    call.context.expect(eq(call.tensor("input").shape[1],
                           call.flag("transposed") ? filters[0] : filters[1] * convolution.groups));
    return convolution;
}

// A transposed convolution and the gradient of a plain one are the same thing.
Array convolve(const Call& call, const Array& input, const Exprs& shape, bool is_transposed) {
    const array::Convolution convolution = convolution_of(call);
    const Array filters = floats(call, "weight");
    return is_transposed ? convolution.input_gradient(input, filters, shape)
                         : convolution.forward(input, filters, shape);
}

Array convolution(const Call& call) {
    const Exprs& shape = call.result().shape;
    Array sums = convolve(call, floats(call, "input"), shape, call.flag("transposed"));
    if (!call.has("bias")) return sums;
    Exprs channels(shape.size(), 1);
    channels[1] = shape[1];
    return call.map({sums, call.reshaped(call.wide("bias"), channels)}, shape,
                    [](const Exprs& x) { return x[0] + convert(x[0].scalar(), x[1]); });
}

Arrays convolution_gradients(const Call& call) {
    const Array gradient = floats(call, "grad_output");
    const bool is_transposed = call.flag("transposed");
    Arrays results(3);
    if (call.node.results[0]) results[0] = convolve(call, gradient, call.result(0).shape, !is_transposed);
    if (call.node.results[1]) {
        const Array input = floats(call, "input");
        results[1] = convolution_of(call).filter_gradient(
            is_transposed ? input : gradient, is_transposed ? gradient : input, call.result(1).shape);
    }
    array::Axes others(gradient.rank(), true);
    others[1] = false;
    if (call.node.results[2]) results[2] = fold(call.context, gradient, others, Op::Add, gradient.type());
    return results;
}

// Pooling along the last `count` axes. The batch is optional.
class Pooling {
public:
    Pooling(const Call& call, size_t count)
        : call_(call), rank_(first_sliding_axis + static_cast<int>(count)) {
        for (size_t axis = 0; axis < count && call.has("kernel_size"); axis++) {
            const Expr taps = option(call, "kernel_size", axis, 1);
            slides_.push_back({taps, call.constant(option(call, "stride", axis, taps)),
                               option(call, "padding", axis, 0),
                               call.constant(option(call, "dilation", axis, 1))});
        }
        shape_ = call.result().shape;
        if (std::ssize(shape_) < rank_) shape_.insert(shape_.begin(), 1);
    }

    Arrays largest() const {
        const Array input = batched("self");
        return {max_pool(call_.context, input, slides_, shape_),
                max_pool_positions(call_.context, input, slides_, shape_)};
    }

    Array largest_gradient() const {
        const Array positions = with_rank(call_.tensor("indices"), rank_);
        return spread_over_windows(call_.context, batched("grad_output"), slides_, shape_, &positions);
    }

    Array mean() const { return per_element(sum_pool(call_.context, batched("self"), slides_, shape_)); }

    Array mean_gradient() const {
        return spread_over_windows(call_.context, per_element(batched("grad_output")), slides_, shape_,
                                   nullptr);
    }

    Array adaptive_mean() const { return adaptive_mean_pool(call_.context, batched("self"), shape_); }

private:
    Array batched(const char* name) const { return with_rank(floats(call_, name), rank_); }

    // Each window's value over the number of elements that it counts.
    Array per_element(const Array& windows) const {
        const Exprs input = with_rank(call_.tensor("self"), rank_).shape;
        return generate(call_.context, windows.shape, windows.order, [&](const Exprs& at) {
            Expr count = 1;
            for (size_t axis = 0; axis < slides_.size(); axis++) {
                const array::Slide& slide = slides_[axis];
                const Expr margin = call_.flag("count_include_pad") ? slide.padding : 0;
                const Expr first = slide.position(at[first_sliding_axis + axis], 0);
                count = count * (min(first + slide.taps, input[first_sliding_axis + axis] + margin) -
                                 max(first, -margin));
            }
            return windows(at) / cast(windows.type(), call_.has("divisor_override")
                                                          ? call_.number("divisor_override")
                                                          : count);
        });
    }

    const Call& call_;
    int rank_;
    Slides slides_;
    Exprs shape_;
};

}  // namespace

Operators window_operators() {
    Operators table{{"convolution", convolution}, {"convolution_backward", convolution_gradients}};
    for (const size_t count : {2, 3}) {
        const auto add = [&](const std::string& start, const std::string& end, auto member) {
            table.emplace_back(start + std::to_string(count) + end,
                               [=](const Call& call) { return (Pooling(call, count).*member)(); });
        };
        add("max_pool", "d_with_indices", &Pooling::largest);
        add("max_pool", "d_with_indices_backward", &Pooling::largest_gradient);
        add("avg_pool", "d", &Pooling::mean);
        add("avg_pool", "d_backward", &Pooling::mean_gradient);
        add("_adaptive_avg_pool", "d", &Pooling::adaptive_mean);
    }
    return table;
}

}  // namespace thalweg::aten
