// softmax(scale * query @ key.T + mask) @ value for each head, without the whole matrix of scores in memory.
#pragma once

#include "array/merged_axes.h"

namespace thalweg::array {

// The arrays are [batch, heads, tokens, features], of f32 or f64. Several heads of the query may share one of
// the key and the value. A query whose scores are all -inf gives zeros.
struct Attention {
    Array query;
    Array key;
    Array value;
    std::optional<Array> mask;  // [batch, heads, queries, keys], where any extent may be 1
    Expr scale;
    bool is_causal = false;  // whether query i sees only the keys up to i

    // The result, and for each query the logarithm of its softmax's denominator.
    std::vector<Array> forward(Context& context, MergedAxes& axes) const;
    // The gradients of the query, the key and the value.
    std::vector<Array> backward(Context& context, MergedAxes& axes, const Array& gradient,
                                const Array& result, const Array& logarithms) const;
};

}  // namespace thalweg::array
