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

struct Target {
    std::string name;
    // Part of the cache key, with the name. A plugin changes it whenever its output changes.
    std::string version;
    // Runs after the optimiser. It must expand the library nodes that have no dispatcher.
    std::function<std::vector<Pass>(const Target&, const Machine&)> lowering;
    std::function<codegen::Dialect(const Machine&)> dialect;
    codegen::Dispatchers dispatchers;
    // The auto-scheduler, which runs inside the optimiser. It may be empty.
    std::function<Program(const Program&, const Target&, const Machine&, PassContext&)> scheduler;
    // Set if the code offloads through runtime/device, to the vendor's name there.
    std::string vendor;
};

// A name that is taken is a UserError.
void register_target(Target target);
// An unknown name is a UserError. To add a dispatcher, copy the result and register it under a new name.
const Target& find_target(const std::string& name);
std::vector<std::string> registered_targets();

// The target's auto-scheduler, or the steps in `text` if there is one, as a pass. Errors name `file`.
Pass scheduling_pass(const Target& target, const Machine& machine, const std::string& text = "",
                     Name file = Name("<schedule>"));

// Replaces each library node that the target does not dispatch by its generic expansion.
Pass expand_library_nodes(const Target& target);

}  // namespace thalweg
