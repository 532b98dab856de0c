// What one task of a plan runs and reads, found by walking its steps backward.
#pragma once

#include <map>

#include "blocks/plan.h"

namespace thalweg::blocks {

// Iterations of one step. No jump crosses a box, and no two boxes meet.
struct Run {
    size_t step = 0;
    std::vector<Box> boxes;
    std::optional<size_t> partials;  // the product that it is for, if it leaves the values as they are
};

// A box within one block of a stored array.
struct Piece {
    size_t stored = 0;
    Integers block;
    Box box;
};

struct Task {
    Task(const Plan& plan, size_t phase, Integers position);

    size_t phase;
    Integers position;
    std::vector<Run> runs;  // in order
    std::vector<Piece> pieces;
    std::map<size_t, std::vector<Box>> touched;  // by value

    // Its block of the product's arrays.
    Box box_of(const Plan& plan, const Product& product) const;
    // Whether its partial result includes what the arrays held before. The others start from the identity.
    bool leads(const Product& product) const;
};

}  // namespace thalweg::blocks
