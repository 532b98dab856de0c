#include "ir/op.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <complex>
#include <functional>

#include "runtime/arithmetic.h"

namespace thalweg {
namespace {

using Operands = const Constant*;
using Wide = __int128;

constexpr unsigned bits = Domain::bools | Domain::integers;
constexpr unsigned integers = Domain::integers;
constexpr unsigned floats = Domain::floats;
constexpr unsigned reals = integers | floats;
constexpr unsigned inexact = floats | Domain::complexes;
constexpr unsigned anything = bits | inexact | Domain::halves;

Wide wide(const Constant& value) {
    return value.type == Scalar::U64 ? Wide{static_cast<uint64_t>(value.integer)} : Wide{value.integer};
}

Constant wrap(Scalar type, Wide value) {
    return Constant::of_integer(type, static_cast<int64_t>(value));
}

// One f32 operation done in f64 and rounded again is still correctly rounded for + - * / sqrt.
template <class F>
Constant arithmetic(Operands x, Scalar type) {
    if (is_float(type)) return Constant::of_real(type, F{}(x[0].real, x[1].real));
    return wrap(type, F{}(static_cast<uint64_t>(x[0].integer), static_cast<uint64_t>(x[1].integer)));
}

template <class F>
Constant bitwise(Operands x, Scalar type) {
    return wrap(type, F{}(x[0].integer, x[1].integer));
}

template <class F>
Constant compare(Operands x, Scalar type) {
    return wrap(type, is_float(x[0].type) ? F{}(x[0].real, x[1].real) : F{}(wide(x[0]), wide(x[1])));
}

template <class F>
Constant extreme(Operands x, Scalar /*type*/) {
    return compare<F>(x, Scalar::Bool).integer != 0 || std::isnan(x[0].real) ? x[0] : x[1];
}

template <class F>
Constant overflows(Operands x, Scalar type) {
    const Wide exact = F{}(wide(x[0]), wide(x[1]));
    return wrap(type, exact != static_cast<int64_t>(exact));
}

Constant negate(Operands x, Scalar type) {
    return is_float(type) ? Constant::of_real(type, -x[0].real) : wrap(type, -wide(x[0]));
}

Constant absolute(Operands x, Scalar type) {
    if (is_float(type)) return Constant::of_real(type, std::fabs(x[0].real));
    return wide(x[0]) < 0 ? negate(x, type) : x[0];
}

Constant quotient(Operands x, Scalar type) {
    return wrap(type, x[1].integer == 0 ? 0 : wide(x[0]) / wide(x[1]));
}

Constant remainder(Operands x, Scalar type) {
    if (is_float(type)) return Constant::of_real(type, std::fmod(x[0].real, x[1].real));
    return wrap(type, x[1].integer == 0 ? 0 : wide(x[0]) % wide(x[1]));
}

bool truncation_rounds_up(Operands x, Scalar type) {
    return remainder(x, type).integer != 0 && (wide(x[0]) < 0) != (wide(x[1]) < 0);
}

Constant floor_divide(Operands x, Scalar type) {
    return wrap(type, wide(quotient(x, type)) - (truncation_rounds_up(x, type) ? 1 : 0));
}

Constant modulo(Operands x, Scalar type) {
    return wrap(type, wide(remainder(x, type)) + (truncation_rounds_up(x, type) ? wide(x[1]) : 0));
}

Constant ratio(Operands x, Scalar type) {
    return Constant::of_real(type, thalweg_ratio(x[0].integer, x[1].integer));
}

Constant fused_multiply_add(Operands x, Scalar type) {
    const auto narrow = [&](int i) { return static_cast<float>(x[i].real); };
    if (type == Scalar::F32) return Constant::of_real(type, std::fma(narrow(0), narrow(1), narrow(2)));
    return Constant::of_real(type, std::fma(x[0].real, x[1].real, x[2].real));
}

Constant invert(Operands x, Scalar type) {
    return wrap(type, type == Scalar::Bool ? 1 - x[0].integer : ~x[0].integer);
}

int shift_count(const Constant& count) {
    return wide(count) < 0 || wide(count) > 64 ? 64 : static_cast<int>(count.integer);
}

Constant shift_left(Operands x, Scalar type) {
    return wrap(type, wide(x[0]) << shift_count(x[1]));
}

Constant shift_right(Operands x, Scalar type) {
    return wrap(type, wide(x[0]) >> shift_count(x[1]));
}

Constant choose(Operands x, Scalar /*type*/) {
    return x[0].integer != 0 ? x[1] : x[2];
}

Constant cast(Operands x, Scalar type) {
    return convert(x[0], type);
}

Constant to_i32(Operands x, Scalar type) {
    return wrap(type, static_cast<int32_t>(std::fabs(x[0].real) < 0x1p31 ? x[0].real : -0x1p31));
}

Constant reinterpret(Operands x, Scalar type) {
    uint64_t memory = 0;
    x[0].write(&memory);
    return Constant::read(type, &memory);
}

Constant join_parts(Operands x, Scalar type) {
    return Constant::of_complex(type, x[0].real, x[1].real);
}

Constant imaginary_part(Operands x, Scalar type) {
    return Constant::of_real(type, x[0].imag);
}

template <class T>
T unpack(const Constant& value) {
    if constexpr (std::is_floating_point_v<T>) {
        return static_cast<T>(value.real);
    } else {
        return T(std::complex<double>(value.real, value.imag));
    }
}

// Calls an overloaded library function at the precision of `type`.
template <int arity, unsigned domain, class F>
Constant call(F function, Operands x, Scalar type) {
    const auto at = [&]<class T>(T /*precision*/) {
        if constexpr (arity == 1) {
            return std::complex<double>(function(unpack<T>(x[0])));
        } else {
            return std::complex<double>(function(unpack<T>(x[0]), unpack<T>(x[1])));
        }
    };
    if constexpr ((domain & Domain::complexes) != 0) {
        if (is_complex(type)) {
            const auto value = type == Scalar::C64 ? at(std::complex<float>{}) : at(std::complex<double>{});
            return Constant::of_complex(type, value.real(), value.imag());
        }
    }
    return Constant::of_real(type, (type == Scalar::F32 ? at(0.0F) : at(0.0)).real());
}

Constant power(Operands x, Scalar type) {
    if (!is_integer(type)) return call<2, inexact>([](auto a, auto b) { return std::pow(a, b); }, x, type);
    return wrap(type, wide(x[1]) < 0 ? 0 : thalweg_power(x[0].integer, x[1].integer));
}

#define LIBM(op, name, arity, domain, cost, elementary)                                             \
    OpInfo {                                                                                        \
        Op::op, #name, arity, domain, Yields::Same, cost, elementary, [](Operands x, Scalar type) { \
            return call<arity, domain>([](auto... a) { return std::name(a...); }, x, type);         \
        }                                                                                           \
    }

const std::array<OpInfo, op_count> table{{
    {Op::Add, "add", 2, reals, Yields::Same, 1, false, arithmetic<std::plus<>>},
    {Op::Sub, "sub", 2, reals, Yields::Same, 1, false, arithmetic<std::minus<>>},
    {Op::Mul, "mul", 2, reals, Yields::Same, 1, false, arithmetic<std::multiplies<>>},
    {Op::Neg, "neg", 1, reals, Yields::Same, 1, false, negate},
    {Op::Abs, "abs", 1, reals, Yields::Same, 1, false, absolute},
    {Op::Div, "div", 2, floats, Yields::Same, 8, false, arithmetic<std::divides<>>},
    {Op::FloorDiv, "floordiv", 2, integers, Yields::Same, 12, false, floor_divide},
    {Op::Mod, "mod", 2, integers, Yields::Same, 12, false, modulo},
    {Op::Quot, "quot", 2, integers, Yields::Same, 10, false, quotient},
    {Op::Rem, "rem", 2, reals, Yields::Same, 20, false, remainder},
    {Op::Ratio, "ratio", 2, integers, Yields::F64, 10, false, ratio},
    {Op::Min, "min", 2, reals, Yields::Same, 1, false, extreme<std::less<>>},
    {Op::Max, "max", 2, reals, Yields::Same, 1, false, extreme<std::greater<>>},
    {Op::Fma, "fma", 3, floats, Yields::Same, 1, false, fused_multiply_add},
    {Op::And, "and", 2, bits, Yields::Same, 1, false, bitwise<std::bit_and<>>},
    {Op::Or, "or", 2, bits, Yields::Same, 1, false, bitwise<std::bit_or<>>},
    {Op::Xor, "xor", 2, bits, Yields::Same, 1, false, bitwise<std::bit_xor<>>},
    {Op::Not, "not", 1, bits, Yields::Same, 1, false, invert},
    {Op::Shl, "shl", 2, integers, Yields::Same, 1, false, shift_left},
    {Op::Shr, "shr", 2, integers, Yields::Same, 1, false, shift_right},
    {Op::Eq, "eq", 2, bits | floats, Yields::Bool, 1, false, compare<std::equal_to<>>},
    {Op::Ne, "ne", 2, bits | floats, Yields::Bool, 1, false, compare<std::not_equal_to<>>},
    {Op::Lt, "lt", 2, reals, Yields::Bool, 1, false, compare<std::less<>>},
    {Op::Le, "le", 2, reals, Yields::Bool, 1, false, compare<std::less_equal<>>},
    {Op::AddOverflows, "add_overflows", 2, integers, Yields::Bool, 1, false, overflows<std::plus<>>},
    {Op::SubOverflows, "sub_overflows", 2, integers, Yields::Bool, 1, false, overflows<std::minus<>>},
    {Op::MulOverflows, "mul_overflows", 2, integers, Yields::Bool, 2, false, overflows<std::multiplies<>>},
    {Op::Select, "select", 3, anything, Yields::Selected, 1, false, choose},
    {Op::Cast, "cast", 1, anything, Yields::Given, 1, false, cast},
    {Op::ToI32, "to_i32", 1, floats, Yields::I32, 1, false, to_i32},
    {Op::Bitcast, "bitcast", 1, reals | Domain::halves, Yields::Given, 0, false, reinterpret},
    {Op::Complex, "complex", 2, floats, Yields::Complex, 0, false, join_parts},
    {Op::Real, "real", 1, Domain::complexes, Yields::Part, 0, false, cast},
    {Op::Imag, "imag", 1, Domain::complexes, Yields::Part, 0, false, imaginary_part},
    LIBM(Sqrt, sqrt, 1, inexact, 10, false),
    LIBM(Floor, floor, 1, floats, 1, false),
    LIBM(Ceil, ceil, 1, floats, 1, false),
    LIBM(Trunc, trunc, 1, floats, 1, false),
    LIBM(Rint, rint, 1, floats, 1, false),
    LIBM(CopySign, copysign, 2, floats, 1, false),
    LIBM(NextAfter, nextafter, 2, floats, 20, false),
    {Op::Pow, "pow", 2, integers | inexact, Yields::Same, 60, true, power},
    LIBM(Exp, exp, 1, inexact, 20, true),
    LIBM(Exp2, exp2, 1, floats, 20, true),
    LIBM(Expm1, expm1, 1, floats, 25, true),
    LIBM(Log, log, 1, inexact, 20, true),
    LIBM(Log2, log2, 1, floats, 20, true),
    LIBM(Log10, log10, 1, inexact, 20, true),
    LIBM(Log1p, log1p, 1, floats, 25, true),
    LIBM(Cbrt, cbrt, 1, floats, 30, true),
    LIBM(Hypot, hypot, 2, floats, 25, true),
    LIBM(Sin, sin, 1, inexact, 25, true),
    LIBM(Cos, cos, 1, inexact, 25, true),
    LIBM(Tan, tan, 1, inexact, 40, true),
    LIBM(Asin, asin, 1, inexact, 35, true),
    LIBM(Acos, acos, 1, inexact, 35, true),
    LIBM(Atan, atan, 1, inexact, 30, true),
    LIBM(Atan2, atan2, 2, floats, 50, true),
    LIBM(Sinh, sinh, 1, inexact, 35, true),
    LIBM(Cosh, cosh, 1, inexact, 35, true),
    LIBM(Tanh, tanh, 1, inexact, 35, true),
    LIBM(Asinh, asinh, 1, inexact, 50, true),
    LIBM(Acosh, acosh, 1, inexact, 50, true),
    LIBM(Atanh, atanh, 1, inexact, 50, true),
    LIBM(Erf, erf, 1, floats, 30, true),
    LIBM(Erfc, erfc, 1, floats, 40, true),
    {Op::Broadcast, "broadcast", 1, anything, Yields::Given, 0, false, nullptr},
    {Op::Ramp, "ramp", 2, integers, Yields::Given, 1, false, nullptr},
    {Op::Extract, "extract", 2, anything, Yields::Lane, 1, false, nullptr},
    {Op::Slice, "slice", 2, anything, Yields::Given, 1, false, nullptr},
    {Op::Splice, "splice", 3, anything, Yields::Same, 1, false, nullptr},
    {Op::Zip, "zip", 3, anything, Yields::Same, 1, false, nullptr},
}};

#undef LIBM

bool suits_given(Op op, Type from, Type given) {
    switch (op) {
        case Op::Cast: return from.lanes == given.lanes;
        case Op::Bitcast:
            return from.lanes == given.lanes && size_of(from.scalar) == size_of(given.scalar) &&
                   (Domain::of(given.scalar) & info(op).domain) != 0;
        case Op::Slice: return from.scalar == given.scalar && given.lanes > 1 && given.lanes < from.lanes;
        default: return from == given.scalar && given.lanes > 1;
    }
}

bool operands_agree(Op op, std::span<const Type> operands) {
    if (op == Op::Select)
        return operands[0] == Type(Scalar::Bool, operands[1].lanes) && operands[1] == operands[2];
    if (op == Op::Extract || op == Op::Slice) return operands[0].lanes > 1 && operands[1] == Scalar::I64;
    if (op == Op::Splice || op == Op::Zip)
        return operands[0].lanes > 1 && operands[0] == operands[1] && operands[2] == Scalar::I64;
    const bool only_i64 =
        op == Op::Ratio || op == Op::Ramp || (op >= Op::AddOverflows && op <= Op::MulOverflows);
    if (only_i64 && operands[0].scalar != Scalar::I64) return false;
    return std::ranges::all_of(operands, [&](Type type) { return type == operands[0]; });
}

}  // namespace

unsigned Domain::of(Scalar type) {
    if (type == Scalar::Bool) return bools;
    if (is_integer(type)) return integers;
    if (is_half(type)) return halves;
    return is_float(type) ? floats : complexes;
}

const OpInfo& info(Op op) {
    return table[static_cast<size_t>(op)];
}

std::optional<Op> parse_op(std::string_view name) {
    const auto* row = std::ranges::find(table, name, &OpInfo::name);
    return row == table.end() ? std::nullopt : std::optional(row->op);
}

int64_t source_lane(Op op, int lanes, int64_t constant, int lane) {
    if (op == Op::Splice) return constant + lane;
    const int64_t group = constant < 0 ? -constant : constant;
    const int64_t even = (lane & group) == 0 ? lane : lanes + lane - group;
    return constant < 0 ? even + group : even;
}

std::optional<Type> result_type(Op op, std::span<const Type> operands, Type given) {
    const OpInfo& row = info(op);
    if (std::ssize(operands) != row.arity || !operands_agree(op, operands)) return std::nullopt;
    const Type first = operands[0];
    if ((Domain::of(first.scalar) & row.domain) == 0) return std::nullopt;
    switch (row.yields) {
        case Yields::Same: return first;
        case Yields::Bool: return Type(Scalar::Bool, first.lanes);
        case Yields::I32: return Type(Scalar::I32, first.lanes);
        case Yields::F64: return Type(Scalar::F64, first.lanes);
        case Yields::Complex:
            return Type(first.scalar == Scalar::F32 ? Scalar::C64 : Scalar::C128, first.lanes);
        case Yields::Part: return Type(real_part(first.scalar), first.lanes);
        case Yields::Selected: return operands[1];
        case Yields::Lane: return Type(first.scalar);
        case Yields::Given: break;
    }
    return suits_given(op, first, given) ? std::optional(given) : std::nullopt;
}

}  // namespace thalweg
