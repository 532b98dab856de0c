// Primitives that take the first or the last iteration out of a loop, so that the others have a better form.
#include <algorithm>

#include "analysis/coverage.h"
#include "analysis/nests.h"
#include "schedule/primitives.h"

namespace thalweg::schedule {
namespace {

// Whether every iteration writes the same elements of the array.
bool writes_alike(const Effects& body, const Effects& nest, Name array) {
    Exprs inner;
    for (const Memlet& use : body.memlets) {
        for (const Enclosure* loop = use.enclosure.get(); loop != nullptr; loop = loop->outer.get())
            inner.push_back(loop->index);
    }
    const auto varies = [&](Expr expr) {
        return expr->loads || contains(expr, [&](Expr part) {
                   return nest.locals.contains(part) && std::ranges::count(inner, part) == 0;
               });
    };
    return std::ranges::all_of(body.memlets, [&](const Memlet& write) {
        if (write.container != array || !write.writes()) return true;
        for (const Enclosure* loop = write.enclosure.get(); loop != nullptr; loop = loop->outer.get()) {
            if (!loop->index || varies(loop->begin) || varies(loop->end)) return false;
        }
        return !write.element->mask && std::ranges::none_of(write.element->operands, varies);
    });
}

void need_scratch(Expr array, const Block& body, const Effects& nest, Surroundings& around) {
    const Name name = array->name;
    need(array.is(ExprKind::Variable) && nest.writes(name) && !nest.bound.contains(name) &&
             around.aliases.container(name).space == Space::Heap,
         "the loops do not write that array");
    for (const Memlet& use : nest.memlets) {
        need(use.container == name ? use.element && use.element.type().lanes == 1
                                   : !around.aliases.may_overlap(use.container, name),
             "it is not used element by element, under one name");
    }
    need(writes_alike(effects_of(body), nest, name), "they write different elements");
    need(writes_before_reading(body, name, around.facts),
         "an iteration may read an element of " + source_name(name) + " that it has not written");
}

}  // namespace

// rotate(k, count), where the first `count` statements are f and the others g:
//
//     for k in a..b { f(k); g(k) }  =>  f(a); for k in a..b - 1 { g(k); f(k + 1) }; g(b - 1)
//
// What f hands to g travels in registers.
Exprs rotate(Site& site, const Exprs& arguments) {
    Loop loop = site.loop();
    need(!loop.is_map() && loop.body.size() > 1, "it is a map, or has a single statement");
    need_regular(loop, site.around.facts);
    need(!has<Exit>(loop.body), "it may end early");
    const auto middle =
        loop.body.begin() + constant_between(arguments[0], 1, std::ssize(loop.body) - 1, "the count");
    Block front(loop.body.begin(), middle);
    Block back(middle, loop.body.end());
    const Effects later = effects_of(back);
    Builder b(site.names, site.stmt()->location);
    for (const Stmt& stmt : Block(front)) {
        const auto* let = stmt.as<Let>();
        const Container* container = bound_container(stmt);
        if (let == nullptr && container == nullptr) continue;
        const Name name = let != nullptr ? let->variable->name : container->name;
        if (!later.free.contains(name)) continue;
        need(let != nullptr || (container->space == Space::Register && !later.writes(name)),
             "both parts use " + source_name(name));
        const Expr value = let != nullptr ? let->variable : (*container)();
        need(value.scalar() != Scalar::I64, "the second part may need " + source_name(name) + " for a size");
        const Expr handed = b.declare_register(value.type(), source_name(name));
        const Expr taken = variable(site.names.fresh(source_name(name)), value.type());
        front.push_back(stmt.with(Tasklet{{handed}, {value}}));
        back = substitute(back, {{value, taken}});
        back.insert(back.begin(), stmt.with(Let{taken, handed}));
    }
    const auto at = [&](const Block& part, Expr index) { return substitute(part, {{loop.index, index}}); };
    b.branch(site.around.facts.simplify(lt(loop.begin, loop.end)), [&] {
        b.emit(Sequence{site.copy(at(front, loop.begin))});
        Block body = back;
        std::ranges::copy(at(front, loop.index + 1), std::back_inserter(body));
        b.append({site.stmt().with(Loop{loop.index, loop.begin, loop.end - 1, body})});
        b.emit(Sequence{site.copy(at(back, loop.end - 1))});
    });
    site.replace(b.finish());
    return {};
}

// privatise_until_last(i, j, t...), for the perfect nest from i to j, whose iterations use t as scratch:
//
//     for i { for j { f(t) } }  =>  for i { for j, but not the very last { declare own; f(own) } }; f(t)
//
// The last iteration leaves in t what all of them would have, so t may be a parameter.
Exprs privatise_until_last(Site& site, const Exprs& arguments) {
    Nest nest = Nest::of(site.stmt());
    const auto innermost = std::ranges::find(nest.loops, arguments[0], name_of);
    need(innermost != nest.loops.end(), "the loops are not perfectly nested");
    nest.body = innermost->as<Loop>()->body;
    nest.loops.erase(innermost + 1, nest.loops.end());
    need_reorderable(site.stmt());
    need(!has<Exit>(nest.body), "it may end early");
    const Effects effects = effects_of(site.stmt());
    const Exprs arrays(arguments.begin() + 1, arguments.end());

    Facts& facts = site.around.facts;

    ExprMap last;
    Expr runs = boolean(true);
    Expr is_last = boolean(true);
    {
        const Facts::Scope scope(facts);
        for (size_t depth = 0; depth < nest.loops.size(); depth++) {
            const Loop& loop = nest.loop(depth);
            need(!loop.is_map() && is_invariant(loop.begin, effects) && is_invariant(loop.end, effects),
                 "the loops are not serial ones over a box");
            need_regular(loop, facts);
            if (depth + 1 < nest.loops.size()) is_last = is_last & eq(loop.index, loop.end - 1);
            runs = runs & lt(loop.begin, loop.end);

            last[loop.index] = loop.end - 1;
            facts.enter_loop(loop.index, loop.begin, loop.end);
        }
        for (const Expr array : arrays) need_scratch(array, nest.body, effects, site.around);
    }

    Builder b(site.names, site.stmt()->location);
    const Block final = site.copy(substitute(nest.body, last));
    Exprs names;
    Loop inner = nest.loop(nest.loops.size() - 1);
    inner.end = inner.end - cast(Scalar::I64, is_last);
    nest.loops.back() = nest.loops.back().with(inner);
    nest.body = b.collect([&] {
        Block body = nest.body;
        for (const Expr array : arrays) {
            const Container shared = site.around.aliases.container(array->name);
            const Container own = b.declare(shared.type.scalar, shared.shape, {}, source_name(shared.name));
            names.push_back(variable(own.name));
            body = redirect(body, shared.name, [&](Expr element) {
                return load(own.name, element.type(), element->operands, element->mask);
            });
        }
        b.append(body);
    });
    b.append(nest.build());
    b.branch(facts.simplify(runs), [&] { b.append(final); });
    site.replace(b.finish());
    return names;
}

}  // namespace thalweg::schedule
