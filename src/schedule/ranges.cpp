// Primitives that renumber or divide a loop's iterations. They keep the order, so memory never forbids them.
#include <algorithm>

#include "analysis/bounds.h"
#include "analysis/linear.h"
#include "schedule/primitives.h"

namespace thalweg::schedule {
namespace {

constexpr int64_t largest_factor = 1 << 20;

// Of the two loops that a split makes, threads and the grid take the outer. Vectors and the threads of a
// block take the inner.
Level outer_level(const Loop& loop) {
    return loop.level == Level::Thread || loop.level == Level::Grid ? loop.level
                                                                    : std::min(loop.level, Level::Map);
}

Level inner_level(const Loop& loop) {
    return loop.level == Level::Thread || loop.level == Level::Grid ? Level::Map : loop.level;
}

Expr fresh_index(Site& site, const Loop& loop) {
    return variable(site.names.fresh(loop.index->name.text()));
}

// An Exit from the original must leave the outer loop, so the inner one has another label.
Stmt inner_part(Site& site, Loop loop) {
    return Stmt({std::move(loop), site.stmt()->location, site.names.fresh("s")});
}

// An Exit from either part skips the rest.
Block in_turn(Site& site, const Loop& first, const Loop& second) {
    const Stmt original = site.stmt();
    if (!leaves(first.body, original->label)) return {original.with(first), original.with(second)};
    return {original.with(Sequence{{inner_part(site, first), inner_part(site, second)}})};
}

Loop copy_of(Site& site) {
    return *site.copy({site.stmt()})[0].as<Loop>();
}

}  // namespace

// for i in a..b  =>  for io { for i in the io-th piece of a..b }, where pieces start at the origin
Exprs split(Site& site, const Exprs& arguments) {
    Loop loop = site.loop();
    Facts& facts = site.around.facts;
    const Expr size = arguments[0];
    const Expr origin = arguments.size() > 1 ? arguments[1] : loop.begin;
    need_regular(loop, facts);
    need_modest(size, facts, "the size");
    need_modest(origin, facts, "the origin");
    need(facts.proves(lt(0, size)), "the size may be below 1");

    const Expr index = fresh_index(site, loop);
    Loop outer{index,
               facts.simplify((loop.begin - origin) / size),
               facts.simplify(((loop.end - 1 - origin) / size) + 1),
               {},
               outer_level(loop)};
    const Expr start = Linear::of(origin + (index * size)).expr();
    loop.begin = origin == loop.begin ? start : max(loop.begin, start);
    loop.end = min(loop.end, Linear::of(start + size).expr());
    loop.level = inner_level(loop);
    outer.body = {inner_part(site, loop)};
    site.replace({site.stmt().with(outer)});
    return {index};
}

// for i in a..b  =>  for io { for i in 0..size }; for rest in what is left
Exprs split_exactly(Site& site, const Exprs& arguments) {
    const Loop loop = site.loop();
    const Facts& facts = site.around.facts;
    const int64_t size = constant_between(arguments[0], 1, largest_factor, "the size");
    need_regular(loop, facts);

    const Expr index = fresh_index(site, loop);
    const Expr count = max(loop.end - loop.begin, 0);
    const Expr fewest = arguments.size() > 1 ? arguments[1] : 0;
    need_modest(fewest, facts, "the least count");
    need(facts.range(fewest).low > 0 || fewest == Expr(0), "the least count may be below 1");
    // A loop that is too short to be worth dividing is all rest.
    const Expr groups = facts.simplify(
        facts.range(fewest).high > size ? min(count / size, count / fewest * fewest) : count / size);
    const Block body = substitute(loop.body, {{loop.index, loop.begin + (index * size) + loop.index}});
    const Loop whole{index,
                     0,
                     groups,
                     {inner_part(site, {loop.index, 0, size, body, inner_level(loop)})},
                     outer_level(loop)};
    Loop rest = copy_of(site);
    rest.begin = facts.simplify(loop.begin + (groups * size));
    site.replace(in_turn(site, whole, rest));
    return {index, rest.index};
}

// for i in a..b  =>  for i in a..point; for rest in point..b
Exprs cut(Site& site, const Exprs& arguments) {
    Loop first = site.loop();
    const Facts& facts = site.around.facts;
    need_regular(first, facts);
    need_modest(arguments[0], facts, "the point");
    Loop second = copy_of(site);
    first.end = facts.simplify(min(first.end, arguments[0]));
    second.begin = facts.simplify(max(second.begin, arguments[0]));
    site.replace(in_turn(site, first, second));
    return {second.index};
}

// map i in a..b  =>  map rest in point..b; map i in a..point
Exprs cut_reversed(Site& site, const Exprs& arguments) {
    need(site.loop().is_map(), "its iterations are not known to be independent");
    need_reorderable(site.stmt());
    Exprs rest = cut(site, arguments);
    std::swap(site.block[site.position], site.block[site.position + 1]);
    return rest;
}

// map i in a..b  =>  map inside in first..last; map i in a..b { unless it is one of those }
Exprs carve(Site& site, const Exprs& arguments) {
    Loop others = site.loop();
    const Facts& facts = site.around.facts;
    need(others.is_map(), "its iterations are not known to be independent");
    need_regular(others, facts);
    need_reorderable(site.stmt());
    for (const Expr bound : arguments) need_modest(bound, facts, "a bound");
    Loop inside = copy_of(site);
    inside.begin = facts.simplify(max(inside.begin, arguments[0]));
    inside.end = facts.simplify(min(inside.end, arguments[1]));
    const Expr is_other = lt(others.index, arguments[0]) | le(arguments[1], others.index);
    others.body = {Stmt({Branch{is_other, others.body}, site.stmt()->location, site.names.fresh("s")})};
    site.replace(in_turn(site, inside, others));
    return {inside.index};
}

// for i in a..b { f(i) }  =>  for i in a + amount..b + amount { f(i - amount) }
Exprs shift(Site& site, const Exprs& arguments) {
    Loop loop = site.loop();
    const Expr amount = arguments[0];
    need_regular(loop, site.around.facts);
    need_modest(amount, site.around.facts, "the amount");
    need(!contains(amount, loop.index), "the amount uses the loop's own index");
    // Minima and maxima stay outermost, where the solver of bounds looks for them.
    const std::function<Expr(Expr)> moved = [&](Expr bound) {
        return bound.is(Op::Min) || bound.is(Op::Max) ? map_operands(bound, moved)
                                                      : Linear::of(bound + amount).expr();
    };
    loop.begin = moved(loop.begin);
    loop.end = moved(loop.end);
    loop.body = substitute(loop.body, {{loop.index, loop.index - amount}});
    site.replace({site.stmt().with(loop)});
    return {};
}

// Shifts a loop by a multiple of the index of one around it.
Exprs skew(Site& site, const Exprs& arguments) {
    const Enclosure* outer = site.around.loops.get();
    while (outer != nullptr && outer->index != arguments[0]) outer = outer->outer.get();
    need(outer != nullptr, "the second loop is not around the first");
    return shift(
        site, {arguments[0] * constant_between(arguments[1], -largest_factor, largest_factor, "the factor")});
}

// s  =>  if condition { s } else { a copy of s }, so that the two can be scheduled apart
Exprs specialise(Site& site, const Exprs& arguments) {
    need(arguments[0].type() == Scalar::Bool && !arguments[0]->loads, "the condition must be a bool");
    const Stmt original = site.stmt();
    need(original.as<Declare>() == nullptr, "it is not a loop or a library node");
    const Block other = site.copy({original});
    site.replace(
        {Stmt({Branch{arguments[0], {original}, other}, original->location, site.names.fresh("s")})});
    return {name_of(other[0])};
}

}  // namespace thalweg::schedule
