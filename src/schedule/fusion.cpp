// Primitives that join two loops or part one, which are legal under the same condition: no iteration of
// the first part conflicts with an earlier one of the second.
#include <algorithm>

#include "analysis/linear.h"
#include "analysis/nests.h"
#include "schedule/primitives.h"

namespace thalweg::schedule {
namespace {

void need_independent_of_earlier(const Stmt& first, const Stmt& second, Surroundings& around) {
    need_reorderable(first);
    need_reorderable(second);
    need_no(why_not_commute(effects_of(first), effects_of(second), around,
                            {{first.as<Loop>()->index, second.as<Loop>()->index, Relation::Greater}}));
}

// Moves what stands between the site's loop and `second` before the one or after the other.
void make_adjacent(Site& site, Expr second) {
    const auto start = site.block.begin() + static_cast<ptrdiff_t>(site.position);
    const auto found = std::ranges::find(start + 1, site.block.end(), second, name_of);
    need(found != site.block.end() && found->as<Loop>() != nullptr,
         "the second loop does not follow the first in its block");
    Block before;
    Block after;
    Effects passed = effects_of(*start);
    for (const Stmt& stmt : Block(start + 1, found)) {
        const Effects effects = effects_of(stmt);
        const bool stays = why_not_swap(passed, effects, site.around).has_value();
        (stays ? after : before).push_back(stmt);
        if (stays) passed.append(effects);
    }
    if (!after.empty()) need_no(why_not_swap(effects_of(after), effects_of(*found), site.around));
    before.insert(before.end(), {*start, *found});
    before.insert(before.end(), after.begin(), after.end());
    site.replace(before, before.size());
}

Block within_range(const Stmt& stmt, const Loop& joined, Site& site) {
    const Loop& own = *stmt.as<Loop>();
    Block body = substitute(own.body, {{own.index, joined.index}});
    const Facts::Scope scope(site.around.facts);
    site.around.facts.enter_loop(joined.index, joined.begin, joined.end);
    const Expr inside = site.around.facts.simplify(le(own.begin, joined.index) & lt(joined.index, own.end));
    if (is_true(inside)) return body;
    return {Stmt({Branch{inside, body}, stmt->location, site.names.fresh("s")})};
}

void fuse_with_next(Site& site) {
    const Stmt first = site.stmt();
    const Stmt second = site.block[site.position + 1];
    Loop joined = site.loop();
    const Loop& other = *second.as<Loop>();
    const Facts& facts = site.around.facts;
    need_regular(joined, facts);
    need_regular(other, facts);
    need_independent_of_earlier(first, second, site.around);
    const bool is_map = joined.is_map() && other.is_map() &&
                        !why_not_commute(effects_of(first), effects_of(second), site.around,
                                         {{joined.index, other.index, Relation::Less}});
    if (!is_map) {
        need_short_sums(first, facts);
        need_short_sums(second, facts);
        joined.level = Level::Serial;
    }
    joined.begin = facts.simplify(min(joined.begin, other.begin));
    joined.end = facts.simplify(max(joined.end, other.end));
    joined.body = within_range(first, joined, site);
    std::ranges::copy(within_range(second, joined, site), std::back_inserter(joined.body));
    site.replace({first.with(joined)}, 2);
}

// The Lets and Views of `front` that `back` needs, directly or not.
Block definitions_for(const Block& back, const Block& front, const Effects& loop,
                      const Surroundings& around) {
    std::unordered_set<Name> needed = effects_of(back).free;
    Block repeated;
    for (auto stmt = front.rbegin(); stmt != front.rend(); ++stmt) {
        const auto* let = stmt->as<Let>();
        const Container* container = bound_container(*stmt);
        const Name bound = let != nullptr         ? let->variable->name
                           : container != nullptr ? container->name
                                                  : Name();
        if (!needed.contains(bound)) continue;
        need(stmt->as<Declare>() == nullptr, "both parts use " + source_name(bound) + "; expand it first");
        const Effects effects = effects_of(*stmt);
        for (const Memlet& memlet : effects.memlets) {
            const bool is_stable = memlet.access == Access::Refer
                                       ? around.aliases.container(memlet.container).space != Space::Slot
                                       : !around.disturbs(loop, memlet.container);
            need(is_stable, "the second part needs " + source_name(bound) + ", which the first one reads");
        }
        needed.insert(effects.free.begin(), effects.free.end());
        repeated.insert(repeated.begin(), *stmt);
    }
    return repeated;
}

// let v = x; uses v  =>  declare r; r = x; uses r. Returns the register's name.
Expr let_as_register(Block& body, Block::iterator position, NameSource& names) {
    const Let let = *position->as<Let>();
    need(is_float(let.variable.scalar()), "it is not a real number");
    Builder b(names, (*position)->location);
    b.append({body.begin(), position});
    const Expr held = b.declare_register(let.variable.type(), source_name(let.variable->name));
    b.store(held, let.value);
    const Block rest = substitute({position + 1, body.end()}, {{let.variable, held}});
    walk(rest, [&](const Stmt& user) {
        if (user.as<Tasklet>() != nullptr || user.as<Let>() != nullptr || user.as<Branch>() != nullptr)
            return;
        for_each_expr(user, [&](Expr expr) { need(!contains(expr, held), "a size depends on it"); });
    });
    b.append(rest);
    body = b.finish();
    return variable(held->name);
}

}  // namespace

// for i { f(i) }; for k { g(k) }  =>  for i over both ranges { f(i) if in range; g(i) if in range }
Exprs fuse(Site& site, const Exprs& arguments) {
    const Expr index = site.loop().index;
    make_adjacent(site, arguments[0]);
    site.at(index, fuse_with_next);
    return {};
}

// distribute(i, count) leaves the first `count` statements in the loop and gives the others a new one.
Exprs distribute(Site& site, const Exprs& arguments) {
    Loop first = site.loop();
    need(first.body.size() > 1, "the loop has a single statement");
    const auto middle =
        first.body.begin() + constant_between(arguments[0], 1, std::ssize(first.body) - 1, "the count");
    const Block front(first.body.begin(), middle);
    const Block back(middle, first.body.end());
    Loop second = first;
    second.body = definitions_for(back, front, effects_of(site.stmt()), site.around);
    second.body.insert(second.body.end(), back.begin(), back.end());
    const bool was_map = first.is_map();
    first.body = front;
    const Block parts{site.stmt().with(first), site.copy({site.stmt().with(second)})[0]};
    need_reorderable(site.stmt());
    site.replace(parts);
    if (!was_map) need_independent_of_earlier(parts[0], parts[1], site.around);
    return {name_of(parts[1])};
}

// expand(i, t):  for i { declare t[...] }  =>  declare t[iterations, ...]; for i { uses t[i, ...] }
Exprs expand(Site& site, const Exprs& arguments) {
    Loop loop = site.loop();
    need_regular(loop, site.around.facts);
    const auto let = std::ranges::find_if(loop.body, [&](const Stmt& stmt) {
        return stmt.as<Let>() != nullptr && stmt.as<Let>()->variable->name == arguments[0]->name;
    });
    const Expr name = let != loop.body.end() ? let_as_register(loop.body, let, site.names) : arguments[0];
    const auto found = std::ranges::find(loop.body, name, name_of);
    need(found != loop.body.end() && found->as<Declare>() != nullptr, "the loop's body does not declare it");
    const Container old = found->as<Declare>()->container;
    loop.body.erase(found);
    std::erase_if(loop.body, [&](const Stmt& stmt) {
        return stmt.as<Release>() && stmt.as<Release>()->container == old.name;
    });
    need(old.space != Space::Slot && old.type.lanes == 1, "it is not a number or an array");
    const Effects effects = effects_of(site.stmt().with(loop));
    for (const Memlet& memlet : effects.memlets) {
        need(memlet.container != old.name ||
                 (memlet.element && memlet.element.type().lanes == 1 &&
                  memlet.stmt.as<Tasklet>() != nullptr) ||
                 (memlet.element && !memlet.writes()),
             "it is not used element by element");
    }
    need(!contains(product(old.shape), [&](Expr part) { return effects.locals.contains(part); }),
         "its size differs between iterations");
    const Expr count = site.around.facts.simplify(max(loop.end - loop.begin, 0));
    need(site.around.facts.proves(le(count, max_extent)), "the loop may be longer than any array");

    Container wide{site.names.fresh(old.name.text()), old.type, old.shape, old.strides};
    // An extent may be negative when the loop does not run.
    for (Expr& extent : wide.shape)
        extent = site.around.facts.proves(le(0, extent)) ? extent : max(extent, 0);
    if (wide.shape != old.shape) wide.strides = dense_strides(wide.shape, dense_order(old));
    wide.strides.insert(wide.strides.begin(), product(wide.shape));
    wide.shape.insert(wide.shape.begin(), count);
    const Expr row = Linear::of(loop.index - loop.begin).expr();
    loop.body = redirect(loop.body, old.name, [&](Expr element) {
        Exprs subscripts = element->operands;
        subscripts.insert(subscripts.begin(), row);
        return load(wide.name, element.type(), subscripts, element->mask);
    });
    site.replace(
        {Stmt({Declare{wide}, site.stmt()->location, site.names.fresh("s")}), site.stmt().with(loop)});
    return {variable(wide.name)};
}

}  // namespace thalweg::schedule
