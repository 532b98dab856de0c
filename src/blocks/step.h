// A kernel at one point of a run, where its parameters have values: which iterations touch which elements.
#pragma once

#include "blocks/boxes.h"
#include "blocks/kernel.h"

namespace thalweg::blocks {

// A variable that follows a serial loop around a step, whose length is no constant.
struct Sweep {
    Expr variable;
    int64_t length = 0;
    Location location;
};

struct Step {
    std::shared_ptr<const Kernel> kernel;
    Known known;                   // the kernel's parameters
    std::vector<size_t> operands;  // positions among the arrays of the trace, and later of the plan
    std::vector<Sweep> sweeps;
    Box iterations;
    std::vector<Integers> pieces;  // for each split loop, its ends and the places where a jump changes

    // Fills in `iterations` and `pieces`.
    void measure();
    // The parts of a box that no jump crosses. The functions below take only such boxes.
    std::vector<Box> parts_of(const Box& box) const;

    // The values of the indices and jumps.
    Intervals intervals(const Box& box) const;
    // The iterations of `box` in which the element may lie in `wanted`.
    Box reaching(const Element& element, const Box& wanted, const Box& box) const;
    // Some iterations in which it surely does, if it is linear.
    Box staying(const Element& element, const Box& wanted, const Box& box) const;
};

// Where the element, or any of a window's, may lie within an array of this shape.
Box footprint(const Element& element, const Intervals& intervals, const Integers& shape);
Box footprint(const Window& window, const Intervals& intervals, const Integers& shape);

// A subscript as slope * index + rest, for one split loop.
struct Line {
    int64_t slope = 0;
    Bounds rest;
};
// Nothing if the subscript does not move evenly with that loop.
std::optional<Line> line_of(const Step& step, const Element& element, size_t axis, size_t loop,
                            Intervals intervals);

}  // namespace thalweg::blocks
