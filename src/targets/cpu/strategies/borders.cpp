// Cuts the few iterations at which a subscript wraps or is clamped, or a test for the edge holds, from the
// ends of an innermost map:
//
//     map j in 0..n { b[j] = a[(j + 1) % n] }    =>    map j in 0..n - 1 { b[j] = a[j + 1] }
//                                                      map j in n - 1..n { b[j] = a[(j + 1) % n] }
//
// Only the range changes here. Simplification then finds the inside plain, and it is loaded by whole vectors.
#include <algorithm>

#include "analysis/bounds.h"
#include "analysis/linear.h"
#include "targets/cpu/strategies/strategies.h"
#include "targets/maps.h"

namespace thalweg::cpu {
namespace {

constexpr size_t most_statements = 120;
constexpr int64_t widest_border = 64;
constexpr int64_t shortest_loop = 16;
constexpr size_t most_bounds = 4;

class Borders {
public:
    Borders(const Stmt& map, const Surroundings& around)
        : loop_(*map.as<Loop>()), around_(around), facts_(around.facts), effects_(effects_of(map)) {
        scan(loop_.body);
    }

    Exprs begins;  // the inside starts at the greatest of these
    Exprs ends;

private:
    void scan(const Block& block) {
        for (const Stmt& stmt : block) {
            if (const auto* let = stmt.as<Let>();
                let != nullptr && let->value.type() == Scalar::I64 && !let->value->loads) {
                lets_[let->variable] = inside(let->value);
                continue;
            }
            for_each_expr(stmt, [&](Expr expr) { inside(expr); });
            if (const auto* inner = stmt.as<Loop>()) inner_.push_back(inner);
            for_each_block(stmt, [&](const Block& body) { scan(body); });
            if (stmt.as<Loop>() != nullptr) inner_.pop_back();
        }
    }

    // The expression as it is inside the borders, which widen to make it so.
    Expr inside(Expr expr) {
        return transform(expr, [&](Expr part) {
            if (const auto found = lets_.find(part); found != lets_.end()) return found->second;
            if (!part.is(ExprKind::Apply) || part->loads || part->operands.size() != 2 ||
                part.operand(0).type() != Scalar::I64 || !contains(part, loop_.index))
                return part;
            return plain(part->op, part.operand(0), part.operand(1)).value_or(part);
        });
    }

    std::optional<Expr> plain(Op op, Expr a, Expr b) {
        if (op == Op::Mod) {
            const bool is_periodic = !contains(b, loop_.index) && is_near(b - loop_.end);
            if (!is_periodic || is_usual(0, a, true) != true || is_usual(a + 1, b, true) != true)
                return std::nullopt;
            return a;
        }
        if (op == Op::Min || op == Op::Max) {
            const auto ordered = is_usual(a, b, true);
            return ordered ? std::optional(*ordered == (op == Op::Min) ? a : b) : std::nullopt;
        }
        if (op == Op::Lt || op == Op::Le) {
            const auto holds = is_usual(op == Op::Lt ? a + 1 : a, b, false);
            return holds ? std::optional(boolean(*holds)) : std::nullopt;
        }
        if ((op != Op::Eq && op != Op::Ne) || !is_usual(a, b, false) || !is_usual(b, a, false))
            return std::nullopt;
        return boolean(op == Op::Ne);
    }

    bool is_near(Expr distance) const {
        const auto value = as_integer(Linear::of(facts_.open(distance)).expr());
        return value && *value >= -widest_border && *value <= widest_border;
    }

    bool moves_with_outer_loop(Expr expr) const {
        for (const Enclosure* outer = around_.loops.get(); outer != nullptr; outer = outer->outer.get()) {
            if (contains(expr, outer->index)) return true;
        }
        return false;
    }

    // Whether smaller <= larger inside the borders, if that changes near one end of the loop. A clamp
    // speaks of a border even where its width is not known.
    std::optional<bool> is_usual(Expr smaller, Expr larger, bool is_clamp) {
        const Linear slack = Linear::of(larger - smaller);
        const int64_t sign = slack.coefficient(loop_.index);
        if (sign != 1 && sign != -1) return std::nullopt;
        // The first index of the upper part, at its earliest and latest.
        const Expr rest = Linear::of(slack.expr() - (loop_.index * sign)).expr();
        Expr earliest = sign > 0 ? -rest : rest + 1;
        Expr latest = earliest;
        const bool is_window =
            std::ranges::any_of(inner_, [&](const Loop* inner) { return contains(rest, inner->index); });
        for (auto inner = inner_.rbegin(); inner != inner_.rend() && earliest && latest; ++inner) {
            const Span span{substitute((*inner)->begin, lets_), substitute((*inner)->end, lets_)};
            earliest = least(earliest, (*inner)->index, span);
            latest = greatest(latest, (*inner)->index, span);
        }
        for (const Expr bound : {earliest, latest}) {
            if (!bound || !is_invariant(bound, effects_) || !is_modest(bound, facts_)) return std::nullopt;
        }
        const auto terms = [&](Expr distance) { return Linear::of(facts_.open(distance)).terms.size(); };
        const bool is_at_end = terms(loop_.end - earliest) < terms(earliest - loop_.begin);
        const bool holds = is_at_end == (sign < 0);
        // Where its operands are equal, a clamp is either.
        const int64_t tie = is_clamp && !holds ? 1 : 0;
        const Expr point = is_at_end ? earliest + tie : latest - tie;
        const Expr width = is_at_end ? loop_.end - point : point - loop_.begin;
        if (!is_near(width) && !is_window && (!is_clamp || moves_with_outer_loop(width))) return std::nullopt;
        if (!facts_.proves(le(width, 0))) add(is_at_end ? ends : begins, point, is_at_end);
        return holds;
    }

    static void add(Exprs& bounds, Expr bound, bool is_end) {
        for (Expr& known : bounds) {
            if (const auto gap = as_integer(Linear::of(bound - known).expr())) {
                if (is_end == (*gap < 0)) known = bound;
                return;
            }
        }
        bounds.push_back(bound);
    }

    const Loop& loop_;
    const Surroundings& around_;
    const Facts& facts_;
    Effects effects_;
    ExprMap lets_;
    std::vector<const Loop*> inner_;
};

}  // namespace

void cut_borders(schedule::Draft& draft, const Machine& /*machine*/) {
    const Stmt map = draft.stmt();
    const Loop* loop = plain_map(map);
    if (loop == nullptr || loop->step != 1 || count_statements(loop->body) > most_statements ||
        draft.around().facts.range(trip_count(*loop)).high < shortest_loop)
        return;
    // A short loop over channels, or one that sums a window, does not keep this from being the one with the
    // lanes.
    const auto is_long_map = [&](const Stmt& stmt) {
        const Loop* inner = plain_map(stmt);
        if (inner == nullptr || as_integer(trip_count(*inner)).value_or(shortest_loop) < shortest_loop)
            return false;
        return std::ranges::any_of(effects_of(stmt).memlets, [&](const Memlet& memlet) {
            return memlet.writes() && memlet.element && contains(memlet.element, inner->index);
        });
    };
    if (has_statement(loop->body, is_long_map)) return;
    const Borders borders(map, draft.around());
    const size_t bounds = borders.begins.size() + borders.ends.size();
    if (bounds == 0 || bounds > most_bounds) return;
    draft.attempt("its borders are computed apart", [&] {
        Expr inside = loop->index;
        const auto cut = [&](const Exprs& points, Op op) {
            Expr point = points[0];
            for (const Expr other : points) point = other == point ? point : apply(op, {point, other});
            return draft.apply("cut", {inside, point})[0];
        };
        if (!borders.begins.empty()) {
            const Expr first = std::exchange(inside, cut(borders.begins, Op::Max));
            draft.settle(first);
        }
        if (!borders.ends.empty()) draft.settle(cut(borders.ends, Op::Min));
    });
}

}  // namespace thalweg::cpu
