// Gives every map the step 1, which the other passes expect. A map keeps the level Thread or Vector that a
// schedule gave it. For the others, how they run on this machine is decided afresh.
#include "targets/cpu/maps.h"
#include "targets/cpu/passes.h"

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
        if (loop->step == 1) return Block{stmt.with(with_range(*loop, loop->begin, loop->end, level))};
        // Unsigned, since a range with long steps may span more than 2^63.
        const auto size = [](Expr value) { return cast(Scalar::U64, value); };
        const Expr later = cast(Scalar::I64, size(loop->end - loop->begin - 1) / size(loop->step));
        const Expr number = variable(lowering.names.fresh("i"));
        return Block{stmt.with(
            Loop{number, 0, select(lt(loop->begin, loop->end), later + 1, 0),
                 substitute(loop->body, {{loop->index, loop->begin + (number * loop->step)}}), level})};
    });
}

}  // namespace thalweg::cpu
