#pragma once

#include <functional>

#include "ir/program.h"

namespace thalweg {

// The most loops that any statement lies in. A library node counts as the loops that `hidden` says it has.
int loop_depth(const Block& block, const std::function<int(const Library&)>& hidden = {});

}  // namespace thalweg
