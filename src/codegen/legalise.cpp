#include "codegen/legalise.h"

#include <algorithm>
#include <bit>
#include <limits>

#include "analysis/linear.h"
#include "codegen/prelude.h"
#include "ir/complex.h"

namespace thalweg::codegen {
namespace {

// Like apply(), but works once on scalars when every operand is a broadcast, so that constants fold.
Expr uniformly(Op op, Exprs operands, Type given = {}) {
    const bool uniform = std::ranges::all_of(operands, [](Expr part) { return part.is(Op::Broadcast); });
    if (op == Op::Select && operands[0].is(Op::Broadcast)) {
        if (const auto known = uniform_integer(operands[0])) return operands[known == 0 ? 2 : 1];
    }
    if (!uniform || info(op).evaluate == nullptr) return apply(op, std::move(operands), given);
    const int lanes = operands[0].type().lanes;
    for (Expr& operand : operands) operand = operand.operand(0);
    return broadcast(apply(op, std::move(operands), given.scalar), lanes);
}

Expr choose(Expr condition, Expr then, Expr otherwise) {
    if (then.scalar() == Scalar::Bool && then.type().lanes > 1)
        return (condition & then) | (~condition & otherwise);
    if (then.type().lanes > 1 && condition.is(Op::Lt)) {
        if (condition->operands == Exprs{then, otherwise}) return min(then, otherwise);
        if (condition->operands == Exprs{otherwise, then}) return max(then, otherwise);
    }
    if (!is_complex(then.scalar())) return uniformly(Op::Select, {condition, then, otherwise});
    return make_complex(select(condition, real(then), real(otherwise)),
                        select(condition, imag(then), imag(otherwise)));
}

Expr zero(Type type) {
    const Expr part = integer({real_part(type.scalar), type.lanes}, 0);
    return is_complex(type.scalar) ? make_complex(part, part) : part;
}

Expr truncate(Expr value, Scalar type) {
    const Expr limit = number(value.type(), 0x1p63);
    const auto to_i64 = [&](Expr x) { return cast(Scalar::I64, cast(Scalar::F64, x)); };
    if (type != Scalar::U64) return cast(type, to_i64(value));
    const Expr top_bit = integer({Scalar::I64, value.type().lanes}, std::numeric_limits<int64_t>::min());
    return cast(type, select(le(limit, value), to_i64(value - limit) | top_bit, to_i64(value)));
}

Expr convert(Expr value, Scalar type) {
    const Scalar from = value.scalar();
    const Type result(type, value.type().lanes);
    if (from == type) return value;
    if (is_complex(type)) {
        const Scalar part = real_part(type);
        if (!is_complex(from)) return make_complex(convert(value, part), zero({part, result.lanes}));
        return make_complex(cast(part, real(value)), cast(part, imag(value)));
    }
    if (is_complex(from)) {
        const Expr first = convert(real(value), type);
        return type == Scalar::Bool ? first | convert(imag(value), type) : first;
    }
    if (is_half(from)) return convert(cast(Scalar::F32, value), type);
    if (is_half(type) && from == Scalar::F32 && result.lanes > 1) return cast(type, value);
    if (is_half(type)) return cast(type, convert(value, Scalar::F64));
    if (type == Scalar::Bool) return ne(value, zero(value.type()));
    if (from == Scalar::Bool && result.lanes > 1) return select(value, integer(result, 1), zero(result));
    return is_float(from) && is_integer(type) ? truncate(value, type) : cast(type, value);
}

Expr shift(Op op, Expr value, Expr count) {
    const Type type = value.type();
    const Type size(unsigned_of(type.scalar), type.lanes);
    const int last = (8 * size_of(type.scalar)) - 1;
    const Expr in_range = uniformly(Op::Le, {uniformly(Op::Cast, {count}, size), integer(size, last)});
    const Expr shifted = apply(op, {value, choose(in_range, count, integer(type, last))});
    return op == Op::Shr && is_signed(type.scalar) ? shifted : choose(in_range, shifted, zero(type));
}

Expr extreme(Op op, Expr a, Expr b) {
    const Expr plain = choose(op == Op::Min ? lt(a, b) : lt(b, a), a, b);
    // For scalars, this leaves one instruction and a branch that is easy to predict.
    return is_float(a.scalar()) ? select(ne(a, a), a, plain) : plain;
}

// Vectors have no overflow flag.
Expr overflows(Op op, Expr a, Expr b) {
    const Type type = a.type();
    if (op != Op::MulOverflows) {
        const Expr changed = apply(Op::Xor, {a, op == Op::AddOverflows ? a + b : a - b});
        const Expr unlike = apply(Op::Xor, {a, b});
        return lt(changed & (op == Op::AddOverflows ? ~unlike : unlike), zero(type));
    }
    if (uniform_integer(a)) std::swap(a, b);
    const int64_t factor = uniform_integer(b).value_or(0);
    if (factor <= 0) return apply(op, {a, b});
    return lt(a, integer(type, std::numeric_limits<int64_t>::min() / factor)) |
           lt(integer(type, std::numeric_limits<int64_t>::max() / factor), a);
}

// Compilers turn division by a constant into cheaper instructions, but only C's own kind.
Expr floor_division(Op op, Expr a, Expr b) {
    const int64_t divisor = uniform_integer(b).value_or(0);
    const Type type = a.type();
    const bool power_of_two = divisor > 0 && std::has_single_bit(static_cast<uint64_t>(divisor));
    // Vectors of i64 are divided as floats, which serves for narrower types too.
    if (type.lanes > 1 && type.scalar != Scalar::U64 && !power_of_two &&
        (divisor <= 0 || type.scalar == Scalar::I64)) {
        return cast(type.scalar,
                    apply(op, {cast(Scalar::I64, a), uniformly(Op::Cast, {b}, {Scalar::I64, type.lanes})}));
    }
    if (divisor <= 0) return apply(op, {a, b});
    if (power_of_two) {
        if (op == Op::Mod) return a & integer(type, divisor - 1);
        return apply(Op::Shr, {a, integer(type, std::countr_zero(static_cast<uint64_t>(divisor)))});
    }
    const Expr remainder = apply(Op::Rem, {a, b});
    const Expr truncated = op == Op::Mod ? remainder : apply(Op::Quot, {a, b});
    if (!is_signed(type.scalar)) return truncated;
    const Expr negative = apply(Op::Shr, {remainder, integer(type, (8 * size_of(type.scalar)) - 1)});
    return truncated + (op == Op::Mod ? negative & b : negative);
}

Expr move_parts(Expr expr, const Exprs& operands) {
    const auto move = [&](const auto& part) {
        Exprs moved = operands;
        for (Expr& operand : moved) operand = is_complex(operand.scalar()) ? part(operand) : operand;
        return apply(expr->op, moved, {moved[0].scalar(), expr.type().lanes});
    };
    return make_complex(move(real), move(imag));
}

// `x` are the legal operands.
Expr operation(Expr expr, const Exprs& x) {
    const Op op = expr->op;
    switch (op) {
        case Op::Cast: return convert(x[0], expr.scalar());
        case Op::ToI32: {
            const Expr limit = number(x[0].type(), 0x1p31);
            return apply(op, {select(lt(apply(Op::Abs, x), limit), x[0], number(x[0].type(), -0x1p31))});
        }
        case Op::Select: return choose(x[0], x[1], x[2]);
        case Op::Shl:
        case Op::Shr: return shift(op, x[0], x[1]);
        case Op::Min:
        case Op::Max: return extreme(op, x[0], x[1]);
        case Op::FloorDiv:
        case Op::Mod: return floor_division(op, x[0], x[1]);
        case Op::Eq:
        case Op::Ne:
            if (x[0].scalar() != Scalar::Bool || expr.type().lanes == 1) break;
            return op == Op::Ne ? apply(Op::Xor, x) : ~apply(Op::Xor, x);
        case Op::AddOverflows:
        case Op::SubOverflows:
        case Op::MulOverflows:
            if (expr.type().lanes > 1) return overflows(op, x[0], x[1]);
            break;
        case Op::Abs:
            if (is_unsigned(expr.scalar())) return x[0];
            if (is_signed(expr.scalar())) return select(lt(x[0], zero(expr.type())), -x[0], x[0]);
            break;
        case Op::Broadcast:
        case Op::Extract:
        case Op::Slice:
        case Op::Splice:
        case Op::Zip:
            if (is_complex(expr.scalar())) return move_parts(expr, x);
            break;
        default: break;
    }
    return apply(op, x, expr.type());
}

// A scalar, a ramp where the lanes are evenly spaced, or else any vector.
Expr offset(const Exprs& subscripts, const Exprs& strides, int lanes) {
    Expr base = 0;
    Expr step = 0;
    Expr scattered;
    for (size_t axis = 0; axis < subscripts.size(); axis++) {
        const Expr subscript = subscripts[axis];
        if (subscript.type().lanes == 1) {
            base = base + (subscript * strides[axis]);
        } else if (subscript.is(Op::Ramp) || subscript.is(Op::Broadcast)) {
            base = base + (subscript.operand(0) * strides[axis]);
            if (subscript.is(Op::Ramp)) step = step + (subscript.operand(1) * strides[axis]);
        } else {
            const Expr term =
                strides[axis] == Expr(1) ? subscript : subscript * broadcast(strides[axis], lanes);
            scattered = scattered ? scattered + term : term;
        }
    }
    if (lanes == 1) return base;
    const Expr ramp = apply(Op::Ramp, {base, Linear::of(step).expr()}, {Scalar::I64, lanes});
    if (!scattered) return ramp;
    return base == Expr(0) && step == Expr(0) ? scattered : scattered + ramp;
}

}  // namespace

std::optional<int64_t> uniform_integer(Expr expr) {
    return as_integer(expr.is(Op::Broadcast) ? expr.operand(0) : expr);
}

Expr Legaliser::place(Expr load) {
    const Container& container = lookup_(load->name);
    const Type type = load.type();
    const Expr mask = load->mask ? broadcast(value(load->mask), type.lanes) : Expr();
    if (container.space == Space::Register) return thalweg::load(load->name, type, {}, mask);
    Exprs subscripts = load->operands;
    Exprs strides = container.strides;
    for (Expr& subscript : subscripts) subscript = value(subscript);
    for (Expr& stride : strides) stride = value(stride);
    return thalweg::load(load->name, {type.scalar == Scalar::Bool ? Scalar::U8 : type.scalar, type.lanes},
                         {offset(subscripts, strides, type.lanes)}, mask);
}

Expr Legaliser::value(Expr expr) {
    if (expr.is(ExprKind::Constant) || expr.is(ExprKind::Variable)) return expr;
    if (const auto found = done_.find(expr); found != done_.end()) return found->second;
    Expr result;
    if (expr.is(ExprKind::Load)) {
        result = place(expr);
        if (result->operands.empty() && result->mask) {
            result = choose(result->mask, load(expr->name, expr.type()), zero(expr.type()));
        }
        result = convert(result, expr.scalar());
    } else {
        Exprs operands = expr->operands;
        for (Expr& operand : operands) operand = value(operand);
        result = operation(expr, operands);
    }
    return done_[expr] = result;
}

std::pair<Expr, Expr> Legaliser::store(Expr target, Expr value) {
    const Expr where = place(target);
    const Expr stored = convert(this->value(value), where.scalar());
    if (!where->operands.empty() || !where->mask) return {where, stored};
    const Expr whole = load(where->name, where.type());
    return {whole, choose(where->mask, stored, whole)};
}

}  // namespace thalweg::codegen
