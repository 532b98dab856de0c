// The vendors' languages for kernels: CUDA, HIP and OpenCL C 1.2. None needs a header.
#pragma once

#include "codegen/dialect.h"
#include "targets/gpu/plan.h"
#include "targets/machine.h"

namespace thalweg::gpu {

// The host's dialect, with the vendor's for its kernels.
codegen::Dialect dialect(const Plan& plan, const Machine& machine);

}  // namespace thalweg::gpu
