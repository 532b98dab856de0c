#include "schedule/contractions/arithmetic.h"

#include <algorithm>

#include "analysis/nests.h"
#include "ir/complex.h"
#include "library/nodes.h"
#include "schedule/lanes.h"

namespace thalweg::schedule {
namespace {

// A tile repeats the step for each of its registers.
constexpr int costliest_step = 24;

Exprs parts_of(Expr value) {
    return is_complex(value.scalar()) ? Exprs{real(value), imag(value)} : Exprs{value};
}

bool uses_any(Expr expr, const Axes& axes) {
    return std::ranges::any_of(axes, [&](const Axis& axis) { return contains(expr, axis.index); });
}

Axes rows_of(const Contraction& contraction) {
    Axes rows = contraction.groups;
    rows.push_back(contraction.row);
    return rows;
}

// Only the products of a complex one or of a loose sum are added apart. Any other difference may be meant to
// cancel.
Expr add_fused(Expr sum, Expr term, bool splits) {
    if (term.is(Op::Mul)) return apply(Op::Fma, {term.operand(0), term.operand(1), sum});
    if (term.is(Op::Neg) && term.operand(0).is(Op::Mul))
        return add_fused(sum, term.operand(0).operand(0) * -term.operand(0).operand(1), false);
    if (splits && term.is(Op::Fma))
        return add_fused(add_fused(sum, term.operand(2), false), term.operand(0) * term.operand(1), false);
    if (splits && (term.is(Op::Add) || term.is(Op::Sub))) {
        const Expr second = term.is(Op::Add) ? term.operand(1) : -term.operand(1);
        return add_fused(add_fused(sum, term.operand(0), false), second, false);
    }
    return sum + term;
}

bool is_float_sum(const Contraction& contraction) {
    const Combiner* combiner = contraction.combiner.get();
    return combiner != nullptr && contraction.total.scalar() >= Scalar::F32 &&
           combine(*combiner_of(Op::Add, contraction.total.scalar()), combiner->left, combiner->right) ==
               combiner->result;
}

// Blocks make a sum in f32 as accurate as its source asks, at twice the speed.
bool may_narrow(const Contraction& contraction) {
    return contraction.combiner && *contraction.combiner == *widened_sum() && contraction.term.is(Op::Cast) &&
           contraction.term.operand(0).type() == Scalar::F32 && contraction.initial == number(Scalar::F64, 0);
}

void find_operands(Expr expr, const Contraction& contraction, Arithmetic& arithmetic) {
    const bool in_column = contains(expr, contraction.column.index);
    const bool in_rows = uses_any(expr, rows_of(contraction));
    const auto is_total = [&](Expr part) { return std::ranges::count(arithmetic.totals, part) > 0; };
    // A negation costs nothing in a fused product.
    if (contains(expr, is_total) || (in_column && in_rows) || expr.is(Op::Neg)) {
        need(!expr.is(ExprKind::Load), "an operand depends on both the row and the column");
        for (const Expr operand : expr->operands) find_operands(operand, contraction, arithmetic);
    } else if (in_column || in_rows || expr->loads || uses_any(expr, contraction.depth)) {
        Exprs& operands = in_column ? arithmetic.column_operands : arithmetic.row_operands;
        if (std::ranges::count(operands, expr) == 0) operands.push_back(expr);
    }
}

void visit_steps(const Arithmetic& arithmetic, const std::function<void(Expr)>& visitor) {
    std::unordered_set<Expr> seen(arithmetic.row_operands.begin(), arithmetic.row_operands.end());
    seen.insert(arithmetic.column_operands.begin(), arithmetic.column_operands.end());
    const std::function<void(Expr)> descend = [&](Expr part) {
        if (!seen.insert(part).second) return;
        visitor(part);
        std::ranges::for_each(part->operands, descend);
    };
    std::ranges::for_each(arithmetic.steps, descend);
}

}  // namespace

Arithmetic Arithmetic::of(const Contraction& contraction, bool fuses, NameSource& names) {
    constexpr int largest_step = 4096;
    need(contraction.step->size <= largest_step, "its step is too long");
    const bool narrows = may_narrow(contraction);
    Arithmetic result{.restarts = is_float_sum(contraction)};
    result.initial = parts_of(narrows ? cast(Scalar::F32, contraction.initial) : contraction.initial);
    for (const Expr part : result.initial)
        result.totals.push_back(variable(names.fresh("total"), part.type()));
    const bool is_pair = result.totals.size() == 2;
    result.result = is_pair ? make_complex(result.totals[0], result.totals[1])
                            : cast(contraction.total.scalar(), result.totals[0]);
    if (result.restarts) {
        const bool splits = is_pair || *contraction.combiner == *loose_sum(contraction.total.scalar());
        const Exprs terms = parts_of(narrows ? contraction.term.operand(0) : contraction.term);
        for (size_t i = 0; i < terms.size(); i++)
            result.steps.push_back(fuses ? add_fused(result.totals[i], terms[i], splits)
                                         : result.totals[i] + terms[i]);
    } else {
        result.steps = parts_of(thalweg::substitute(contraction.step, {{contraction.total, result.result}}));
    }
    for (const Expr step : result.steps) find_operands(step, contraction, result);
    return result;
}

Exprs Arithmetic::on_vectors(ExprMap known, int lanes) const {
    Exprs wide = steps;
    for (Expr& step : wide) step = on_lanes(step, known, lanes);
    return wide;
}

int Arithmetic::cost() const {
    int sum = 0;
    visit_steps(*this, [&](Expr part) {
        if (!part.is(ExprKind::Apply) || part.is(Op::Neg)) return;
        sum += info(part->op).elementary ? costliest_step + 1 : info(part->op).cost;
    });
    return sum;
}

int Arithmetic::widest_bytes() const {
    int widest = 1;
    const auto note = [&](Expr part) { widest = std::max(widest, size_of(real_part(part.scalar()))); };
    visit_steps(*this, note);
    std::ranges::for_each(row_operands, note);
    std::ranges::for_each(column_operands, note);
    return widest;
}

void need_kernel(const Contraction& contraction, NameSource names) {
    const Arithmetic arithmetic = Arithmetic::of(contraction, true, names);
    const auto is_summed = [&](Expr operand) { return uses_any(operand, contraction.depth); };
    const auto is_row = [&](Expr operand) {
        return is_summed(operand) && contains(operand, contraction.row.index);
    };
    need(std::ranges::any_of(arithmetic.row_operands, is_row) &&
             std::ranges::any_of(arithmetic.column_operands, is_summed),
         "it does not combine rows with columns");
    need(arithmetic.cost() <= costliest_step, "its step costs too much to gain from tiles");
}

bool has_contiguous_columns(const Contraction& contraction, const Aliases& aliases) {
    const Expr column = contraction.column.index;
    return std::ranges::all_of(loads_of(contraction.step), [&](Expr element) {
        return !contains(element, column) ||
               stride_along(element, aliases.container(element->name), column) == Expr(1);
    });
}

}  // namespace thalweg::schedule
