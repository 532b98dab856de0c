#include "array/number.h"

#include <algorithm>

#include "array/elementwise.h"

namespace thalweg::array {
namespace {

// The bytes of the smallest float that can stand in for the type.
int float_size(Scalar type) {
    if (type == Scalar::Bool) return 2;
    return is_integer(type) ? std::min(2 * size_of(type), 8) : size_of(real_part(type));
}

Scalar wider(Scalar a, Scalar b) {
    return size_of(a) >= size_of(b) ? a : b;
}

Scalar promote_integers(Scalar a, Scalar b) {
    if (is_signed(a) == is_signed(b)) return wider(a, b);
    switch (is_signed(a) ? b : a) {
        case Scalar::U8: return wider(Scalar::I16, is_signed(a) ? a : b);
        case Scalar::U16: return wider(Scalar::I32, is_signed(a) ? a : b);
        case Scalar::U32: return Scalar::I64;
        default: return Scalar::F64;
    }
}

}  // namespace

Expr Number::as(Scalar wanted) const {
    const auto known = std::ranges::find(casts, wanted, &Expr::scalar);
    if (known != casts.end()) return *known;
    // A Python int becomes a Python float first.
    const bool is_narrowed = weak && type() == Scalar::I64 && kind_of(wanted) > 1 && wanted != Scalar::F64;
    return cast(wanted, is_narrowed ? as(Scalar::F64) : value);
}

int kind_of(Scalar type) {
    if (type == Scalar::Bool) return 0;
    if (is_integer(type)) return 1;
    return is_float(type) ? 2 : 3;
}

std::string dtype_name(Scalar type) {
    if (type == Scalar::Bool) return "bool";
    const std::string bits = std::to_string(8 * size_of(type));
    if (is_integer(type)) return (is_signed(type) ? "int" : "uint") + bits;
    return (is_float(type) ? "float" : "complex") + bits;
}

Scalar type_of(const Operand& operand) {
    return std::visit([](const auto& value) { return value.type(); }, operand);
}

bool is_weak(const Operand& operand) {
    const auto* number = std::get_if<Number>(&operand);
    return number != nullptr && number->weak;
}

Scalar promote(Scalar a, Scalar b) {
    if (a == b || b == Scalar::Bool) return a;
    if (a == Scalar::Bool) return b;
    if (is_integer(a) && is_integer(b)) return promote_integers(a, b);
    const int size = std::max(float_size(a), float_size(b));
    if (is_complex(a) || is_complex(b)) return size <= 4 ? Scalar::C64 : Scalar::C128;
    if (size == 2) return Scalar::F16;
    return size == 4 ? Scalar::F32 : Scalar::F64;
}

Scalar common_type(const Operands& operands) {
    // Promotion is not associative: i8, u8 and f16 meet in f16, so the highest kind goes first.
    Scalar strong = Scalar::Bool;
    Scalar weak = Scalar::Bool;
    for (int kind = 3; kind > 0; kind--) {
        for (const Operand& operand : operands) {
            Scalar& side = is_weak(operand) ? weak : strong;
            if (kind_of(type_of(operand)) == kind) side = promote(side, type_of(operand));
        }
    }
    if (kind_of(weak) <= kind_of(strong)) return strong;
    return is_float(strong) ? promote(strong, Scalar::C64) : weak;
}

bool is_same_kind_cast(Scalar from, Scalar to) {
    return kind_of(from) <= kind_of(to) && !(is_signed(from) && is_unsigned(to));
}

Expr fits(Expr value, Scalar type) {
    const Scalar own = value.scalar();
    Expr inside = boolean(true);
    if (own == Scalar::Bool) return inside;
    const int bits = (8 * size_of(type)) - (is_signed(type) ? 1 : 0);
    if (bits < (8 * size_of(own)) - (is_signed(own) ? 1 : 0)) {
        const auto highest = static_cast<int64_t>((uint64_t{1} << bits) - 1);
        inside = le(value, integer(own, highest));
        if (is_signed(own) && is_signed(type)) inside = inside & le(integer(own, -highest - 1), value);
    }
    return is_signed(own) && is_unsigned(type) ? inside & le(integer(own, 0), value) : inside;
}

Expr adopt(Context& context, const Number& number, Scalar type) {
    if (number.weak && number.type() == Scalar::I64 && is_integer(type)) {
        context.check(fits(number.value, type), "OverflowError",
                      "Python integer {} out of bounds for " + dtype_name(type), {number.value});
    }
    return number.as(type);
}

Array as_array(Context& context, const Operand& operand) {
    if (const auto* array = std::get_if<Array>(&operand)) return *array;
    return generate(context, {}, {}, [&](const Exprs&) { return std::get<Number>(operand).value; });
}

Operand collapse(Context& context, const Array& array) {
    if (array.rank() > 0) return array;
    return Number{context.let(array({}))};
}

}  // namespace thalweg::array
