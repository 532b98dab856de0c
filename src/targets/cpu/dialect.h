// C for GCC and Clang on one processor.
#pragma once

#include <string>

#include "codegen/dialect.h"
#include "targets/machine.h"

namespace thalweg::cpu {

codegen::Dialect dialect(const Machine& machine);

// Whether one instruction does this cast of a vector to or from f16.
bool converts_halves(const Machine& machine, Type from, Scalar to);
// libmvec's function for the operation, or "".
std::string vector_function(const Machine& machine, Op op, Type type);

}  // namespace thalweg::cpu
