// Runs several rows of a reduction at once, so that they share what they read or update in common,
// and so that several streams of memory are in flight:
//
//     map i { map j { y[j] += x[i] * a[i, j] } }
//     =>  map i by 4 { map j { y[j] += (x[i] * a[i, j] + x[i + 1] * a[i + 1, j]) + (...) } }
//         and the rows that are left, as before
//
// Rows with much to compute, or nothing in common, are left alone.
#include <algorithm>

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

// One update in place of those of all the copies, if they have the same targets.
std::optional<Stmt> joined_update(const Block& copies) {
    const auto* first = copies[0].as<Tasklet>();
    if (first == nullptr || !first->combiner || !first->combiner->commutes || !first->combiner->regroups)
        return std::nullopt;
    std::vector<Exprs> values;
    for (const Stmt& copy : copies) {
        if (copy.as<Tasklet>()->targets != first->targets) return std::nullopt;
        values.push_back(copy.as<Tasklet>()->values);
    }
    for (size_t half = values.size() / 2; half > 0; half /= 2) {
        for (size_t i = 0; i < half; i++) values[i] = combine(*first->combiner, values[i], values[i + half]);
    }
    return copies[0].with(Tasklet{first->targets, values[0], first->combiner});
}

// Independent copies of one block, statement by statement.
Block interleave(const std::vector<Block>& copies) {
    Block result;
    for (size_t position = 0; position < copies[0].size(); position++) {
        Block same;
        for (const Block& copy : copies) same.push_back(copy[position]);
        if (const auto* first = same[0].as<Loop>()) {
            std::vector<Block> bodies;
            for (const Stmt& stmt : same)
                bodies.push_back(substitute(stmt.as<Loop>()->body, {{stmt.as<Loop>()->index, first->index}}));
            result.push_back(
                same[0].with(Loop{first->index, first->begin, first->end, interleave(bodies), Level::Map}));
        } else if (const auto update = joined_update(same)) {
            result.push_back(*update);
        } else {
            result.insert(result.end(), same.begin(), same.end());
        }
    }
    return result;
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
            b.append(interleave(copies));
        });
        b.append({stmt.with(with_range(*loop, loop->begin + (groups * rows), loop->end, Level::Map))});
        lowering.context.remark(stmt->location, "runs " + std::to_string(rows) + " rows at once");
        return b.finish();
    });
}

}  // namespace thalweg::cpu
