#include "array/ufunc_formulas.h"

#include <cmath>
#include <limits>
#include <numbers>

#include "array/formulas.h"
#include "ir/complex.h"

namespace thalweg::array::formulas {
namespace {

constexpr double infinity = std::numeric_limits<double>::infinity();
constexpr double not_a_number = std::numeric_limits<double>::quiet_NaN();

Expr abs(Expr x) {
    return apply(Op::Abs, {x});
}

Expr shift(Op op, Expr x, int count) {
    return apply(op, {x, integer(x.type(), count)});
}

Scalar unsigned_like(Scalar type) {
    if (size_of(type) < 4) return size_of(type) == 1 ? Scalar::U8 : Scalar::U16;
    return size_of(type) == 4 ? Scalar::U32 : Scalar::U64;
}

Expr bits_of(Expr x) {
    return apply(Op::Bitcast, {x}, unsigned_like(x.scalar()));
}

Expr computable(Expr x) {
    return is_half(x.scalar()) ? cast(Scalar::F32, x) : x;
}

// For an exponent whose power is a normal f64.
Expr power_of_two(Expr exponent) {
    return apply(Op::Bitcast, {shift(Op::Shl, exponent + 1023, 52)}, Scalar::F64);
}

// A float's fields, once a subnormal one has been scaled up.
struct Fields {
    int fraction_bits;
    int bias;
    Expr is_ordinary;
    Expr lift;
    Expr bits;

    explicit Fields(Expr x)
        : fraction_bits(x.scalar() == Scalar::F32 ? 23 : 52), bias(x.scalar() == Scalar::F32 ? 127 : 1023) {
        constexpr int places = 64;
        const Expr is_subnormal = lt(abs(x), like(x, std::ldexp(1, 1 - bias)));
        is_ordinary = is_finite(x) & cast(Scalar::Bool, x);
        lift = select(is_subnormal, integer(Scalar::I32, places), integer(Scalar::I32, 0));
        bits = bits_of(abs(select(is_subnormal, x * like(x, std::ldexp(1, places)), x)));
    }
};

// exp(-x) I0(x), which is the mean of exp(-2x sin^2 t) over a period. The trapezoid rule is exact to
// rounding for that with a few times sqrt(x) points.
long double damped_i0(long double x) {
    const int points = 32 + static_cast<int>(10 * std::sqrt(x));
    long double sum = 0;
    for (int i = 0; i < points; i++) {
        const long double sine = std::sin(std::numbers::pi_v<long double> * i / points);
        sum += std::exp(-2 * x * sine * sine);
    }
    return sum / points;
}

// The first Chebyshev coefficients of a function on [-1, 1].
std::vector<double> chebyshev_series(int terms, long double (*function)(long double)) {
    constexpr int nodes = 48;
    std::vector<long double> sums(terms);
    for (int node = 0; node < nodes; node++) {
        const long double angle = std::numbers::pi_v<long double> * (node + 0.5L) / nodes;
        const long double value = function(std::cos(angle)) * 2 / nodes;
        for (int k = 0; k < terms; k++) sums[k] += value * std::cos(k * angle);
    }
    return {sums.begin(), sums.end()};
}

}  // namespace

Expr next_after(Expr x, Expr toward) {
    const Expr from = computable(x);
    const Expr to = computable(toward);
    const Expr one = integer(unsigned_like(x.scalar()), 1);
    const Expr sign = shift(Op::Shl, one, (8 * size_of(x.scalar())) - 1);
    const Expr grows = eq(lt(from, to), lt(like(from, 0), from));
    const Expr bits = select(eq(from, like(from, 0)), (bits_of(toward) & sign) | one,
                             select(grows, bits_of(x) + one, bits_of(x) - one));
    const Expr moved =
        select(eq(from, to), is_half(x.scalar()) ? x : toward, apply(Op::Bitcast, {bits}, x.type()));
    return select(is_nan(from), x, select(is_nan(to), toward, moved));
}

// The step is away from zero, except that NumPy's float16 always steps up.
Expr spacing(Expr x) {
    const Expr value = computable(x);
    const Expr toward = is_half(x.scalar())
                            ? like(x, infinity)
                            : select(lt(x, like(x, 0)), like(x, -infinity), like(x, infinity));
    const Expr step = computable(next_after(x, toward)) - value;
    return cast(x.scalar(), select(is_finite(value), step, like(value, not_a_number)));
}

Expr scale(Expr x, Expr exponent) {
    if (x.scalar() == Scalar::F32)
        return cast(Scalar::F32, cast(Scalar::F64, x) * power_of_two(max(min(exponent, 400), -400)));
    // A step down is at least 53 places short of the last, so only one of the products can round.
    for (int round = 0; round < 2; round++) {
        const Expr step = select(lt(1023, exponent), 1023, select(lt(exponent, -1022), -969, 0));
        x = x * power_of_two(step);
        exponent = exponent - step;
    }
    return x * power_of_two(max(min(exponent, 1023), -1022));
}

Expr binary_fraction(Expr x) {
    const Fields fields(x);
    const Expr fraction = fields.bits & integer(fields.bits.type(), (int64_t{1} << fields.fraction_bits) - 1);
    const Expr size = apply(Op::Bitcast, {fraction | bits_of(like(x, 0.5))}, x.type());
    return select(fields.is_ordinary, apply(Op::CopySign, {size, x}), x);
}

Expr binary_exponent(Expr x) {
    const Fields fields(x);
    const Expr field = cast(Scalar::I32, shift(Op::Shr, fields.bits, fields.fraction_bits));
    return select(fields.is_ordinary, field - like(field, fields.bias - 1) - fields.lift, like(field, 0));
}

Expr fractional_part(Expr x) {
    return apply(Op::CopySign, {select(is_infinite(x), like(x, 0), x - apply(Op::Trunc, {x})), x});
}

// Neighbouring fields are added, and so double in width, until one is left.
Expr count_bits(Expr x) {
    const Scalar type = unsigned_like(x.scalar());
    const auto every_byte = [&](uint64_t byte) {
        return integer(type, static_cast<int64_t>(byte * 0x0101010101010101));
    };
    Expr sums = cast(type, abs(x));
    sums = sums - (shift(Op::Shr, sums, 1) & every_byte(0x55));
    sums = (sums & every_byte(0x33)) + (shift(Op::Shr, sums, 2) & every_byte(0x33));
    sums = (sums + shift(Op::Shr, sums, 4)) & every_byte(0x0f);
    for (int width = 8; width < 8 * size_of(type); width *= 2) sums = sums + shift(Op::Shr, sums, width);
    return cast(Scalar::U8, sums);
}

Expr log2_add_exp2(Expr a, Expr b) {
    const Expr share = apply(Op::Log1p, {apply(Op::Exp2, {-abs(a - b)})});
    return select(eq(a, b), a + like(a, 1), max(a, b) + like(a, std::numbers::log2e) * share);
}

Expr direction(Expr x) {
    if (!is_complex(x.scalar())) return sign(x);
    const Expr length = apply(Op::Hypot, {real(x), imag(x)});
    const auto part = [&](Expr own, Expr other) {
        const Expr if_unbounded = select(is_infinite(own), sign(own), like(own, 0));
        const Expr ordinary = select(eq(length, like(length, 0)), like(own, 0), own / length);
        // A length that merely overflowed counts as an infinite imaginary part.
        const Expr if_long =
            own == real(x) ? if_unbounded : select(is_infinite(other), like(own, 0), sign(own));
        return select(is_infinite(own) & is_infinite(other), like(own, not_a_number),
                      select(is_infinite(length), if_long, ordinary));
    };
    return make_complex(part(real(x), imag(x)), part(imag(x), real(x)));
}

Expr elementary(Op op, Expr x) {
    if (!is_complex(x.scalar())) return apply(op, {x});
    const auto times = [](Expr z, double factor) {
        return make_complex(real(z) * like(real(z), factor), imag(z) * like(real(z), factor));
    };
    if (op == Op::Exp2) return exponential(times(x, std::numbers::ln2));
    if (op == Op::Log2) return times(apply(Op::Log, {x}), std::numbers::log2e);
    const Expr a = real(x);
    const Expr b = imag(x);
    if (op == Op::Log1p) {
        return make_complex(apply(Op::Log, {apply(Op::Hypot, {a + like(a, 1), b})}),
                            apply(Op::Atan2, {b, a + like(a, 1)}));
    }
    const Expr sine = apply(Op::Sin, {b / like(b, 2)});
    return make_complex(apply(Op::Expm1, {a}) * apply(Op::Cos, {b}) - like(a, 2) * sine * sine,
                        apply(Op::Exp, {a}) * apply(Op::Sin, {b}));
}

// One Chebyshev series serves up to 8, and another, in 1 / x, beyond.
Expr bessel_i0(Expr x) {
    constexpr int terms = 30;
    static const auto near = chebyshev_series(terms, [](long double t) { return damped_i0(4 * (t + 1)); });
    static const auto far = chebyshev_series(
        terms, [](long double t) { return damped_i0(16 / (t + 1)) * std::sqrt(16 / (t + 1)); });
    x = abs(x);
    const Expr is_near = le(x, like(x, 8));
    const Expr twice = select(is_near, x / like(x, 2), like(x, 32) / x) - like(x, 2);
    std::array<Expr, 3> sums{like(x, 0), like(x, 0), like(x, 0)};
    for (int k = terms; k-- > 0;) {
        sums = {twice * sums[0] - sums[1] + select(is_near, like(x, near[k]), like(x, far[k])), sums[0],
                sums[1]};
    }
    const Expr grown = apply(Op::Exp, {x}) * (like(x, 0.5) * (sums[0] - sums[2]));
    return select(is_near, grown, grown / apply(Op::Sqrt, {x}));
}

Expr common_divisor(Builder& b, Expr x, Expr y) {
    const Exprs pair{b.declare_register(x.type(), "a"), b.declare_register(x.type(), "b")};
    b.emit(Tasklet{pair, {abs(y), abs(x)}});
    b.emit(While{ne(pair[1], like(x, 0)),
                 b.collect([&] { b.emit(Tasklet{pair, {pair[1], pair[0] % pair[1]}}); })});
    return b.let(abs(pair[0]), "divisor");
}

Expr common_multiple(Builder& b, Expr x, Expr y) {
    return abs(x / common_divisor(b, x, y)) * abs(y);
}

}  // namespace thalweg::array::formulas
