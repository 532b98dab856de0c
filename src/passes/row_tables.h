// Arrays whose rows lie anywhere, as C's `double**` has them.
//
// Such a parameter has multiples of row_gap() for its leading strides, so the optimiser takes it for a
// matrix with an unknown distance between its rows. Only the last pass knows better.
#pragma once

#include "ir/program.h"
#include "passes/pass.h"

namespace thalweg {

// A scalar parameter whose value is never used.
Expr row_gap();
// No slot may hold it, and nothing may be computed from its strides but offsets into it.
bool has_scattered_rows(const Container& container);

// Adds a parameter for each such array, after all others: a vector that gives each row's distance from the
// array's pointer, in elements. Throws UserError if the function takes the rows to be evenly spaced.
Program follow_row_tables(const Program& program, PassContext& context);

}  // namespace thalweg
