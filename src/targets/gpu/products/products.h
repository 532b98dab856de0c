// Matrix products, and whatever has their shape, on a GPU.
#pragma once

#include "schedule/draft.h"
#include "targets/gpu/plan.h"
#include "targets/lowering.h"

namespace thalweg::gpu {

// The strategy, which makes one nest of each contraction and what can be fused with it.
void gather_products(schedule::Draft& draft, const Plan& plan);
// The pass, which makes kernels and calls of BLAS of those nests and of the matmul nodes.
Pass form_products(const Plan& plan);

// The pass that makes kernels of maps that read one way and write the other.
Block form_transposes(Lowering& lowering, const Plan& plan, const Block& body);

}  // namespace thalweg::gpu
