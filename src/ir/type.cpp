#include "ir/type.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <cstring>
#include <limits>

namespace thalweg {
namespace {

struct Row {
    std::string_view name;
    int size;
};

constexpr std::array<Row, 15> rows{{{"bool", 1},
                                    {"i8", 1},
                                    {"i16", 2},
                                    {"i32", 4},
                                    {"i64", 8},
                                    {"u8", 1},
                                    {"u16", 2},
                                    {"u32", 4},
                                    {"u64", 8},
                                    {"f16", 2},
                                    {"bf16", 2},
                                    {"f32", 4},
                                    {"f64", 8},
                                    {"c64", 8},
                                    {"c128", 16}}};

// A 16-bit float: one sign bit, then the exponent, then `fraction` bits.
struct HalfFormat {
    int fraction;
    int bias;

    explicit HalfFormat(Scalar type)
        : fraction(type == Scalar::F16 ? 10 : 7), bias(type == Scalar::F16 ? 15 : 127) {}

    int infinity() const { return ((2 * bias) + 1) << fraction; }

    uint16_t encode(double value) const {
        const int sign = std::signbit(value) ? 0x8000 : 0;
        if (std::isnan(value)) return sign | infinity() | (1 << (fraction - 1));
        if (std::isinf(value)) return sign | infinity();
        const int exponent = std::max(std::ilogb(value), 1 - bias);
        // A significand that rounds up to the next power of two carries into the exponent.
        const int significand =
            static_cast<int>(std::nearbyint(std::ldexp(std::fabs(value), fraction - exponent)));
        return sign | std::min(((exponent + bias - 1) << fraction) + significand, infinity());
    }

    double decode(uint16_t bits) const {
        const int magnitude = bits & 0x7fff;
        const int exponent = std::max(magnitude >> fraction, 1);
        double value = std::ldexp(magnitude - ((exponent - 1) << fraction), exponent - bias - fraction);
        if (magnitude == infinity()) value = std::numeric_limits<double>::infinity();
        if (magnitude > infinity()) value = std::numeric_limits<double>::quiet_NaN();
        return (bits & 0x8000) != 0 ? -value : value;
    }
};

template <class T>
T load(const void* memory) {
    T value;
    std::memcpy(&value, memory, sizeof value);
    return value;
}

template <class T>
void store(void* memory, T value) {
    std::memcpy(memory, &value, sizeof value);
}

int64_t truncate(double value, Scalar type) {
    if (type == Scalar::U64 && value >= 0x1p63 && value < 0x1p64) {
        return static_cast<int64_t>(static_cast<uint64_t>(value));
    }
    const bool fits = value >= -0x1p63 && value < 0x1p63;
    return fits ? static_cast<int64_t>(value) : std::numeric_limits<int64_t>::min();
}

// Goes straight to the target's precision: a stop at f64 would round twice.
template <class Float>
double integer_to(const Constant& value) {
    return value.type == Scalar::U64 ? static_cast<Float>(static_cast<uint64_t>(value.integer))
                                     : static_cast<Float>(value.integer);
}

}  // namespace

int size_of(Scalar type) {
    return rows[static_cast<size_t>(type)].size;
}

Scalar real_part(Scalar type) {
    if (!is_complex(type)) return type;
    return type == Scalar::C64 ? Scalar::F32 : Scalar::F64;
}

std::string_view to_string(Scalar type) {
    return rows[static_cast<size_t>(type)].name;
}

std::string to_string(Type type) {
    const std::string element(to_string(type.scalar));
    return type.lanes == 1 ? element : element + "x" + std::to_string(type.lanes);
}

std::optional<Scalar> parse_scalar(std::string_view text) {
    for (size_t i = 0; i < rows.size(); i++) {
        if (rows[i].name == text) return static_cast<Scalar>(i);
    }
    return std::nullopt;
}

Constant Constant::of_integer(Scalar type, int64_t value) {
    if (type == Scalar::Bool) return {type, value != 0 ? 1 : 0};
    const int spare = 64 - (8 * size_of(type));
    const uint64_t high = static_cast<uint64_t>(value) << spare;
    return {type,
            is_signed(type) ? static_cast<int64_t>(high) >> spare : static_cast<int64_t>(high >> spare)};
}

Constant Constant::of_real(Scalar type, double value) {
    if (is_half(type)) value = HalfFormat(type).decode(HalfFormat(type).encode(value));
    if (type == Scalar::F32) value = static_cast<float>(value);
    return {type, 0, value};
}

Constant Constant::of_complex(Scalar type, double real, double imag) {
    return {type, 0, of_real(real_part(type), real).real, of_real(real_part(type), imag).real};
}

Constant Constant::read(Scalar type, const void* memory) {
    if (is_complex(type)) {
        const Scalar part = real_part(type);
        return {type, 0, read(part, memory).real,
                read(part, static_cast<const char*>(memory) + size_of(part)).real};
    }
    if (is_half(type)) return {type, 0, HalfFormat(type).decode(load<uint16_t>(memory))};
    if (type == Scalar::F32) return {type, 0, load<float>(memory)};
    if (type == Scalar::F64) return {type, 0, load<double>(memory)};
    static_assert(std::endian::native == std::endian::little);
    int64_t bits = 0;
    std::memcpy(&bits, memory, size_of(type));
    return of_integer(type, bits);
}

void Constant::write(void* memory) const {
    if (is_complex(type)) {
        const Scalar part = real_part(type);
        Constant{part, 0, real}.write(memory);
        Constant{part, 0, imag}.write(static_cast<char*>(memory) + size_of(part));
    } else if (is_half(type)) {
        store(memory, HalfFormat(type).encode(real));
    } else if (type == Scalar::F32) {
        store(memory, static_cast<float>(real));
    } else if (type == Scalar::F64) {
        store(memory, real);
    } else {
        std::memcpy(memory, &integer, size_of(type));
    }
}

bool Constant::operator==(const Constant& other) const {
    const auto bits = [](double value) { return std::bit_cast<uint64_t>(value); };
    return type == other.type && integer == other.integer && bits(real) == bits(other.real) &&
           bits(imag) == bits(other.imag);
}

Constant convert(const Constant& value, Scalar type) {
    const bool from_integer = value.type == Scalar::Bool || is_integer(value.type);
    if (type == Scalar::Bool) {
        return Constant::of_integer(
            type, static_cast<int64_t>(value.integer != 0 || value.real != 0 || value.imag != 0));
    }
    if (is_integer(type))
        return Constant::of_integer(type, from_integer ? value.integer : truncate(value.real, type));
    double real = value.real;
    if (from_integer)
        real = real_part(type) == Scalar::F32 ? integer_to<float>(value) : integer_to<double>(value);
    return is_complex(type) ? Constant::of_complex(type, real, value.imag) : Constant::of_real(type, real);
}

}  // namespace thalweg
