// Runs code for AArch64 on any host, under qemu-user.
#pragma once

#include "support/harness.h"

namespace thalweg::harness {

// Whether `candidate`, lowered for NEON, ends as the interpreter does with `reference` and leaves the same
// values in the parameters and register results. Arrays that are returned are not compared.
::testing::AssertionResult agrees_on_neon(const Program& reference, const Program& candidate,
                                          const std::vector<Scalars>& sizes);

}  // namespace thalweg::harness
