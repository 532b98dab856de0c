// The elementary functions of complex numbers, which no device's library has.
#pragma once

#include <string>
#include <string_view>

#include "codegen/prelude.h"

namespace thalweg::codegen {

// Defines the operation of this name on c128, with the special values of C99, and returns the function's
// name.
std::string complex_function(Prelude& prelude, std::string_view name);

}  // namespace thalweg::codegen
