#include "targets/cpu/cpu.h"

#include <algorithm>

#include "analysis/nests.h"
#include "targets/cpu/dialect.h"
#include "targets/cpu/passes.h"
#include "targets/cpu/searches.h"
#include "targets/cpu/strategies/strategies.h"
#include "targets/cpu/streams.h"

namespace thalweg::cpu {
namespace {

std::vector<Pass> lowering_passes(const Target& target, const Machine& machine, bool threaded) {
    // Unless a plugin dispatches matmul itself, products wait for choose_blas. Until then they are
    // one statement, so that a map over a batch of them can be threaded.
    Target keeping_products = target;
    const bool own_products = keeping_products.dispatchers.try_emplace(Name("matmul")).second;

    std::vector<Pass> passes{expand_library_nodes(keeping_products)};
    const auto add = [&](const char* name, auto change) {
        passes.push_back(on_functions(name, machine, change));
    };
    if (own_products) add("expand-exact-products", expand_exact_products);
    add("clear-arrays", clear_arrays);
    add("forward-stores", forward_stores);
    add("hold-leaders", hold_leaders);
    add("find-winners", find_winners);
    add("normalise-maps", normalise_maps);
    add("collapse-maps", collapse_maps);
    add("unroll-fields", unroll_fields);
    add("transpose-tiles", transpose_tiles);
    add("thread-maps", threaded ? thread_maps : drop_threads);
    if (own_products) add("choose-blas", choose_blas);
    add("screen-magnitudes", screen_magnitudes);
    add("narrow-reductions", narrow_reductions);
    add("carry-elements", carry_elements);
    // Expansions have invariants that the optimiser never saw.
    const std::vector<Pass> general = optimisation_passes();
    passes.push_back(*std::ranges::find(general, "hoist-invariants", &Pass::name));
    // This leaves no map but those over chunks.
    add("vectorise-maps", vectorise_maps);
    add("prefetch-stencils", prefetch_stencils);
    add("share-neighbours", share_neighbours);
    add("isolate-tiles", isolate_tiles);
    add("group-fields", group_fields);
    return passes;
}

// A plugin that dispatches matmul itself keeps its products.
std::vector<schedule::Strategy> strategies_for(const Target& target, const Machine& machine) {
    std::vector<schedule::Strategy> all = strategies(machine);
    if (!target.dispatchers.contains(Name("matmul"))) return all;
    for (schedule::Strategy& strategy : all) {
        strategy = [strategy](schedule::Draft& draft) {
            if (!has<Library>({draft.stmt()})) strategy(draft);
        };
    }
    return all;
}

Target make_target(const char* name, bool threaded) {
    const auto lowering = [threaded](const Target& target, const Machine& machine) {
        return lowering_passes(target, machine, threaded);
    };
    const auto scheduler = [threaded](const Program& program, const Target& target, Machine machine,
                                      PassContext& context) {
        if (!threaded) machine.threads = 1;
        for (const Function& function : program.functions) machine = machine_for(function, machine);
        return apply_strategies(program, target, machine, strategies_for(target, machine), context);
    };
    codegen::Dispatchers dispatchers = runtime_dispatchers(threaded);
    dispatchers.merge(stream_dispatchers());
    return {name, "", lowering, dialect, dispatchers, scheduler};
}

}  // namespace

std::vector<Target> targets() {
    return {make_target("sequential", false), make_target("openmp", true)};
}

}  // namespace thalweg::cpu
