// Tables in which a cell needs its neighbours above and to the left: alignments, edit distances, Gauss-Seidel
// sweeps and error diffusion. The loops over a row become one, and a strip of rows advances along a diagonal.
#include <algorithm>

#include "analysis/linear.h"
#include "schedule/diagonals.h"
#include "targets/cpu/maps.h"
#include "targets/cpu/strategies/recurrences.h"

namespace thalweg::cpu {
namespace {

using schedule::Draft;
using schedule::name_of;
using schedule::need;

constexpr int64_t largest_lag = 4;
// With this many vectors in a step, the first is long stored when the next step loads it.
constexpr int64_t vectors_in_a_step = 16;

// A step takes about as long as a few dozen scalar operations, however few rows it has.
constexpr int64_t fewest_rows = 24;

bool is_loop(const Stmt& stmt) {
    return stmt.as<Loop>() != nullptr;
}

// Whether the serial loop fills a row of a table.
bool fills_row(const Stmt& stmt, Expr row) {
    const auto* loop = stmt.as<Loop>();
    if (loop == nullptr || loop->is_map()) return false;
    return std::ranges::any_of(effects_of(loop->body).memlets, [&](const Memlet& memlet) {
        if (!memlet.writes() || !memlet.element) return false;
        const auto has_axis = [&](Expr index, Expr other) {
            return std::ranges::any_of(memlet.element->operands, [&](Expr subscript) {
                return contains(subscript, index) && !contains(subscript, other);
            });
        };
        return has_axis(row, loop->index) && has_axis(loop->index, row);
    });
}

bool needs_left_neighbour(const Loop& loop) {
    if (loop.is_map() || has_loop(loop.body)) return false;
    const std::vector<Memlet> memlets = effects_of(loop.body).memlets;
    return std::ranges::any_of(memlets, [&](const Memlet& write) {
        if (!write.writes() || !write.element || write.element->operands.size() != 1) return false;
        const Expr left = canonical_load(substitute(write.element, {{loop.index, loop.index - 1}}));
        return left != write.element && std::ranges::count(memlets, left, &Memlet::element) > 0;
    });
}

// The condition under which all loops of a row have the length of `columns`, or null if they are not plain.
Expr same_lengths(const Loop& rows, const Loop& columns) {
    const Effects effects = effects_of(rows.body);
    Expr same = boolean(true);
    for (const Stmt& stmt : rows.body) {
        const auto* loop = stmt.as<Loop>();
        if (loop == nullptr) {
            if (stmt.as<Declare>() == nullptr && !schedule::is_straight({stmt})) return {};
            continue;
        }
        for (const Expr bound : {loop->begin, loop->end}) {
            if (!is_invariant(bound, effects) || contains(bound, rows.index)) return {};
        }
        if (!schedule::is_straight(loop->body)) return {};
        same = same & eq(Linear::of(loop->end - loop->begin - columns.end + columns.begin).expr(), 0);
    }
    return same;
}

// Leaves one loop in a row, which has the row's temporaries in registers.
void join_columns(Draft& draft, const Loop& rows, const Loop& columns) {
    Expr first;
    for (const Stmt& stmt : rows.body) {
        if (!is_loop(stmt)) continue;
        const Expr amount = Linear::of(columns.begin - stmt.as<Loop>()->begin).expr();
        if (amount != Expr(0)) draft.apply("shift", {name_of(stmt), amount});
        if (first) draft.apply("fuse", {first, name_of(stmt)});
        first = first ? first : name_of(stmt);
    }
    for (const Stmt& stmt : rows.body) {
        if (stmt.as<Declare>() != nullptr && effects_of(draft.find(first)).free.contains(name_of(stmt)->name))
            draft.apply("privatise", {name_of(stmt), first});
    }
}

// Gives what comes before and after the row's loop loops of their own. Returns the nest that is left.
Expr isolate_columns(Draft& draft, Expr rows) {
    const Block body = draft.find(rows).as<Loop>()->body;
    const auto columns = std::ranges::find_if(body, is_loop);
    if (columns + 1 != body.end()) draft.apply("distribute", {rows, columns + 1 - body.begin()});
    if (std::all_of(body.begin(), columns, [](const Stmt& stmt) { return stmt.as<Let>() != nullptr; }))
        return rows;
    return draft.apply("distribute", {rows, columns - body.begin()})[0];
}

// Statements that only watch the table, such as a search for its best cell, get a nest of their own.
void set_watchers_apart(Draft& draft, Expr rows) {
    const Stmt nest = draft.find(rows);
    const auto is_variable = [](const Memlet& memlet) {
        return memlet.access == Access::Write && memlet.element && memlet.element->operands.empty();
    };
    if (std::ranges::none_of(effects_of(nest).memlets, is_variable)) return;
    const auto accumulate = [&] {
        draft.apply("accumulate", {rows});
        need(std::ranges::none_of(effects_of(draft.find(rows)).memlets, is_variable), "a variable is left");
    };
    if (draft.attempt("", accumulate)) return;
    const Loop& columns = *nest.as<Loop>()->body.back().as<Loop>();
    const auto fills = [](const Stmt& stmt) {
        return std::ranges::any_of(effects_of(stmt).memlets, [](const Memlet& memlet) {
            return memlet.writes() && memlet.element && !memlet.element->operands.empty();
        });
    };
    const auto last = std::find_if(columns.body.rbegin(), columns.body.rend(), fills).base();
    need(last != columns.body.end(), "a variable is carried from cell to cell");
    draft.apply("distribute", {columns.index, last - columns.body.begin()});
    draft.apply("distribute", {rows, std::ssize(nest.as<Loop>()->body)});
}

// What the steps have put in the place of a statement is not for other strategies.
void settle_new_loops(Draft& draft, const Block& before) {
    for (const Stmt& stmt : draft.site().block) {
        if (std::ranges::count(before, stmt) > 0) continue;
        walk({stmt}, [&](const Stmt& inner) {
            if (is_loop(inner) && has<Declare>({inner})) draft.settle(name_of(inner));
        });
    }
}

}  // namespace

void roll_diagonally(Draft& draft, const Machine& machine) {
    const Stmt stmt = draft.stmt();
    const auto* rows = stmt.as<Loop>();
    if (rows == nullptr || rows->is_map()) return;
    const Loop* columns = nullptr;
    walk(rows->body, [&](const Stmt& part) {
        if (columns == nullptr && is_loop(part) && needs_left_neighbour(*part.as<Loop>()))
            columns = part.as<Loop>();
    });
    if (columns == nullptr || !is_invariant(columns->end - columns->begin, effects_of(stmt))) return;
    // Three diagonals, and what the cells read, stay in the nearest cache.
    const int64_t vectors = std::clamp<int64_t>(machine.cache_bytes[0] / 8 / machine.vector_bytes, 2, 128);
    const int64_t strip = vectors * lanes_for(columns->body, machine);
    const Expr worth = draft.around().facts.simplify(le(fewest_rows, rows->end - rows->begin) &
                                                     le(fewest_rows, columns->end - columns->begin));
    if (is_false(worth)) return;
    const Block before = draft.site().block;
    const bool rolled = draft.attempt("", [&] {
        if (!is_true(worth)) draft.settle(draft.apply("specialise", {rows->index, worth})[0]);
        draft.attempt("", [&] { draft.apply("accumulate", {rows->index}); });
        draft.apply("roll_diagonally", {rows->index, strip});
        settle_new_loops(draft, before);
    });
    if (rolled) draft.remark(stmt->location, "run along diagonals");
}

void run_wavefronts(Draft& draft, const Machine& machine) {
    const Stmt stmt = draft.stmt();
    const auto* rows = stmt.as<Loop>();
    if (rows == nullptr || rows->is_map()) return;
    const auto filler =
        std::ranges::find_if(rows->body, [&](const Stmt& part) { return fills_row(part, rows->index); });
    if (filler == rows->body.end()) return;
    const Loop& columns = *filler->as<Loop>();
    const Expr same = same_lengths(*rows, columns);
    if (!same) return;
    const int lanes = lanes_for(columns.body, machine);
    const int64_t step_bytes =
        std::min(vectors_in_a_step * machine.vector_bytes,
                 std::max<int64_t>(machine.cache_bytes[0] / 32, 2 * machine.vector_bytes)) /
        machine.vector_bytes * machine.vector_bytes;
    const int64_t strip = step_bytes / machine.vector_bytes * lanes;
    const Block before = draft.site().block;
    const int64_t fewest = std::min(fewest_rows, strip);
    const Expr worth = draft.around().facts.simplify(same & le(fewest, rows->end - rows->begin) &
                                                     le(fewest, columns.end - columns.begin));
    if (is_false(worth)) return;
    draft.attempt("run along diagonals", [&] {
        if (!is_true(worth)) draft.settle(draft.apply("specialise", {rows->index, worth})[0]);
        join_columns(draft, *rows, columns);
        const Expr nest = isolate_columns(draft, rows->index);
        set_watchers_apart(draft, nest);
        if (machine.threads == 1) draft.apply("split", {nest, strip});
        const auto is_written = [&](Expr buffer) {
            return std::ranges::any_of(effects_of(columns.body).memlets, [&](const Memlet& memlet) {
                return memlet.writes() && source_name(memlet.container) == source_name(buffer->name);
            });
        };
        const auto with_lag = [&](int64_t lag) {
            Exprs arguments{nest, nest, lag, tile_width(step_bytes, machine)};
            if (machine.threads > 1) arguments.emplace_back(strip);
            need(std::ranges::any_of(draft.apply("wavefront", arguments), is_written),
                 "its cells are not used as neighbours");
            settle_new_loops(draft, before);
        };
        for (int64_t lag = 0; lag < largest_lag; lag++) {
            if (draft.attempt("", [&] { with_lag(lag); })) return;
        }
        with_lag(largest_lag);
    });
}

}  // namespace thalweg::cpu
