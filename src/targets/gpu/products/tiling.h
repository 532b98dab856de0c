// How a block computes one tile of a product: who has which totals, and how the operands lie in shared
// memory.
#pragma once

#include "targets/gpu/plan.h"
#include "targets/gpu/products/instructions.h"
#include "targets/gpu/products/product.h"

namespace thalweg::gpu {

// An operand's tile in shared memory has its points by the places of one stage of the depth.
struct Operand {
    Expr value;
    bool is_left = false;
    int points = 0;
    // The threads that copy it lie `run` in a row along its source's memory.
    bool runs_along_depth = false;
    int run = 0;
    // From one point of the tile to the next, and from one place to the next.
    int point_stride = 0;
    int place_stride = 0;
    int elements = 0;  // of one stage
    bool is_async = false;
};

struct Tiling {
    int threads = 0;
    int rows = 0;
    int columns = 0;
    int depth = 0;  // of a stage
    int own_rows = 0;
    int own_columns = 0;
    // Whether sums start afresh every few stages, and are added up apart.
    bool has_two_levels = false;
    const Mma* mma = nullptr;
    std::vector<Operand> operands;  // for mma, the left factor and the right

    // Refuses if the operands do not fit in shared memory.
    static Tiling of(const Product& product, const Plan& plan, const Aliases& aliases, bool allows_tf32);

    // Where a thread's totals lie in the tile.
    Expr row_of(Expr thread, Expr own) const;
    Expr column_of(Expr thread, Expr own) const;
    // With mma, where those of its warp start.
    Expr warp_row(Expr thread) const;
    Expr warp_column(Expr thread) const;
};

// Whether memory is read in order as one of these axes' indices grows, as far as can be told.
bool lies_along(Expr value, const Axes& axes, const Aliases& aliases);

}  // namespace thalweg::gpu
