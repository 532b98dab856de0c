// Seeded random programs made of the very patterns that the passes look for.
//
// A few arrays of one shape are read, overwritten, viewed and swapped at random, so about as many
// patterns are spoilt by a stray access as may be rewritten. All arithmetic is on integers, hence exact.
#pragma once

#include <cstdint>
#include <string>

namespace thalweg::harness {

// IR text.
std::string near_miss_program(uint64_t seed);

}  // namespace thalweg::harness
