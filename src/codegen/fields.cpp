#include "codegen/fields.h"

#include <algorithm>

#include "analysis/linear.h"

namespace thalweg::codegen {
namespace {

bool is_near(int64_t distance) {
    return distance > -longest_record && distance < longest_record;
}

bool is_modest(int64_t distance) {
    return distance > -max_extent && distance < max_extent;
}

// The difference of two subscripts in any one lane. Vectors that are not sums stand as variables.
class Difference {
public:
    explicit Difference(const ExprMap& lets) : lets_(lets) {}

    std::optional<int64_t> between(Expr from, Expr to) {
        if (from == to) return 0;
        const Linear difference = Linear::of(in_lane(to) - in_lane(from));
        return difference.terms.empty() ? std::optional(difference.offset) : std::nullopt;
    }

private:
    Expr in_lane(Expr expr) {
        if (const auto found = done_.find(expr); found != done_.end()) return found->second;
        return done_[expr] = open(expr);
    }

    Expr open(Expr expr) {
        if (const auto let = lets_.find(expr); let != lets_.end()) return in_lane(let->second);
        if (expr.is(Op::Broadcast)) return in_lane(expr.operand(0));
        if (expr.is(Op::Ramp))
            return in_lane(expr.operand(0)) + (in_lane(expr.operand(1)) * variable(Name("lane?")));
        if (expr.is(Op::Neg)) return -in_lane(expr.operand(0));
        if (expr.is(Op::Add) || expr.is(Op::Sub) || expr.is(Op::Mul))
            return apply(expr->op, {in_lane(expr.operand(0)), in_lane(expr.operand(1))});
        return expr.type().lanes == 1 ? expr : variable(Name("vector?" + std::to_string(vectors_++)));
    }

    const ExprMap& lets_;
    ExprMap done_;
    int vectors_ = 0;
};

}  // namespace

bool is_field(Expr element, const Container& container) {
    if (element.type().lanes == 1 || element->operands.empty() || element.scalar() == Scalar::Bool ||
        is_complex(element.scalar()) ||
        size_of(element.scalar()) * element.type().lanes < shortest_shuffled) {
        return false;
    }
    Expr step = 0;
    for (size_t axis = 0; axis < element->operands.size(); axis++) {
        const Expr subscript = element.operand(axis);
        if (subscript.type().lanes == 1 || subscript.is(Op::Broadcast)) continue;
        if (!subscript.is(Op::Ramp)) return true;
        step = step + (subscript.operand(1) * container.strides[axis]);
    }
    const int64_t constant = as_integer(Linear::of(step).expr()).value_or(2);
    return constant < -1 || constant > 1;
}

std::optional<std::vector<int64_t>> subscripts_apart(Expr from, Expr to, const ExprMap& lets) {
    Difference difference(lets);
    std::vector<int64_t> apart;
    for (size_t axis = 0; axis < from->operands.size(); axis++) {
        const auto own = difference.between(from.operand(axis), to.operand(axis));
        if (!own || !is_near(*own)) return std::nullopt;
        apart.push_back(*own);
    }
    return apart;
}

std::optional<int64_t> field_distance(Expr from, Expr to, const Container& container, const ExprMap& lets) {
    if (from->name != to->name || from.type() != to.type() || from->mask != to->mask) return std::nullopt;
    const auto apart = subscripts_apart(from, to, lets);
    if (!apart) return std::nullopt;
    int64_t distance = 0;
    for (size_t axis = 0; axis < apart->size(); axis++) {
        if ((*apart)[axis] == 0) continue;
        const int64_t stride = as_integer(container.strides[axis]).value_or(longest_record);
        if (!is_near(stride)) return std::nullopt;
        distance += (*apart)[axis] * stride;
    }
    return is_near(distance) ? std::optional(distance) : std::nullopt;
}

bool never_meet(Expr a, Expr b, const ExprMap& lets) {
    Difference difference(lets);
    for (size_t axis = 0; axis < a->operands.size(); axis++) {
        const Expr subscript = a.operand(axis);
        const int64_t apart = difference.between(subscript, b.operand(axis)).value_or(0);
        if (apart == 0 || !is_modest(apart)) continue;
        if (subscript.type().lanes == 1) return true;
        const int64_t step = subscript.is(Op::Ramp) ? as_integer(subscript.operand(1)).value_or(0) : 0;
        if (step != 0 && is_modest(step) &&
            (apart % step != 0 || std::abs(apart / step) >= subscript.type().lanes))
            return true;
    }
    return false;
}

std::optional<std::vector<int64_t>> fields_of(const Exprs& elements, const Container& container,
                                              bool are_written) {
    std::vector<int64_t> fields;
    for (const Expr element : elements) {
        if (!element.is(ExprKind::Load) || element->name != container.name || !is_field(element, container))
            return std::nullopt;
        const auto distance = field_distance(elements[0], element, container);
        const auto is_apart = [&](Expr other) { return other == element || never_meet(other, element); };
        if (!distance || (!fields.empty() && *distance <= fields.back()) ||
            (are_written && !std::ranges::all_of(elements, is_apart)))
            return std::nullopt;
        fields.push_back(*distance);
    }
    return fields;
}

}  // namespace thalweg::codegen
