// Gives every map the step 1, which the other passes expect. A map keeps the level Thread or Vector that a
// schedule gave it. For the others, how they run on this machine is decided afresh.
#include "targets/cpu/passes.h"
#include "targets/maps.h"

namespace thalweg::cpu {

Block normalise_maps(Lowering& lowering, const Block& body) {
    // The optimiser gives a better reason where it has one.
    std::unordered_set<std::string> explained;
    for (const Remark& remark : lowering.context.remarks) {
        if (remark.message.starts_with("not parallel")) explained.insert(to_string(remark.location));
    }
    return rewrite(body, [&](const Stmt& stmt) {
        const auto* loop = stmt.as<Loop>();
        const bool in_order = loop != nullptr ? !loop->is_map() : stmt.as<While>() != nullptr;
        if (in_order && !explained.contains(to_string(stmt->location))) {
            lowering.context.remark(stmt->location,
                                    "not vectorised or threaded: the iterations must run in order");
        }
        if (loop == nullptr || !loop->is_map()) return Block{stmt};
        const Level level =
            loop->level == Level::Thread || loop->level == Level::Vector ? loop->level : Level::Map;
        const Loop unit = with_unit_step(*loop, lowering.names);
        return Block{stmt.with(with_range(unit, unit.begin, unit.end, level))};
    });
}

}  // namespace thalweg::cpu
