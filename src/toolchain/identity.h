// What compiled code depends on besides its source.
#pragma once

#include <string>

#include "runtime/store/digest.h"

namespace thalweg::toolchain {

using store::digest;
using store::digest_length;

// Differs between any two builds of Thalweg.
const std::string& build_identity();
// The processor's model and features, and the C library's version.
const std::string& machine_identity();

}  // namespace thalweg::toolchain
