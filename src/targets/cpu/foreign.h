// Prints the nodes of library/foreign.h.
#pragma once

#include "codegen/dispatcher.h"

namespace thalweg::cpu {

codegen::Dispatchers foreign_dispatchers(bool threaded);

}  // namespace thalweg::cpu
