// Tables that are gone over many times: for each pivot, for each split of an interval, or for each sweep.
#include <algorithm>

#include "analysis/bounds.h"
#include "analysis/linear.h"
#include "targets/cpu/strategies/recurrences.h"
#include "targets/maps.h"

namespace thalweg::cpu {
namespace {

using schedule::Draft;
using schedule::need;

// Fewer sweeps would not pay for the copies of the grid.
constexpr int64_t fewest_sweeps = 4;
// After this many, the traffic between the threads costs nothing any more.
constexpr int64_t sweeps_in_a_tile = 32;

// The loops of a nest that is three deep and has no others, outermost first; or none.
std::vector<const Loop*> three_loops(const Stmt& stmt) {
    std::vector<const Loop*> loops;
    if (stmt.as<Loop>() == nullptr || stmt.as<Loop>()->is_map()) return loops;
    walk({stmt}, [&](const Stmt& inner) {
        if (const auto* loop = inner.as<Loop>()) loops.push_back(loop);
    });
    return loops.size() == 3 && has_loop(loops[1]->body) ? loops : std::vector<const Loop*>();
}

// The elements of matrices that the effects write.
Exprs written_cells(const Effects& effects) {
    Exprs cells;
    for (const Memlet& memlet : effects.memlets) {
        if (memlet.writes() && memlet.element && memlet.element->operands.size() > 1 &&
            std::ranges::count(cells, memlet.element) == 0)
            cells.push_back(memlet.element);
    }
    return cells;
}

// Whether the loop reads a matrix of the cells both along a row and along a column.
bool walks_both_ways(const Effects& effects, Expr index, const Exprs& cells) {
    return std::ranges::any_of(cells, [&](Expr cell) {
        std::unordered_set<size_t> axes;
        for (const Memlet& read : effects.memlets) {
            if (read.container != cell->name || !read.element) continue;
            for (size_t axis = 0; axis < cell->operands.size(); axis++) {
                if (contains(read.element.operand(axis), index)) axes.insert(axis);
            }
        }
        return axes.size() > 1 && !contains(cell, index);
    });
}

struct Squares {
    int64_t size;
    int64_t lanes;
    int64_t rows;
    int64_t vectors;
};

// The cells of a tile take half of the registers, and two squares of operands fit the nearest cache.
Squares choose_squares(const Block& step, const Exprs& cells, const Machine& machine) {
    int widest = 1;
    for (const Memlet& memlet : effects_of(step).memlets) {
        if (memlet.element) widest = std::max(widest, size_of(real_part(memlet.element.scalar())));
    }
    const int64_t lanes = machine.vector_bytes / widest;
    int64_t size = lanes;
    while (size < 64 && 4 * size * size * size_of(Scalar::I32) * 2 <= machine.cache_bytes[0]) size *= 2;
    const bool is_light = total_cost(step) <= 8 && cells.size() == 1;
    const int64_t vectors = std::min<int64_t>(size / lanes, is_light ? machine.vector_registers / 8 : 2);
    return {size, lanes, is_light || machine.vector_registers > 16 ? 4 : 2, vectors};
}

// The loops that the steps have made are not for other strategies.
void settle_all_since(Draft& draft, const Block& before) {
    for (const Stmt& stmt : draft.site().block) {
        if (std::ranges::count(before, stmt) > 0) continue;
        walk({stmt}, [&](const Stmt& inner) {
            if (inner.as<Loop>() != nullptr) draft.settle(schedule::name_of(inner));
        });
    }
}

}  // namespace

void tile_pivots(Draft& draft, const Machine& machine) {
    const Stmt stmt = draft.stmt();
    const std::vector<const Loop*> loops = three_loops(stmt);
    if (loops.empty()) return;
    const Loop& pivots = *loops[0];
    const Effects effects = effects_of(stmt);
    const Exprs cells = written_cells(effects);
    if (!walks_both_ways(effects, pivots.index, cells)) return;
    const Squares squares = choose_squares(loops[2]->body, cells, machine);
    const bool is_tiled = draft.attempt("", [&] {
        need(largest_value(trip_count(pivots), draft.around().facts) >= squares.lanes, "it is too small");
        const Exprs made = draft.apply(
            "tile_pivots", {pivots.index, squares.size, squares.lanes, squares.rows, squares.vectors});
        draft.apply("parallelise", {made[1]});
        draft.apply("parallelise", {made[2]});
        draft.settle(made[0]);
    });
    if (is_tiled)
        draft.remark(stmt->location, "applied for a block of pivots at once, in tiles of registers");
}

void fill_intervals(Draft& draft, const Machine& machine) {
    const Stmt stmt = draft.stmt();
    const auto* outer = stmt.as<Loop>();
    const auto* inner = outer != nullptr && !outer->body.empty() ? outer->body.back().as<Loop>() : nullptr;
    if (inner == nullptr || outer->is_map()) return;
    const Exprs cells = written_cells(effects_of(inner->body));
    const Loop* splits = nullptr;
    walk(inner->body, [&](const Stmt& part) {
        const auto* loop = part.as<Loop>();
        if (loop != nullptr && walks_both_ways(effects_of(part), loop->index, cells)) splits = loop;
    });
    if (splits == nullptr) return;
    const Squares squares = choose_squares(splits->body, cells, machine);
    if (largest_value(trip_count(*outer), draft.around().facts) < squares.lanes) return;
    const Block before = draft.site().block;
    const auto in_tiles = [&] {
        const Exprs made = draft.apply(
            "tile_intervals", {outer->index, squares.size, squares.lanes, squares.rows, squares.vectors});
        draft.apply("parallelise", {made[1]});
    };
    const auto by_lengths = [&] {
        draft.apply("vectorise", {draft.apply("fill_by_lengths", {outer->index})[1]});
    };
    if (draft.attempt("", in_tiles)) {
        draft.remark(stmt->location, "filled in tiles, with most splits taken like a matrix product");
    } else if (draft.attempt("", by_lengths)) {
        draft.remark(stmt->location, "filled by lengths, with intervals of one length side by side");
    } else {
        return;
    }
    settle_all_since(draft, before);
}

void pipeline_sweeps(Draft& draft, const Machine& machine) {
    const Stmt stmt = draft.stmt();
    const std::vector<const Loop*> loops = three_loops(stmt);
    if (loops.empty() || loops[1]->is_map() || loops[2]->is_map()) return;
    const Loop& time = *loops[0];
    const Effects effects = effects_of(stmt);
    const Expr rows = trip_count(*loops[1]);
    const Expr columns = trip_count(*loops[2]);
    if (!is_invariant(rows + columns, effects) || written_cells(effects).empty()) return;
    std::unordered_set<Name> grids;
    int64_t bytes = 0;
    for (const Memlet& memlet : effects.memlets) {
        if (memlet.element && memlet.element->operands.size() > 1 && grids.insert(memlet.container).second)
            bytes += size_of(memlet.element.scalar());
    }
    const int lanes = lanes_for(loops[2]->body, machine);
    const Expr longest = min(max(min(rows, columns), 1), max_threads * machine.thread_cycles);
    const Expr width = min(max(machine.cache_bytes[1] / 2 / (longest * bytes), 8), 32);
    const int64_t strip = std::max<int64_t>(machine.cache_bytes[0] / 16 / bytes / (2 * lanes), 1) * 2 * lanes;
    // A thread is always a tile behind the last, and each must have enough to do in one.
    const Expr tile_cycles =
        longest * width * (sweeps_in_a_tile * total_cost(loops[2]->body) / (4 * lanes) + 1);
    const Expr threads = select(le(machine.thread_cycles, tile_cycles),
                                min(threads_on(machine), ((rows + columns) / (width * 4)) + 1), 1);
    const Block before = draft.site().block;
    const bool is_pipelined = draft.attempt("", [&] {
        const Expr worth = draft.around().facts.simplify(le(2 * lanes, longest));
        need(!is_false(worth) && largest_value(trip_count(time), draft.around().facts) >= fewest_sweeps,
             "it is too small");
        if (!is_true(worth)) draft.apply("specialise", {time.index, worth});
        const Exprs made =
            draft.apply("pipeline_sweeps", {time.index, threads, sweeps_in_a_tile, width, strip});
        draft.apply("parallelise", {made[1]});
        settle_all_since(draft, before);
    });
    if (is_pipelined)
        draft.remark(stmt->location, "run along diagonals, with its sweeps following each other");
}

}  // namespace thalweg::cpu
