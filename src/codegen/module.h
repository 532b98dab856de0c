// The device code of a program, which grows as its host code is printed.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "analysis/aliases.h"
#include "codegen/statements.h"
#include "ir/rewrite.h"

namespace thalweg::codegen {

// A kernel's number, and the arguments that the host gives it, in this order.
struct Launch {
    size_t kernel = 0;
    std::vector<Name> arrays;
    Exprs scalars;  // none is a bool or complex

    // Lists the arguments in `host`, given the C for the scalars, and returns the call of the runtime.
    std::string spell(Writer& host, Prelude& prelude, const std::string& blocks,
                      const std::vector<std::string>& values) const;
};

class Module {
public:
    Module(const Dialect& dialect, const Dispatchers& dispatchers, bool fastmath);
    Module(const Module&) = delete;
    Module& operator=(const Module&) = delete;

    // Whether the statement is a kernel.
    bool takes(const Stmt& stmt) const;
    // Kernels that differ only in their names are printed once.
    Launch add(const Stmt& kernel, const Function& host, const Aliases& aliases, NameSource& names);
    // Whether the statement, of the kernel that is being added, becomes a function of its own.
    bool is_step(const Stmt& stmt) const;
    // Defines that function, and returns the statement that calls it.
    std::string add_step(const Writer& body);

    std::string source() const;
    // The host's C for the thalweg_module.
    std::string definition(const std::string& exported) const;
    const std::vector<DispatchedNode>& dispatched() const { return unit_.code.dispatched; }

private:
    const DeviceDialect& device_;
    bool fastmath_;
    Unit unit_;
    bool has_steps_ = false;
    std::map<std::string, size_t> steps_;
    std::vector<int> threads_;             // of each kernel
    std::map<std::string, size_t> known_;  // each kernel's number, by its text without its names
};

}  // namespace thalweg::codegen
