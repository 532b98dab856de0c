// Whether statements use an array as scratch: they write each element before they read it.
#pragma once

#include "analysis/facts.h"

namespace thalweg {

// True only if nothing that the array held before `block` can be seen in it. It has no other name.
bool writes_before_reading(const Block& block, Name array, Facts& facts);

}  // namespace thalweg
