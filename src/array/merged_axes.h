// Reshapes that remember where they came from. A product works on [batch * tokens, features], while the code
// around it sees [batch, tokens, features]. Elementwise work on such a view is done in the merged shape, so
// that its loops match those of the product and can fuse with them.
//
// This is for arrays that never change, so a copy is as good as a view.
#pragma once

#include <optional>
#include <unordered_map>

#include "array/elementwise.h"

namespace thalweg::array {

// For each axis of a merged array, the axes that run together in it, slowest first.
using Groups = std::vector<std::vector<int>>;

class MergedAxes {
public:
    explicit MergedAxes(Context& context) : context_(context) {}

    // A view in `shape`.
    Array split(const Array& merged, const Groups& groups, const Exprs& shape);
    // A view if the strides allow one, and otherwise a copy.
    Array merge(const Array& array, const Groups& groups);
    // The sizes must be equal.
    Array reshape(const Array& array, const Exprs& shape);
    // Each extent of an operand is that of `shape`, or the constant 1. The result is laid out like the
    // youngest of those that have the most axes.
    Array map(std::vector<Array> operands, const Exprs& shape, const Formula& formula);

private:
    struct Origin {
        Array merged;
        Groups groups;  // without axes of one element
    };

    std::optional<Origin> origin_of(const Array& array) const;
    std::optional<Array> view(const Array& array, const Groups& groups);
    std::optional<Array> map_merged(const std::vector<Array>& operands, const Exprs& shape,
                                    const Origin& origin, const Formula& formula);
    Array map_plainly(std::vector<Array> operands, const Exprs& shape, const Formula& formula);

    Context& context_;
    std::unordered_map<Name, Origin> origins_;  // by view, in terms of its own axes
};

}  // namespace thalweg::array
