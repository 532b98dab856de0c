// How a kernel updates memory that other threads may be updating.
#pragma once

#include <string>
#include <unordered_map>

#include "codegen/prelude.h"
#include "ir/program.h"

namespace thalweg::codegen {

// Whether it is an update of main or shared memory.
bool is_atomic_update(const Tasklet& tasklet, const std::unordered_map<Name, Container>& containers);

// Defines the function that combines a value into an element, given a pointer to that, and returns its name.
std::string atomic_function(Prelude& prelude, const Combiner& combiner, Space space);

}  // namespace thalweg::codegen
