// exp(x) = 2^n * exp(r), where n is the integer nearest to x / ln 2, and r is small enough for Taylor's
// series. log(x) = n ln 2 + 2 atanh(s), where x = 2^n * m with m near 1, and s = (m - 1) / (m + 1).
#include "targets/cpu/elementary.h"

#include <cmath>
#include <limits>
#include <numbers>

namespace thalweg::cpu {
namespace {

constexpr double infinity = std::numeric_limits<double>::infinity();
constexpr double not_a_number = std::numeric_limits<double>::quiet_NaN();

struct Format {
    Scalar bits;
    int fraction;
    int bias;
    double lowest;  // exp is 0 from here down, and infinite from `highest` up
    double highest;
    int degree;  // of exp's series; odd
    double ln2_high;
    double ln2_low;
    int log_terms;    // of atanh's series, after the first
    int power_terms;  // likewise, for a logarithm that is multiplied by hundreds
};

constexpr Format single{Scalar::U32, 23, 127, -105, 89, 7, 0x1.62e43p-1, -0x1.05c610ca86c39p-29, 4, 6};
constexpr Format twofold{Scalar::U64,           52, 1023, -746, 710, 13, 0x1.62e42fefa39efp-1,
                         0x1.abc9e3b39803fp-56, 9,  12};

Expr fused(Expr a, Expr b, Expr c) {
    return apply(Op::Fma, {a, b, c});
}

Expr abs(Expr x) {
    return apply(Op::Abs, {x});
}

// A number with twice the precision.
struct Pair {
    Expr high;
    Expr low;
};

// The first is the larger, or zero.
Pair exact_sum(Expr a, Expr b) {
    return {a + b, (a - (a + b)) + b};
}

Pair exact_product(Expr a, Expr b) {
    return {a * b, fused(a, b, -(a * b))};
}

class Functions {
public:
    explicit Functions(Type type)
        : type_(type),
          format_(type.scalar == Scalar::F32 ? single : twofold),
          bits_(format_.bits, type.lanes) {}

    Expr exp(Expr x) const {
        x = clamped(x);
        const Expr n = turns(x);
        const Expr r = fused(n, like(-format_.ln2_low), fused(n, like(-format_.ln2_high), x));
        return scaled(fused(exp_series(r), r * r, r) + like(1), x);
    }

    // e / (e + 2), where e = exp(2x) - 1.
    Expr tanh(Expr x) const {
        const Expr twice = select(lt(like(20), abs(x)), like(40), abs(x) + abs(x));
        const Expr n = turns(twice);
        const Expr r = fused(n, like(-format_.ln2_low), fused(n, like(-format_.ln2_high), twice));
        const Expr scale = power_of_two(bits_of(shifted(twice)) - integer(bits_, format_.bias));
        const Expr e = fused(fused(exp_series(r), r * r, r), scale, scale - like(1));
        return apply(Op::CopySign, {e / (e + like(2)), x});
    }

    Expr log(Expr x) const {
        const auto [n, f] = take_apart(x);
        const Expr s = f / (f + like(2));
        // 2s = f - sf, and f is exact.
        const Expr rest = fused(s * s, atanh_series(s * s, 1, format_.log_terms), -f);
        const Expr value = fused(n, like(format_.ln2_high), f + fused(s, rest, n * like(format_.ln2_low)));
        return select(lt(x, like(0)), like(not_a_number), at_limits(x, value));
    }

    Expr pow(Expr x, Expr y) const {
        const Pair logarithm = precise_log(abs(x));
        const Pair product = exact_product(y, at_limits(abs(x), logarithm.high));
        const Expr is_one = eq(y, like(0)) | eq(x, like(1)) | (eq(x, like(-1)) & eq(y, y));
        const Expr error = select(lt(abs(product.high), like(-format_.lowest)),
                                  fused(y, logarithm.low, product.low), like(0));
        const Expr size = select(is_one, like(1), precise_exp(clamped(product.high), error));
        const auto is_whole = [](Expr value) { return eq(value, apply(Op::Trunc, {value})); };
        const Expr is_odd = is_whole(y) & ~is_whole(y * like(0.5));
        return select(lt(x, like(0)) & lt(like(-infinity), x) & ~is_whole(y), like(not_a_number),
                      select(is_odd, apply(Op::CopySign, {size, x}), size));
    }

private:
    Expr like(double value) const { return number(type_, value); }
    Expr bits_of(Expr x) const { return apply(Op::Bitcast, {x}, bits_); }
    Expr float_of(Expr bits) const { return apply(Op::Bitcast, {bits}, type_); }
    // Of an exponent with its bias.
    Expr power_of_two(Expr exponent) const {
        return float_of(apply(Op::Shl, {exponent, integer(bits_, format_.fraction)}));
    }

    Expr clamped(Expr x) const {
        x = select(lt(x, like(format_.lowest)), like(format_.lowest), x);
        return select(lt(like(format_.highest), x), like(format_.highest), x);
    }

    // Adding this rounds to an integer, and leaves n plus twice the bias in the low bits.
    Expr shift() const { return like(std::ldexp(1.5, format_.fraction) + (2 * format_.bias)); }
    Expr shifted(Expr x) const { return fused(x, like(std::numbers::log2e), shift()); }
    Expr turns(Expr x) const { return shifted(x) - shift(); }

    // Times 2^n for the n of x. That may be out of range itself, so it is applied in two halves.
    Expr scaled(Expr value, Expr x) const {
        const Expr both = bits_of(shifted(x));
        const Expr half = apply(Op::Shr, {both, integer(bits_, 1)});
        return value * power_of_two(half) * power_of_two(both - half);
    }

    // Terms are taken in pairs, which halves the chain of dependent operations.
    Expr polynomial(Expr x, int terms, const std::function<double(int)>& coefficient) const {
        Expr sum;
        for (int k = (terms - 1) / 2 * 2; k >= 0; k -= 2) {
            const Expr pair = k + 1 < terms ? fused(x, like(coefficient(k + 1)), like(coefficient(k)))
                                            : like(coefficient(k));
            sum = sum ? fused(sum, x * x, pair) : pair;
        }
        return sum;
    }

    // (exp(r) - 1 - r) / r^2
    Expr exp_series(Expr r) const {
        return polynomial(r, format_.degree - 1, [](int k) { return 1 / std::tgamma(k + 3); });
    }

    // The sum of 2 z^(k - first) / (2k + 1) for k from first to last.
    Expr atanh_series(Expr z, int first, int last) const {
        return polynomial(z, last - first + 1, [=](int k) { return 2.0 / ((2 * (k + first)) + 1); });
    }

    // n and m - 1, for a positive number and an m between the square roots of 1/2 and 2.
    std::pair<Expr, Expr> take_apart(Expr x) const {
        const Expr is_subnormal = lt(x, like(std::ldexp(1, 1 - format_.bias)));
        const double unit = std::ldexp(1, format_.fraction);
        const Expr root = bits_of(like(std::numbers::sqrt2 / 2));
        const Expr moved = bits_of(select(is_subnormal, x * like(unit), x)) + (bits_of(like(1)) - root);
        const Expr exponent = apply(Op::Shr, {moved, integer(bits_, format_.fraction)});
        const Expr offset =
            select(is_subnormal, like(unit + format_.bias + format_.fraction), like(unit + format_.bias));
        const Expr m = float_of((moved & integer(bits_, static_cast<int64_t>(unit) - 1)) + root);
        return {float_of(exponent | bits_of(like(unit))) - offset, m - like(1)};
    }

    Expr at_limits(Expr x, Expr logarithm) const {
        return select(eq(x, like(0)), like(-infinity), select(lt(x, like(infinity)), logarithm, x));
    }

    // The first two terms of the series are carried in pairs.
    Pair precise_log(Expr x) const {
        const auto [n, f] = take_apart(x);
        const Pair divisor = exact_sum(like(2), f);
        const Expr inverse = like(1) / divisor.high;
        const Expr s = f * inverse;
        const Expr s_low = fused(-s, divisor.low, fused(-s, divisor.high, f)) * inverse;
        const Pair z = exact_product(s, s);
        const Pair cube = exact_product(z.high, s);
        const double thirds = number(type_.scalar, 2.0 / 3)->constant.real;
        const Pair second = exact_product(cube.high, like(thirds));
        const Expr rest =
            fused(z.high, atanh_series(z.high, 2, format_.power_terms), like(std::fma(-3, thirds, 2) / 3));
        const Expr slope = fused(fused(z.high, like(2), like(2)), z.high, like(2));
        const Expr small = fused(s_low, slope, fused(fused(z.low, s, cube.low), like(thirds), second.low));
        const Pair series = exact_sum(s + s, second.high);
        const Pair whole = exact_product(n, like(format_.ln2_high));
        const Pair total = exact_sum(whole.high, series.high);
        const Expr errors = (total.low + series.low) + (fused(n, like(format_.ln2_low), whole.low) + small);
        return exact_sum(total.high, fused(cube.high, rest, errors));
    }

    // exp(x + error), of which nearly all the error is that of the last addition.
    Expr precise_exp(Expr x, Expr error) const {
        const Expr n = turns(x);
        const Expr r = fused(n, like(-format_.ln2_high), x);
        const Expr r_low = fused(n, like(-format_.ln2_low), error);
        const Pair linear = exact_sum(like(1), r);
        const Expr curve = exp_series(r) * (r * r);
        return scaled(linear.high + (fused(r_low, linear.high + curve, linear.low) + curve), x);
    }

    Type type_;
    const Format& format_;
    Type bits_;
};

}  // namespace

bool is_written_out(Op op, Scalar type) {
    return (op == Op::Exp || op == Op::Log || op == Op::Pow || op == Op::Tanh) &&
           (type == Scalar::F32 || type == Scalar::F64);
}

Expr written_out(Op op, const Exprs& x) {
    const Functions functions(x[0].type());
    if (op == Op::Pow) return functions.pow(x[0], x[1]);
    if (op == Op::Log) return functions.log(x[0]);
    return op == Op::Tanh ? functions.tanh(x[0]) : functions.exp(x[0]);
}

}  // namespace thalweg::cpu
