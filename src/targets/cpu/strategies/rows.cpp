// Runs several rows of a reduction at once, so that they share what they read or update in common,
// and so that several streams of memory are in flight:
//
//     map i { map j { y[j] += x[i] * a[i, j] } }
//     =>  map i by 4 { map j { y[j] += (x[i] * a[i, j] + x[i + 1] * a[i + 1, j]) + (...) } }
//         and the rows that are left, as before
//
// Rows with much to compute, or nothing in common, are left alone.
#include <algorithm>

#include "targets/cpu/strategies/strategies.h"
#include "targets/maps.h"

namespace thalweg::cpu {
namespace {

constexpr int costliest_pass = 24;
constexpr int costliest_row = 96;
// More streams than this read memory no faster.
constexpr int most_streams = 8;

bool is_straight(const Stmt& stmt) {
    return !has_statement({stmt}, [](const Stmt& part) {
        const auto* declare = part.as<Declare>();
        return declare != nullptr ? declare->container.space != Space::Register
                                  : !part.as<Let>() && !part.as<Tasklet>() && !part.as<Branch>();
    });
}

// How many places the nest accumulates in or shares between rows, or 0 if jamming gains nothing.
int shared_work(const Loop& rows, const Nest& pass) {
    const std::vector<Memlet> memlets = effects_of(pass.loops[0]).memlets;
    const Expr column = pass.loops.back().as<Loop>()->index;
    const auto is_shared = [&](const Memlet& memlet) {
        return memlet.element && contains(memlet.element, column) && !contains(memlet.element, rows.index) &&
               std::ranges::none_of(memlet.element->operands,
                                    [](Expr subscript) { return subscript->loads; });
    };
    const auto reductions = static_cast<int>(std::ranges::count_if(memlets, is_reduction));
    return std::ranges::any_of(memlets, is_shared) ? reductions : 0;
}

// The most reductions that one pass over the row has, or 0 if the rows should stay apart.
int reductions_in_row(const Stmt& stmt) {
    const Loop& rows = *stmt.as<Loop>();
    if (!has_loop(rows.body) || total_cost(rows.body) > costliest_row) return 0;
    const Effects effects = effects_of(stmt);
    int most = 0;
    for (const Stmt& part : rows.body) {
        if (is_straight(part)) continue;
        const Nest pass = Nest::of(part);
        const auto is_even = [&](const Stmt& loop) {
            return plain_map(loop) != nullptr && is_invariant(loop.as<Loop>()->begin, effects) &&
                   is_invariant(loop.as<Loop>()->end, effects);
        };
        if (pass.loops.empty() || !std::ranges::all_of(pass.loops, is_even) ||
            !std::ranges::all_of(pass.body, is_straight) || total_cost(pass.body) > costliest_pass) {
            return 0;
        }
        // Of a deeper nest, only one that adds whole planes is a single pass.
        const auto keeps_planes = [&](const Memlet& memlet) {
            return !memlet.writes() || (memlet.element && !contains(memlet.element, rows.index) &&
                                        contains(memlet.element, pass.loop(0).index));
        };
        if (pass.loops.size() > 1 && !std::ranges::all_of(effects_of(part).memlets, keeps_planes)) return 0;
        most = std::max(most, shared_work(rows, pass));
    }
    return most;
}

// How many arrays have a row for each iteration.
size_t matrices_in(const Stmt& stmt) {
    std::unordered_set<Name> matrices;
    for (const Memlet& memlet : effects_of(stmt).memlets) {
        if (memlet.element && memlet.element->operands.size() > 1 &&
            contains(memlet.element, stmt.as<Loop>()->index))
            matrices.insert(memlet.container);
    }
    return matrices.size();
}

}  // namespace

void jam_rows(schedule::Draft& draft, const Machine& machine) {
    const Stmt stmt = draft.stmt();
    const Loop* loop = plain_map(stmt);
    const int reductions = loop != nullptr ? reductions_in_row(stmt) : 0;
    if (reductions == 0) return;
    // Each row takes an accumulator or a factor for each reduction, and a register for what it loads.
    int rows = matrices_in(stmt) == 1 && total_cost(loop->body) <= costliest_row / 2 ? most_streams
                                                                                     : most_streams / 2;
    while (rows > 2 && rows * (reductions + 1) >= machine.vector_registers) rows /= 2;
    const Facts& facts = draft.around().facts;
    const Expr count = facts.simplify(trip_count(*loop));
    // With fewer rows than this, some threads would get no group.
    const Expr fewest = (draft.site().enclosing.empty() ? threads_on(machine) : 1) * rows;
    if (facts.range(count).high < rows) return;
    draft.attempt("runs " + std::to_string(rows) + " rows at once", [&] {
        const Exprs parts = draft.apply("unroll_and_jam", {loop->index, rows, fewest});
        for (const Expr part : parts) draft.settle(part);
    });
}

}  // namespace thalweg::cpu
