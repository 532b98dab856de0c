#include "targets/cpu/delegation.h"

#include <algorithm>

#include "analysis/nests.h"
#include "ir/rewrite.h"

namespace thalweg::cpu {
namespace {

constexpr int64_t most_interleaved = 8;

bool is_beyond_compiler(const Stmt& stmt) {
    if (const auto* declare = stmt.as<Declare>()) return declare->container.space != Space::Register;
    bool calls = false;
    for_each_expr(stmt, [&](Expr expr) {
        calls = calls || contains(expr, [](Expr part) {
                    return part.is(ExprKind::Apply) &&
                           (info(part->op).elementary || (part.is(Op::Rem) && is_float(part.scalar())));
                });
    });
    return calls || (stmt.as<Let>() == nullptr && stmt.as<Tasklet>() == nullptr && stmt.as<Branch>() == nullptr);
}

// A sum of any numbers, or any total of integers.
bool is_plain(const Accumulator& accumulator) {
    const Combiner& combiner = *accumulator.combiner;
    return accumulator.targets.size() == 1 &&
           (combiner.left[0].scalar() <= Scalar::U64 || combiner.result[0] == combiner.left[0] + combiner.right[0]);
}

}  // namespace

bool suits_compiler(const Loop& loop, const Effects& effects, const std::vector<Accumulator>& accumulators,
                    const Aliases& aliases) {
    if (loop.level != Level::Map || loop.step != 1 || has_statement(loop.body, is_beyond_compiler) ||
        !std::ranges::all_of(accumulators, is_plain)) {
        return false;
    }
    bool gains = false;
    for (const Memlet& memlet : effects.memlets) {
        if (!memlet.element) return false;
        // Lanes could meet in any other update.
        if (memlet.access == Access::Update && !find_update(accumulators, memlet.stmt)) return false;
        const Expr stride = stride_along(memlet.element, aliases.container(memlet.container), loop.index);
        const int64_t step = stride ? std::abs(as_integer(stride).value_or(0)) : 0;
        gains = gains || (step > 1 && step <= most_interleaved) || (step == 1 && size_of(memlet.element.scalar()) < 4);
    }
    return gains;
}

}  // namespace thalweg::cpu
