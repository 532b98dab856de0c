// What one plugin adds to the compiler. The built-in targets are added in the same way.
#pragma once

#include <string>
#include <vector>

#include "library/library.h"
#include "schedule/draft.h"
#include "schedule/primitives.h"
#include "targets/plugin.h"

namespace thalweg {

// Additions to a target, which may be Thalweg's, another plugin's or one that comes with them.
struct TargetExtension {
    std::string target;
    std::vector<TargetStrategy> strategies;  // they go before the target's own
    std::vector<Pass> passes;                // they run before its lowering
    codegen::Dispatchers dispatchers;        // they may replace Thalweg's own, but no plugin's
};

struct Extensions {
    std::vector<Target> targets;
    std::vector<LibraryNode> nodes;
    std::vector<schedule::Primitive> primitives;
    std::vector<TargetExtension> target_extensions;
};

// Adds all of them, or throws a UserError and adds none. Nodes and primitives serve every target, so
// `identity` joins the version of each, and with it the cache's key.
void add_extensions(Extensions extensions, const std::string& identity);

// Whether no built-in target had a dispatcher for the node.
bool only_plugins_dispatch(Name node);

}  // namespace thalweg
