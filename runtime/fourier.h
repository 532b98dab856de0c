// Discrete Fourier transforms of any length, on another library's loops.
//
// A long transform of n = a * b points is done as b transforms of a points, a product with roots of unity,
// and a transforms of b points. Those fit in the cache, are cheap to plan, and can be shared between threads.
#pragma once

#include <cstdint>

#include "runtime/foreign_loop.h"

namespace thalweg::runtime {

enum class Transform : uint8_t { Forward, Backward, FromReal, ToReal };

// Loops with the signature (n),()->(m), whose second input scales the result. The number of points is the
// output's length, but for those from real numbers it is 2m - 2 or 2m - 1. The input is cut or padded to
// suit.
struct FourierLoops {
    const ForeignLoop* forward = nullptr;
    const ForeignLoop* backward = nullptr;
    const ForeignLoop* from_even = nullptr;
    const ForeignLoop* from_odd = nullptr;
    const ForeignLoop* to_real = nullptr;
};

// A loop with the signature (n),(),()->(m). The third input, an i64, is the number of points.
struct FourierLoop : ForeignLoop {
    FourierLoop(Transform kind, bool is_single, const FourierLoops& parts);

    Transform transform;
    FourierLoops loops;
};

}  // namespace thalweg::runtime
