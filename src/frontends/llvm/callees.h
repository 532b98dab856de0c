// Calls that Clang did not inline. The outline gets copies of their bodies, and the user's function keeps
// the calls.
#pragma once

#include "frontends/llvm/outline.h"

namespace thalweg::c {

// Why no loop of the function may be touched, or null.
const char* exemption_of(const llvm::Function& function);

// Whether an outline does without the call, so that it cannot throw there.
bool is_replaceable(const llvm::CallBase& call, const llvm::Function& host);
void inline_calls(Outline& outline, const llvm::Function& host);
// Whether they are in one block, or were until a call between them was inlined.
bool share_block(const llvm::Instruction& a, const llvm::Instruction& b);

// LLVM finishes one function before it starts the next. So a function that others may inline is copied before
// it is vectorised, and the copies are dropped at the end. Returns whether there were any.
void keep_body(llvm::Function& function);
// ThinLTO drops the functions that it has imported before loops are lifted. On a device, a loop that calls
// them must be one region, so they are copied too. Returns whether there were any.
bool keep_imported_bodies(llvm::Module& module);
bool drop_kept_bodies(llvm::Module& module);

}  // namespace thalweg::c
