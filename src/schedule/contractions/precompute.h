#pragma once

#include "schedule/site.h"

namespace thalweg::schedule {

// The matrix of totals that `precompute` would make a few rows of at a time.
struct Separable {
    Expr rows;
    Expr columns;
    int element_bytes = 0;
};

// Refuses if `precompute` would.
Separable find_separable(const Site& site);

}  // namespace thalweg::schedule
