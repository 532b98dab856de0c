// What the user calls a value, for remarks and for generated code.
#pragma once

#include <string>

#include "frontends/llvm/outline.h"

namespace thalweg::c {

// Names survive in globals, in debug records, and under -fno-discard-value-names. Otherwise a pointer goes
// by the position of the argument that it comes from.
std::string name_of(const Outline& outline, llvm::Value* value, const char* otherwise);

}  // namespace thalweg::c
