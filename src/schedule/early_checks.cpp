// Finds ahead of a loop the first iteration that fails, where the checks depend on nothing that it computes:
//
//     for t in 0..n {                        for t in 0..n { unless c(t) { stop = t; leave } }
//         check c(t)                  =>     for t in 0..stop { step(t) }
//         step(t)                            for t in stop..n { check c(t); step(t) }
//     }
//
// The middle loop may then be reordered. The source term of a simulation has such checks.
#include <algorithm>

#include "analysis/nests.h"
#include "schedule/primitives.h"

namespace thalweg::schedule {
namespace {

// What decides the checks, with `failure` in place of each error.
Block decisions(const Block& block, const Block& failure) {
    Block kept;
    std::unordered_set<Name> needed;
    for (size_t position = block.size(); position-- > 0;) {
        Stmt stmt = block[position];
        if (const auto* check = stmt.as<Check>()) {
            stmt = stmt.with(Branch{~check->condition, failure});
        } else if (has<Check>({stmt})) {
            need(stmt.as<Branch>() != nullptr, "a loop inside it may raise an error");
            stmt = map_blocks(stmt, [&](const Block& arm) { return decisions(arm, failure); });
        } else if (stmt.as<Let>() == nullptr || !needed.contains(stmt.as<Let>()->variable->name)) {
            continue;
        }
        for_each_mention_within(stmt, [&](Name name) { needed.insert(name); });
        kept.insert(kept.begin(), stmt);
    }
    return kept;
}

}  // namespace

Exprs check_ahead(Site& site, const Exprs& /*arguments*/) {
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
    search.body = decisions(loop.body, b.collect([&] {
        b.store(first_failure, loop.index);
        b.emit(Exit{label});
    }));
    const Effects looked_at = effects_of(search.body);
    need(std::ranges::none_of(
             looked_at.free,
             [&](Name name) { return name != loop.index->name && effects.bound.contains(name); }) &&
             std::ranges::none_of(looked_at.memlets,
                                  [&](const Memlet& memlet) {
                                      return !memlet.writes() &&
                                             site.around.disturbs(effects, memlet.container);
                                  }),
         "whether it raises an error depends on what it computes");
    b.append(site.copy({Stmt({search, original->location, label})}));

    const Expr stop = b.let(max(min(first_failure, loop.end), loop.begin), "stop");
    Loop rest = *site.copy({original})[0].as<Loop>();
    rest.begin = loop.end = stop;
    loop.body = rewrite(loop.body,
                        [](const Stmt& stmt) { return stmt.as<Check>() != nullptr ? Block() : Block{stmt}; });
    b.append({original.with(loop), original.with(rest)});
    site.replace(b.finish());
    return {rest.index};
}

}  // namespace thalweg::schedule
