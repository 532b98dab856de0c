// Whether statements use an array as scratch: they write each element before they read it.
#pragma once

#include "analysis/surroundings.h"

namespace thalweg {

// True only if nothing that the array held before `block` can be seen in it. It has no other name.
bool writes_before_reading(const Block& block, Name array, Facts& facts);
// Whether that holds for each iteration, and all write the same elements. Only the last one's are ever seen.
bool is_overwritten_by_each(const Loop& loop, Name array, Surroundings& around);

}  // namespace thalweg
