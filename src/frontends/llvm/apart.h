// What the language says about memory that two accesses cannot share.
#pragma once

#include "frontends/llvm/outline.h"

namespace llvm {
class TargetLibraryInfo;
}

namespace thalweg::c {

// Fills `fields`. It must come before loads are hoisted, which drops their types.
void note_fields(Outline& outline);
// Whether the invariant pointer is the first address of an allocation or variable. What is reached from two
// such pointers is apart if they differ.
bool starts_allocation(const Outline& outline, const llvm::Value* pointer);

// By the rules on aliasing, as Clang applies them. Either may be null.
bool have_different_types(const llvm::Instruction* first, const llvm::Instruction* second,
                          const llvm::TargetLibraryInfo& library);

}  // namespace thalweg::c
