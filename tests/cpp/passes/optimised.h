// Runs passes on IR text, checks the result against the interpreter, and describes its structure.
#pragma once

#include <string>

#include "passes/pass.h"
#include "support/harness.h"

namespace thalweg::harness {

struct Optimised {
    Program program;
    std::vector<Remark> remarks;

    // The entry's control flow and memory, such as "heap2 map{map} for{if{exit}}". Heap, with the rank, and
    // stack stand for Declares, and a library node for its name. Lets, tasklets, registers and views are left
    // out.
    std::string outline() const;
    std::string text() const;
    bool remarked(std::string_view part) const;
};

// The named passes, or with none the whole pipeline. Disagreement fails the current test.
Optimised optimise(std::string_view text, const std::vector<std::string>& names = {},
                   const Trials& trials = {});

}  // namespace thalweg::harness
