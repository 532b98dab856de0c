#include "frontends/python/big_integers.h"

namespace thalweg::python {
namespace {

using Wide = __int128;

std::optional<Wide> constant_integer(const Value& value) {
    if (const auto* big = value.as<BigInteger>()) return big->value;
    const auto* number = value.as<Number>();
    return number != nullptr && number->weak ? as_integer(number->value) : std::nullopt;
}

// Nothing if it overflows, or is not one of these operations on ordinary operands.
std::optional<Wide> exactly(std::string_view name, Wide a, Wide b) {
    Wide result = name == "power" ? 1 : a;
    bool overflows = false;
    if (name == "add") {
        overflows = __builtin_add_overflow(a, b, &result);
    } else if (name == "subtract") {
        overflows = __builtin_sub_overflow(a, b, &result);
    } else if (name == "multiply") {
        overflows = __builtin_mul_overflow(a, b, &result);
    } else if ((name == "power" || name == "left_shift") && b >= 0 && b < 128) {
        for (int i = 0; i < b && !overflows; i++)
            overflows = __builtin_mul_overflow(result, name == "power" ? a : 2, &result);
    } else if (name == "floor_divide" && a >= 0 && b > 0) {
        result = a / b;
    } else {
        return std::nullopt;
    }
    return overflows ? std::nullopt : std::optional(result);
}

}  // namespace

std::optional<Value> fold_big_integers(Translator& translator, std::string_view name, const Value& left,
                                       const Value& right) {
    const auto a = constant_integer(left);
    const auto b = constant_integer(right);
    if (!a || !b) return std::nullopt;
    const std::optional<Wide> result = exactly(name, *a, *b);
    if (result && *result != static_cast<int64_t>(*result)) return BigInteger{*result};
    if (!left.is<BigInteger>() && !right.is<BigInteger>()) return std::nullopt;
    if (!result) leave_64_bits(translator);
    return python_number(static_cast<int64_t>(*result));
}

Number big_integer_as(Translator& translator, const BigInteger& big, Scalar type) {
    if (kind_of(type) > 1) return {number(Scalar::F64, static_cast<double>(big.value)), true};
    if (type != Scalar::U64 || big.value != static_cast<uint64_t>(big.value)) leave_64_bits(translator);
    return {integer(type, static_cast<int64_t>(big.value))};
}

void leave_64_bits(Translator& translator) {
    if (translator.may_fall_back) translator.unsupported("this use of an integer beyond 64 bits");
    translator.fail(unrepresentable, "a Python integer left 64 bits");
}

}  // namespace thalweg::python
