#include <algorithm>

#include "passes/passes.h"

namespace thalweg {
namespace {

Pass on_each_function(std::string name, Function (*pass)(const Function&, PassContext&)) {
    return {std::move(name), [pass](const Program& program, PassContext& context) {
                Program result;
                for (const Function& function : program.functions)
                    result.functions.push_back(pass(function, context));
                return result;
            }};
}

}  // namespace

std::vector<Pass> optimisation_pipeline(const std::vector<Pass>& scheduling) {
    const Pass simplification = on_each_function("simplify", simplify);
    const Pass dead_code = on_each_function("remove-dead-code", remove_dead_code);
    const Pass lets = on_each_function("forward-lets", forward_lets);
    const Pass shrinking = on_each_function("shrink-temporaries", shrink_temporaries);
    const Pass producers = on_each_function("fuse-producers", fuse_producers);
    const Pass filters = on_each_function("fuse-filters", fuse_filters);
    std::vector<Pass> passes{
        {"inline-calls", inline_calls},
        simplification,
        // A guard's arms can be compared only once the copies in registers are gone.
        on_each_function("reload-registers", reload_registers),
        dead_code,
        on_each_function("unguard-loops", unguard_loops),
        on_each_function("unroll-windows", unroll_windows),
        on_each_function("open-products", open_products),
        on_each_function("open-views", open_views),
        // The placeholder that a register starts with would count as a second value.
        dead_code,
        // Scratch must be private to an iteration for a loop to be a map, and a single element must be a
        // register to be forwarded.
        shrinking,
        on_each_function("propagate-registers", propagate_registers),
        on_each_function("share-values", share_values),
        simplification,

        // Checks and possible overlap stand in the way of everything below.
        on_each_function("bound-counters", bound_counters),
        on_each_function("hoist-checks", hoist_checks),
        on_each_function("unroll-accumulations", unroll_accumulations),
        on_each_function("pin-small-arrays", pin_small_arrays),
        on_each_function("guard-overlaps", guard_overlaps),
        simplification,

        // Reductions are recognised in whole tasklets.
        dead_code,
        lets,
        dead_code,
        // An `elif` that reads what the `if` did can become a select only now.
        simplification,
        dead_code,
        lets,
        dead_code,
        on_each_function("coalesce-registers", coalesce_registers),
        on_each_function("loops-to-maps", loops_to_maps),

        // Producers first, while they are pure functions of their index. A filter is whole only after
        // that, and then its mask can be fused in turn.
        producers,
        filters,
        dead_code,
        on_each_function("alternate-buffers", alternate_buffers),
        producers,
        on_each_function("write-in-place", write_in_place),
        on_each_function("trim-fills", trim_fills),
        dead_code,

        // Nests are still perfect here, and siblings must agree on their outer loop.
        on_each_function("interchange", interchange),
        on_each_function("fuse-siblings", fuse_siblings),
        shrinking,
        // Packed arrays that passed between siblings are gone now.
        filters,
        // After fusion, so that only the loops that are left are copied.
        on_each_function("guard-broadcasts", guard_broadcasts),

        simplification,
        dead_code,
        lets,
        dead_code,
    };
    passes.insert(passes.end(), scheduling.begin(), scheduling.end());
    const std::vector<Pass> last{
        simplification,
        dead_code,

        // Hoisting breaks up perfect nests, and reuse makes false dependences.
        on_each_function("hoist-invariants", hoist_invariants),
        dead_code,
        on_each_function("reuse-buffers", reuse_buffers),
    };
    passes.insert(passes.end(), last.begin(), last.end());
    return passes;
}

std::vector<Pass> optimisation_passes() {
    std::vector<Pass> passes;
    for (const Pass& pass : optimisation_pipeline()) {
        if (std::ranges::find(passes, pass.name, &Pass::name) == passes.end()) passes.push_back(pass);
    }
    return passes;
}

}  // namespace thalweg
