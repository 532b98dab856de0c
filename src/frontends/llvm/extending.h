// Thalweg's own plugins, which -thalweg-plugins names, in Clang and lld.
#pragma once

namespace llvm {
class Module;
}

namespace thalweg::c {

// Fails the compilation if one cannot be loaded, or if the module needs one that was not given.
void load_plugins(llvm::Module& module);

}  // namespace thalweg::c
