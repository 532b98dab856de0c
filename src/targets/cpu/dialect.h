// C for GCC and Clang on one processor.
#pragma once

#include <string>

#include "codegen/dialect.h"
#include "targets/machine.h"

namespace thalweg::cpu {

codegen::Dialect dialect(const Machine& machine);

// libmvec's function for the operation, or "".
std::string vector_function(const Machine& machine, Op op, Type type);

}  // namespace thalweg::cpu
