// Complex expressions, written on their parts.
#pragma once

#include "ir/expr.h"

namespace thalweg {

inline Expr real(Expr z) {
    return apply(Op::Real, {z});
}
inline Expr imag(Expr z) {
    return apply(Op::Imag, {z});
}
inline Expr make_complex(Expr x, Expr y) {
    return apply(Op::Complex, {x, y});
}

// `op` on the real parts and on the imaginary parts.
inline Expr partwise(Op op, Expr a, Expr b) {
    return make_complex(apply(op, {real(a), real(b)}), apply(op, {imag(a), imag(b)}));
}

// The schoolbook product, each operation rounded.
inline Expr complex_product(Expr a, Expr b) {
    return make_complex(real(a) * real(b) - imag(a) * imag(b), real(a) * imag(b) + imag(a) * real(b));
}

// The magnitude of x + iy, scaled by the larger part so that nothing overflows early.
inline Expr scaled_magnitude(Expr x, Expr y) {
    const Expr infinity = number(x.type(), __builtin_inf());
    x = apply(Op::Abs, {x});
    y = apply(Op::Abs, {y});
    const Expr larger = max(x, y);
    const Expr ratio = select(~cast(Scalar::Bool, larger), larger, min(x, y) / larger);
    const Expr length = apply(Op::Sqrt, {apply(Op::Fma, {ratio, ratio, number(x.type(), 1)})}) * larger;
    return select(eq(x, infinity) | eq(y, infinity), infinity, length);
}

}  // namespace thalweg
