// Primitives that change which loop is around which. Bounds may depend on outer indices:
//
//     for i in 0..n { for j in 0..i }    =>    for j in 0..n - 1 { for i in j + 1..n }
#include "schedule/order.h"

#include <algorithm>

#include "analysis/bounds.h"
#include "analysis/nests.h"

namespace thalweg::schedule {
namespace {

// The indices of the loops from `stmt` inward, each being the last statement of the one before.
Exprs band_of(const Stmt& stmt) {
    Exprs indices;
    for (const auto* loop = stmt.as<Loop>(); loop != nullptr;
         loop = loop->body.empty() ? nullptr : loop->body.back().as<Loop>()) {
        indices.push_back(loop->index);
    }
    return indices;
}

}  // namespace

void exchange_bounds(Loop& outer, Loop& inner, Facts& facts) {
    if (!contains(inner.begin, outer.index) && !contains(inner.end, outer.index)) return;
    const std::string intricate = "the inner loop's bounds are too intricate to solve for the outer index";
    need_regular(outer, facts);
    const Span own{outer.begin, outer.end};
    {
        const Facts::Scope scope(facts);
        facts.enter_loop(outer.index, outer.begin, outer.end);
        need_regular(inner, facts);
    }
    const Expr begin = least(inner.begin, outer.index, own);
    const Expr end = greatest(inner.end, outer.index, own);
    need(begin && end, intricate);
    // What does not use the outer index is in the new outer bounds already.
    std::optional<Span> span = own;
    const std::function<void(Expr, bool)> impose = [&](Expr bound, bool is_begin) {
        if (!span || !contains(bound, outer.index)) return;
        if (bound.is(is_begin ? Op::Max : Op::Min)) {
            for (const Expr part : bound->operands) impose(part, is_begin);
        } else {
            span = is_begin ? where_at_most(bound, inner.index, outer.index, *span)
                            : where_at_most(inner.index + 1, bound, outer.index, *span);
        }
    };
    impose(inner.begin, true);
    impose(inner.end, false);
    if (!span) throw Refusal{intricate};

    inner.begin = facts.simplify(begin);
    inner.end = facts.simplify(end);
    need_regular(inner, facts);
    const Facts::Scope scope(facts);
    facts.enter_loop(inner.index, inner.begin, inner.end);
    outer.begin = span->begin;
    outer.end = span->end;
    need_regular(outer, facts);
    outer.begin = facts.simplify(outer.begin);
    outer.end = facts.simplify(outer.end);
}

Stmt only_loop_in(const Stmt& outer, const Surroundings& around) {
    const Block& body = outer.as<Loop>()->body;
    need(!body.empty() && body.back().as<Loop>() != nullptr, "the loops are not perfectly nested");
    ExprMap values;
    for (const Stmt& stmt : Block(body.begin(), body.end() - 1)) {
        const auto* let = stmt.as<Let>();
        need(let != nullptr, "the loops are not perfectly nested");
        for (const Expr element : loads_of(let->value))
            need(!around.disturbs(effects_of(outer), element->name), "the loops are not perfectly nested");
        values[let->variable] = substitute(let->value, values);
    }
    const Stmt inner = substitute(Block{body.back()}, values)[0];
    walk({inner}, [](const Stmt& stmt) {
        if (stmt.as<Loop>() == nullptr && bound_container(stmt) == nullptr) return;
        for_each_expr(stmt,
                      [](Expr size) { need(!size->loads, "the inner loop's sizes are read from data"); });
    });
    return inner;
}

Exprs interchange(Site& site, const Exprs& arguments) {
    Loop outer = site.loop();
    const Stmt inside = only_loop_in(site.stmt(), site.around);
    Loop inner = *inside.as<Loop>();
    need(inner.index == arguments[0], "the second loop is not directly inside the first");
    outer.body = {inside};
    const Stmt nest = site.stmt().with(outer);
    need_reorderable(nest);
    need_reorderable(inside);
    const Effects effects = effects_of(nest);
    if (!outer.is_map() || !sums_pairwise(effects, outer.index)) {
        site.at(inner.index, [&](Site& at) { need_short_sums(inside, at.around.facts); });
    }
    if (!outer.is_map()) {
        need_no(why_not_commute(
            effects, effects, site.around,
            {{outer.index, outer.index, Relation::Less}, {inner.index, inner.index, Relation::Greater}}));
    }

    exchange_bounds(outer, inner, site.around.facts);
    outer.body = inner.body;
    inner.body = {nest.with(outer)};
    const Stmt result = inside.with(inner);
    site.replace({inner.is_map() && !outer.is_map() ? map_if_possible(result, site.around) : result});
    return {};
}

// reorder(outermost, ...) gives the new order of the loops that start at the first.
Exprs reorder(Site& site, const Exprs& arguments) {
    Exprs band = band_of(site.stmt());
    band.resize(std::min(band.size(), arguments.size()));
    need(std::ranges::is_permutation(band, arguments),
         "the new order must name the outermost loops, once each");
    // Each in turn is brought as far out as it goes, which passes only through legal orders.
    for (size_t place = 0; place < band.size(); place++) {
        for (auto now = static_cast<size_t>(std::ranges::find(band, arguments[place]) - band.begin());
             now > place; now--) {
            apply(site, "interchange", {band[now - 1], band[now]});
            std::swap(band[now - 1], band[now]);
        }
    }
    return {};
}

// tile(i, size, j, size, ...) splits the loops, outermost first, and brings the loops over tiles outside.
Exprs tile(Site& site, const Exprs& arguments) {
    need(arguments.size() % 2 == 1, "each loop needs a size");
    const Exprs band = band_of(site.stmt());
    need(!band.empty(), "it is not a loop");
    Exprs tiles;
    auto last = band.begin();
    for (size_t i = 0; i < arguments.size(); i += 2) {
        const auto found = i == 0 ? last : std::find(last + 1, band.end(), arguments[i - 1]);
        need(found != band.end(), "each loop must be inside the one before");
        last = found;
        site.at(*found, [&](Site& inner) {
            // Tiles of a slanted range line up only on a fixed grid.
            const bool slants = std::any_of(band.begin(), found, [&](Expr index) {
                return contains(site.around.facts.open(inner.loop().begin), index);
            });
            tiles.push_back(split(inner, slants ? Exprs{arguments[i], 0} : Exprs{arguments[i]})[0]);
        });
    }
    Exprs order = tiles;
    order.insert(order.end(), band.begin(), last);
    if (tiles.size() > 1) reorder(site, order);
    return tiles;
}

}  // namespace thalweg::schedule
