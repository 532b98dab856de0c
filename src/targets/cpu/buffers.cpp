// One thread runs its share of a map in order, so it needs each scratch array only once:
//
//     map i < n { declare t[m]; ... }    =>    if 0 < n { declare t[m]; for i < n { ... } }
//
// An array that a slot may hold, or whose size varies, stays in the loop.
#include <algorithm>

#include "targets/cpu/passes.h"
#include "targets/maps.h"

namespace thalweg::cpu {

Block run_in_order(Lowering& lowering, const Stmt& map) {
    const Loop& loop = *map.as<Loop>();
    const auto is_buffer = [&](const Stmt& part) {
        const auto* declare = part.as<Declare>();
        return declare != nullptr && declare->container.space == Space::Heap &&
               !lowering.around.aliases.is_held(declare->container.name);
    };
    Loop serial{loop.index, loop.begin, loop.end, loop.body};
    if (std::ranges::none_of(loop.body, is_buffer)) return {map.with(std::move(serial))};
    const Effects effects = effects_of(map);
    Block lifted;
    std::unordered_set<Name> names;
    serial.body.clear();
    bool reached = true;
    for (const Stmt& part : loop.body) {
        bool fixed = reached && is_buffer(part);
        for_each_expr(part, [&](Expr expr) { fixed = fixed && is_invariant(expr, effects); });
        if (fixed) {
            names.insert(bound_container(lifted.emplace_back(part))->name);
        } else if (part.as<Release>() == nullptr || !names.contains(part.as<Release>()->container)) {
            serial.body.push_back(part);
            reached = reached && !effects_of(part).may_leave();
        }
    }
    lifted.push_back(map.with(std::move(serial)));
    if (names.empty()) return lifted;
    Builder b(lowering.names, map->location);
    b.emit(Branch{lt(loop.begin, loop.end), lifted});
    return b.finish();
}

}  // namespace thalweg::cpu
