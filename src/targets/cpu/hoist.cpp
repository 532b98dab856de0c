// Moves out of a loop what is the same in every iteration, and which the C compiler could not move
// because it does not know what overlaps:
//
//     map j < n { y[j] = exp(x[i]) * y[j] }    =>    let v = exp(x[i] if 0 < n)
//                                                    map j < n { y[j] = v * y[j] }
//
// Cheap arithmetic stays, so that subscripts keep their form.
#include <algorithm>

#include "targets/cpu/maps.h"
#include "targets/cpu/passes.h"

namespace thalweg::cpu {
namespace {

constexpr int least_hoisted_cost = 8;

class Hoister {
public:
    Hoister(Lowering& lowering, const Stmt& stmt)
        : around_(lowering.around),
          loop_(*stmt.as<Loop>()),
          effects_(effects_of(stmt)),
          b_(lowering.names, stmt->location) {
        runs_ = lt(loop_.begin, loop_.end);
        if (around_.facts.proves(runs_)) runs_ = boolean(true);
        // In a map, a write after a load that every iteration does means that there is one iteration.
        if (!loop_.is_map()) note_writes(effects_);
    }

    Block run(const Stmt& stmt) {
        Loop changed = loop_;
        changed.body.clear();
        bool reached = true;
        for (const Stmt& part : loop_.body) {
            done_.clear();
            const Stmt simpler = reached ? change(part) : part;
            const auto* let = simpler.as<Let>();
            if (let != nullptr && is_invariant(let->value, effects_)) {
                effects_.bound.erase(let->variable->name);
                b_.append({simpler});
                continue;
            }
            changed.body.push_back(simpler);
            const Effects effects = effects_of(part);
            reached = reached && !effects.may_leave();
            note_writes(effects);
        }
        b_.append({changed.body == loop_.body ? stmt : stmt.with(std::move(changed))});
        return b_.finish();
    }

private:
    void note_writes(const Effects& effects) {
        for (const Memlet& memlet : effects.memlets) {
            if (memlet.writes()) written_.insert(memlet.container);
        }
    }

    Stmt change(const Stmt& stmt) {
        const auto value = [&](Expr expr) { return hoist(expr); };
        const auto* tasklet = stmt.as<Tasklet>();
        if (tasklet == nullptr)
            return stmt.as<Let>() != nullptr || stmt.as<Branch>() != nullptr ? map_exprs(stmt, value) : stmt;
        Tasklet changed = *tasklet;
        for (Expr& target : changed.targets) target = map_operands(target, value);
        for (Expr& expr : changed.values) expr = hoist(expr);
        return changed.targets == tasklet->targets && changed.values == tasklet->values
                   ? stmt
                   : stmt.with(std::move(changed));
    }

    bool is_stable(Name container) const {
        return !effects_.bound.contains(container) && std::ranges::none_of(written_, [&](Name name) {
            return around_.aliases.may_overlap(name, container);
        });
    }

    Expr hoist(Expr original) {
        if (const auto found = done_.find(original); found != done_.end()) return found->second;
        Expr expr = map_operands(original, [&](Expr part) { return hoist(part); });
        const auto fixed = [&](Expr part) { return !part || is_invariant(part, effects_); };
        const bool is_load = expr.is(ExprKind::Load);
        const bool worthwhile = is_load
                                    ? expr.type().lanes == 1 && is_stable(expr->name)
                                    : expr.is(ExprKind::Apply) && info(expr->op).cost >= least_hoisted_cost;
        if (worthwhile && std::ranges::all_of(expr->operands, fixed) && fixed(expr->mask)) {
            if (is_load && !expr->operands.empty()) {
                expr = load(expr->name, expr.type(), expr->operands, expr->mask ? expr->mask & runs_ : runs_);
            }
            Expr& named = named_[expr];
            if (!named) named = b_.let(expr, "invariant");
            expr = named;
        }
        return done_[original] = expr;
    }

    const Surroundings& around_;
    const Loop& loop_;
    Effects effects_;
    Builder b_;
    Expr runs_;
    std::unordered_set<Name> written_;
    ExprMap done_;
    ExprMap named_;
};

}  // namespace

Block hoist_invariants(Lowering& lowering, const Block& body) {
    return lowering.rewrite(body, [&](const Stmt& stmt) {
        const auto* loop = stmt.as<Loop>();
        if (loop == nullptr || loop->level == Level::Thread || has_loops(loop->body)) return Block{stmt};
        return Hoister(lowering, stmt).run(stmt);
    });
}

Block run_in_order(Lowering& lowering, const Stmt& map) {
    const Loop& loop = *map.as<Loop>();
    const auto is_buffer = [&](const Stmt& part) {
        const auto* declare = part.as<Declare>();
        return declare != nullptr && declare->container.space == Space::Heap &&
               !lowering.around.aliases.is_held(declare->container.name);
    };
    Loop serial{loop.index, loop.begin, loop.end, loop.body};
    if (std::ranges::none_of(loop.body, is_buffer)) return {map.with(std::move(serial))};
    const Effects effects = effects_of(map);
    Block lifted;
    std::unordered_set<Name> names;
    serial.body.clear();
    bool reached = true;
    for (const Stmt& part : loop.body) {
        bool fixed = reached && is_buffer(part);
        for_each_expr(part, [&](Expr expr) { fixed = fixed && is_invariant(expr, effects); });
        if (fixed) {
            names.insert(bound_container(lifted.emplace_back(part))->name);
        } else if (part.as<Release>() == nullptr || !names.contains(part.as<Release>()->container)) {
            serial.body.push_back(part);
            reached = reached && !effects_of(part).may_leave();
        }
    }
    lifted.push_back(map.with(std::move(serial)));
    if (names.empty()) return lifted;
    Builder b(lowering.names, map->location);
    b.emit(Branch{lt(loop.begin, loop.end), lifted});
    return b.finish();
}

}  // namespace thalweg::cpu
