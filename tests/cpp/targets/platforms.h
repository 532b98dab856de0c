// The compilers and machines that generated code is tested on.
#pragma once

#include <ostream>
#include <string>
#include <vector>

#include "driver/driver.h"
#include "support/harness.h"

namespace thalweg::harness {

struct Platform {
    std::string compiler;
    InstructionSet instructions;
};

std::ostream& operator<<(std::ostream& out, const Platform& platform);

// Each installed compiler with each instruction set that the host can run.
const std::vector<Platform>& platforms();
// The first compiler with the host's own instructions.
const Platform& usual_platform();

// Verified, not optimised, and with threads for even the smallest work.
CompileOptions eager_options(const Platform& platform = usual_platform());
Runner native(const Program& program, const Platform& platform, const CompileOptions& options);
Runner native(const Program& program, const Platform& platform = usual_platform());

// Whether the lowered program, interpreted, and the compiled one, on 1, 2 and 5 threads, agree with
// the interpreter and leave no memory behind. `sizes` are tried in turn as trials.scalars.
::testing::AssertionResult compiles_right(const Program& program, const Platform& platform = usual_platform(),
                                          const std::vector<Scalars>& sizes = {{}},
                                          Trials trials = {.count = 3});

}  // namespace thalweg::harness
