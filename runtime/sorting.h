// Sorting of rows of unsigned keys.
#pragma once

#include "runtime/abi.h"

namespace thalweg::runtime {

// See thalweg_runtime::sort.
void sort(int key_size, const thalweg_array* operands, int threaded) noexcept;
void select_ranks(int key_size, const thalweg_array* operands, int threaded) noexcept;
void argsort(int key_size, const thalweg_array* operands, int threaded) noexcept;

}  // namespace thalweg::runtime
