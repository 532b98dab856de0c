#include "frontends/loops/assumptions.h"

#include <algorithm>

namespace thalweg::c {
namespace {

bool is_integer_arithmetic(Op op) {
    constexpr std::array ops{Op::Add, Op::Sub, Op::Mul, Op::Neg,  Op::Abs,   Op::FloorDiv, Op::Mod,
                             Op::Min, Op::Max, Op::Eq,  Op::Ne,   Op::Lt,    Op::Le,       Op::And,
                             Op::Or,  Op::Xor, Op::Not, Op::Cast, Op::Select};
    return std::ranges::find(ops, op) != ops.end();
}

}  // namespace

void Assumptions::add_scalar(Expr scalar) {
    scalars_.push_back(scalar);
    is_scalar_.insert(scalar);
    facts.add_parameter(scalar);
}

bool Assumptions::is_fixed(Expr expr) const {
    return !contains(expr, [&](Expr part) {
        if (part.scalar() > Scalar::U64 || part.is(ExprKind::Load)) return true;
        if (part.is(ExprKind::Variable)) return !is_scalar_.contains(part);
        if (!part.is(ExprKind::Apply)) return false;
        const bool may_be_narrow = part.is(Op::Cast) || part.scalar() == Scalar::Bool;
        return !is_integer_arithmetic(part->op) || (!may_be_narrow && part.scalar() != Scalar::I64);
    });
}

bool Assumptions::assume(Expr condition) {
    if (condition.is(Op::And))
        return std::ranges::all_of(condition->operands, [&](Expr part) { return assume(part); });
    if (facts.proves(condition)) return true;
    if (facts.proves(~condition)) return false;
    tests_.push_back(condition);
    facts.assume_throughout(condition);
    return true;
}

void Assumptions::assume_modest(Expr expr) {
    constexpr int64_t largest = int64_t{1} << 40;
    visit(expr, [&](Expr part) {
        if (is_scalar_.contains(part) && part.scalar() == Scalar::I64)
            assume(le(-largest, part) & le(part, largest));
    });
}

Exprs Assumptions::guards() const {
    const auto is_product = [](Expr part) {
        return part.is(Op::Mul) && !as_integer(part.operand(0)) && !as_integer(part.operand(1));
    };
    Exprs linear = tests_;
    std::erase_if(linear, [&](Expr test) { return contains(test, is_product); });
    return linear;
}

std::pair<Expr, Expr> Assumptions::limits(Expr value) const {
    const auto known = limits_.find(value);
    return known != limits_.end() ? known->second : std::pair<Expr, Expr>();
}

Interval Assumptions::range(Expr value) const {
    const auto known = ranges_.find(value);
    return known != ranges_.end() ? known->second : facts.range(value);
}

}  // namespace thalweg::c
