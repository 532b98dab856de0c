// The generated kernel for a product.
#pragma once

#include "targets/gpu/products/tiling.h"

namespace thalweg::gpu {

// Whether the tiles would be full enough to gain anything. The box is filled.
Expr suits_tiles(const Product& product, const Tiling& tiling);
// These two only where that holds.
Expr layers_for_tiles(const Plan& plan, const Product& product, const Tiling& tiling);
void emit_tiles(Builder& b, const Plan& plan, const Product& product, const Tiling& tiling,
                const Layers& layers);

}  // namespace thalweg::gpu
