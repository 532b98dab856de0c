#pragma once

#include "tests/simulator/kernel.h"

namespace simulator {

// Runs one block after another, and each one's threads by turns. False if some wait for others that never
// come. One call at a time.
bool run_grid(const Kernel& kernel, unsigned blocks, unsigned threads, void* const* arguments);

}  // namespace simulator
