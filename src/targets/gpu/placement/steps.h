// The steps of prepare_placement() and place_data(). Each file says what its step does.
#pragma once

#include "analysis/surroundings.h"
#include "passes/pass.h"
#include "targets/gpu/plan.h"

namespace thalweg::gpu {

// The f64 count of a call's operations, parallel or not.
Expr estimate_all_work(const Program& program);
// The node `pays` for a program whose maps have yet to become kernels.
Stmt estimate_payoff(const Program& program);
Block mark_overwrites(const Function& function);
// Marks `code` for each parameter that `map`, which it stands for, writes whole.
Block marked_like(const Stmt& map, Block code, Surroundings& around);
// The container that a marked Sequence writes whole, or null.
Name overwritten_by(const Stmt& stmt);

Program move_scalar_statements(Program program, const Plan& plan);
Program merge_small_kernels(Program program);
Program make_cells(Program program);
Program insert_transfers(Program program, const Plan& plan, PassContext& context);

}  // namespace thalweg::gpu
