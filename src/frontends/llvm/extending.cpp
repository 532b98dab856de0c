#include "frontends/llvm/extending.h"

#include <llvm/IR/Module.h>

#include "frontends/llvm/marks.h"
#include "ir/error.h"
#include "plugins/loader.h"
#include "targets/plugin.h"

namespace thalweg::c {
namespace {

// Bitcode keeps the flags that it was compiled with, but only the command line may name code to run.
void require_plugins_of(const llvm::Function& function) {
    const Options marked = marked_options(function);
    if (marked.plugins.empty()) return;
    if (options().plugins.empty()) {
        throw UserError(function.getParent()->getSourceFileName() +
                        " was compiled with -thalweg-plugins, which the link needs too");
    }
    find_target(marked.target);
}

}  // namespace

void load_plugins(llvm::Module& module) try {
    for (const std::string& path : options().plugins) load_plugin(path);
    if (!options().plugins.empty()) find_target(options().target);
    for (const llvm::Function& function : module) require_plugins_of(function);
} catch (const UserError& error) {
    module.getContext().emitError(error.what());
}

}  // namespace thalweg::c
