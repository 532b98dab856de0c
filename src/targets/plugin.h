// The interface through which every target, built in or not, joins the compiler.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "codegen/dialect.h"
#include "codegen/dispatcher.h"
#include "passes/pass.h"
#include "targets/machine.h"

namespace thalweg {

namespace schedule {
class Draft;
}

using TargetStrategy = std::function<void(schedule::Draft&, const Machine&)>;

struct Target {
    std::string name;
    // Part of the cache key, with the name. The digests of all plugins' files are added to it.
    std::string version;
    // Runs after the optimiser. It must expand the library nodes that have no dispatcher.
    std::function<std::vector<Pass>(const Target&, const Machine&)> lowering;
    std::function<codegen::Dialect(const Machine&)> dialect;
    codegen::Dispatchers dispatchers;
    // The auto-scheduler, which runs inside the optimiser. It must apply `strategies`, and if it is empty
    // that is all that happens.
    std::function<Program(const Program&, const Target&, const Machine&, PassContext&)> scheduler;
    // Set if the code offloads through runtime/device, to the vendor's name there.
    std::string vendor;
    std::vector<TargetStrategy> strategies;
};

// A name that is taken is a UserError. A plugin uses targets/extensions.h instead.
void register_target(Target target);
// An unknown name is a UserError. The result never changes; later plugins give later results.
const Target& find_target(const std::string& name);
std::vector<std::string> registered_targets();

// For a scheduler: applies the target's `strategies`, and then the scheduler's own.
Program apply_strategies(const Program& program, const Target& target, const Machine& machine,
                         std::vector<std::function<void(schedule::Draft&)>> own, PassContext& context);

// The target's auto-scheduler, or the steps in `text` if there is one, as a pass. Errors name `file`.
Pass scheduling_pass(const Target& target, const Machine& machine, const std::string& text = "",
                     Name file = Name("<schedule>"));

// Replaces each library node that the target does not dispatch by its generic expansion.
Pass expand_library_nodes(const Target& target);

}  // namespace thalweg
