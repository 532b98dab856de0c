// Sorting values into bins, and adding up what falls in each.
#pragma once

#include "array/elementwise.h"
#include "array/number.h"

namespace thalweg::array {

// The least and greatest element, or the identities of Min and Max if there is none. A NaN wins both.
std::pair<Expr, Expr> extremes(Context& context, const Array& array);
// Whether the formula holds anywhere in the shape.
Expr holds_anywhere(Context& context, const Exprs& shape, const Formula& condition);

// For each value, how many elements of the sorted vector come before it; with `after_equals`, those
// that equal it too. NaN sorts last. Both have one real type.
Array search_sorted(Context& context, const Array& sorted, const Array& values, bool after_equals);

// `count` sums, each of the weights whose position names it. Positions are in range; floats regroup.
Array sum_by_position(Context& context, const Array& positions, Expr count, Scalar type,
                      const Formula& weight);

// Equal bins between two ends that differ.
struct Spacing {
    Number low;
    Number high;
    Expr width;  // of all the bins together
    Expr count;

    // The type that np.linspace computes the edges in.
    Scalar type() const { return common_type({low, high}); }
};

using Ends = std::optional<std::pair<Number, Number>>;

// Over `range`, or else over the values' own. Raises ValueError.
Spacing spacing_of(Context& context, const Array& values, Expr count, const Ends& range);

struct Histogram {
    Array totals;
    Array edges;
};

// np.histogram with equal bins over `range`, or else over the values' own.
Histogram histogram(Context& context, const Array& values, const std::optional<Array>& weights, Expr count,
                    const Ends& range);
// np.histogram with the edges given.
Histogram histogram(Context& context, const Array& values, const std::optional<Array>& weights,
                    const Array& edges);

}  // namespace thalweg::array
