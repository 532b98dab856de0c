#include "codegen/masks.h"

#include <fmt/format.h>

#include <algorithm>

#include "codegen/operations.h"

namespace thalweg::codegen {
namespace {

using fmt::format;

std::string all_bits(int lanes) {
    return format("{:#x}ULL", ~uint64_t{0} >> (64 - lanes));
}

std::string_view comparison_sign(Op op) {
    return op == Op::Eq ? "==" : op == Op::Ne ? "!=" : op == Op::Lt ? "<" : "<=";
}

// Compilers go lane by lane through a comparison that is longer than the machine's vectors.
bool is_too_long(const Prelude& prelude, Type type) {
    return size_of(type.scalar) * type.lanes > prelude.dialect.vector_bytes && type.lanes >= 4;
}

std::string spell_half(Prelude& prelude, Type type, const std::string& name, int which) {
    const int half = type.lanes / 2;
    return spell_shuffle(prelude, type, name, name, half, [&](int lane) { return (which * half) + lane; });
}

std::string spell_joined(Prelude& prelude, Type half, const std::function<std::string(int)>& part) {
    return spell_shuffle(prelude, half, part(0), part(1), 2 * half.lanes, [](int lane) { return lane; });
}

std::string compare_halves(Prelude& prelude, Op op, Type type) {
    const Type half(type.scalar, type.lanes / 2);
    const auto part = [&](int which) {
        return spell_comparison(prelude, op, half, spell_half(prelude, type, "a", which),
                                spell_half(prelude, type, "b", which));
    };
    if (prelude.has_bit_mask(type.lanes))
        return format("return {} | ({}){} << {};", part(0), prelude.type({Scalar::Bool, type.lanes}), part(1),
                      half.lanes);
    const Type narrow(prelude.mask_type(type.lanes).scalar, half.lanes);
    return format("return {};", spell_joined(prelude, narrow, [&](int which) {
                      return spell_flags(prelude, narrow, part(which));
                  }));
}

// The vector whose two halves `expr` joins by Or, or null.
Expr halved(Expr expr) {
    if (!expr.is(Op::Or) || expr.scalar() != Scalar::Bool) return {};
    const int half = expr.type().lanes;
    const auto is_half_from = [&](Expr part, int first) {
        return part.is(half > 1 ? Op::Slice : Op::Extract) && part.operand(1) == Expr(first) &&
               part.operand(0).type().lanes == 2 * half;
    };
    const Expr low = expr.operand(0);
    const Expr high = expr.operand(1);
    return is_half_from(low, 0) && is_half_from(high, half) && low.operand(0) == high.operand(0)
               ? low.operand(0)
               : Expr();
}

}  // namespace

std::string spell_flags(Prelude& prelude, Type flags, const std::string& mask) {
    if (!prelude.has_bit_mask(flags.lanes))
        return spell_conversion(prelude, prelude.mask_type(flags.lanes), flags.scalar, mask);
    const std::string zero = format("({}){{0}}", prelude.type(flags));
    return spell_select(prelude, flags, mask, "~" + zero, zero);
}

std::string spell_mask(Prelude& prelude, Type flags, const std::string& value) {
    if (!prelude.has_bit_mask(flags.lanes))
        return spell_conversion(prelude, flags, prelude.mask_type(flags.lanes).scalar, value);
    return spell_comparison(prelude, Op::Ne, flags, value, format("({}){{0}}", prelude.type(flags)));
}

std::string spell_comparison(Prelude& prelude, Op op, Type type, const std::string& a, const std::string& b) {
    if (!prelude.has_bit_mask(type.lanes) && !is_too_long(prelude, type)) {
        const Type flags(bits_of(type.scalar), type.lanes);
        return spell_mask(prelude, flags,
                          format("(({})({} {} {}))", prelude.type(flags), a, comparison_sign(op), b));
    }
    const Type result(Scalar::Bool, type.lanes);
    const std::string bits = prelude.type(result);
    const auto body = [&] {
        if (is_too_long(prelude, type)) return compare_halves(prelude, op, type);
        std::string intrinsic = prelude.intrinsic({Intrinsic::Kind::Apply, op, result, type});
        if (!intrinsic.empty()) return intrinsic;
        return format("{0} r = 0; for (int l = 0; l < {1}; l++) r |= ({0})(a[l] {2} b[l]) << l; return r;",
                      bits, type.lanes, comparison_sign(op));
    };
    const std::string name = format("{}_{}", info(op).name, to_string(type));
    return format("{}({}, {})",
                  prelude.function({bits, name, format("{0} a, {0} b", prelude.type(type))}, body), a, b);
}

std::string spell_select(Prelude& prelude, Type type, const std::string& mask, const std::string& then,
                         const std::string& otherwise) {
    const std::string result = prelude.type(type);
    const auto body = [&] {
        if (!prelude.has_bit_mask(type.lanes)) {
            const Type flags(bits_of(type.scalar), type.lanes);
            return format("const {0} m = {1}; return ({2})((({0})b & m) | (({0})c & ~m));",
                          prelude.type(flags), spell_flags(prelude, flags, "a"), result);
        }
        if (is_too_long(prelude, type)) {
            const Type half(type.scalar, type.lanes / 2);
            return format("return {};", spell_joined(prelude, half, [&](int which) {
                              return spell_select(prelude, half,
                                                  spell_half(prelude, {Scalar::Bool, type.lanes}, "a", which),
                                                  spell_half(prelude, type, "b", which),
                                                  spell_half(prelude, type, "c", which));
                          }));
        }
        std::string intrinsic = prelude.intrinsic({Intrinsic::Kind::Apply, Op::Select, type, type});
        if (!intrinsic.empty()) return intrinsic;
        return format("for (int l = 0; l < {}; l++) if (a >> l & 1) c[l] = b[l]; return c;", type.lanes);
    };
    const std::string parameters =
        format("{0} a, {1} b, {1} c", prelude.type({Scalar::Bool, type.lanes}), result);
    return format("{}({}, {}, {})", prelude.function({result, "select_" + to_string(type), parameters}, body),
                  mask, then, otherwise);
}

std::string spell_not(Prelude& prelude, int lanes, const std::string& mask) {
    if (!prelude.has_bit_mask(lanes)) return format("(~{})", mask);
    return format("(({})({} ^ {}))", prelude.type({Scalar::Bool, lanes}), mask, all_bits(lanes));
}

std::string spell_everywhere(Prelude& prelude, int lanes, const std::string& condition) {
    const std::string type = prelude.type({Scalar::Bool, lanes});
    if (prelude.has_bit_mask(lanes)) return format("(({})({} ? {} : 0))", type, condition, all_bits(lanes));
    return format("(({}){{0}} - ({})(_Bool){})", type, prelude.type(prelude.mask_type(lanes).scalar),
                  condition);
}

std::string spell_lane(Prelude& prelude, int lanes, const std::string& mask, const std::string& lane) {
    return prelude.has_bit_mask(lanes) ? format("(({} >> {} & 1) != 0)", mask, lane)
                                       : format("({}[{}] != 0)", mask, lane);
}

std::string spell_any(Prelude& prelude, int lanes, const std::string& mask) {
    if (prelude.has_bit_mask(lanes)) return format("({} != 0)", mask);
    const Type flags = prelude.mask_type(lanes);
    const auto body = [&] {
        std::string intrinsic = prelude.intrinsic({Intrinsic::Kind::Any, Op::Or, Scalar::Bool, flags});
        if (!intrinsic.empty()) return intrinsic;
        const int words = size_of(flags.scalar) * lanes / size_of(Scalar::U64);
        std::string joined = "w[0]";
        for (int word = 1; word < words; word++) joined += format(" | w[{}]", word);
        return format("const {0} w = ({0})a; return ({1}) != 0;", prelude.type({Scalar::U64, words}), joined);
    };
    return format("{}({})",
                  prelude.function({"_Bool", "any_" + to_string(flags), prelude.type(flags) + " a"}, body),
                  mask);
}

std::string spell_shuffle(Prelude& prelude, Type from, const std::string& a, const std::string& b, int lanes,
                          const std::function<int64_t(int)>& source) {
    if (from.scalar != Scalar::Bool) {
        return format("__builtin_shufflevector({}, {}, {})", a, b,
                      list(lanes, [&](int lane) { return std::to_string(source(lane)); }));
    }
    bool is_run = prelude.has_bit_mask(from.lanes) && source(lanes - 1) < from.lanes;
    for (int lane = 1; lane < lanes; lane++) is_run = is_run && source(lane) == source(0) + lane;
    if (is_run)
        return format("(({})({} >> {} & {}))", prelude.type({Scalar::Bool, lanes}), a, source(0),
                      all_bits(lanes));
    const Type flags = prelude.mask_type(from.lanes);
    return spell_mask(prelude, {flags.scalar, lanes},
                      spell_shuffle(prelude, flags, spell_flags(prelude, flags, a),
                                    spell_flags(prelude, flags, b), lanes, source));
}

Expr folded_mask(Expr expr) {
    if (expr.type().lanes > 1) return {};
    Expr whole = halved(expr);
    while (whole && halved(whole)) whole = halved(whole);
    return whole;
}

}  // namespace thalweg::codegen
