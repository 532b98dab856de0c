// The library nodes cholesky, lu and lu_solve, in blocks that the threads share.
#pragma once

#include "runtime/abi.h"

namespace thalweg::runtime {

// See thalweg_runtime.
void cholesky(int is_complex, const thalweg_array* operands, int threaded) noexcept;
void lu(int is_complex, const thalweg_array* operands, int threaded) noexcept;
void lu_solve(int is_complex, const thalweg_array* operands, int threaded) noexcept;

}  // namespace thalweg::runtime
