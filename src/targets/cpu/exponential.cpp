// exp(x) = 2^n * exp(r), where n is the integer nearest to x / ln 2, and r is small enough for Taylor's
// series.
#include "targets/cpu/exponential.h"

#include <cmath>
#include <numbers>

namespace thalweg::cpu {
namespace {

struct Format {
    Scalar bits;
    int fraction;
    int bias;
    double lowest;  // the result is 0 from here down, and infinite from `highest` up
    double highest;
    int degree;  // odd
    double ln2_high;
    double ln2_low;
};

constexpr Format single{Scalar::U32, 23, 127, -105, 89, 7, 0x1.62e43p-1, -0x1.05c610ca86c39p-29};
constexpr Format twofold{Scalar::U64, 52, 1023, -746, 710, 13, 0x1.62e42fefa39efp-1, 0x1.abc9e3b39803fp-56};

}  // namespace

Expr exponential(Expr x) {
    const Type type = x.type();
    const Format& format = type.scalar == Scalar::F32 ? single : twofold;
    const auto like = [&](double value) { return number(type, value); };
    const auto fused = [](Expr a, Expr b, Expr c) { return apply(Op::Fma, {a, b, c}); };
    x = select(lt(x, like(format.lowest)), like(format.lowest), x);
    x = select(lt(like(format.highest), x), like(format.highest), x);

    // Adding this rounds to an integer, and leaves n plus twice the bias in the low bits.
    const Expr shift = like(std::ldexp(1.5, format.fraction) + (2 * format.bias));
    const Expr shifted = fused(x, like(std::numbers::log2e), shift);
    const Expr n = shifted - shift;
    const Expr r = fused(n, like(-format.ln2_low), fused(n, like(-format.ln2_high), x));

    // Terms are taken in pairs, which halves the chain of dependent operations.
    const Expr square = r * r;
    Expr series;
    for (int power = format.degree - 1; power >= 2; power -= 2) {
        const Expr pair = fused(r, like(1 / std::tgamma(power + 2)), like(1 / std::tgamma(power + 1)));
        series = series ? fused(series, square, pair) : pair;
    }
    series = fused(series, square, r) + like(1);

    // 2^n itself may be out of range, so it is applied in two halves.
    const Type bits(format.bits, type.lanes);
    const Expr both = apply(Op::Bitcast, {shifted}, bits);
    const Expr half = apply(Op::Shr, {both, integer(bits, 1)});
    const auto power_of_two = [&](Expr exponent) {
        return apply(Op::Bitcast, {apply(Op::Shl, {exponent, integer(bits, format.fraction)})}, type);
    };
    return series * power_of_two(half) * power_of_two(both - half);
}

}  // namespace thalweg::cpu
