// The passes that lower a program for a GPU. Each file says what its pass does; gpu.cpp has their order.
#pragma once

#include "passes/pass.h"
#include "targets/gpu/plan.h"
#include "targets/lowering.h"

namespace thalweg::gpu {

// Passes that make kernels leave alone those that are made already.
Block form_kernels(Lowering& lowering, const Plan& plan, const Block& body);

Program place_data(const Program& program, const Plan& plan, PassContext& context);

}  // namespace thalweg::gpu
