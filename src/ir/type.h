// Element types and their values.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace thalweg {

// F16 and BF16 are for storage: they are loaded, stored, selected and cast, never computed with.
// A complex number is built, taken apart or given to an elementary function; its arithmetic is
// written on the parts, because source languages disagree on how that rounds.
enum class Scalar : uint8_t { Bool, I8, I16, I32, I64, U8, U16, U32, U64, F16, BF16, F32, F64, C64, C128 };

struct Type {
    Scalar scalar = Scalar::I64;
    int lanes = 1;

    constexpr Type() = default;
    constexpr Type(Scalar element, int count = 1) : scalar(element), lanes(count) {}
    bool operator==(const Type&) const = default;
};

constexpr bool is_signed(Scalar type) {
    return type >= Scalar::I8 && type <= Scalar::I64;
}
constexpr bool is_unsigned(Scalar type) {
    return type >= Scalar::U8 && type <= Scalar::U64;
}
constexpr bool is_integer(Scalar type) {
    return is_signed(type) || is_unsigned(type);
}
constexpr bool is_half(Scalar type) {
    return type == Scalar::F16 || type == Scalar::BF16;
}
constexpr bool is_float(Scalar type) {
    return type >= Scalar::F16 && type <= Scalar::F64;
}
constexpr bool is_complex(Scalar type) {
    return type >= Scalar::C64;
}

int size_of(Scalar type);

// The type of a complex number's parts; any other type is its own.
Scalar real_part(Scalar type);

// "bool", "i32", "f64", "c128"; with lanes, "f64x8".
std::string_view to_string(Scalar type);
std::string to_string(Type type);
std::optional<Scalar> parse_scalar(std::string_view text);

// One value of a scalar type. Bools and integers live in `integer`, sign- or zero-extended (a u64
// as its bits). Floats live in `real`, already rounded to the type; `imag` joins for complex.
struct Constant {
    Scalar type = Scalar::I64;
    int64_t integer = 0;
    double real = 0;
    double imag = 0;

    // Each wraps or rounds the value into `type`, which must be of the matching kind.
    static Constant of_integer(Scalar type, int64_t value);
    static Constant of_real(Scalar type, double value);
    static Constant of_complex(Scalar type, double real, double imag);

    // To and from the type's size_of() bytes in memory.
    static Constant read(Scalar type, const void* memory);
    void write(void* memory) const;

    // Bit for bit: 0.0 and -0.0 differ, and a NaN equals itself.
    bool operator==(const Constant& other) const;
};

// The value of Op::Cast.
Constant convert(const Constant& value, Scalar type);

}  // namespace thalweg
