// Makes bitcode that was compiled apart a part of the user's module, without changing how the rest of that
// is compiled.
#pragma once

#include <memory>
#include <string>

namespace llvm {
class Function;
class Module;
}  // namespace llvm

namespace thalweg::c {

// Replaces the declaration by an internal function, the entry of `code`. Throws UserError, having changed
// nothing, if the program might then fail to link.
void link_kernel(llvm::Function& declaration, std::unique_ptr<llvm::Module> code);

// Adds the runtime as one hidden comdat. `suffix` goes after the name of each of its external functions.
void link_runtime(llvm::Module& module, std::unique_ptr<llvm::Module> runtime, const std::string& suffix);

// Adds a dispatcher's separate source to a kernel's code.
void link_snippet(llvm::Module& code, std::unique_ptr<llvm::Module> snippet);

}  // namespace thalweg::c
