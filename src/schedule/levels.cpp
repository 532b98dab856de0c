// Primitives that say how a loop's iterations run. The target's lowering does what they say, and decides
// for the plain maps itself.
#include "schedule/levels.h"

#include <algorithm>

#include "analysis/nests.h"

namespace thalweg::schedule {
namespace {

Exprs set_level(Site& site, Level level) {
    Loop loop = site.loop();
    if (!loop.is_map()) need_no(why_not_map(site.stmt(), site.around));
    loop.level = level;
    site.replace({site.stmt().with(loop)});
    return {};
}

bool any_at(const Block& block, Level level, bool inside) {
    const auto matches = [&](const Stmt& stmt) {
        return stmt.as<Loop>() != nullptr && stmt.as<Loop>()->level == level;
    };
    return inside ? has_statement(block, matches) : std::any_of(block.begin(), block.end(), matches);
}

bool shares_threads(const Block& block, bool inside) {
    return any_at(block, Level::Block, inside) || any_at(block, Level::Warp, inside);
}

Exprs bind_threads(Site& site, Level level) {
    need(!shares_threads(site.enclosing, false) && !shares_threads(site.loop().body, true),
         "a loop around it or inside it has the threads of a block");
    need(!any_at(site.loop().body, Level::Grid, true), "a loop inside it has the grid");
    return set_level(site, level);
}

}  // namespace

Stmt map_if_possible(const Stmt& loop, Surroundings& around) {
    Loop changed = *loop.as<Loop>();
    if (why_not_map(loop, around)) {
        changed.level = Level::Serial;
    } else if (!changed.is_map()) {
        changed.level = Level::Map;
    }
    return loop.with(changed);
}

Exprs make_map(Site& site, const Exprs& /*arguments*/) {
    return set_level(site, Level::Map);
}

Exprs serialise(Site& site, const Exprs& /*arguments*/) {
    Loop loop = site.loop();
    need_short_sums(site.stmt(), site.around.facts);
    loop.level = Level::Serial;
    site.replace({site.stmt().with(loop)});
    return {};
}

Exprs parallelise(Site& site, const Exprs& /*arguments*/) {
    need(!any_at(site.enclosing, Level::Thread, false) && !any_at(site.loop().body, Level::Thread, true),
         "a loop around it or inside it has the threads");
    need(!any_at(site.enclosing, Level::Vector, false), "a loop around it is vectorised");
    return set_level(site, Level::Thread);
}

Exprs vectorise(Site& site, const Exprs& /*arguments*/) {
    need(!any_at(site.enclosing, Level::Vector, false) && !any_at(site.loop().body, Level::Vector, true),
         "a loop around it or inside it has the lanes");
    need(!any_at(site.loop().body, Level::Thread, true), "a loop inside it has the threads");
    // Each lane runs the inner loops in order.
    walk(site.loop().body, [&](const Stmt& stmt) {
        if (stmt.as<Loop>() != nullptr)
            site.at(name_of(stmt), [](Site& inner) { need_short_sums(inner.stmt(), inner.around.facts); });
    });
    return set_level(site, Level::Vector);
}

Exprs bind_grid(Site& site, const Exprs& /*arguments*/) {
    need(!shares_threads(site.enclosing, false), "a loop around it has the threads of a block");
    return set_level(site, Level::Grid);
}

Exprs bind_block(Site& site, const Exprs& /*arguments*/) {
    return bind_threads(site, Level::Block);
}

Exprs bind_warp(Site& site, const Exprs& /*arguments*/) {
    need(any_at(site.enclosing, Level::Grid, false), "no loop around it has the grid");
    return bind_threads(site, Level::Warp);
}

}  // namespace thalweg::schedule
