#include "analysis/nests.h"

#include <algorithm>
#include <unordered_set>

#include "analysis/linear.h"
#include "ir/rewrite.h"

namespace thalweg {
namespace {

// A body with more Lets than this is no longer worth opening into one expression.
constexpr size_t max_opened_lets = 64;

int add_cost(Expr expr, std::unordered_set<Expr>& seen) {
    if (expr->operands.empty() || !seen.insert(expr).second) return 0;
    const bool is_load = expr.is(ExprKind::Load);
    int cost = is_load ? 1 : info(expr->op).cost;
    // Plain operations overlap each other in the pipeline, and a library function's do not.
    if (!is_load && info(expr->op).elementary) cost *= 3;
    for (const Expr operand : expr->operands) {
        if (!is_load || operand->loads) cost += add_cost(operand, seen);
    }
    return cost;
}

}  // namespace

Nest Nest::of(const Stmt& stmt) {
    Nest nest{{}, {stmt}};
    while (nest.body.size() == 1 && nest.body[0].as<Loop>() != nullptr) {
        nest.loops.push_back(nest.body[0]);
        nest.body = nest.loops.back().as<Loop>()->body;
    }
    return nest;
}

Block Nest::build() const {
    Block block = body;
    for (size_t depth = loops.size(); depth-- > 0;) {
        block = {map_blocks(loops[depth], [&](const Block&) { return block; })};
    }
    return block;
}

std::optional<Elementwise> Elementwise::of(const Stmt& stmt) {
    Elementwise nest;
    ExprMap lets;
    const Stmt* current = &stmt;
    while (const auto* loop = current->as<Loop>()) {
        if (loop->begin != Expr(0) || loop->step != 1 || loop->body.empty()) return std::nullopt;
        const auto is_inner = [&](Expr part) {
            return lets.contains(part) ||
                   std::ranges::find(nest.loops, part, &Loop::index) != nest.loops.end();
        };
        if (contains(loop->end, is_inner)) return std::nullopt;
        nest.loops.push_back(loop);
        for (size_t i = 0; i + 1 < loop->body.size(); i++) {
            const auto* let = loop->body[i].as<Let>();
            if (let == nullptr || lets.size() == max_opened_lets) return std::nullopt;
            lets.emplace(let->variable, substitute(let->value, lets));
        }
        current = &loop->body.back();
    }
    const auto* tasklet = current->as<Tasklet>();
    if (tasklet == nullptr || tasklet->targets.size() != 1 || tasklet->combiner) return std::nullopt;
    if (tasklet->targets[0]->mask || tasklet->targets[0].type().lanes > 1) return std::nullopt;
    const auto open = [&](Expr expr) { return lets.empty() ? expr : substitute(expr, lets); };
    nest.target = open(tasklet->targets[0]);
    nest.value = open(tasklet->values[0]);
    // A Let outside the innermost loop would have read the target before that loop changed it.
    const auto reads_target = [&](const auto& let) {
        return contains(let.second, [&](Expr part) {
            return part.is(ExprKind::Load) && part->name == nest.target->name;
        });
    };
    if (std::ranges::any_of(lets, reads_target)) return std::nullopt;
    return nest;
}

bool Elementwise::covers(Expr element, const Container& container, const Facts& facts) const {
    std::vector<const Loop*> unused = loops;
    for (size_t axis = 0; axis < container.shape.size(); axis++) {
        const auto loop = std::ranges::find(unused, element.operand(axis), &Loop::index);
        if (loop != unused.end() && facts.equal((*loop)->end, container.shape[axis])) {
            unused.erase(loop);
        } else if (element.operand(axis) != Expr(0) || !facts.equal(container.shape[axis], 1)) {
            return false;
        }
    }
    return unused.empty() && !element->mask;
}

ExprMap Elementwise::indices_at(Expr covering, Expr element) {
    ExprMap indices;
    for (size_t axis = 0; axis < element->operands.size(); axis++) {
        if (covering.operand(axis).is(ExprKind::Variable))
            indices.emplace(covering.operand(axis), element.operand(axis));
    }
    return indices;
}

bool has_statement(const Block& block, const std::function<bool(const Stmt&)>& predicate) {
    return std::ranges::any_of(block, [&](const Stmt& stmt) {
        bool found = predicate(stmt);
        for_each_block(stmt, [&](const Block& inner) { found = found || has_statement(inner, predicate); });
        return found;
    });
}

bool has_expr(const Block& block, const std::function<bool(Expr)>& predicate) {
    return has_statement(block, [&](const Stmt& stmt) {
        bool found = false;
        for_each_expr(stmt, [&](Expr expr) { found = found || contains(expr, predicate); });
        return found;
    });
}

bool has_loop(const Block& block) {
    return has_statement(block, [](const Stmt& stmt) {
        return stmt.as<Loop>() || stmt.as<While>() || stmt.as<Library>() || stmt.as<Call>();
    });
}

size_t count_statements(const Block& block) {
    size_t count = 0;
    walk(block, [&](const Stmt&) { count++; });
    return count;
}

int cost_of(Expr expr) {
    std::unordered_set<Expr> seen;
    return add_cost(expr, seen);
}

Expr stride_along(Expr element, const Container& container, Expr index) {
    Expr total = 0;
    for (size_t axis = 0; axis < element->operands.size(); axis++) {
        if (!contains(element.operand(axis), index)) continue;
        const Expr step =
            element.operand(axis).type().lanes == 1 ? slope(element.operand(axis), index) : Expr();
        if (!step) return {};
        total = total + (step * container.strides[axis]);
    }
    return Linear::of(total).expr();
}

int scatter_penalty(const Effects& body, Expr index, const Surroundings& surroundings) {
    const auto is_indirect = [&](Expr subscript) {
        return subscript->loads || contains(subscript, [&](Expr part) { return body.locals.contains(part); });
    };
    int total = 0;
    for (const Memlet& memlet : body.memlets) {
        if (!memlet.element || std::ranges::any_of(memlet.element->operands, is_indirect)) continue;
        const Expr stride =
            stride_along(memlet.element, surroundings.aliases.container(memlet.container), index);
        const Interval range = stride ? surroundings.facts.range(stride) : Interval{2, 2};
        constexpr int64_t longest_record = 8;
        if (range.low >= -1 && range.high <= 1) continue;
        // A scattered write costs more than a scattered read, and the fields of small records cost less.
        const bool is_field =
            stride && range.low == range.high && range.low > 0 && range.high <= longest_record;
        total += is_field ? 1 : memlet.writes() ? 3 : 2;
    }
    return total;
}

bool sums_pairwise(const Effects& body, Expr index) {
    return std::ranges::any_of(body.memlets, [&](const Memlet& memlet) {
        return memlet.access == Access::Update && memlet.stmt.as<Tasklet>()->combiner->pairwise &&
               (!memlet.element || !contains(memlet.element, index));
    });
}

std::vector<int> dense_order(const Container& container) {
    std::vector<int> left(container.shape.size());
    for (size_t axis = 0; axis < left.size(); axis++) left[axis] = static_cast<int>(axis);
    std::vector<int> order;
    Expr stride = 1;
    while (!left.empty()) {
        // An axis of one goes first, since it shares its stride with the next.
        auto next = left.end();
        for (auto axis = left.begin(); axis != left.end(); ++axis) {
            const bool matches = Linear::of(container.strides[*axis]) == Linear::of(stride);
            if (matches && (next == left.end() || container.shape[*next] != Expr(1))) next = axis;
        }
        if (next == left.end()) --next;
        stride = stride * container.shape[*next];
        order.insert(order.begin(), *next);
        left.erase(next);
    }
    return order;
}

}  // namespace thalweg
