// Takes a loop's checks out of it, where they depend on nothing that it computes, so that it may be
// reordered.
//
// `check_first` makes them all before the loop. That serves if nobody can see how far the loop had come:
//
//     for i { check c(i); step(i) }    =>    map i { check c(i) }; for i { step(i) }
//
// `check_ahead` finds the first iteration that fails, so the loop may write arguments. The source term of a
// simulation has such checks:
//
//     for t in 0..n {                        for t in 0..n { unless c(t) { stop = t; leave } }
//         check c(t)                  =>     for t in 0..stop { step(t) }
//         step(t)                            for t in stop..n { check c(t); step(t) }
//     }
//
// Asked to, it looks at all iterations at once, in a map that keeps the least.
#include <algorithm>
#include <ranges>

#include "analysis/nests.h"
#include "schedule/primitives.h"

namespace thalweg::schedule {
namespace {

using Change = std::function<Stmt(const Stmt&)>;

// The Checks, the statements around them and the Lets that those need. All but the Lets get the `change`.
Block checks_of(const Block& block, const Change& change) {
    Block kept;
    std::unordered_set<Name> needed;
    for (Stmt stmt : std::views::reverse(block)) {
        if (has<Check>({stmt})) {
            stmt = change(map_blocks(stmt, [&](const Block& inner) { return checks_of(inner, change); }));
        } else if (stmt.as<Let>() == nullptr || !needed.contains(stmt.as<Let>()->variable->name)) {
            continue;
        }
        for_each_mention_within(stmt, [&](Name name) { needed.insert(name); });
        kept.insert(kept.begin(), stmt);
    }
    return kept;
}

// `checks` is a copy of the loop that has these effects, cut down to its checks.
void need_known_before(const Stmt& checks, const Effects& loop, Surroundings& around) {
    const std::unordered_set<Name> used = effects_of(checks).free;
    const auto changes = [&](const Memlet& memlet) {
        return used.contains(memlet.container) && around.disturbs(loop, memlet.container);
    };
    need(std::ranges::none_of(used, [&](Name name) { return loop.bound.contains(name); }) &&
             std::ranges::none_of(loop.memlets, changes),
         "whether it raises an error depends on what it computes");
}

Block without_checks(const Block& block) {
    return rewrite(block,
                   [](const Stmt& stmt) { return stmt.as<Check>() != nullptr ? Block() : Block{stmt}; });
}

}  // namespace

Exprs check_first(Site& site, const Exprs& /*arguments*/) {
    const Block loop{site.stmt().with(site.loop())};
    const Effects effects = effects_of(loop[0]);
    need(has<Check>(loop), "it has no checks");
    need(!has<Exit>(loop) && !has<Call>(loop) && !has<While>(loop) && !effects.communicates,
         "it may end early, or never");
    need(!site.around.writes_parameter(effects), "it writes an argument before an error is raised");
    const Block checks = checks_of(loop, [](const Stmt& stmt) {
        const auto* own = stmt.as<Loop>();
        return own != nullptr
                   ? stmt.with(Loop{own->index, own->begin, own->end, own->body, Level::Map, own->step})
                   : stmt;
    });
    need_known_before(checks[0], effects, site.around);
    const Stmt first = site.copy(checks)[0];
    site.replace({first, without_checks(loop)[0]});
    return {name_of(first)};
}

Exprs check_ahead(Site& site, const Exprs& arguments) {
    const bool at_once = !arguments.empty() && constant_between(arguments[0], 0, 1, "the flag") == 1;
    const Stmt original = site.stmt();
    Loop loop = site.loop();
    const Effects effects = effects_of(original);
    need(!loop.is_map(), "its iterations are independent");
    need_regular(loop, site.around.facts);
    need(effects.exits.empty() && !leaves(loop.body, original->label), "it may end early");
    need(effects.may_fail && !effects.communicates && !has<Call>(loop.body), "it has no checks of its own");

    Builder b(site.names, original->location);
    const Expr first_failure = b.declare_register(Scalar::I64, "failure");
    b.store(first_failure, loop.end);
    const Name label = site.names.fresh("search");
    Loop search = loop;
    const Block failure = b.collect([&] {
        b.emit(Tasklet{{first_failure}, {loop.index}, at_once ? combiner_of(Op::Min, Scalar::I64) : nullptr});
        b.emit(Exit{label});
    });
    search.body = checks_of(loop.body, [&](const Stmt& stmt) {
        if (const auto* check = stmt.as<Check>()) return stmt.with(Branch{~check->condition, failure});
        need(stmt.as<Branch>() != nullptr, "a loop inside it may raise an error");
        return stmt;
    });
    if (at_once) {
        search.body = {Stmt({Sequence{search.body}, original->location, label})};
        search.level = Level::Map;
    }
    const Stmt searching({search, original->location, at_once ? site.names.fresh("s") : label});
    need_known_before(searching, effects, site.around);
    b.append(site.copy({searching}));

    const Expr stop = b.let(max(min(first_failure, loop.end), loop.begin), "stop");
    Loop rest = *site.copy({original})[0].as<Loop>();
    rest.begin = loop.end = stop;
    loop.body = without_checks(loop.body);
    b.append({original.with(loop)});
    // Then nothing is prepared for a loop that seldom runs.
    b.append(
        {at_once ? original.with(Branch{lt(stop, rest.end), {original.with(rest)}}) : original.with(rest)});
    site.replace(b.finish());
    return {rest.index};
}

}  // namespace thalweg::schedule
