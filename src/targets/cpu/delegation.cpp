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
    return calls ||
           (stmt.as<Let>() == nullptr && stmt.as<Tasklet>() == nullptr && stmt.as<Branch>() == nullptr);
}

// A sum of any numbers, or any total of integers.
bool is_plain(const Accumulator& accumulator) {
    const Combiner& combiner = *accumulator.combiner;
    return accumulator.targets.size() == 1 && (combiner.left[0].scalar() <= Scalar::U64 ||
                                               combiner.result[0] == combiner.left[0] + combiner.right[0]);
}

// As a red-black sweep does, for which the compiler would gather and scatter.
bool reads_other_rows(const Memlet& write, const Effects& effects) {
    return std::ranges::any_of(effects.memlets, [&](const Memlet& read) {
        return !read.writes() && read.container == write.container && read.element &&
               read.element->operands.size() > 1 && read.element.operand(0) != write.element.operand(0);
    });
}

}  // namespace

bool suits_compiler(const Loop& loop, const Effects& effects, const std::vector<Accumulator>& accumulators,
                    const Aliases& aliases) {
    if (loop.level != Level::Map || loop.step != 1 || has_statement(loop.body, is_beyond_compiler) ||
        !std::ranges::all_of(accumulators, is_plain)) {
        return false;
    }

    bool is_interleaved = false;
    bool is_irregular = false;
    bool is_narrow = false;
    bool stores_wide = false;
    for (const Memlet& memlet : effects.memlets) {
        if (!memlet.element) return false;
        // Lanes could meet in any other update.
        if (memlet.access == Access::Update && !find_update(accumulators, memlet.stmt)) return false;
        const Expr stride = stride_along(memlet.element, aliases.container(memlet.container), loop.index);
        const int64_t step = stride ? std::abs(as_integer(stride).value_or(max_extent)) : 0;
        // It would gather each field of such records by itself.
        if (step > most_interleaved) return false;
        if (step > 1 && memlet.writes() && reads_other_rows(memlet, effects)) return false;
        const bool is_small = size_of(memlet.element.scalar()) < 4;
        is_interleaved = is_interleaved || (step > 1 && is_small);
        is_irregular = is_irregular || !stride || step > 1;
        is_narrow = is_narrow || (step == 1 && is_small);
        stores_wide = stores_wide || (step == 1 && !is_small && memlet.writes());
    }
    // Arithmetic on floats, or that ends in wide elements, cannot be narrowed.
    if (is_irregular && has_expr(loop.body, [](Expr part) { return is_float(part.scalar()); })) return false;
    return is_interleaved || (is_narrow && !stores_wide);
}

}  // namespace thalweg::cpu
