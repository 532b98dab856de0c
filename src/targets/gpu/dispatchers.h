// The code for the library nodes that a GPU's lowering keeps: those of nodes.h, and those that the host's
// runtime does.
#pragma once

#include "codegen/dispatcher.h"
#include "targets/gpu/plan.h"

namespace thalweg::gpu {

codegen::Dispatchers dispatchers(const Plan& plan);

}  // namespace thalweg::gpu
