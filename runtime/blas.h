// Large matrix products through OpenBLAS, which is loaded by the first one.
#pragma once

#include <string>

#include "runtime/abi.h"

namespace thalweg::runtime {

// Names the shared library of the scipy-openblas32 wheel, or another OpenBLAS with 32-bit integers.
// Without one that loads, products run as generated loops.
void set_blas_library(std::string path);

// That library, and one of its routines; null if there is none.
void* blas_library();
void* blas_symbol(void* library, const std::string& name);

// See thalweg_runtime::matmul.
int matmul(char kind, const thalweg_array* operands, int threaded) noexcept;

}  // namespace thalweg::runtime
