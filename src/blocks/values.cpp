#include "blocks/values.h"

#include <algorithm>
#include <array>

namespace thalweg::blocks {
namespace {

using Wide = __int128;

// A tree is walked without a memo, so a larger one is not looked into.
constexpr int largest_tree = 2000;

bool is_index_type(Expr expr) {
    return expr.type() == Scalar::I64 || expr.type() == Scalar::Bool;
}

Bounds spanning(std::initializer_list<Wide> values) {
    const auto [low, high] = std::minmax(values);
    const Bounds any;
    if (low < any.low || high > any.high) return any;
    return {static_cast<int64_t>(low), static_cast<int64_t>(high)};
}

Wide floor_quotient(Wide a, Wide b) {
    return (a / b) - (a % b != 0 && (a < 0) != (b < 0) ? 1 : 0);
}

Bounds quotient(Bounds a, Bounds b) {
    if (b.low <= 0 && b.high >= 0) return b.is_single() ? Bounds{0, 0} : Bounds{};
    return spanning({floor_quotient(a.low, b.low), floor_quotient(a.low, b.high),
                     floor_quotient(a.high, b.low), floor_quotient(a.high, b.high)});
}

Bounds modulo(Bounds a, Bounds b) {
    const Bounds turns = quotient(a, b);
    if (b == Bounds{0, 0}) return b;
    if (!b.is_single() || !turns.is_single()) return b.low > 0 ? Bounds{0, b.high - 1} : Bounds{};
    return spanning({a.low - (Wide{turns.low} * b.low), a.high - (Wide{turns.low} * b.low)});
}

Bounds truth(bool is_certain, bool is_possible) {
    return {is_certain ? 1 : 0, is_possible ? 1 : 0};
}

Bounds of_binary(Op op, Bounds a, Bounds b, bool on_bools) {
    const bool may_be_equal = a.low <= b.high && b.low <= a.high;
    const bool are_equal = a.is_single() && a == b;
    switch (op) {
        case Op::Add: return spanning({Wide{a.low} + b.low, Wide{a.high} + b.high});
        case Op::Sub: return spanning({Wide{a.low} - b.high, Wide{a.high} - b.low});
        case Op::Mul:
            return spanning(
                {Wide{a.low} * b.low, Wide{a.low} * b.high, Wide{a.high} * b.low, Wide{a.high} * b.high});
        case Op::FloorDiv: return quotient(a, b);
        case Op::Mod: return modulo(a, b);
        case Op::Quot: return a.low >= 0 && b.low > 0 ? quotient(a, b) : Bounds{};
        case Op::Rem: return a.low >= 0 && b.low > 0 ? modulo(a, b) : Bounds{};
        case Op::Shr:
            return b.is_single() && b.low >= 0 && b.low < 64 ? Bounds{a.low >> b.low, a.high >> b.low}
                                                             : Bounds{};
        case Op::Min: return {std::min(a.low, b.low), std::min(a.high, b.high)};
        case Op::Max: return {std::max(a.low, b.low), std::max(a.high, b.high)};
        case Op::And: return on_bools ? Bounds{a.low & b.low, a.high & b.high} : Bounds{};
        case Op::Or: return on_bools ? Bounds{a.low | b.low, a.high | b.high} : Bounds{};
        case Op::Eq: return truth(are_equal, may_be_equal);
        case Op::Ne: return truth(!may_be_equal, !are_equal);
        case Op::Lt: return truth(a.high < b.low, a.low < b.high);
        case Op::Le: return truth(a.high <= b.low, a.low <= b.high);
        default: return {};
    }
}

}  // namespace

std::optional<Constant> evaluate(Expr expr, const Known& known) {
    Known values;
    visit(expr, [&](Expr part) {
        if (part.is(ExprKind::Constant)) {
            values[part] = part->constant;
        } else if (const auto found = known.find(part); found != known.end()) {
            values[part] = found->second;
        } else if (part.is(ExprKind::Apply) && info(part->op).evaluate != nullptr && part.type().lanes == 1) {
            std::vector<Constant> operands;
            for (const Expr operand : part->operands) {
                if (values.contains(operand)) operands.push_back(values.at(operand));
            }
            if (operands.size() == part->operands.size()) {
                values[part] = info(part->op).evaluate(operands.data(), part.scalar());
            } else if (part.is(Op::Select) && values.contains(part.operand(0))) {
                const Expr chosen = part.operand(values.at(part.operand(0)).integer != 0 ? 1 : 2);
                if (values.contains(chosen)) values[part] = values.at(chosen);
            }
        }
    });
    const auto found = values.find(expr);
    return found != values.end() ? std::optional(found->second) : std::nullopt;
}

void Intervals::set(Expr variable, Bounds bounds) {
    const auto found = std::ranges::find(variables_, variable, &std::pair<Expr, Bounds>::first);
    (found != variables_.end() ? *found : variables_.emplace_back()) = {variable, bounds};
}

Bounds Intervals::of(Expr expr) const {
    Bounds bounds;
    if (!is_index_type(expr) || expr->size > largest_tree) {
    } else if (expr.is(ExprKind::Constant)) {
        bounds = {expr->constant.integer, expr->constant.integer};
    } else if (expr.is(ExprKind::Apply)) {
        bounds = of_operation(expr);
    } else if (const auto own = std::ranges::find(variables_, expr, &std::pair<Expr, Bounds>::first);
               own != variables_.end()) {
        bounds = own->second;
    } else if (const auto found = known_->find(expr); found != known_->end()) {
        bounds = {found->second.integer, found->second.integer};
    }
    return expr.type() == Scalar::Bool && bounds == Bounds{} ? Bounds{0, 1} : bounds;
}

Bounds Intervals::of_operation(Expr expr) const {
    if (!std::ranges::all_of(expr->operands, is_index_type)) return {};
    const Bounds a = of(expr.operand(0));
    const bool gives_bool = expr.type() == Scalar::Bool;
    switch (expr->op) {
        case Op::Neg: return spanning({-Wide{a.low}, -Wide{a.high}});
        case Op::Abs:
            return spanning(
                {std::max<Wide>({a.low, -Wide{a.high}, 0}), std::max<Wide>(a.high, -Wide{a.low})});
        case Op::Not: return gives_bool ? Bounds{1 - a.high, 1 - a.low} : Bounds{~a.high, ~a.low};
        case Op::Cast: return gives_bool ? truth(a.low > 0 || a.high < 0, a != Bounds{0, 0}) : a;
        case Op::Select: {
            if (a.is_single()) return of(expr.operand(a.low != 0 ? 1 : 2));
            const Bounds then = of(expr.operand(1));
            const Bounds otherwise = of(expr.operand(2));
            return {std::min(then.low, otherwise.low), std::max(then.high, otherwise.high)};
        }
        default:
            return expr->operands.size() == 2 ? of_binary(expr->op, a, of(expr.operand(1)), gives_bool)
                                              : Bounds{};
    }
}

bool Intervals::is_exact(Expr expr) {
    constexpr std::array exact{Op::Add, Op::Sub, Op::Mul,  Op::Neg,   Op::Abs, Op::FloorDiv,
                               Op::Mod, Op::Min, Op::Max,  Op::Eq,    Op::Ne,  Op::Lt,
                               Op::Le,  Op::Not, Op::Cast, Op::Select};
    return !expr->loads && expr->size <= largest_tree && !contains(expr, [&](Expr part) {
        return !is_index_type(part) || (part.is(ExprKind::Apply) && std::ranges::count(exact, part->op) == 0);
    });
}

}  // namespace thalweg::blocks
