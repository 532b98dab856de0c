// How a program runs on arrays that are cut into blocks, with one task for each block of each phase.
//
// A task computes its block of some arrays by running just the iterations that this block depends on, so
// halos follow from the subscripts. A reduction across blocks ends a phase: each task gives a partial
// result, and later phases read their combination. Other arrays are computed again where they are needed,
// until that would cost too much; then they are stored between phases.
#pragma once

#include "blocks/trace.h"

namespace thalweg::blocks {

// For each axis, where each block starts, and then the extent.
using Grid = std::vector<Integers>;

Box block_box(const Grid& grid, const Integers& block);

// An array that lives outside tasks.
struct Stored {
    Scalar type = Scalar::F64;
    Grid grid;
};

// What one array of the trace holds from one storing to the next.
struct Value {
    Memory memory;
    std::optional<size_t> source;  // the stored array that it starts as
};

// One dimension of a product's blocks: an axis of its arrays, or else a split loop of its step.
struct Dimension {
    Integers ends;
    bool is_axis = true;
    size_t position = 0;
    size_t origin = 0;  // the same for those that follow the same axis of the arguments
};

// Something that each task of a phase makes its part of.
struct Product {
    enum class Kind : uint8_t {
        Blocks,    // of the final contents of a value
        Partials,  // of the values that a step accumulates
        Checks,    // nothing, but the step's Checks are run
    };

    Kind kind = Kind::Blocks;
    std::vector<size_t> values;
    std::vector<size_t> stored;  // what each becomes
    size_t step = 0;
    std::shared_ptr<const Combiner> combiner;
    std::vector<Dimension> dimensions;  // by origin
    int level = 0;                      // later than that of every product that it reads

    // The task's block of the arrays.
    Integers block_of(const Integers& task, size_t rank) const;
};

struct Phase {
    Integers counts;  // of tasks, along each dimension
    std::vector<size_t> products;
    // Checks that must all have passed before any task starts, so that no result hides an error.
    std::vector<size_t> awaited;
};

struct Plan {
    std::vector<Stored> stored;  // the parameters come first
    std::vector<Value> values;
    std::vector<Step> steps;  // over values
    std::vector<Product> products;
    std::vector<Phase> phases;     // each after those that it reads
    std::vector<Outcome> results;  // over stored arrays
    // If there are Checks on arrays, a stored number whose computation runs them all.
    std::optional<size_t> verdict;
};

// `grids` has one for each array parameter. Throws what trace() does. The plan depends on nothing else, so
// another process can make it again.
Plan make_plan(const Call& call, const std::vector<Grid>& grids);

}  // namespace thalweg::blocks
