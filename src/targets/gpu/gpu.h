// The targets "cuda", "rocm" and "opencl": one lowering, and a table for each vendor.
#pragma once

#include "targets/gpu/plan.h"
#include "targets/plugin.h"

namespace thalweg::gpu {

// Tests give small figures, so that small inputs reach every version of a nest.
Target make_target(const std::string& name, const Plan& plan);
std::vector<Target> targets();

}  // namespace thalweg::gpu
