#include "support/random_values.h"

#include "ir/complex.h"

namespace thalweg::harness {
namespace {

class ValueMaker {
public:
    ValueMaker(Dice& dice, const Leaves& leaves) : dice_(dice), leaves_(leaves) {}

    Expr value(Scalar type, int depth) {
        if (depth <= 0) return safe_cast(type, leaves_(type));
        if (is_half(type)) return cast(type, value(Scalar::F32, depth));
        if (dice_.percent(7))
            return apply(Op::Select, {condition(1), value(type, depth - 1), value(type, 0)});
        if (type == Scalar::Bool) return condition(depth);
        if (is_complex(type)) return complex_value(type, depth);
        if (dice_.percent(75)) return operate(dice_.pick({Op::Add, Op::Add, Op::Sub, Op::Mul}), type, depth);
        return is_integer(type) ? integer_value(type, depth) : float_value(type, depth);
    }

private:
    Expr literal(Scalar type) {
        if (is_integer(type)) return integer(type, dice_.pick({0, 1, 2, 3, 4, 7, -1, -5, 64}));
        return number(type, dice_.pick({0.0, -0.0, 1.0, 2.0, 0.5, -1.0, 0.1, 3.0}));
    }

    Expr operate(Op op, Scalar type, int depth) {
        Exprs operands{value(type, depth - 1)};
        while (std::ssize(operands) < info(op).arity) {
            operands.push_back(dice_.percent(25) ? literal(type) : value(type, dice_.between(0, depth - 1)));
        }
        if (dice_.percent(30)) std::swap(operands.front(), operands.back());
        return apply(op, operands);
    }

    Expr condition(int depth) {
        if (depth > 1 && dice_.percent(40)) {
            const Op op = dice_.pick({Op::And, Op::Or, Op::Xor, Op::Not});
            return op == Op::Not ? ~condition(depth - 1) : apply(op, {condition(depth - 1), condition(1)});
        }
        Expr left = leaves_(Scalar::Bool);
        if (left.scalar() == Scalar::Bool) return left;
        if (is_complex(left.scalar()) || is_half(left.scalar())) left = cast(Scalar::F32, left);
        const Expr right = dice_.percent(50) ? literal(left.scalar()) : value(left.scalar(), depth - 1);
        const bool overflows = left.scalar() == Scalar::I64 && dice_.percent(10);
        return apply(overflows ? dice_.pick({Op::AddOverflows, Op::SubOverflows, Op::MulOverflows})
                               : dice_.pick({Op::Lt, Op::Lt, Op::Le, Op::Le, Op::Eq, Op::Ne}),
                     {left, right});
    }

    Expr integer_value(Scalar type, int depth) {
        return operate(dice_.pick({Op::Neg, Op::Abs, Op::FloorDiv, Op::Mod, Op::Quot, Op::Rem, Op::Min,
                                   Op::Max, Op::And, Op::Or, Op::Xor, Op::Not, Op::Shl, Op::Shr, Op::Pow}),
                       type, depth);
    }

    Expr float_value(Scalar type, int depth) {
        switch (dice_.between(0, 19)) {
            case 0: return apply(Op::CopySign, {value(type, depth - 1), tame(value(type, 0))});
            case 1: return cast(type, operate(Op::Ratio, Scalar::I64, 1));
            case 2:
                return apply(Op::Bitcast, {value(type == Scalar::F32 ? Scalar::I32 : Scalar::U64, 1)}, type);
            case 3: return apply(Op::Sqrt, {apply(Op::Abs, {value(type, depth - 1)})});
            default:
                return operate(
                    dice_.pick({Op::Neg, Op::Abs, Op::Div, Op::Div, Op::Rem, Op::Min, Op::Max, Op::Max,
                                Op::Fma, Op::Floor, Op::Ceil, Op::Trunc, Op::Rint, Op::NextAfter}),
                    type, depth);
        }
    }

    Expr complex_value(Scalar type, int depth) {
        const Expr a = value(type, depth - 1);
        const Expr b = value(type, 0);
        switch (dice_.between(0, 3)) {
            case 0: return complex_product(a, b);
            case 1: return make_complex(imag(a), value(real_part(type), depth - 1));
            default: return partwise(dice_.pick({Op::Add, Op::Sub}), a, b);
        }
    }

    Dice& dice_;
    const Leaves& leaves_;
};

}  // namespace

Expr random_value(Dice& dice, Scalar type, int depth, const Leaves& leaves) {
    return ValueMaker(dice, leaves).value(type, depth);
}

Expr safe_cast(Scalar type, Expr value) {
    if (value.scalar() == type) return value;
    if (is_half(type) || is_half(value.scalar())) value = cast(Scalar::F32, value);
    const bool truncates = is_integer(type) && is_float(real_part(value.scalar()));
    if (!truncates) return cast(type, value);
    const Scalar part = real_part(value.scalar());
    value = cast(part, value);
    return cast(type, select(lt(apply(Op::Abs, {value}), number(part, 1e9)), value, number(part, 0)));
}

Expr tame(Expr value) {
    const Scalar type = value.scalar();
    if (is_complex(type)) return make_complex(tame(real(value)), tame(imag(value)));
    if (!is_float(type)) return value;
    const Expr rounded = apply(Op::Rint, {value * number(type, 4)}) + number(type, 0);
    return select(lt(apply(Op::Abs, {value}), number(type, 16)), rounded, number(type, 3));
}

}  // namespace thalweg::harness
