// How large a stored program may be. Readers refuse anything beyond, so that no input can exhaust
// the stack of the recursive walks that follow.
#pragma once

#include <cstddef>

namespace thalweg::limits {

constexpr size_t file_bytes = size_t{64} << 20;
constexpr int nesting = 256;  // blocks, and brackets within an expression
constexpr int expression_depth = 2048;
constexpr int rank = 64;
constexpr int lanes = 1024;

}  // namespace thalweg::limits
