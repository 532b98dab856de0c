// Tests at run time that nothing is broadcast, with the plain loops behind.
//
//     map i { t[i] = a[i * i64(n != 1)] }      =>      if i64(n != 1) == 1 { map i { t[i] = a[i] } }
//                                                      else { the same as before }
//
// Where lengths come from data, a front end cannot tell whether an axis is stretched, so it steps by 0
// or 1. That makes every access a gather and hides dependences, though the step is nearly always 1.
#include <algorithm>

#include "analysis/nests.h"
#include "analysis/surroundings.h"
#include "ir/builder.h"
#include "passes/passes.h"

namespace thalweg {
namespace {

// The factors in the map's subscripts that are 0 or 1 throughout it.
Exprs unit_steps(const Stmt& map, const Facts& facts) {
    const Effects effects = effects_of(map);
    const auto varies = [&](Expr expr) {
        return expr->loads || contains(expr, [&](Expr part) { return effects.locals.contains(part); });
    };
    Exprs steps;
    const auto consider = [&](Expr part) {
        if (!part.is(Op::Mul) || part.type() != Scalar::I64 || !varies(part)) return;
        for (const Expr factor : part->operands) {
            if (varies(factor) || std::ranges::find(steps, factor) != steps.end()) continue;
            const Interval range = facts.range(factor);
            if (range.low == 0 && range.high == 1) steps.push_back(factor);
        }
    };
    for (const Memlet& memlet : effects.memlets) {
        for (const Expr subscript : memlet.element ? memlet.element->operands : Exprs{})
            visit(subscript, consider);
    }
    return steps;
}

}  // namespace

Function guard_broadcasts(const Function& function, PassContext& context) {
    Surroundings surroundings(function);
    NameSource names(function);
    const Surroundings::Change change = [&](const Block& block) {
        return surroundings.scan(block, [&](const Stmt& stmt) -> Block {
            const auto* loop = stmt.as<Loop>();
            const Exprs steps =
                loop != nullptr && loop->is_map() ? unit_steps(stmt, surroundings.facts) : Exprs{};
            if (steps.empty()) return {surroundings.descend(stmt, change)};
            Expr are_ones = boolean(true);
            ExprMap ones;
            for (const Expr step : steps) {
                are_ones = are_ones & eq(step, 1);
                ones[step] = 1;
            }
            context.remark(stmt->location,
                           "lengths are tested for broadcasting, with plain code in case one is 1");
            Builder b(names, stmt->location);
            b.emit(Branch{are_ones, substitute(Block{stmt}, ones), clone({stmt}, names), {}});
            return b.finish();
        });
    };
    Function result = function;
    result.body = change(function.body);
    return result;
}

}  // namespace thalweg
