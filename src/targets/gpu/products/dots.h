// The kernel for a product that is too small or too narrow for tiles, and whose steps may be regrouped.
#pragma once

#include "targets/gpu/products/tiling.h"

namespace thalweg::gpu {

// How the threads share the elements and their depths. The box has points.
struct Dots {
    Expr runs_along_depth;  // whether the larger operand lies so
    Expr lanes;             // threads of a block that share one element
    Expr layers;

    static Dots of(Builder& b, const Plan& plan, const Product& product, const Tiling& tiling);
};

void emit_dots(Builder& b, const Plan& plan, const Product& product, const Dots& dots, const Layers& layers);

}  // namespace thalweg::gpu
