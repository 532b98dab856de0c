// The version of a region that runs on a device. Its host code is linked in as any kernel is, and holds the
// device's source. It declines if there is no device or the call is too small, and the CPU's version follows.
#pragma once

#include "driver/driver.h"
#include "frontends/llvm/options.h"
#include "frontends/loops/lifted.h"

namespace thalweg::c {

bool offloads(const Options& options);
// Why the loops cannot go to a device, whatever their size; or null.
const char* obstacle_to_offloading(const Lifted& lifted, const Options& options);
// Whether they never have the work to pay for one.
bool is_short(const Lifted& lifted, const Options& options);
// `how` is as for the CPU. Throws UserError, with the reason, if the loops are to stay on the host.
Translation translate_for_device(const Lifted& lifted, const Options& options, CompileOptions how);

}  // namespace thalweg::c
