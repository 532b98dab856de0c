// Estimates for choosing among the versions of a nest, as f64 expressions that the host evaluates before it.
#pragma once

#include "targets/gpu/maps/box.h"

namespace thalweg::gpu {

// An i64 as such an estimate, whose products cannot wrap.
Expr estimate(Expr count);

// Of one iteration of a box, at the middle of the loops inside it.
struct Sizes {
    Expr widest;    // the most iterations that an inner map offers to threads
    Expr heaviest;  // the most operations in one run of an inner map
    Expr serial;    // the most in one run of a loop that has no map in it or around it

    static Sizes of(const Box& box, const Survey& survey);
};

}  // namespace thalweg::gpu
