#include "targets/gpu/strategies/strategies.h"

#include "analysis/nests.h"
#include "targets/cpu/strategies/algebra.h"
#include "targets/cpu/strategies/recurrences.h"
#include "targets/gpu/products/products.h"

namespace thalweg::gpu {

namespace {

// Offers an outer loop to all of them before any sees the loops inside it.
schedule::Strategy first_of(const std::vector<schedule::Strategy>& choices) {
    return [choices](schedule::Draft& draft) {
        const Stmt stmt = draft.stmt();
        for (const schedule::Strategy& strategy : choices) {
            if (draft.stmt() == stmt) strategy(draft);
        }
    };
}

// A loop that writes an argument cannot be a map while it may fail part of the way through.
void check_before_mapping(schedule::Draft& draft) {
    const Loop* const loop = serial_loop(draft.stmt());
    if (loop == nullptr || !has<Check>(loop->body)) return;
    const Expr index = loop->index;
    const Location location = draft.stmt()->location;
    const bool is_mapped = draft.attempt("", [&] {
        const Expr rest = draft.apply("check_ahead", {index, 1})[0];
        draft.apply("map", {index});
        draft.settle(rest);
    });
    if (is_mapped) draft.remark(location, "its checks are made first, so that it can run in parallel");
}

}  // namespace

const Loop* serial_loop(const Stmt& stmt) {
    const auto* loop = stmt.as<Loop>();
    return loop != nullptr && !loop->is_map() ? loop : nullptr;
}

bool has_map(const Block& block) {
    return has_statement(block,
                         [](const Stmt& stmt) { return stmt.as<Loop>() && stmt.as<Loop>()->is_map(); });
}

std::vector<schedule::Strategy> strategies(const Machine& machine, const Plan& plan) {
    // Some of the CPU's strategies only remove false dependences and special cases, which helps any target.
    const auto shared = [&](cpu::Strategy* strategy) -> schedule::Strategy {
        return [strategy, machine](schedule::Draft& draft) { strategy(draft, machine); };
    };
    const auto own = [&](Strategy* strategy) -> schedule::Strategy {
        return [strategy, plan](schedule::Draft& draft) { strategy(draft, plan); };
    };
    return {
        shared(cpu::peel_first_rows),
        shared(cpu::privatise_parameters),

        // Before the others, which would take their loops apart
        own(gather_products),

        shared(cpu::join_sweeps),
        shared(cpu::privatise_scratch),
        shared(cpu::peel_first_cells),
        shared(cpu::peel_last_row),

        // Ways to find maps, those with the fewest launches first
        check_before_mapping,
        own(bring_maps_out),
        own(part_serial_nests),
        first_of({own(run_by_columns), shared(cpu::cut_around_pivots), own(run_wavefronts)}),
        own(run_work_ahead),

        own(part_mixed_maps),
    };
}

}  // namespace thalweg::gpu
