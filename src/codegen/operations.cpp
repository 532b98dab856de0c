#include "codegen/operations.h"

#include <fmt/format.h>

#include <algorithm>
#include <bit>
#include <cmath>
#include <limits>

#include "codegen/device_operations.h"
#include "codegen/embedded.h"
#include "codegen/legalise.h"
#include "codegen/masks.h"

namespace thalweg::codegen {
namespace {

using fmt::format;
using Texts = std::vector<std::string>;

const Texts& parameter_names() {
    static const Texts names{"a", "b", "c"};
    return names;
}

std::string_view infix(Expr expr) {
    switch (expr->op) {
        case Op::Add: return "+";
        case Op::Sub: return "-";
        case Op::Mul: return "*";
        case Op::Div: return "/";
        case Op::And: return "&";
        case Op::Or: return "|";
        case Op::Xor: return "^";
        case Op::Shr: return ">>";
        case Op::Eq: return "==";
        case Op::Ne: return "!=";
        case Op::Lt: return "<";
        case Op::Le: return "<=";
        case Op::Quot: return uniform_integer(expr.operand(1)) > 0 ? "/" : "";
        case Op::Rem: return uniform_integer(expr.operand(1)) > 0 ? "%" : "";
        default: return "";
    }
}

std::string real_literal(double value, bool single) {
    const std::string_view suffix = single ? "f" : "";
    const double size = std::fabs(value);
    std::string text = single ? format("{}", static_cast<float>(size)) : format("{}", size);
    if (text.find_first_of(".e") == std::string::npos) text += ".0";
    text += suffix;
    if (std::isinf(value)) text = format("__builtin_inf{}()", suffix);
    if (std::isnan(value)) {
        constexpr uint64_t quiet = uint64_t{1} << 51;
        const auto bits = std::bit_cast<uint64_t>(value);
        text = format("__builtin_nan{}{}(\"{:#x}\")", (bits & quiet) != 0 ? "" : "s", suffix,
                      (bits & (quiet - 1)) >> (single ? 29 : 0));
    }
    return std::signbit(value) ? "(-" + text + ")" : text;
}

std::string magnitude(Prelude& prelude) {
    return prelude.dialect.device ? device_function(prelude, "fabs", Scalar::F64, 1) : "__builtin_fabs";
}

std::string integer_division(const Prelude& prelude, Op op, Scalar type) {
    const bool quotient = op == Op::Quot || op == Op::FloorDiv;
    if (!is_signed(type)) return quotient ? "return b ? a / b : 0;" : "return b ? a % b : 0;";
    // Dividing the lowest integer by -1 would trap.
    const char* product = prelude.dialect.device ? "(u64)a * b" : "a * b";
    const std::string special = format("if (b == 0 || b == -1) return {}; ", quotient ? product : "0");
    switch (op) {
        case Op::Quot: return special + "return a / b;";
        case Op::Rem: return special + "return a % b;";
        case Op::FloorDiv: return special + "return a / b - (a % b != 0 & (a ^ b) < 0);";
        default: return special + "return a % b + (a % b != 0 & (a ^ b) < 0 ? b : 0);";
    }
}

// A half's exponent and fraction, moved to the top of an f32's, are its value scaled by a power of two.
std::string from_half(Prelude& prelude, Scalar type) {
    const std::string bits = type == Scalar::BF16
                                 ? "{(u32)a << 16};"
                                 : "{(u32)(a & 0x7fff) << 13}; v.f *= 0x1p112f; "
                                   "v.u |= (v.f >= 65536 ? 0x7f800000u : 0) | (u32)(a & 0x8000) << 16;";
    return format("union {{ {} u; float f; }} v = {} return v.f;", prelude.type(Scalar::U32), bits);
}

// Adding a power of two whose last place is the half's rounds the value, and leaves the half's
// significand in the low bits. One that rounds up to a power of two carries into the exponent.
std::string to_half(Prelude& prelude, Scalar type) {
    const int fraction = type == Scalar::F16 ? 10 : 7;
    const int bias = type == Scalar::F16 ? 15 : 127;
    const int infinity = ((2 * bias) + 1) << fraction;
    return format(
        "union {{ double f; {i64} u; }} v = {{a}}, big; const int sign = v.u < 0 ? 0x8000 : 0; "
        "v.f = {fabs}(a); if (!(v.f < 0x1p{top})) return sign | (a != a ? {nan} : {infinity}); "
        "const {i64} exponent = v.u >> 52 < {lowest} ? {lowest} : v.u >> 52; "
        "big.u = (exponent + {spare}) << 52; v.f += big.f; "
        "return sign | (((exponent - {lowest}) << {fraction}) + (v.u - big.u));",
        fmt::arg("i64", prelude.type(Scalar::I64)), fmt::arg("top", bias + 1), fmt::arg("infinity", infinity),
        fmt::arg("nan", infinity | (1 << (fraction - 1))), fmt::arg("lowest", 1024 - bias),
        fmt::arg("spare", 52 - fraction), fmt::arg("fraction", fraction),
        fmt::arg("fabs", magnitude(prelude)));
}

std::string half_conversion(Prelude& prelude, Scalar from, Scalar to) {
    const std::string intrinsic =
        prelude.dialect.device ? prelude.intrinsic({Intrinsic::Kind::Apply, Op::Cast, to, from}) : "";
    return intrinsic + (is_half(from) ? from_half(prelude, from) : to_half(prelude, to));
}

std::string math_function(Prelude& prelude, Expr expr, const Texts& x) {
    prelude.link("-lm");
    std::string name(info(expr->op).name);
    if (expr.is(Op::Abs)) name = "fabs";
    if (expr.is(Op::Rem)) name = "fmod";
    const bool single = real_part(expr.scalar()) == Scalar::F32;
    if (single) name += "f";
    const bool is_call =
        prelude.dialect.calls_math && info(expr->op).elementary && !is_complex(expr.scalar());
    if (is_call) {
        const std::string type = prelude.type(expr.scalar());
        prelude.declare(
            format("{0} {1}({0}{2}) __attribute__((const));", type, name, x.size() == 2 ? ", " + type : ""));
    }
    const std::string prefix = is_call ? "" : prelude.dialect.math_prefix;
    if (!is_complex(expr.scalar())) return format("{}{}({})", prefix, name, fmt::join(x, ", "));
    return spell_call(prelude, expr, x, [&] {
        const std::string arguments = list(static_cast<int>(x.size()), [](int i) {
            return format("__builtin_complex({0}.re, {0}.im)", parameter_names()[i]);
        });
        const std::string number = single ? "_Complex float" : "_Complex double";
        prelude.declare(format("{0} c{1}({0}{2});", number, name, x.size() == 2 ? ", " + number : ""));
        return format("const {} r = c{}({}); return ({}){{__real__ r, __imag__ r}};", number, name, arguments,
                      prelude.type(expr.type()));
    });
}

// libm's fmod works bit by bit. While the quotient fits in the significand, its rounding makes it at
// most one too large, and a fused multiply-add gives the remainder exactly.
std::string float_remainder(Prelude& prelude, Expr expr) {
    const bool single = expr.scalar() == Scalar::F32;
    return format(
        "\n#if defined(__FMA__) || defined(__ARM_FEATURE_FMA)\n"
        "const {0} x = {1}fabs{2}(a), y = {1}fabs{2}(b); if (x < y) return a;\n"
        "const {0} q = {1}trunc{2}(x / y), r = {1}fma{2}(-q, y, x);\n"
        "if (q < 0x1p{3} && r == r) return {1}copysign{2}(r < 0 ? r + y : r, a);\n#endif\nreturn {4};",
        prelude.type(expr.scalar()), prelude.dialect.math_prefix, single ? "f" : "", single ? 23 : 52,
        math_function(prelude, expr, {"a", "b"}));
}

// C leaves undefined a float that does not fit, so it is replaced by one that does.
std::string truncation(Prelude& prelude, Expr expr) {
    const Type from = expr.operand(0).type();
    std::string intrinsic = prelude.intrinsic({Intrinsic::Kind::Apply, Op::Cast, expr.type(), from});
    if (!intrinsic.empty()) return intrinsic;
    if (from.lanes == 1) return format("return {}(a) < 0x1p63 ? a : -0x1p63;", magnitude(prelude));
    const std::string lowest = format("(-0x1p63 - ({}){{0}})", prelude.type(from));
    const std::string fits = format("({} & {})", spell_comparison(prelude, Op::Lt, from, lowest, "a"),
                                    spell_comparison(prelude, Op::Lt, from, "a", "-" + lowest));
    return format("return __builtin_convertvector({}, {});", spell_select(prelude, from, fits, "a", lowest),
                  prelude.type(expr.type()));
}

std::string scalar_operation(Prelude& prelude, Expr expr, const Texts& x) {
    const Scalar result = expr.scalar();
    const Scalar from = expr.operand(0).scalar();
    const std::string type = prelude.type(result);
    const auto helper = [&](const std::string& body) {
        return spell_call(prelude, expr, x, [&] { return body; });
    };
    // C computes narrow integers as ints.
    const auto wrapped = [&](const std::string& text) {
        return is_integer(result) && size_of(result) < 4 ? format("(({}){})", type, text) : text;
    };
    // Without -fwrapv, only unsigned arithmetic wraps.
    if (expr->op <= Op::Neg && is_integer(result) && !prelude.dialect.device &&
        std::ranges::count(prelude.dialect.compile_flags, "-fwrapv") == 0) {
        const std::string bits = prelude.type(size_of(result) == 8 ? Scalar::U64 : Scalar::U32);
        return expr.is(Op::Neg)
                   ? format("(({})-({}){})", type, bits, x[0])
                   : format("(({0})(({1}){2} {3} ({1}){4}))", type, bits, x[0], infix(expr), x[1]);
    }
    if (!infix(expr).empty()) return wrapped(format("({} {} {})", x[0], infix(expr), x[1]));
    switch (expr->op) {
        case Op::Neg: return wrapped(format("(-{})", x[0]));
        case Op::Not: return wrapped(format("({}{})", result == Scalar::Bool ? "!" : "~", x[0]));
        case Op::Shl: return format("(({})(({}){} << {}))", type, prelude.type(Scalar::U64), x[0], x[1]);
        case Op::Select: return format("({} ? {} : {})", x[0], x[1], x[2]);
        case Op::Cast:
            if (!is_half(from) && !is_half(result)) return format("(({}){})", type, x[0]);
            return helper(half_conversion(prelude, from, result));
        case Op::ToI32: return format("(({}){})", type, x[0]);
        case Op::Bitcast:
            return format("((union {{ {} from; {} to; }}){{{}}}).to", prelude.type(from), type, x[0]);
        case Op::FloorDiv:
        case Op::Mod:
        case Op::Quot:
        case Op::Rem:
            return helper(is_integer(result) ? integer_division(prelude, expr->op, result)
                                             : float_remainder(prelude, expr));
        case Op::AddOverflows:
        case Op::SubOverflows:
        case Op::MulOverflows:
            return helper(
                format("return __builtin_{}_overflow(a, b, &a);", info(expr->op).name.substr(0, 3)));
        case Op::Ratio:
            prelude.declare(arithmetic_header);
            return format("thalweg_ratio({}, {})", x[0], x[1]);
        case Op::Pow:
            if (!is_integer(result)) return math_function(prelude, expr, x);
            prelude.declare(arithmetic_header);
            return helper("return b < 0 ? 0 : thalweg_power(a, b);");
        default: return math_function(prelude, expr, x);
    }
}

// Whether any lane of the i64 vector is not zero.
std::string any_set(Prelude& prelude, Type type, const std::string& value) {
    return spell_any(prelude, type.lanes,
                     spell_comparison(prelude, Op::Ne, type, value, format("({}){{0}}", prelude.type(type))));
}

// Floats have a vector division and integers have none. An integer below 2^51, added to the bits of
// 1.5 * 2^52, makes a float with that much more. The quotient comes back rounded to nearest, and the
// remainder says whether that was upward. A reciprocal, which is often constant, is off by too little to
// matter.
std::string divide_as_floats(Prelude& prelude, Expr expr) {
    const Type type = expr.operand(0).type();
    const std::string integers = prelude.type(type);
    const std::string odd =
        format("(((a + (1L << 50) | b + (1L << 50)) & -(1L << 51)) | ({})(b == 0))", integers);
    const std::string quotient =
        format("((({0})(a + bits) - 0x1.8p52) {1} (({0})(b + bits) - 0x1.8p52)))",
               prelude.type({Scalar::F64, type.lanes}), expr.is(Op::Ratio) ? "/ (" : "* (1 /");
    const std::string result = expr.is(Op::Ratio)
                                   ? format("return {};", quotient)
                                   : format(
                                         "const {0} q = ({0})({1} + 0x1.8p52) - bits, r = a - q * b, "
                                         "up = ({0})(r != 0) & ({0})((r ^ b) < 0); return {2};",
                                         integers, quotient, expr.is(Op::Mod) ? "r + (up & b)" : "q + up");
    return format("if (__builtin_expect(!{}, 1)) {{ const long bits = 0x4338L << 48; {} }} ",
                  any_set(prelude, type, odd), result);
}

// A product of the rounded factors that is far from 2^63 settles it.
std::string rule_out_overflow(Prelude& prelude, Type type) {
    const Type floats(Scalar::F64, type.lanes);
    const std::string large = spell_comparison(
        prelude, Op::Lt, floats, format("(0x1p124 - ({}){{0}})", prelude.type(floats)), "p * p");
    return format("const {} p = {} * {}; if (__builtin_expect(!{}, 1)) return ({}){{0}}; ",
                  prelude.type(floats), spell_conversion(prelude, type, Scalar::F64, "a"),
                  spell_conversion(prelude, type, Scalar::F64, "b"), spell_any(prelude, type.lanes, large),
                  prelude.type({Scalar::Bool, type.lanes}));
}

std::string vector_operation(Prelude& prelude, Expr expr, const Texts& x);

// As in float_remainder(), if it serves for every lane.
std::string remainder_of_floats(Prelude& prelude, Type type) {
    const auto spell = [&](Op op, const Texts& x) {
        return vector_operation(prelude, apply(op, Exprs(x.size(), variable(Name("a"), type))), x);
    };
    const std::string zero = format("({}){{0}}", prelude.type(type));
    const std::string limit = format("({} + 0x1p{})", zero, type.scalar == Scalar::F32 ? "23f" : "52");
    const std::string is_odd =
        spell_not(prelude, type.lanes, spell_comparison(prelude, Op::Lt, type, "(q + (r - r))", limit));
    const std::string size =
        spell_select(prelude, type, spell_comparison(prelude, Op::Lt, type, "r", zero), "(r + y)", "r");
    return format(
        "\n#if defined(__FMA__) || defined(__ARM_FEATURE_FMA)\n"
        "{{ const {} x = {}, y = {}, q = {}, r = {}; if (__builtin_expect(!{}, 1)) return {}; }}\n#endif\n",
        prelude.type(type), spell(Op::Abs, {"a"}), spell(Op::Abs, {"b"}), spell(Op::Trunc, {"(x / y)"}),
        spell(Op::Fma, {"(-q)", "y", "x"}), spell_any(prelude, type.lanes, is_odd),
        spell(Op::CopySign, {size, "a"}));
}

// Statements that return the result in the common case or in all, or "".
std::string shortcut(Prelude& prelude, Expr expr) {
    const Type from = expr.operand(0).type();
    if ((expr.is(Op::FloorDiv) || expr.is(Op::Mod) || expr.is(Op::Ratio)) && from.scalar == Scalar::I64)
        return divide_as_floats(prelude, expr);
    if (expr.is(Op::Rem) && is_float(from.scalar) && !prelude.dialect.device)
        return remainder_of_floats(prelude, from);
    if (expr.is(Op::MulOverflows)) return rule_out_overflow(prelude, from);
    return prelude.intrinsic({Intrinsic::Kind::Apply, expr->op, expr.type(), from});
}

// A shortcut if there is one, and otherwise the scalar operation on each lane.
std::string by_lane(Prelude& prelude, Expr expr, const Texts& x) {
    const Type from = expr.operand(0).type();
    const std::string intrinsic = shortcut(prelude, expr);
    // Clang would otherwise save and rebuild the whole vector around each call.
    const auto lane_of = [&](Type type, const std::string& name) {
        return info(expr->op).elementary ? format("(({}*)&{})[l]", prelude.type(type.scalar), name)
                                         : name + "[l]";
    };
    const auto body = [&] {
        Exprs operands;
        Texts lanes;
        for (size_t i = 0; i < x.size(); i++) {
            const std::string& name = parameter_names()[i];
            operands.push_back(variable(Name(name), from.scalar));
            lanes.push_back(is_complex(from.scalar)
                                ? format("(({0}){{{1}.re[l], {1}.im[l]}})", prelude.type(from.scalar), name)
                                : lane_of(from, name));
        }
        const std::string lane = scalar_operation(prelude, apply(expr->op, operands, expr.scalar()), lanes);
        const bool tests = expr.scalar() == Scalar::Bool;
        const Type kept = tests ? prelude.mask_type(from.lanes) : expr.type();
        const std::string keep = is_complex(expr.scalar()) ? "r.re[l] = v.re, r.im[l] = v.im"
                                 : tests                   ? "r[l] = -v"
                                                           : lane_of(kept, "r") + " = v";
        return format("{}{} r = {{0}}; for (int l = 0; l < {}; l++) {{ const {} v = {}; {}; }} return {};",
                      intrinsic, prelude.type(kept), from.lanes, prelude.type(expr.scalar()), lane, keep,
                      tests ? spell_mask(prelude, kept, "r") : "r");
    };
    return spell_call(prelude, expr, x, body, !intrinsic.empty());
}

std::string extreme(Prelude& prelude, Expr expr) {
    const Type type = expr.type();
    const bool least = expr.is(Op::Min);
    const std::string wins = spell_comparison(prelude, Op::Lt, type, least ? "a" : "b", least ? "b" : "a");
    return format("{}return {};", shortcut(prelude, expr), spell_select(prelude, type, wins, "a", "b"));
}

// The value of a lane of a ramp with constant operands, or of a cast of one.
std::optional<Constant> constant_lane(Expr expr, int lane) {
    const Expr ramp = expr.is(Op::Cast) ? expr.operand(0) : expr;
    if (!ramp.is(Op::Ramp) || !as_integer(ramp.operand(0)) || !as_integer(ramp.operand(1)))
        return std::nullopt;
    return cast(expr.scalar(), ramp.operand(0) + (ramp.operand(1) * lane))->constant;
}

std::string vector_operation(Prelude& prelude, Expr expr, const Texts& x) {
    const Type result = expr.type();
    const Type from = expr.operand(0).type();
    const std::string type = prelude.type(result);
    const auto bits = [&](Scalar element) { return Type(bits_of(element), result.lanes); };
    const auto helper = [&](const std::string& body) {
        return spell_call(prelude, expr, x, [&] { return body; });
    };
    if (result.scalar != Scalar::Bool && constant_lane(expr, 0)) {
        const auto lane = [&](int i) {
            return spell_constant(prelude, constant_lane(expr, i).value_or(Constant()));
        };
        return format("(({}){{{}}})", type, list(result.lanes, lane));
    }
    if (expr->op >= Op::Eq && expr->op <= Op::Le)
        return spell_comparison(prelude, expr->op, from, x[0], x[1]);
    if (!infix(expr).empty()) return format("({} {} {})", x[0], infix(expr), x[1]);
    switch (expr->op) {
        case Op::Neg: return format("(-{})", x[0]);
        case Op::Not:
            return result.scalar == Scalar::Bool ? spell_not(prelude, result.lanes, x[0])
                                                 : format("(~{})", x[0]);
        case Op::Min:
        case Op::Max: return spell_call(prelude, expr, x, [&] { return extreme(prelude, expr); });
        case Op::ToI32: return format("__builtin_convertvector({}, {})", x[0], type);
        case Op::Bitcast: return format("(({}){})", type, x[0]);
        case Op::Shl:
            return format("(({0})(({1}){2} << ({1}){3}))", type,
                          prelude.type({unsigned_of(result.scalar), result.lanes}), x[0], x[1]);
        case Op::Broadcast:
            if (result.scalar != Scalar::Bool) return helper(format("return a - ({}){{0}};", type));
            return spell_everywhere(prelude, result.lanes, x[0]);
        case Op::Ramp:
            return helper(format("return a + b * ({}){{{}}};", type,
                                 list(result.lanes, [](int i) { return std::to_string(i); })));
        case Op::Select: return spell_select(prelude, result, x[0], x[1], x[2]);
        case Op::Abs:
        case Op::CopySign:
            return helper(
                format("const {0} sign = ({0})-({1}){{0}}; return ({1})((({0})a & ~sign){2});",
                       prelude.type(bits(result.scalar)), type,
                       x.size() == 1 ? "" : format(" | (({})b & sign)", prelude.type(bits(result.scalar)))));
        case Op::Cast:
            if (is_half(from.scalar) || is_half(result.scalar)) return by_lane(prelude, expr, x);
            return spell_conversion(prelude, from, result.scalar, x[0]);
        default: return by_lane(prelude, expr, x);
    }
}

std::string shuffle(Prelude& prelude, Expr expr, const Texts& x) {
    const Type from = expr.operand(0).type();
    const int lanes = expr.type().lanes;
    const int64_t constant = expr->operands.back()->constant.integer;
    if (expr.is(Op::Slice)) {
        return spell_shuffle(prelude, from, x[0], format("({}){{0}}", prelude.type(from)), lanes,
                             [&](int lane) { return constant + lane; });
    }
    return spell_shuffle(prelude, from, x[0], x[1], lanes,
                         [&](int lane) { return source_lane(expr->op, lanes, constant, lane); });
}

// GCC converts lane by lane unless a step at most doubles or halves the width, and has an
// instruction. Each step but the last is exact.
Scalar next_step(Scalar from, Scalar to) {
    const int size = size_of(from);
    if (is_float(from)) return to;
    if (is_float(to))
        return size < 4 ? Scalar::I32 : from == Scalar::U32 && to == Scalar::F64 ? Scalar::I64 : to;
    if (size_of(to) < size / 2) return integer_of_size(size / 2);
    return size_of(to) > size * 2 ? integer_of_size(size * 2) : to;
}

}  // namespace

std::string spell_call(Prelude& prelude, Expr expr, const Texts& x, const std::function<std::string()>& body,
                       bool inlined) {
    const int arity = static_cast<int>(x.size());
    const Type from = expr->operands.back().type();
    std::string name = format("{}_{}", info(expr->op).name, to_string(from));
    if (info(expr->op).yields == Yields::Given) name += "_" + to_string(expr.type());
    const std::string parameters =
        list(arity, [&](int i) { return prelude.type(expr.operand(i).type()) + " " + parameter_names()[i]; });
    prelude.function({prelude.type(expr.type()), name, parameters, inlined}, body);
    return format("{}({})", name, list(arity, [&](int i) { return x[i]; }));
}

std::string spell_constant(Prelude& prelude, const Constant& value) {
    if (prelude.dialect.device) {
        if (std::string text = spell_device_constant(prelude, value); !text.empty()) return text;
    }
    if (is_complex(value.type)) {
        const bool single = value.type == Scalar::C64;
        return format("(({}){{{}, {}}})", prelude.type(value.type), real_literal(value.real, single),
                      real_literal(value.imag, single));
    }
    if (is_half(value.type)) {
        uint16_t bits = 0;
        value.write(&bits);
        return format("{:#x}", bits);
    }
    if (is_float(value.type)) return real_literal(value.real, value.type == Scalar::F32);
    if (value.type == Scalar::U64) return format("{}UL", static_cast<uint64_t>(value.integer));
    if (value.type == Scalar::U32) return format("{}U", value.integer);
    const std::string_view suffix = value.type == Scalar::I64 ? "L" : "";
    // C has no negative literals, and the lowest integer's size is not one of its own type.
    const bool lowest = value.integer == (value.type == Scalar::I64 ? std::numeric_limits<int64_t>::min()
                                                                    : std::numeric_limits<int32_t>::min());
    if (lowest) return format("({}{} - 1)", value.integer + 1, suffix);
    return value.integer < 0 ? format("({}{})", value.integer, suffix)
                             : format("{}{}", value.integer, suffix);
}

std::string spell_conversion(Prelude& prelude, Type from, Scalar to, const std::string& value) {
    const Type result(to, from.lanes);
    if (from == result) return value;
    const std::string type = prelude.type(result);
    if (is_integer(from.scalar) && is_integer(to) && size_of(from.scalar) == size_of(to)) {
        return format("(({}){})", type, value);
    }
    const auto body = [&] {
        const std::string intrinsic = prelude.intrinsic({Intrinsic::Kind::Apply, Op::Cast, result, from});
        const Scalar step = next_step(from.scalar, to);
        if (step == to) return format("{}return __builtin_convertvector(a, {});", intrinsic, type);
        const std::string first = spell_conversion(prelude, from, step, "a");
        return format("{}return {};", intrinsic, spell_conversion(prelude, {step, from.lanes}, to, first));
    };
    const std::string name = format("cast_{}_{}", to_string(from), type);
    return format("{}({})", prelude.function({type, name, prelude.type(from) + " a"}, body), value);
}

std::string spell_operation(Prelude& prelude, Expr expr, const std::vector<std::string>& operands) {
    const Texts& x = operands;
    if (prelude.dialect.device) {
        if (std::string text = spell_device_operation(prelude, expr, x); !text.empty()) return text;
    }
    if (expr.is(Op::Cast) && expr.operand(0).scalar() == Scalar::F64 && expr.scalar() == Scalar::I64)
        return spell_call(prelude, expr, x, [&] { return truncation(prelude, expr); });
    switch (expr->op) {
        case Op::Complex: return format("(({}){{{}, {}}})", prelude.type(expr.type()), x[0], x[1]);
        case Op::Real: return x[0] + ".re";
        case Op::Imag: return x[0] + ".im";
        case Op::Slice:
        case Op::Splice:
        case Op::Zip: return shuffle(prelude, expr, x);
        case Op::Extract:
            return expr.scalar() == Scalar::Bool
                       ? spell_lane(prelude, expr.operand(0).type().lanes, x[0], x[1])
                       : format("{}[{}]", x[0], x[1]);
        default:
            return expr.type().lanes > 1 ? vector_operation(prelude, expr, x)
                                         : scalar_operation(prelude, expr, x);
    }
}

}  // namespace thalweg::codegen
