// What a device spells otherwise than the host does. Its compilers have no switch that makes integers wrap,
// and lack GCC's built-in functions, compound literals and complex numbers.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "codegen/prelude.h"
#include "ir/expr.h"

namespace thalweg::codegen {

// As in operations.h, or "" where the host's spelling will do.
std::string spell_device_constant(Prelude& prelude, const Constant& value);
std::string spell_device_operation(Prelude& prelude, Expr expr, const std::vector<std::string>& x);

// The device's name for a function of libm on a real type.
std::string device_function(Prelude& prelude, std::string_view name, Scalar type, int arity);
// The bits of a value as another type of its size.
std::string spell_bits(Prelude& prelude, Scalar from, Scalar to, const std::string& value);
// The name of the function that makes a complex number from its parts.
std::string complex_maker(Prelude& prelude, Scalar type);

}  // namespace thalweg::codegen
