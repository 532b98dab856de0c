// The runtime as generated code sees it.
#pragma once

#include "runtime/abi.h"

namespace thalweg::runtime {

const thalweg_runtime& table();

}  // namespace thalweg::runtime
