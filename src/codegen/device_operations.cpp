#include "codegen/device_operations.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "codegen/device_complex.h"
#include "codegen/device_dialect.h"
#include "codegen/operations.h"

namespace thalweg::codegen {
namespace {

using fmt::format;
using Texts = std::vector<std::string>;

// The quotient gets 63 bits, so its lowest can stand for the remainder.
constexpr const char* ratio_body =
    "const u64 top = a < 0 ? 0 - (u64)a : a, bottom = b < 0 ? 0 - (u64)b : b; "
    "if ((top | bottom) >> 53 == 0 || top == 0 || bottom == 0) return (f64)a / (f64)b; "
    "u64 q = top / bottom, r = top % bottom; f64 scale = (a < 0) != (b < 0) ? -1.0 : 1.0; "
    "for (; q >> 62 == 0; scale *= 0.5) { q *= 2, r *= 2; if (r >= bottom) q++, r -= bottom; } "
    "return (f64)(q | (r != 0)) * scale;";

constexpr const char* power_body =
    "u64 product = 1, base = a; if (b < 0) return 0; "
    "for (; b != 0; b >>= 1, base *= base) if (b & 1) product *= base; return product;";

// Unsigned arithmetic wraps, and compilers analyse it as well as signed, since no index is ever widened.
std::string wrapping(Prelude& prelude, Expr expr, const Texts& x) {
    const Scalar type = expr.scalar();
    // C computes narrow integers as ints, which only a product of u16 can overflow.
    const bool overflows = size_of(type) >= 4 ? is_signed(type) : type == Scalar::U16 && expr.is(Op::Mul);
    if (!overflows) return "";
    const char* bits = size_of(type) == 8 ? "u64" : "u32";
    if (expr.is(Op::Neg)) return format("(({})(0 - ({}){}))", prelude.type(type), bits, x[0]);
    const char sign = expr.is(Op::Add) ? '+' : expr.is(Op::Sub) ? '-' : '*';
    // A chain of them stays unsigned to its end.
    const std::string start = format("(({})", prelude.type(type));
    const auto unwrapped = [&](size_t i) {
        const Expr operand = expr.operand(i);
        const bool is_chained = (operand.is(Op::Add) || operand.is(Op::Sub) || operand.is(Op::Mul)) &&
                                is_signed(type) && x[i].starts_with(start);
        return is_chained ? x[i].substr(start.size(), x[i].size() - start.size() - 1) : "";
    };
    const std::string left = unwrapped(0);
    const std::string right = unwrapped(1);
    return format("{}({} {} {}))", start, left.empty() ? format("({}){}", bits, x[0]) : left, sign,
                  right.empty() ? x[1] : right);
}

std::string overflow_test(const DeviceDialect& device, Op op) {
    if (op == Op::AddOverflows) return "const i64 r = (u64)a + b; return ((a ^ r) & (b ^ r)) < 0;";
    if (op == Op::SubOverflows) return "const i64 r = (u64)a - b; return ((a ^ b) & (a ^ r)) < 0;";
    return format("const i64 r = (u64)a * b; return {} != r >> 63;", device.high_product);
}

std::string real_function(Prelude& prelude, Expr expr, Texts x) {
    const std::string_view name = expr.is(Op::Abs) ? "fabs" : expr.is(Op::Rem) ? "fmod" : info(expr->op).name;
    const int arity = static_cast<int>(x.size());
    if (expr.scalar() == Scalar::F64 || std::ranges::count(prelude.dialect.device->widened, expr->op) == 0)
        return format("{}({})", device_function(prelude, name, expr.scalar(), arity), fmt::join(x, ", "));
    for (std::string& operand : x) operand.insert(0, "(f64)");
    return format("((f32){}({}))", device_function(prelude, name, Scalar::F64, arity), fmt::join(x, ", "));
}

// A c64 is computed as a c128.
std::string complex_operation(Prelude& prelude, Expr expr, const Texts& x) {
    const std::string function = complex_function(prelude, info(expr->op).name);
    if (expr.scalar() == Scalar::C128) return format("{}({})", function, fmt::join(x, ", "));
    return spell_call(prelude, expr, x, [&] {
        const std::string arguments = list(static_cast<int>(x.size()), [&](int i) {
            return format("{0}({1}.re, {1}.im)", complex_maker(prelude, Scalar::C128), i == 0 ? 'a' : 'b');
        });
        return format("const c128 r = {}({}); return {}(r.re, r.im);", function, arguments,
                      complex_maker(prelude, Scalar::C64));
    });
}

}  // namespace

std::string device_function(Prelude& prelude, std::string_view name, Scalar type, int arity) {
    const DeviceDialect& device = *prelude.dialect.device;
    std::string function = format(fmt::runtime(device.math[type == Scalar::F32 ? 0 : 1]), name);
    if (!device.math_linkage.empty()) {
        prelude.declare(format("{} {} {}({});", device.math_linkage, prelude.type(type), function,
                               list(arity, [&](int /*position*/) { return prelude.type(type); })));
    }
    return function;
}

std::string spell_bits(Prelude& prelude, Scalar from, Scalar to, const std::string& value) {
    if (from == to) return value;
    const std::string source = prelude.type(from);
    const std::string result = prelude.type(to);
    const auto body = [&] {
        return format("union {{ {} from; {} to; }} v; v.from = a; return v.to;", source, result);
    };
    return format("{}({})",
                  prelude.function({result, format("bits_{}_{}", source, result), source + " a"}, body),
                  value);
}

std::string complex_maker(Prelude& prelude, Scalar type) {
    const std::string name = prelude.type(type);
    return prelude.function({name, "make_" + name, format("{0} re, {0} im", prelude.type(real_part(type)))},
                            [&] { return name + " z; z.re = re, z.im = im; return z;"; });
}

std::string spell_device_constant(Prelude& prelude, const Constant& value) {
    if (is_complex(value.type)) {
        const auto part = [&](double x) {
            return spell_constant(prelude, Constant::of_real(real_part(value.type), x));
        };
        return format("{}({}, {})", complex_maker(prelude, value.type), part(value.real), part(value.imag));
    }
    if (is_half(value.type) || std::isfinite(value.real)) return "";
    uint64_t bits = 0;
    value.write(&bits);
    return spell_bits(prelude, unsigned_of(value.type), value.type, format("{:#x}U", bits));
}

std::string spell_device_operation(Prelude& prelude, Expr expr, const Texts& x) {
    const Scalar type = expr.scalar();
    const auto helper = [&](const std::string& body) {
        return spell_call(prelude, expr, x, [&] { return body; });
    };
    switch (expr->op) {
        case Op::Add:
        case Op::Sub:
        case Op::Mul:
        case Op::Neg: return wrapping(prelude, expr, x);
        case Op::AddOverflows:
        case Op::SubOverflows:
        case Op::MulOverflows: return helper(overflow_test(*prelude.dialect.device, expr->op));
        case Op::Ratio: return helper(ratio_body);
        case Op::Bitcast: return spell_bits(prelude, expr.operand(0).scalar(), type, x[0]);
        case Op::Complex: return format("{}({}, {})", complex_maker(prelude, type), x[0], x[1]);
        case Op::Abs:
        case Op::Rem:
        case Op::Fma: return is_float(type) ? real_function(prelude, expr, x) : "";
        default: break;
    }
    if (expr->op < Op::Sqrt) return "";
    if (is_integer(type)) return helper(power_body);
    return is_complex(type) ? complex_operation(prelude, expr, x) : real_function(prelude, expr, x);
}

}  // namespace thalweg::codegen
