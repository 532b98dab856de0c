// The auto-scheduler for GPUs. Kernels are made of maps, so its strategies turn other parallelism into maps
// and bring those outside the serial loops. strategies.cpp has their order.
#pragma once

#include "schedule/draft.h"
#include "targets/gpu/plan.h"
#include "targets/machine.h"

namespace thalweg::gpu {

std::vector<schedule::Strategy> strategies(const Machine& machine, const Plan& plan);

using Strategy = void(schedule::Draft& draft, const Plan& plan);

}  // namespace thalweg::gpu
