// Convolutions as neural networks have them, on f32 or f64. An input is [batch, channels, ...], and filters
// are [results, channels of a group, taps...]. Results have their channels last in memory.
//
// The quicker methods would spread an infinity or a NaN beyond its windows. They raise FloatingPointError
// instead, and the caller must then take another way.
#pragma once

#include "array/merged_axes.h"
#include "array/windows.h"

namespace thalweg::array {

struct Convolution {
    Context& context;
    MergedAxes& axes;
    Slides slides;
    int64_t groups = 1;

    Array forward(const Array& input, const Array& filters, const Exprs& shape) const;
    // The gradients of forward(), given that of its result. The first is the transposed convolution.
    Array input_gradient(const Array& gradient, const Array& filters, const Exprs& shape) const;
    Array filter_gradient(const Array& gradient, const Array& input, const Exprs& shape) const;
};

}  // namespace thalweg::array
