// Small programs over a fixed set of arrays, and schedules that are replayed on them.
#pragma once

#include <string>

#include "schedule/schedule.h"
#include "support/inputs.h"

namespace thalweg::harness {

// A function `f` of some integers, the square matrices a, b and c, and the vectors x, y and z.
struct Frame {
    std::string_view integers;  // as parameters
    std::string_view side;      // of the arrays
    std::string_view guard;
    std::string_view type = "f64";

    // The body starts on the third line.
    Program around(std::string_view body) const;
    Frame of(std::string_view other_type) const { return {integers, side, guard, other_type}; }
};

// For the function `f`. They start on the third line of a file named "steps".
schedule::Schedule steps_of(std::string_view steps);

// "" if the steps are accepted for the function `f` and keep its meaning at these sizes, and otherwise why
// not.
std::string replayed(const Program& program, std::string_view steps, const std::vector<Scalars>& sizes);

}  // namespace thalweg::harness
