#include "targets/maps.h"

#include <algorithm>

#include "analysis/linear.h"
#include "ir/rewrite.h"
#include "schedule/diagonals.h"

namespace thalweg {

const Loop* plain_map(const Stmt& stmt) {
    const auto* loop = stmt.as<Loop>();
    return loop != nullptr && loop->level == Level::Map ? loop : nullptr;
}

Loop with_range(const Loop& loop, Expr begin, Expr end, Level level) {
    return {loop.index, begin, end, loop.body, level, loop.step};
}

Loop with_unit_step(const Loop& loop, NameSource& names) {
    if (loop.step == 1) return loop;
    // Unsigned, since a range with long steps may span more than 2^63.
    const auto size = [](Expr value) { return cast(Scalar::U64, value); };
    const Expr later = cast(Scalar::I64, size(loop.end - loop.begin - 1) / size(loop.step));
    const Expr number = variable(names.fresh("i"));
    return {number, 0, select(lt(loop.begin, loop.end), later + 1, 0),
            substitute(loop.body, {{loop.index, loop.begin + (number * loop.step)}}), loop.level};
}

Expr trip_count(const Loop& loop) {
    const Expr span = max(Linear::of(loop.end - loop.begin).expr(), 0);
    return (span + (loop.step - 1)) / loop.step;
}

Container declare_on_stack(Builder& b, Scalar type, const Exprs& shape, std::string_view hint) {
    Container container{b.names.fresh(hint), type, shape, dense_strides(shape), Space::Stack};
    b.emit(Declare{container});
    return container;
}

Exprs declare_identity(Builder& b, const Combiner& combiner, int lanes) {
    Exprs registers;
    for (const Expr identity : combiner.identity) {
        registers.push_back(b.declare_register({identity.scalar(), lanes}, "partial"));
        b.store(registers.back(), broadcast(identity, lanes));
    }
    return registers;
}

bool is_forward_loop(const Stmt& stmt, Surroundings& around) {
    const auto* loop = stmt.as<Loop>();
    return loop != nullptr && !loop->is_map() && loop->step == 1 && schedule::is_straight(loop->body) &&
           meets_only_forward(stmt, around);
}

bool is_reduction(const Memlet& memlet) {
    if (memlet.access != Access::Update) return false;
    const Combiner& combiner = *memlet.stmt.as<Tasklet>()->combiner;
    return combiner.commutes && combiner.regroups;
}

int own_cost(const Stmt& stmt) {
    int cost = 0;
    std::unordered_set<Expr> seen;
    const std::function<void(Expr)> add = [&](Expr expr) {
        if (expr->size == 1 || !seen.insert(expr).second) return;
        const bool is_load = expr.is(ExprKind::Load);
        cost += is_load ? 1 : info(expr->op).cost;
        for (const Expr operand : expr->operands) {
            if (!is_load || operand->loads) add(operand);
        }
    };
    for_each_expr(stmt, add);
    if (const auto* tasklet = stmt.as<Tasklet>(); tasklet != nullptr && tasklet->combiner) {
        std::ranges::for_each(tasklet->combiner->result, add);
    }
    return cost;
}

int total_cost(const Block& block) {
    int cost = 0;
    walk(block, [&](const Stmt& stmt) { cost += own_cost(stmt); });
    return cost;
}

}  // namespace thalweg
