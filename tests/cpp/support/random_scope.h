// What a random statement may use, and how it picks subscripts that stay in bounds.
#pragma once

#include <optional>
#include <vector>

#include "ir/program.h"
#include "support/dice.h"

namespace thalweg::harness {

// The length of an axis or a loop. Every index i below `size` has
// scale * (i + 1) + origin <= base - slack.
struct Extent {
    Expr size;
    Expr base;
    int slack = 0;
    int least = 0;      // size >= least
    bool whole = true;  // size >= base - slack
    int scale = 1;
    Expr origin = 0;

    static Extent of(Expr size, int least = 0) { return {size, size, 0, least}; }
    // Whether its indices are subscripts of `axis`.
    bool fits(const Extent& axis) const;
};

using Shape = std::vector<Extent>;

Exprs sizes_of(const Shape& shape);

struct RandomArray {
    Container container;
    Shape shape;
    bool writable = true;
    bool declared = false;  // so it is dense, and overlaps only its own views
};

struct RandomIndex {
    Expr variable;
    Extent extent;
};

// Later entries are newer, and are preferred.
struct RandomScope {
    std::vector<RandomArray> arrays;
    std::vector<RandomIndex> indices;
    Exprs scalars;
    Exprs registers;
    std::vector<Name> exits;
    int degree = 0;  // enclosing loops whose length is not constant

    // The axis itself, or a trimmed, halved or triangular part of it.
    Extent part_of(Dice& dice, const Extent& axis) const;
    // A subscript for any axis, from the indices in scope; nothing if the axis may be empty.
    Expr subscript(Dice& dice, const Extent& axis, const Exprs& avoided = {}) const;
    // An element of the array, or nothing.
    Expr element(Dice& dice, const RandomArray& array) const;
    // An element, an index, a scalar or a register.
    Expr leaf(Dice& dice, Scalar preferred) const;
    const RandomArray& recent_array(Dice& dice) const;
};

// A one-to-one map from the index, which fits the axis, to its subscripts.
Expr along(Dice& dice, const RandomIndex& index, const Extent& axis);

}  // namespace thalweg::harness
