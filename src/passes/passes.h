// The target-independent passes. Each is in the file of its name, which says what it does.
#pragma once

#include "passes/pass.h"

namespace thalweg {

Program inline_calls(const Program& program, PassContext& context);

Function propagate_registers(const Function& function, PassContext& context);
Function reload_registers(const Function& function, PassContext& context);
Function unguard_loops(const Function& function, PassContext& context);
Function coalesce_registers(const Function& function, PassContext& context);
Function simplify(const Function& function, PassContext& context);
Function remove_dead_code(const Function& function, PassContext& context);
Function share_values(const Function& function, PassContext& context);
Function forward_lets(const Function& function, PassContext& context);
Function hoist_invariants(const Function& function, PassContext& context);

Function bound_counters(const Function& function, PassContext& context);
Function hoist_checks(const Function& function, PassContext& context);
Function pin_small_arrays(const Function& function, PassContext& context);
Function guard_overlaps(const Function& function, PassContext& context);
Function guard_broadcasts(const Function& function, PassContext& context);
Function loops_to_maps(const Function& function, PassContext& context);
Function interchange(const Function& function, PassContext& context);
Function unroll_accumulations(const Function& function, PassContext& context);
Function open_products(const Function& function, PassContext& context);
Function open_views(const Function& function, PassContext& context);
Function fuse_producers(const Function& function, PassContext& context);
Function fuse_filters(const Function& function, PassContext& context);
Function write_in_place(const Function& function, PassContext& context);
Function alternate_buffers(const Function& function, PassContext& context);
Function unroll_windows(const Function& function, PassContext& context);
Function trim_fills(const Function& function, PassContext& context);
Function fuse_siblings(const Function& function, PassContext& context);
Function shrink_temporaries(const Function& function, PassContext& context);
Function reuse_buffers(const Function& function, PassContext& context);

}  // namespace thalweg
