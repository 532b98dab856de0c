// The reference interpreter: the meaning of a program, which every pass and target must keep.
#pragma once

#include "ir/program.h"
#include "runtime/abi.h"

namespace thalweg {

// Runs the entry function as compiled code would be run (see runtime/abi.h), one statement at a
// time. A slot result owns memory from runtime/memory.h. A subscript out of bounds or a use of dead
// memory is an InternalError.
int interpret(const Program& program, thalweg_cell* cells, thalweg_error& error);

}  // namespace thalweg
