#pragma once

#include "schedule/site.h"

namespace thalweg::schedule {

// The matrix of totals that `precompute` would make a few rows of at a time.
struct Separable {
    Expr rows;
    Expr columns;
    int element_bytes = 0;
    // Whether the nest only folds each row of them into a few numbers, so that rows can share a vector.
    bool reduces_rows = false;
};

// Refuses if `precompute` would.
Separable find_separable(const Site& site);

}  // namespace thalweg::schedule
