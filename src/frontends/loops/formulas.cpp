#include "frontends/loops/formulas.h"

#include <array>
#include <limits>

namespace thalweg::c {
namespace {

Expr shifted(Op op, Expr bits, int count) {
    return apply(op, {bits, integer(bits.type(), count)});
}

Expr in_each_byte(Expr bits, uint8_t byte) {
    return integer(bits.type(), static_cast<int64_t>(uint64_t{0x0101010101010101} * byte));
}

int width_of(Expr bits) {
    return 8 * size_of(bits.scalar());
}

Expr is_nan(Expr x) {
    return ne(x, x);
}

Expr is_infinite(Expr x) {
    return eq(apply(Op::Abs, {x}), number(x.type(), std::numeric_limits<double>::infinity()));
}

Expr with_sign_of(Expr size, Expr x) {
    return apply(Op::CopySign, {size, x});
}

}  // namespace

// LLVM knows this form, and gives it back its instruction.
Expr count_ones(Expr bits) {
    const Expr pairs = bits - (shifted(Op::Shr, bits, 1) & in_each_byte(bits, 0x55));
    const Expr fours =
        (pairs & in_each_byte(bits, 0x33)) + (shifted(Op::Shr, pairs, 2) & in_each_byte(bits, 0x33));
    const Expr bytes = (shifted(Op::Shr, fours, 4) + fours) & in_each_byte(bits, 0x0f);
    return shifted(Op::Shr, bytes * in_each_byte(bits, 1), width_of(bits) - 8);
}

Expr count_leading_zeros(Expr bits) {
    for (int count = 1; count < width_of(bits); count *= 2) bits = bits | shifted(Op::Shr, bits, count);
    return count_ones(~bits);
}

Expr count_trailing_zeros(Expr bits) {
    return count_ones(~bits & (bits - integer(bits.type(), 1)));
}

Expr swap_bytes(Expr bits) {
    Expr swapped = integer(bits.type(), 0);
    for (int from = 0; from < width_of(bits); from += 8) {
        const Expr byte = shifted(Op::Shr, bits, from) & integer(bits.type(), 0xff);
        swapped = swapped | shifted(Op::Shl, byte, width_of(bits) - 8 - from);
    }
    return swapped;
}

Expr round_half_away(Expr x) {
    const Expr whole = apply(Op::Trunc, {x});
    const Expr is_far = le(number(x.type(), 0.5), apply(Op::Abs, {x - whole}));
    return select(is_far, whole + with_sign_of(number(x.type(), 1), x), whole);
}

Expr careful_complex_product(Expr a, Expr b, Expr c, Expr d) {
    const Expr real = a * c - b * d;
    const Expr imaginary = a * d + b * c;
    const Expr overflows = is_infinite(a * c) | is_infinite(b * d) | is_infinite(a * d) | is_infinite(b * c);
    const std::array is_huge{is_infinite(a) | is_infinite(b), is_infinite(c) | is_infinite(d)};
    // An infinite factor becomes its direction, and any other NaN a zero.
    const auto boxed = [&](Expr part, size_t factor) {
        const Expr direction = with_sign_of(cast(part.scalar(), is_infinite(part)), part);
        return select(is_huge[factor], direction,
                      select(is_nan(part), with_sign_of(number(part.type(), 0), part), part));
    };
    const std::array x{boxed(a, 0), boxed(b, 0), boxed(c, 1), boxed(d, 1)};
    const Expr infinity = number(a.type(), std::numeric_limits<double>::infinity());
    const Expr again = is_nan(real) & is_nan(imaginary) & (is_huge[0] | is_huge[1] | overflows);
    return apply(Op::Complex, {select(again, infinity * (x[0] * x[2] - x[1] * x[3]), real),
                               select(again, infinity * (x[0] * x[3] + x[1] * x[2]), imaginary)});
}

}  // namespace thalweg::c
