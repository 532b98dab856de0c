// What the lowering passes of all targets are given, and the passes that they share.
#pragma once

#include <functional>

#include "analysis/surroundings.h"
#include "ir/builder.h"
#include "passes/pass.h"
#include "targets/machine.h"

namespace thalweg {

// What a pass has while it rewrites one function.
struct Lowering {
    const Machine& machine;
    PassContext& context;
    NameSource names;
    Surroundings around;

    // Replaces each statement at any depth, children first. `around` knows nothing of new containers.
    Block rewrite(const Block& block, const std::function<Block(const Stmt&)>& change);
};

// The pass that gives each function the body that `change` makes of its own.
Pass on_functions(std::string name, const Machine& machine,
                  std::function<Block(Lowering&, const Block&)> change);

Block collapse_maps(Lowering& lowering, const Block& body);

}  // namespace thalweg
