// The kernels of a scan along each of some rows.
#pragma once

#include "targets/gpu/kernel.h"

namespace thalweg::gpu {

// The callbacks emit into the builder, inside the kernels, and may be called several times.
struct Scan {
    // Each takes the next few of the running totals. They must regroup, but need not commute.
    std::vector<Combiner> combiners;
    Expr rows;  // at least 1, as is the length
    Expr length;
    std::function<Exprs(Expr row)> start;
    std::function<Exprs(Expr row, Expr position)> terms;
    // Gets the start combined with all earlier terms. It may change what its own position's terms read.
    std::function<void(Expr row, Expr position, const Exprs& totals)> use;
};

// Whether the totals leave room for a tile in shared memory.
bool fits_scan(const Plan& plan, const std::vector<Combiner>& combiners);
void emit_scan(Builder& b, const Plan& plan, const Scan& scan);

}  // namespace thalweg::gpu
