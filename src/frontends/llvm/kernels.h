// Generated C on its way into the module. A kernel is first only declared, and carries its source, so
// that all of a module's kernels are compiled at once.
#pragma once

#include <llvm/ADT/ArrayRef.h>

#include <optional>

#include "driver/driver.h"

namespace llvm {
class Function;
class IRBuilderBase;
class Instruction;
class Module;
class Type;
class Value;
}  // namespace llvm

namespace thalweg::c {

// The processor to generate code for in place of `host`'s loops. It may have more instructions than `host`
// was compiled for. Throws UserError if Thalweg has no code for this platform.
Machine machine_for(const llvm::Function& host);
// Whether `machine` has instructions that `host` cannot count on.
bool must_test_processor(const llvm::Function& host, const Machine& machine);
// Clang's flags for where `host` and `machine` differ from the usual processor of that instruction set.
std::vector<std::string> instruction_flags(const llvm::Function& host, const Machine& machine);

// The first kernel starts threads and touches new pages, which takes about 0.1 ms. This adds `work`, an i64
// of scalar operations, to what the file's regions have had so far, and returns the i1 that says whether
// that is enough. It splits the block of `before`.
llvm::Value* pays_to_start(llvm::Value* work, llvm::Instruction& before);

// Emits a call of the kernel through thalweg_guest_run, with the tests that `machine` needs. Returns the
// i1 that says whether it ran. For line tables, `code` must have line directives.
llvm::Value* run_kernel(llvm::IRBuilderBase& builder, const llvm::Function& host, const Machine& machine,
                        const Translation& code, llvm::Value* cells, llvm::Value* spans, int span_count);

// The name that a function of runtime/guest/guest.h has in objects.
std::string runtime_symbol(const char* name);
// Calls a function of runtime/guest/guest.h. If it has a result, returns the i1 that says whether that is
// nonzero.
llvm::Value* call_runtime(llvm::IRBuilderBase& builder, const char* name, llvm::Type* result,
                          llvm::ArrayRef<llvm::Value*> arguments);

// Kernels and the runtime have this function attribute. Their loops are not to be lifted again.
constexpr const char* generated_attribute = "thalweg-generated";

// Compiles the module's kernels, and links in them and the runtime. Returns whether there were any.
bool define_kernels(llvm::Module& module);

}  // namespace thalweg::c
