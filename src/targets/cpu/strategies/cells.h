// Readies a table whose cells need their neighbours to be run along diagonals.
#pragma once

#include "schedule/draft.h"

namespace thalweg::cpu {

// The serial loop that fills a row, if this is such a table's loop over rows; or null.
const Loop* columns_of_table(const Stmt& rows);
// The condition under which all loops of a row have the length of `columns`, or null if they are not plain.
Expr same_lengths(const Loop& rows, const Loop& columns);
// Under that condition, makes a perfect nest of the table, and returns its outer loop.
Expr leave_one_loop_in_row(schedule::Draft& draft, Expr rows, const Loop& columns);
// Statements that only watch the table, such as a search for its best cell, become a total in any order or
// get a nest of their own. Returns whether none is left.
bool set_watchers_apart(schedule::Draft& draft, Expr rows);

}  // namespace thalweg::cpu
