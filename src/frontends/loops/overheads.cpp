#include "frontends/loops/overheads.h"

#include <algorithm>

#include "analysis/linear.h"
#include "ir/rewrite.h"

namespace thalweg::c {

Expr work_for_probes(const Lifted& lifted, int64_t values) {
    constexpr int64_t page_bytes = 4096;
    // A page takes about 120 ns on a Zen 5, whether it is probed alone or among others.
    constexpr int64_t work_per_page = 2500;
    // Loops that must be probed may skip much of their work, and without a race nothing would notice.
    const int64_t caution = lifted.is_exact ? 1 : 2;
    Expr pages = values;
    for (const Placement& place : lifted.placements) {
        if (!place.levels.empty() || (place.begin == place.known_begin && place.end == place.known_end))
            continue;
        const Expr doubtful =
            Linear::of(place.end - place.begin).expr() - max(place.known_end - place.known_begin, 0);
        pages =
            pages + (max(doubtful, 0) / page_bytes) + select(lt(place.known_begin, place.known_end), 0, 1);
    }
    return pages * (work_per_page * caution);
}

Exprs lengths_of(const Lifted& lifted) {
    constexpr size_t most = 6;
    const Exprs& scalars = lifted.function.scalars;
    const auto is_unknown = [&](Expr part) {
        return part.is(ExprKind::Variable) &&
               (std::ranges::count(scalars, part) == 0 || !contains(lifted.work, part));
    };
    Exprs lengths;
    walk(lifted.function.body, [&](const Stmt& stmt) {
        const auto* loop = stmt.as<Loop>();
        if (loop == nullptr || lengths.size() == most) return;
        const Expr length = Linear::of(loop->end - loop->begin).expr();
        if (!as_integer(length) && !contains(length, is_unknown) && std::ranges::count(lengths, length) == 0)
            lengths.push_back(length);
    });
    return lengths.empty() ? Exprs{lifted.work} : lengths;
}

}  // namespace thalweg::c
