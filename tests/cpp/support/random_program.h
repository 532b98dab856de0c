// Seeded random programs, shaped like those of the array front ends.
//
// Each is valid and has one outcome: whatever may be regrouped is exact, nothing depends on a NaN's
// bits or on unwritten memory, and there is no elementary function. So a correct pass or target
// agrees with the interpreter bit for bit, on any inputs from seeded_inputs().
#pragma once

#include "ir/program.h"

namespace thalweg::harness {

struct RandomOptions {
    int statements = 6;  // at most, in the outermost block; fewer make a failure easier to read
    // The element types to draw from. If empty, each program picks a few of all there are.
    std::vector<Scalar> types;
};

// The sizes are the scalars "n", "m" and "k". A run's work is at most cubic in them.
Program random_program(uint64_t seed, const RandomOptions& options = {});

}  // namespace thalweg::harness
