// The target `abacus`: `sequential`, with long loops of arithmetic on the accelerator.
#include "parts.h"
#include "plugins/entry.h"

namespace abacus {
namespace {

Target make_target() {
    Target target = find_target("sequential");
    target.name = "abacus";
    target.strategies.emplace_back(offload_long_loops);
    target.dispatchers.merge(dispatchers());
    target.lowering = [for_host = target.lowering](const Target& self, const Machine& machine) {
        std::vector<Pass> passes = for_host(self, machine);
        // Last, since no other pass knows that the commands of a job must stay together and in order.
        passes.push_back(add_transfers(machine));
        return passes;
    };
    return target;
}

void extend(Extensions& extensions) {
    extensions.nodes = transfer_nodes();
    extensions.nodes.push_back(formula_node());
    extensions.primitives.push_back({"abacus_offload", 1, 1, offload});
    extensions.targets.push_back(make_target());
}

}  // namespace
}  // namespace abacus

thalweg::PluginEntry register_thalweg_plugin() {
    return {THALWEG_INTERFACE, "abacus", "1.0", abacus::extend};
}
