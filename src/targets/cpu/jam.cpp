// Runs several rows of a reduction at once, so that they share what they read or update in common,
// and so that several streams of memory are in flight:
//
//     map i { map j { y[j] += x[i] * a[i, j] } }
//     =>  map i by 4 { map j { y[j] += (x[i] * a[i, j] + x[i + 1] * a[i + 1, j]) + (...) } }
//         and the rows that are left, as before
//
// Rows with much to compute, or nothing in common, are left alone.
#include <algorithm>

#include "schedule/primitives.h"
#include "targets/cpu/maps.h"
#include "targets/cpu/passes.h"

namespace thalweg::cpu {
namespace {

constexpr int costliest_row = 24;

bool shares_a_vector(const Loop& outer, const Stmt& inner) {
    const std::vector<Memlet> memlets = effects_of(inner).memlets;
    const Expr index = inner.as<Loop>()->index;
    const auto shared = [&](const Memlet& memlet) {
        return memlet.element && contains(memlet.element, index) && !contains(memlet.element, outer.index);
    };
    return std::ranges::any_of(memlets, is_reduction) && std::ranges::any_of(memlets, shared);
}

bool is_straight(const Stmt& stmt) {
    const auto* declare = stmt.as<Declare>();
    return stmt.as<Let>() != nullptr || stmt.as<Tasklet>() != nullptr ||
           (declare != nullptr && declare->container.space == Space::Register);
}

bool gains(const Stmt& stmt, const Loop& outer) {
    const auto is_row = [](const Stmt& part) {
        return is_straight(part) ||
               (plain_map(part) != nullptr && std::ranges::all_of(part.as<Loop>()->body, is_straight));
    };
    if (!std::ranges::all_of(outer.body, is_row) || total_cost(outer.body) > costliest_row) return false;
    const Effects effects = effects_of(stmt);
    bool shares = false;
    for (const Stmt& part : outer.body) {
        const Loop* inner = plain_map(part);
        if (inner == nullptr) continue;
        if (!is_invariant(inner->begin, effects) || !is_invariant(inner->end, effects)) return false;
        shares = shares || shares_a_vector(outer, part);
    }
    return shares;
}

}  // namespace

Block jam_rows(Lowering& lowering, const Block& body) {
    // Each row takes an accumulator or a factor, and a register for what it loads.
    const int rows = std::min(lowering.machine.vector_registers / 4, 4);
    return rewrite(body, [&](const Stmt& stmt) {
        const Loop* loop = plain_map(stmt);
        if (loop == nullptr || as_integer(trip_count(*loop)).value_or(rows) < rows || !gains(stmt, *loop))
            return Block{stmt};
        Builder b(lowering.names, stmt->location);
        const Expr groups = b.let(trip_count(*loop) / rows, "groups");
        b.map(groups, [&](Expr group) {
            std::vector<Block> copies;
            for (int row = 0; row < rows; row++) {
                copies.push_back(substitute(clone(loop->body, b.names),
                                            {{loop->index, loop->begin + (group * rows) + row}}));
            }
            b.append(schedule::interleave(copies));
        });
        b.append({stmt.with(with_range(*loop, loop->begin + (groups * rows), loop->end, Level::Map))});
        lowering.context.remark(stmt->location, "runs " + std::to_string(rows) + " rows at once");
        return b.finish();
    });
}

}  // namespace thalweg::cpu
