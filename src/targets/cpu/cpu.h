// The targets `sequential` and `openmp`.
#pragma once

#include <vector>

#include "targets/plugin.h"

namespace thalweg::cpu {

std::vector<Target> targets();

}  // namespace thalweg::cpu
