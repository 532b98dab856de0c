// Seeded stencil programs over a grid of n rows and m columns, with k steps: sweeps that read neighbours
// plainly, periodically or clamped, boundary statements, temporaries, and buffers that change places.
#pragma once

#include <cstdint>
#include <string>

namespace thalweg::harness {

std::string random_stencil(uint64_t seed);

}  // namespace thalweg::harness
