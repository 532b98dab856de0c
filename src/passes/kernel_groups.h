// Which statements of a long, straight function go together in a kernel.
#pragma once

#include <unordered_map>
#include <vector>

#include "analysis/aliases.h"

namespace thalweg {

// The statements at a function's top level that only give a name to memory or to a size. Any kernel may
// repeat them.
struct Bindings {
    std::unordered_map<Name, Stmt> by_name;
    Aliases aliases;

    explicit Bindings(const Function& function);
    bool includes(const Stmt& stmt) const;
    // What a container is a view of, or nothing.
    Name parent(Name container) const;
    Name root(Name container) const { return aliases.base(container); }
};

// The other statements, in groups that may run in turn. A library node or a `do` block starts a group. Other
// work follows the last thing that it depends on, where it can become an epilogue. Work that depends on no
// such start goes first in the one group that needs it, or else has a group of its own.
std::vector<Block> group_statements(const Function& function, const Bindings& bindings);

}  // namespace thalweg
