// Whether generated code would beat what the C compiler makes of the loops, and from what size on.
#pragma once

#include "driver/driver.h"
#include "frontends/loops/lifted.h"

namespace thalweg::c {

// With less Lifted::work than this, a call is not worth starting a device's driver and asking it.
constexpr int64_t work_for_device = 4'000'000;

// Throws UserError, with the reason, if the loops are not worth the optimiser's time.
void require_promise(const Lifted& lifted);
// The least Lifted::work for which the code should run. Throws UserError if it would never gain.
int64_t least_work(const Lifted& lifted, const Translation& code);
// Where only threads can gain, inside a loop that runs in order, each of its steps must pay for them.
void charge_steps(Lifted& lifted, const Translation& code);
// For a loop around calls, whose own loops have kernels already. Throws UserError unless it adds something.
void require_outer_gain(const Lifted& lifted, const Translation& code);

}  // namespace thalweg::c
