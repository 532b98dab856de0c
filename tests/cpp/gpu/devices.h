// The devices that offloaded code is tested on, and the vendors' compilers that it is put through.
//
//     EXPECT_TRUE(offloads_right(parse("function f(n: i64, a: f64[n]) { ... }"), {{{"n", 5}}, {{"n",
//     300}}}));
//
// A program may hold finished kernels, written as `kernel: map(grid) ...`.
#pragma once

#include <ostream>
#include <string>
#include <vector>

#include "driver/driver.h"
#include "support/harness.h"
#include "targets/gpu/plan.h"

namespace thalweg::harness {

struct Device {
    std::string vendor = "opencl";
    bool tiny = false;  // whether it has tiny_plan() in place of the vendor's
};

std::ostream& operator<<(std::ostream& out, const Device& device);

// Small blocks and thresholds, so that small inputs reach every version of a nest.
gpu::Plan tiny_plan(const std::string& vendor);
// OpenCL and CUDA, each with both plans; CUDA is simulated unless there is a GPU. Under Oclgrind, OpenCL
// alone.
const std::vector<Device>& devices();
bool is_under_oclgrind();

// Verified. The target is registered if need be.
CompileOptions device_options(const Device& device = {}, bool optimise = false);
// The device is used however small the work.
Runner offloaded(const Program& program, const CompileOptions& options = device_options());

struct Offloading {
    std::vector<Device> on = devices();
    bool optimise = false;  // run the optimiser and the auto-scheduler first
    bool launches = true;   // whether some trial must launch a kernel
};

// For finished kernels, which do not depend on the plan.
Offloading usual_plans();

// Whether the lowered program, interpreted, and the real run agree with the interpreter, and leave no memory
// behind on either side. `sizes` are tried in turn as trials.scalars.
::testing::AssertionResult offloads_right(const Program& program, const std::vector<Scalars>& sizes = {{}},
                                          const Trials& trials = {.count = 2}, const Offloading& how = {});

// Whether its CUDA compiles with NVRTC for sm_80 and sm_90, and its HIP with Clang for gfx90a. With
// `in_registers`, no CUDA kernel may spill or have a stack frame.
::testing::AssertionResult builds_for_gpus(const Program& program, bool optimise = false,
                                           bool in_registers = true);

}  // namespace thalweg::harness
