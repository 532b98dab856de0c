// Follows a program's control flow for one call, without any array's contents. What depends on sizes and
// scalar arguments alone is settled here. What is left is a straight list of steps.
#pragma once

#include "blocks/places.h"
#include "blocks/step.h"

namespace thalweg::blocks {

struct Call {
    Program program;
    std::vector<Constant> scalars;
    // For each result that is a slot, its array's rank. The next results are its extents, then its strides.
    std::unordered_map<size_t, size_t> ranks;
};

// A Check that failed.
struct Failure {
    std::string kind;
    std::string message;
    Integers details;
    Location location;
};

// An array, or a number that is computed from arrays.
struct Memory {
    Name name;
    Scalar type = Scalar::F64;
    Layout layout;
    std::optional<Constant> initial;  // of a number
};

// Neither, if it was never set.
struct Outcome {
    std::optional<Constant> value;
    std::optional<size_t> array;
};

struct Trace {
    std::vector<Memory> arrays;  // the parameters come first
    std::vector<Step> steps;
    std::vector<Outcome> results;
};

// Throws Inseparable, or the Failure that the sizes and scalars make certain.
Trace trace(const Call& call);

}  // namespace thalweg::blocks
