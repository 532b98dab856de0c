// Computes before a loop what is the same in all its iterations.
//
//     map j { b[i, j] = a[i, j] / sqrt(s[i]) }      =>      let v = sqrt(s[i])
//                                                           map j { b[i, j] = a[i, j] / v }
//
// A C compiler cannot tell that the store leaves s alone. Operations are total, so only a load can be
// unsafe to make early: it must be in range anyway, or be made in every iteration, and then it is masked
// by whether there is one. Cheap index arithmetic stays, so that subscripts remain affine.
#include <algorithm>

#include "analysis/nests.h"
#include "analysis/surroundings.h"
#include "ir/builder.h"
#include "passes/passes.h"

namespace thalweg {
namespace {

constexpr int cheap_index_arithmetic = 8;

class Hoister {
public:
    Hoister(const Stmt& loop, Surroundings& surroundings, NameSource& names)
        : loop_(loop),
          surroundings_(surroundings),
          effects_(effects_of(loop)),
          before_(names, loop->location) {}

    Block run() {
        Loop loop = *loop_.as<Loop>();
        runs_ = surroundings_.facts.simplify(lt(loop.begin, loop.end));
        const bool may_leave = effects_.may_leave() || leaves(loop.body, loop_->label);
        Block body;
        for (const Stmt& stmt : loop.body) {
            const auto* let = stmt.as<Let>();
            if (let != nullptr && is_invariant(let->value)) {
                before_.append({stmt.with(Let{let->variable, masked(let->value)})});
                effects_.locals.erase(let->variable);
                invariant_.erase(let->variable);
                continue;
            }
            const bool is_plain =
                let != nullptr || stmt.as<Tasklet>() || stmt.as<Branch>() || stmt.as<Check>();
            body.push_back(is_plain ? map_reads(stmt, [&](Expr expr) { return hoist(expr); }) : stmt);
            if (may_leave && is_certain_) is_certain_ = !effects_of(stmt).may_leave();
        }
        if (body == loop.body) return {loop_};
        loop.body = std::move(body);
        before_.append({loop_.with(std::move(loop))});
        return before_.finish();
    }

private:
    bool is_in_range(Expr element) const {
        const Exprs& shape = surroundings_.aliases.container(element->name).shape;
        for (size_t axis = 0; axis < shape.size(); axis++) {
            if (!surroundings_.facts.proves(le(0, element.operand(axis)) &
                                            lt(element.operand(axis), shape[axis])))
                return false;
        }
        return true;
    }

    bool is_invariant(Expr expr) {
        if (const auto found = invariant_.find(expr); found != invariant_.end()) return found->second;
        bool result =
            expr.type().lanes == 1 && !effects_.locals.contains(expr) &&
            std::ranges::all_of(expr->operands, [&](Expr operand) { return is_invariant(operand); });
        if (result && expr.is(ExprKind::Load)) {
            result = (!expr->mask || is_invariant(expr->mask)) && !effects_.bound.contains(expr->name) &&
                     !surroundings_.disturbs(effects_, expr->name) && (is_certain_ || is_in_range(expr));
        }
        return invariant_[expr] = result;
    }

    Expr masked(Expr expr) const {
        if (!expr->loads || is_true(runs_)) return expr;
        return transform(expr, [&](Expr part) {
            if (!part.is(ExprKind::Load) || is_in_range(part)) return part;
            return load(part->name, part.type(), part->operands, part->mask ? part->mask & runs_ : runs_);
        });
    }

    Expr hoist(Expr expr) {
        if (expr->size == 1 && !expr->loads) return expr;
        if (const auto found = done_.find(expr); found != done_.end()) return found->second;
        if (!is_invariant(expr))
            return done_[expr] = map_operands(expr, [&](Expr operand) { return hoist(operand); });
        const bool stays =
            !expr->loads && expr.scalar() <= Scalar::U64 && cost_of(expr) < cheap_index_arithmetic;
        return done_[expr] = stays ? expr : before_.let(masked(expr));
    }

    const Stmt& loop_;
    Surroundings& surroundings_;
    Effects effects_;
    Builder before_;
    Expr runs_;
    bool is_certain_ = true;  // that the first iteration gets this far
    std::unordered_map<Expr, bool> invariant_;
    ExprMap done_;
};

Block hoist_in(const Block& block, Surroundings& surroundings, NameSource& names) {
    return surroundings.scan(block, [&](const Stmt& original) {
        const Stmt stmt = surroundings.descend(
            original, [&](const Block& inner) { return hoist_in(inner, surroundings, names); });
        return stmt.as<Loop>() ? Hoister(stmt, surroundings, names).run() : Block{stmt};
    });
}

}  // namespace

Function hoist_invariants(const Function& function, PassContext& /*context*/) {
    Surroundings surroundings(function);
    NameSource names(function);
    Function result = function;
    result.body = hoist_in(function.body, surroundings, names);
    return result;
}

}  // namespace thalweg
