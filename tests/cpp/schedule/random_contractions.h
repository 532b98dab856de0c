// Programs for the tests of contractions.
#pragma once

#include "support/harness.h"

namespace thalweg::harness {

// A function of the extents n, m and d, and of the square matrices a, b, c and e, which are larger.
Program program_with(const std::string& body, const std::string& type = "i64");
Scalars sizes(int n, int m, int d);

// Contractions in many forms, spoilt at random by other statements and by shared arrays.
Program near_contraction(uint64_t seed);

}  // namespace thalweg::harness
