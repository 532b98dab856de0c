// The passes that lower a program for a GPU. Each file says what its pass does; gpu.cpp has their order.
#pragma once

#include "passes/pass.h"
#include "targets/gpu/plan.h"
#include "targets/lowering.h"
#include "targets/plugin.h"

namespace thalweg::gpu {

// Passes that make kernels leave alone those that are made already.
Pass form_scans(const Machine& machine, const Plan& plan);
Block form_scatters(Lowering& lowering, const Plan& plan, const Block& body);
Block form_sorts(Lowering& lowering, const Plan& plan, const Block& body);
Block expand_factorisations(Lowering& lowering, const Plan& plan, const Block& body);
Block form_kernels(Lowering& lowering, const Plan& plan, const Block& body);

// Comes before any kernel is made. It leaves a node `pays` with all the work that a call has, which bounds
// what a device can save.
Program note_work(const Program& program, const Target& target, PassContext& context);
// Notes what is easier to see in maps than in kernels: the node `pays` first in the entry, and a Sequence
// with the node `overwrites` around some outermost maps. It comes just before form_kernels(), which passes
// both on.
Program prepare_placement(const Program& program);
// Comes last. It leaves no kernel that writes a register or uses the host's stack.
Program place_data(const Program& program, const Plan& plan, PassContext& context);

// Takes back the optimiser's remark that a loop is serial.
void withdraw_not_parallel(PassContext& context, Location loop);

}  // namespace thalweg::gpu
