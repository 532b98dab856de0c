// Nests in which every loop is serial, but whose cells fall into fronts that can each run at once: the
// columns of a triangular solve or a factorisation, and the diagonals of a table or of an in-place sweep.
#include <algorithm>

#include "targets/cpu/strategies/cells.h"
#include "targets/gpu/strategies/strategies.h"
#include "targets/maps.h"

namespace thalweg::gpu {
namespace {

using schedule::Draft;
using schedule::name_of;
using schedule::need;

constexpr size_t most_statements = 60;
// A sweep over nine points needs 2 between its rows, and 4 between its repetitions.
constexpr int64_t largest_lag = 8;

// Runs the outer loop and the serial ones in it, or only those directly in it, as one loop over steps.
void run_in_steps(Draft& draft, Expr rows, bool at_any_depth) {
    Exprs loops{rows};
    const auto add = [&](const Stmt& stmt) {
        if (serial_loop(stmt) != nullptr) loops.push_back(name_of(stmt));
    };
    const Block body = draft.find(rows).as<Loop>()->body;
    if (at_any_depth) {
        walk(body, add);
    } else {
        std::ranges::for_each(body, add);
    }
    const Exprs made = draft.apply("run_in_steps", loops);
    for (const Expr moved : Exprs(made.begin() + 1, made.end())) draft.apply("map", {moved});
    draft.settle(made[0]);
}

// What starts a row's sum must be done for all rows before the first step.
Expr without_starts(Draft& draft, const Loop& rows) {
    const Expr rest =
        part_last(draft, rows.index, rows.body.end() - std::ranges::find_if(rows.body, serial_loop));
    draft.apply("map", {rows.index});
    return rest;
}

// Whether an inner loop's range grows or shrinks with the row.
bool is_triangle(const Loop& rows) {
    return std::ranges::any_of(rows.body, [&](const Stmt& stmt) {
        const Loop* loop = serial_loop(stmt);
        return loop != nullptr && (contains(loop->begin, rows.index) || contains(loop->end, rows.index));
    });
}

// Makes `inner` the loop over diagonals and `outer` a map inside it, with the least lag that is allowed.
void slant(Draft& draft, Expr outer, Expr inner) {
    const auto with_lag = [&](int64_t lag) {
        if (lag > 0) draft.apply("skew", {inner, outer, lag});
        draft.apply("interchange", {outer, inner});
        draft.apply("map", {outer});
    };
    for (int64_t lag = 0; lag < largest_lag; lag++) {
        if (draft.attempt("", [&] { with_lag(lag); })) return;
    }
    with_lag(largest_lag);
}

// Returns the loop over diagonals.
Expr slant_table(Draft& draft, Expr rows, const Loop& columns, bool has_plain_rows) {
    if (has_plain_rows) {
        rows = cpu::leave_one_loop_in_row(draft, rows, columns);
        need(cpu::set_watchers_apart(draft, rows), "a variable is carried from cell to cell");
    }
    const Stmt inner = draft.find(rows).as<Loop>()->body.back();
    need(inner.as<Loop>() != nullptr, "the loops are not perfectly nested");
    slant(draft, rows, name_of(inner));
    return name_of(inner);
}

}  // namespace

void run_by_columns(Draft& draft, const Plan& /*plan*/) {
    const Stmt stmt = draft.stmt();
    const Loop* rows = serial_loop(stmt);
    if (rows == nullptr || draft.around().is_in_map() || !is_triangle(*rows) ||
        count_statements({stmt}) > most_statements)
        return;
    for (const bool at_any_depth : {true, false}) {
        if (draft.attempt("", [&] { run_in_steps(draft, rows->index, at_any_depth); }) ||
            draft.attempt("", [&] { run_in_steps(draft, without_starts(draft, *rows), at_any_depth); })) {
            draft.remark(stmt->location, "run a column at a time, with its rows in parallel");
            return;
        }
    }
}

void run_wavefronts(Draft& draft, const Plan& plan) {
    const Stmt stmt = draft.stmt();
    const Loop* outer = serial_loop(stmt);
    if (outer == nullptr || draft.around().is_in_map()) return;
    // The repetitions of a sweep, or the planes of a volume, follow each other down the same diagonals.
    const bool repeats = outer->body.size() == 1 && cpu::columns_of_table(outer->body[0]) != nullptr;
    const Stmt table = repeats ? outer->body[0] : stmt;
    const Loop* columns = cpu::columns_of_table(table);
    if (columns == nullptr) return;
    const Loop& rows = *table.as<Loop>();
    const Expr same = cpu::same_lengths(rows, *columns);
    // With few rows, the host is faster than the diagonals' barriers.
    const Expr is_large = le(plan.small_block, rows.end - rows.begin);
    const Expr is_modest =
        le(-max_extent, outer->begin) & le(outer->begin, outer->end) & le(outer->end, max_extent);
    const Expr worth = is_large & is_modest & (same ? same : boolean(true));
    const Expr known = draft.around().facts.simplify(worth);
    if (is_false(known) || !is_invariant(worth, effects_of(stmt))) return;
    draft.attempt(is_true(known) ? "run along diagonals" : "run along diagonals where it is large", [&] {
        draft.only_if(outer->index, known);
        const Expr diagonals = slant_table(draft, rows.index, *columns, static_cast<bool>(same));
        if (repeats) draft.attempt("", [&] { slant(draft, outer->index, diagonals); });
        draft.settle(diagonals);
    });
}

}  // namespace thalweg::gpu
