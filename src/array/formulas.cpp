#include "array/formulas.h"

#include <cmath>
#include <limits>
#include <numbers>

#include "ir/complex.h"

namespace thalweg::array::formulas {
namespace {

constexpr double infinity = std::numeric_limits<double>::infinity();

Expr abs(Expr x) {
    return apply(Op::Abs, {x});
}

Expr is_zero(Expr x) {
    return ~cast(Scalar::Bool, x);
}

Expr on_bools(Op op, Expr a, Expr b) {
    switch (op) {
        case Op::Add:
        case Op::Max: return a | b;
        case Op::Min: return a & b;
        case Op::Lt: return ~a & b;
        case Op::Le: return ~a | b;
        default: return apply(op, {a, b});
    }
}

Expr on_complex(Op op, Expr a, Expr b) {
    switch (op) {
        case Op::Eq: return eq(real(a), real(b)) & eq(imag(a), imag(b));
        case Op::Ne: return ~on_complex(Op::Eq, a, b);
        case Op::Lt:
        case Op::Le:
            return (lt(real(a), real(b)) & ~is_nan(imag(a)) & ~is_nan(imag(b))) |
                   (eq(real(a), real(b)) & apply(op, {imag(a), imag(b)}));
        case Op::Min: return select(is_nan(a) | on_complex(Op::Le, a, b), a, b);
        case Op::Max: return select(is_nan(a) | on_complex(Op::Le, b, a), a, b);
        default: return partwise(op, a, b);
    }
}

// Whether fmod's result has the wrong sign for floor division.
Expr needs_correction(Expr rest, Expr divisor) {
    return cast(Scalar::Bool, rest) & ne(lt(divisor, like(rest, 0)), lt(rest, like(rest, 0)));
}

// The constant's value, if it is a real whole number of modest size.
std::optional<int> small_integer(Expr x) {
    if (!x.is(ExprKind::Constant)) return std::nullopt;
    const Constant value = convert(x->constant, Scalar::C128);
    if (value.imag != 0 || value.real != std::trunc(value.real) || std::fabs(value.real) >= 100)
        return std::nullopt;
    return static_cast<int>(value.real);
}

Expr repeated_product(Expr base, int count) {
    Expr result;
    for (; count > 0; count /= 2, base = multiply(base, base, false)) {
        if (count % 2 == 1) result = result ? multiply(result, base, false) : base;
    }
    return result ? result : like(base, 1);
}

// Whole exponents under 100 are multiplied out, so that 1j ** 2 is exactly -1.
Expr complex_power(Expr base, Expr exponent) {
    const Expr one = like(base, 1);
    const Expr whole = real(exponent);
    Expr result;
    if (const auto count = small_integer(exponent)) {
        result = repeated_product(base, std::abs(*count));
        if (*count < 0) result = divide(one, result);
    } else {
        const Expr is_small =
            is_zero(imag(exponent)) & eq(whole, apply(Op::Trunc, {whole})) & lt(abs(whole), like(whole, 100));
        const Expr bits = cast(Scalar::I64, select(is_small, abs(whole), like(whole, 0)));
        Expr square = base;
        result = one;
        for (int bit = 1; bit < 100; bit *= 2, square = complex_product(square, square)) {
            const Expr next = select(eq(bits & (bit - 1), 0), square, complex_product(result, square));
            result = select(eq(bits & bit, 0), result, next);
        }
        result = select(lt(whole, like(whole, 0)), divide(one, result), result);
        result = select(is_small, result, apply(Op::Pow, {base, exponent}));
    }
    const Expr nan = like(whole, std::numeric_limits<double>::quiet_NaN());
    const Expr of_zero = select(lt(like(whole, 0), whole), like(base, 0), make_complex(nan, nan));
    return select(is_zero(exponent), one, select(is_zero(base), of_zero, result));
}

}  // namespace

Expr like(Expr model, double value) {
    return number(model.type(), value);
}

Expr is_nan(Expr x) {
    if (is_complex(x.scalar())) return is_nan(real(x)) | is_nan(imag(x));
    return is_float(x.scalar()) ? ne(x, x) : boolean(false);
}

Expr is_infinite(Expr x) {
    if (is_complex(x.scalar())) return is_infinite(real(x)) | is_infinite(imag(x));
    return is_float(x.scalar()) ? eq(abs(x), like(x, infinity)) : boolean(false);
}

Expr is_finite(Expr x) {
    if (is_complex(x.scalar())) return is_finite(real(x)) & is_finite(imag(x));
    return is_float(x.scalar()) ? lt(abs(x), like(x, infinity)) : boolean(true);
}

Expr sign_bit(Expr x) {
    return lt(apply(Op::CopySign, {like(x, 1), x}), like(x, 0));
}

Expr extended(Op op, const Exprs& x) {
    if (is_complex(x[0].scalar())) {
        return op == Op::Neg ? make_complex(-real(x[0]), -imag(x[0])) : on_complex(op, x[0], x[1]);
    }
    return x[0].scalar() == Scalar::Bool ? on_bools(op, x[0], x[1]) : apply(op, x);
}

Expr multiply(Expr a, Expr b, bool fused) {
    if (a.scalar() == Scalar::Bool) return a & b;
    if (!is_complex(a.scalar())) return a * b;
    if (!fused) return complex_product(a, b);
    return make_complex(apply(Op::Fma, {real(a), real(b), -(imag(a) * imag(b))}),
                        apply(Op::Fma, {real(a), imag(b), imag(a) * real(b)}));
}

Expr absolute(Expr x, bool fused) {
    if (!is_complex(x.scalar())) return x.scalar() == Scalar::Bool ? x : abs(x);
    return fused ? scaled_magnitude(real(x), imag(x)) : apply(Op::Hypot, {real(x), imag(x)});
}

// Smith's method: divide through by the divisor's larger part, so that nothing overflows early.
Expr divide(Expr a, Expr b, bool by_reciprocal) {
    if (!is_complex(a.scalar())) return a / b;
    const Expr is_flat = le(abs(imag(b)), abs(real(b)));
    const Expr larger = select(is_flat, real(b), imag(b));
    const Expr smaller = select(is_flat, imag(b), real(b));
    const Expr ratio = smaller / larger;
    const Expr denominator = larger + smaller * ratio;
    const auto scaled = [&](Expr flat, Expr steep, Expr numerator) {
        const Expr top = select(is_flat, flat, steep);
        if (!by_reciprocal) return top / denominator;
        return select(is_zero(b), numerator / like(top, 0), top * (like(top, 1) / denominator));
    };
    return make_complex(scaled(real(a) + imag(a) * ratio, real(a) * ratio + imag(a), real(a)),
                        scaled(imag(a) - real(a) * ratio, imag(a) * ratio - real(a), imag(a)));
}

Expr reciprocal(Expr x) {
    return is_integer(x.scalar()) ? apply(Op::Quot, {like(x, 1), x}) : divide(like(x, 1), x, false);
}

Expr floor_divide(Expr a, Expr b) {
    if (is_integer(a.scalar())) return a / b;
    const Expr rest = apply(Op::Rem, {a, b});
    const Expr exact = (a - rest) / b;
    const Expr quotient = select(needs_correction(rest, b), exact - like(a, 1), exact);
    const Expr below = apply(Op::Floor, {quotient});
    const Expr nearest = select(lt(like(a, 0.5), quotient - below), below + like(a, 1), below);
    return select(is_zero(b), a / b,
                  select(is_zero(quotient), apply(Op::CopySign, {like(a, 0), a / b}), nearest));
}

Expr remainder(Expr a, Expr b) {
    if (is_integer(a.scalar())) return a % b;
    const Expr rest = apply(Op::Rem, {a, b});
    return select(is_zero(rest), apply(Op::CopySign, {like(a, 0), b}),
                  select(needs_correction(rest, b), rest + b, rest));
}

Expr power(Expr base, Expr exponent) {
    if (is_complex(base.scalar())) return complex_power(base, exponent);
    // Up to the fourth power, multiplying out stays within 2 ulp.
    const auto count = small_integer(exponent);
    if (count && *count >= 0 && (*count <= 4 || is_integer(base.scalar())))
        return repeated_product(base, *count);
    if (is_integer(base.scalar())) return apply(Op::Pow, {base, exponent});
    if (count == -1) return reciprocal(base);
    // So do these, which overflow and underflow only where the result does.
    const Expr root = select(is_infinite(base), like(base, infinity), abs(apply(Op::Sqrt, {base})));
    if (exponent == like(base, 0.5)) return root;
    if (exponent == like(base, -0.5)) return reciprocal(root);
    if (exponent == like(base, 1.5)) return abs(base) * root;
    if (exponent == like(base, -1.5)) return reciprocal(abs(base)) / root;
    if (count == -2) return reciprocal(base) / base;
    return apply(Op::Pow, {base, exponent});
}

Expr exponential(Expr x) {
    if (!is_complex(x.scalar())) return apply(Op::Exp, {x});
    const Expr angle = imag(x);
    // The length may overflow although both parts fit, so a large one is applied in two halves.
    const Expr is_large = lt(like(angle, x.scalar() == Scalar::C64 ? 88 : 709), real(x));
    const Expr factor = apply(Op::Exp, {select(is_large, real(x) * like(angle, 0.5), real(x))});
    const auto part = [&](Op op) {
        const Expr scaled = apply(op, {angle}) * factor * select(is_large, factor, like(angle, 1));
        const bool takes_infinity = op == Op::Cos;
        const Expr is_limit = takes_infinity ? is_infinite(real(x)) : eq(real(x), like(angle, -infinity));
        return select(is_limit & ~is_finite(angle), factor, scaled);
    };
    return make_complex(part(Op::Cos), select(is_zero(angle), angle, part(Op::Sin)));
}

Expr sign(Expr x) {
    const Expr zero = like(x, 0);
    const Expr negative = is_unsigned(x.scalar()) ? zero : like(x, -1);
    return select(lt(zero, x), like(x, 1), select(lt(x, zero), negative, select(is_nan(x), x, zero)));
}

Expr conjugate(Expr x) {
    return is_complex(x.scalar()) ? make_complex(real(x), -imag(x)) : x;
}

Expr log_add_exp(Expr a, Expr b) {
    const Expr general = max(a, b) + apply(Op::Log1p, {apply(Op::Exp, {-abs(a - b)})});
    return select(eq(a, b), a + like(a, std::numbers::ln2), general);
}

}  // namespace thalweg::array::formulas
