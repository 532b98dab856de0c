// The positions of a mask's true elements.
#pragma once

#include "runtime/abi.h"

namespace thalweg::runtime {

// See thalweg_runtime::nonzero.
void nonzero(const thalweg_array* operands) noexcept;

}  // namespace thalweg::runtime
