// Telling a vendor's BLAS of a product of arrays.
#pragma once

#include <array>

#include "runtime/device/backend.h"

namespace thalweg::device {

// See thalweg_offload::matmul. `places` has the first element of each operand, and the result is not empty.
// Gives nothing if BLAS cannot express the product.
std::optional<Product> product_of(char kind, const thalweg_array* operands,
                                  const std::array<Address, 3>& places);

}  // namespace thalweg::device
