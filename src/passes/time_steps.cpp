#include "passes/time_steps.h"

#include <algorithm>

#include "analysis/linear.h"

namespace thalweg {
namespace {

Stmt from_zero(const Stmt& stmt, ExprMap& origins) {
    const auto* own = stmt.as<Loop>();
    if (own == nullptr || own->body.empty()) return stmt;
    Loop loop = *own;
    origins[loop.index] = loop.begin;
    if (loop.begin != Expr(0)) {
        loop.body = substitute(loop.body, {{loop.index, loop.index + loop.begin}});
        loop.end = Linear::of(loop.end - loop.begin).expr();
        loop.begin = 0;
    }
    loop.body.back() = from_zero(loop.body.back(), origins);
    return stmt.with(std::move(loop));
}

}  // namespace

std::optional<Interior> Interior::of(const Stmt& stmt, const Surroundings& around) {
    ExprMap origins;
    const Stmt renumbered = from_zero(stmt, origins);
    const auto nest = Elementwise::of(renumbered);
    if (!nest || nest->loops.empty() || nest->loops.size() != nest->target->operands.size())
        return std::nullopt;
    const Exprs& subscripts = nest->target->operands;
    const Exprs& shape = around.aliases.container(nest->target->name).shape;
    Interior found{*nest, {}, std::vector<Span>(shape.size()), Exprs(shape.size()), renumbered};
    const auto is_index = [&](Expr part) { return origins.contains(part); };
    for (const Loop* loop : nest->loops) {
        const auto subscript =
            std::ranges::find_if(subscripts, [&](Expr at) { return contains(at, loop->index); });
        if (subscript == subscripts.end()) return std::nullopt;
        const auto axis = static_cast<int>(subscript - subscripts.begin());
        const Expr begin = Linear::of(*subscript - loop->index).expr();
        const Expr origin = origins.at(loop->index);
        if (begin->loads || contains(begin, is_index) || !as_integer(origin) ||
            !is_modest(origin, around.facts) || !is_modest(loop->end, around.facts))
            return std::nullopt;
        const Expr end = Linear::of(begin + loop->end).expr();
        if (!around.facts.proves(le(0, begin) & le(end, shape[axis]))) return std::nullopt;
        found.order.push_back(axis);
        found.box[axis] = {begin, end};
        found.origins[axis] = origin;
    }
    return found;
}

void Interior::emit_border(Builder& b, const Exprs& shape, const Face& body) const {
    Exprs at(shape.size());
    std::vector<Span> face(shape.size());
    const std::function<void(size_t, bool)> nest_from = [&](size_t depth, bool is_inside) {
        if (depth == order.size()) {
            body(at, face);
            return;
        }
        const int axis = order[depth];
        const auto over = [&](Expr begin, Expr end, Expr shift, bool stays_inside) {
            const auto inner = [&](Expr index) {
                at[axis] = index + shift;
                face[axis] = {begin, end};
                nest_from(depth + 1, stays_inside);
            };
            b.loop(Linear::of(begin - shift).expr(), Linear::of(end - shift).expr(), inner, Level::Map);
        };
        if (!is_inside) {
            over(0, shape[axis], 0, false);
            return;
        }
        // An empty box may lie anywhere.
        const Expr begin = min(box[axis].begin, shape[axis]);
        over(0, begin, 0, false);
        over(max(box[axis].end, begin), shape[axis], 0, false);
        // Last, and numbered as the nest is, so that the two can be fused.
        if (depth + 1 < order.size())
            over(box[axis].begin, box[axis].end, box[axis].begin - origins[axis], true);
    };
    nest_from(0, true);
}

Expr unroll_in_turns(Builder& b, const Stmt& loop, int period, const Turn& step) {
    const auto* counted = loop.as<Loop>();
    const bool needs_count = counted == nullptr || leaves(counted->body, loop->label);
    const Expr passed = needs_count ? b.declare_register(Scalar::I64, "turn") : Expr();
    if (passed) b.store(passed, 0);
    const Expr round = variable(b.names.fresh(counted != nullptr ? counted->index->name.text() : "round"));
    const Block body = b.collect([&] {
        for (int turn = 0; turn < period; turn++) {
            const Block mark = b.collect([&] {
                if (passed) b.store(passed, (turn + 1) % period);
            });
            const Block own = turn == 0 ? step(turn, mark) : clone(step(turn, mark), b.names);
            if (counted == nullptr) {
                b.append(own);
                continue;
            }
            const Expr index = counted->begin + (round * period) + turn;
            const Block numbered = substitute(own, {{counted->index, index}});
            turn == 0 ? b.append(numbered) : b.emit(Branch{lt(index, counted->end), numbered});
        }
    });
    if (counted == nullptr) {
        b.append({loop.with(While{boolean(true), body})});
        return b.let(passed, "turn");
    }
    const Expr count = max(counted->end - counted->begin, 0);
    b.append({loop.with(Loop{round, 0, (count + (period - 1)) / period, body})});
    return b.let(passed ? passed : count % period, "turn");
}

}  // namespace thalweg
