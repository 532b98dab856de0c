#include "schedule/tables/intervals.h"

#include <algorithm>

#include "analysis/linear.h"
#include "analysis/nests.h"
#include "schedule/diagonals.h"
#include "schedule/primitives.h"
#include "schedule/tables/registers.h"

namespace thalweg::schedule {
namespace {

constexpr int64_t steepest = 16;

// The two loops, and the questions about them.
class Nested {
public:
    explicit Nested(const Site& site) : around_(site.around), outer(site.loop()) {
        need_reorderable(site.stmt());
        const Stmt inside = only_loop_in(site.stmt(), around_);
        inner = *inside.as<Loop>();
        inner.body = with_plain_subscripts(inner.body);
        outer.body = {inside.with(inner)};
        effects_ = effects_of(site.stmt().with(outer));
        need_regular(outer, around_.facts);
        const Facts::Scope scope(around_.facts);
        around_.facts.enter_loop(outer.index, outer.begin, outer.end);
        need_regular(inner, around_.facts);
        for (const Expr bound : {inner.begin, inner.end}) slopes(bound);
    }

    // Of an expression that is linear in the two indices.
    std::pair<int64_t, int64_t> slopes(Expr expr) const {
        const Linear linear = Linear::of(expr);
        const std::pair found(linear.coefficient(outer.index), linear.coefficient(inner.index));
        const Expr rest =
            Linear::of(expr - (outer.index * found.first) - (inner.index * found.second)).expr();
        const auto is_gentle = [](int64_t slope) { return -steepest <= slope && slope <= steepest; };
        need(is_gentle(found.first) && is_gentle(found.second) && is_invariant(rest, effects_) &&
                 is_modest(rest, around_.facts),
             "a bound or a subscript is not linear in the two loops");
        return found;
    }

    // The indices at which `first` and `second` have the values x and y.
    ExprMap solve(Expr first, Expr second, Expr x, Expr y) const {
        const auto [a, b] = slopes(first);
        const auto [c, d] = slopes(second);
        const int64_t determinant = (a * d) - (b * c);
        need(std::abs(determinant) == 1, "the cells do not fill a table");
        const ExprMap origin{{outer.index, 0}, {inner.index, 0}};
        x = x - substitute(first, origin);
        y = y - substitute(second, origin);
        return {{outer.index, Linear::of(((x * d) - (y * b)) * determinant).expr()},
                {inner.index, Linear::of(((y * a) - (x * c)) * determinant).expr()}};
    }

    // Whether no cell needs an earlier one at which the value is greater.
    bool never_falls(Expr value) const {
        value = Linear::of(value).expr();
        const Order falls{value, value, Relation::Greater};
        const auto is_free = [&](const std::vector<Order>& orders) {
            return !why_not_commute(effects_, effects_, around_, orders);
        };
        return is_free({{outer.index, outer.index, Relation::Less}, falls}) &&
               is_free({{outer.index, outer.index, Relation::Equal},
                        {inner.index, inner.index, Relation::Less},
                        falls});
    }

    Span hull(Expr value) const {
        const Span outers{outer.begin, outer.end};
        const Span inners{inner.begin, inner.end};
        return {least(least(value, inner.index, inners), outer.index, outers),
                Linear::of(greatest(greatest(value, inner.index, inners), outer.index, outers) + 1).expr()};
    }

    // Refuses unless the element could be in a register throughout a cell.
    void need_own(Expr place, const Effects& cell) const {
        const Facts::Scope scope(around_.facts);
        for (const Loop* loop : {&outer, &inner})
            around_.facts.enter_loop(loop->index, loop->begin, loop->end);
        for (const Expr subscript : place->operands)
            need(is_invariant(subscript, cell), "a cell writes no element of its own");
        need(is_always_written(inner.body, place) ||
                 is_in_bounds(place, around_.aliases.container(place->name), around_.facts),
             "a cell that is skipped may be out of range");
        const auto write = std::ranges::find_if(
            effects_.memlets, [&](const Memlet& use) { return use.writes() && use.element == place; });
        const std::vector<Order> same_cell{{outer.index, outer.index, Relation::Equal},
                                           {inner.index, inner.index, Relation::Equal}};
        // The write stands for the element in every cell, whether or not it happens there.
        Memlet own = *write;
        own.access = Access::Write;
        while (own.enclosure->index != inner.index) own.enclosure = own.enclosure->outer;
        for (const Memlet& other : effects_.memlets) {
            need(other.element == place || conflict({own, effects_.locals}, {other, effects_.locals}, around_,
                                                    same_cell) == Conflict::None,
                 "a cell may reach its own element by other subscripts");
        }
        for (const Order& apart : same_cell) {
            need(conflict({own, effects_.locals}, {own, effects_.locals}, around_,
                          {{apart.first, apart.second, Relation::Different}}) == Conflict::None,
                 "two cells may write one element");
        }
    }

private:
    Surroundings& around_;
    Effects effects_;

public:
    Loop outer;
    Loop inner;
};

bool has_only_scalars(const Block& cell) {
    return is_straight(rewrite(cell, [](const Stmt& stmt) {
        return stmt.as<Loop>() != nullptr ? stmt.as<Loop>()->body : Block{stmt};
    }));
}

// Whether a loop in the cell walks through the array.
bool is_searched(Expr place, const Effects& cell) {
    return place->operands.size() == 2 && std::ranges::any_of(cell.memlets, [&](const Memlet& memlet) {
               const auto moves = [&](Expr subscript) { return !is_invariant(subscript, cell); };
               return memlet.container == place->name && std::ranges::any_of(memlet.element->operands, moves);
           });
}

}  // namespace

Intervals Intervals::of(const Site& site) {
    need(!site.around.is_in_map(), "it is inside a map");
    const Nested nest(site);
    need(has_only_scalars(nest.inner.body), "the cell has arrays, errors or exits");
    const Effects cell = effects_of(nest.inner.body);
    Intervals found{variable(site.names.fresh("x")), variable(site.names.fresh("y"))};
    found.places = written_places(cell, site.around);
    std::ranges::stable_partition(found.places, [&](Expr place) { return is_searched(place, cell); });
    const Expr table = found.places[0];
    need(is_searched(table, cell), "no cell searches the table");
    const Expr row = table.operand(0);
    const Expr column = table.operand(1);
    nest.solve(row, column, found.x, found.y);
    const auto fits = [&](int64_t sign) {
        return nest.never_falls(row * -sign) && nest.never_falls(column * sign);
    };
    found.sign = fits(1) ? 1 : -1;
    need(found.sign == 1 || fits(-1), "a cell needs more than those of shorter intervals within its own");
    for (const Expr place : found.places) nest.need_own(place, cell);

    const Expr x = row * -found.sign;
    const Expr y = column * found.sign;
    const ExprMap indices = nest.solve(x, y, found.x, found.y);
    found.cell = with_plain_subscripts(substitute(nest.inner.body, indices));
    for (Expr& place : found.places) place = canonical_load(substitute(place, indices));
    for (const Loop* loop : {&nest.outer, &nest.inner}) {
        for (const Expr excess : {loop->begin - loop->index, loop->index + 1 - loop->end})
            found.constraints.push_back(Linear::of(substitute(excess, indices)).expr());
    }
    found.xs = nest.hull(x);
    found.ys = nest.hull(y);
    found.lengths = nest.hull(x + y);
    return found;
}

Span Intervals::cells_along(Expr index, const ExprMap& point, Span span) const {
    for (const Expr excess : constraints) {
        const std::optional<Span> part = where_at_most(substitute(excess, point), 0, index, span);
        if (!part) throw Refusal{"the loops' bounds are too intricate"};
        span = *part;
    }
    return span;
}

}  // namespace thalweg::schedule
