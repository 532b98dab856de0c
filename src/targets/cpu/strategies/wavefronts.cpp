// Tables in which a cell needs its neighbours above and to the left: alignments, edit distances, Gauss-Seidel
// sweeps and error diffusion. The loops over a row become one, and a strip of rows advances along a diagonal.
#include <algorithm>

#include "analysis/linear.h"
#include "schedule/diagonals.h"
#include "targets/cpu/strategies/cells.h"
#include "targets/cpu/strategies/recurrences.h"
#include "targets/maps.h"

namespace thalweg::cpu {
namespace {

using schedule::Draft;
using schedule::name_of;
using schedule::need;

constexpr int64_t largest_lag = 4;
constexpr int64_t recorded_bytes = 4 << 20;
// With this many vectors in a step, the first is long stored when the next step loads it.
constexpr int64_t vectors_in_a_step = 16;

// A step takes about as long as a few dozen scalar operations, however few rows it has, and cells of integers
// have the shorter chains.
int64_t fewest_rows(const Loop& columns, int64_t strip) {
    const bool has_floats = std::ranges::any_of(effects_of(columns.body).memlets, [](const Memlet& memlet) {
        return memlet.writes() && memlet.element && !is_integer(memlet.element.scalar());
    });
    return std::min<int64_t>(has_floats ? 24 : 64, strip);
}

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
    Expr rest = rows;
    if (!draft.attempt("", [&] { rest = draft.apply("distribute", {rows, columns - body.begin()})[0]; }))
        draft.apply("absorb_first", {rows});
    return rest;
}

bool carries_variable(const Stmt& nest) {
    return std::ranges::any_of(effects_of(nest).memlets, [](const Memlet& memlet) {
        return memlet.access == Access::Write && memlet.element && memlet.element->operands.empty();
    });
}

// Leaves the loop without checks, at the cost of a pass that only makes them.
void check_first(Draft& draft, Expr rows) {
    if (has<Check>({draft.find(rows)})) draft.apply("check_first", {rows});
}

// Whether a test in the block is undecided only in the loop's first iteration.
bool tests_for_start(const Block& block, const Loop& loop, Facts& facts) {
    const Effects effects = effects_of(block);
    Exprs tests;
    const auto add = [&](Expr part) {
        const bool compares = part.is(Op::Eq) || part.is(Op::Ne) || part.is(Op::Lt) || part.is(Op::Le);
        if (compares && contains(part, loop.index) && is_invariant(part, effects)) tests.push_back(part);
    };
    walk(block, [&](const Stmt& stmt) { for_each_expr(stmt, [&](Expr expr) { visit(expr, add); }); });
    const Facts::Scope scope(facts);
    facts.enter_loop(loop.index, loop.begin + 1, loop.end);
    return std::ranges::any_of(tests, [&](Expr test) { return facts.simplify(test).is(ExprKind::Constant); });
}

// Whether a cell needs another, and is not just in order for the sake of a total.
bool has_neighbours(const Effects& effects) {
    return std::ranges::any_of(effects.memlets, [&](const Memlet& write) {
        const auto is_other = [&](const Memlet& use) {
            return use.container == write.container && use.element != write.element;
        };
        return write.writes() && std::ranges::any_of(effects.memlets, is_other);
    });
}

const Loop* filler_of(const Stmt& stmt) {
    const auto* rows = stmt.as<Loop>();
    if (rows == nullptr || rows->is_map()) return nullptr;
    const auto filler =
        std::ranges::find_if(rows->body, [&](const Stmt& part) { return fills_row(part, rows->index); });
    return filler != rows->body.end() ? filler->as<Loop>() : nullptr;
}

// Tries the least lag first. Without `height`, the rows are one strip already.
void run_along_diagonals(Draft& draft, Expr rows, int64_t width, std::optional<int64_t> height) {
    const std::vector<Memlet> memlets = effects_of(draft.find(rows)).memlets;
    const auto with_lag = [&](int64_t lag) {
        Exprs arguments{rows, rows, lag, width};
        if (height) arguments.emplace_back(*height);
        const Exprs buffers = draft.apply("wavefront", arguments);
        const auto has_buffer = [&](const Memlet& memlet) {
            return !memlet.writes() || !memlet.element || memlet.element->operands.size() < 2 ||
                   std::ranges::any_of(
                       buffers,
                       [&](Expr buffer) {
                           return source_name(memlet.container) == source_name(buffer->name);
                       });
        };
        need(std::ranges::all_of(memlets, has_buffer), "its cells are not used as neighbours");
    };
    for (int64_t lag = 0; lag < largest_lag; lag++) {
        if (draft.attempt("", [&] { with_lag(lag); })) return;
    }
    with_lag(largest_lag);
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

const Loop* columns_of_table(const Stmt& rows) {
    const Loop* columns = filler_of(rows);
    return columns != nullptr && has_neighbours(effects_of(rows)) ? columns : nullptr;
}

Expr same_lengths(const Loop& rows, const Loop& columns) {
    const Effects effects = effects_of(rows.body);
    Expr same = boolean(true);
    for (const Stmt& stmt : rewrite(rows.body, [](const Stmt& part) {
             return part.as<Check>() != nullptr ? Block{} : Block{part};
         })) {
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

bool set_watchers_apart(Draft& draft, Expr rows) {
    const Stmt nest = draft.find(rows);
    const auto works = [&](const std::function<void()>& steps) {
        return draft.attempt("", [&] {
            steps();
            need(!carries_variable(draft.find(rows)), "a variable is left");
        });
    };
    const auto distribute = [&] {
        const Loop& columns = *nest.as<Loop>()->body.back().as<Loop>();
        const auto fills = [](const Stmt& stmt) {
            return stmt.as<Let>() == nullptr && !carries_variable(stmt);
        };
        const auto last = std::find_if(columns.body.rbegin(), columns.body.rend(), fills).base();
        draft.apply("distribute", {columns.index, last - columns.body.begin()});
        draft.apply("distribute", {rows, std::ssize(nest.as<Loop>()->body)});
    };
    return !carries_variable(nest) || works([&] { draft.apply("accumulate", {rows}); }) || works(distribute);
}

Expr leave_one_loop_in_row(Draft& draft, Expr rows, const Loop& columns) {
    check_first(draft, rows);
    join_columns(draft, *draft.find(rows).as<Loop>(), columns);
    return isolate_columns(draft, rows);
}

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
    const int64_t fewest = fewest_rows(*columns, strip);
    const Expr worth = draft.around().facts.simplify(le(fewest, rows->end - rows->begin) &
                                                     le(fewest, columns->end - columns->begin));
    if (is_false(worth)) return;
    const Block before = draft.site().block;
    const bool rolled = draft.attempt("", [&] {
        draft.only_if(rows->index, worth);
        check_first(draft, rows->index);
        draft.attempt("", [&] { draft.apply("accumulate", {rows->index}); });
        draft.apply("roll_diagonally", {rows->index, strip});
        settle_new_loops(draft, before);
    });
    if (rolled) draft.remark(stmt->location, "run along diagonals");
}

// A table that fills its first row and column in the same loops tests for them in every cell.
void peel_first_cells(Draft& draft, const Machine& /*machine*/) {
    const Stmt stmt = draft.stmt();
    const Loop* columns = filler_of(stmt);
    if (columns == nullptr || has_loop(columns->body)) return;
    const Loop& rows = *stmt.as<Loop>();
    const bool peels_row = tests_for_start(columns->body, rows, draft.around().facts);
    const bool peels_column = tests_for_start(columns->body, *columns, draft.around().facts);
    if (!peels_row && !peels_column) return;
    draft.attempt("", [&] {
        const Expr rest = peels_row ? draft.apply("cut", {rows.index, rows.begin + 1})[0] : rows.index;
        const Stmt found = draft.find(rest);
        if (peels_column) {
            need(filler_of(found) != nullptr, "it has no row");
            const Expr first = filler_of(found)->index;
            draft.apply("cut", {first, filler_of(found)->begin + 1});
            const Block& body = found.as<Loop>()->body;
            const auto count = std::ranges::find(body, first, name_of) - body.begin() + 1;
            draft.apply("prune", {rest});
            draft.attempt("", [&] { draft.apply("distribute", {rest, count}); });
        } else {
            draft.apply("prune", {rest});
        }
    });
}

// A C compiler gives the last row a loop of its own, where cells test for a row below them.
void peel_last_row(Draft& draft, const Machine& /*machine*/) {
    const Stmt stmt = draft.stmt();
    const auto* rows = stmt.as<Loop>();
    const auto* choice =
        rows != nullptr && !rows->is_map() && rows->body.size() == 1 ? rows->body[0].as<Branch>() : nullptr;
    const auto fills = [&](const Stmt& part) { return fills_row(part, rows->index); };
    if (choice == nullptr || std::ranges::none_of(choice->then, fills) ||
        std::ranges::none_of(choice->otherwise, fills))
        return;
    draft.attempt("", [&] {
        draft.settle(draft.apply("cut", {rows->index, rows->end - 1})[0]);
        draft.apply("prune", {rows->index});
        need(filler_of(draft.find(rows->index)) != nullptr, "the test is not for the last row");
    });
}

void run_wavefronts(Draft& draft, const Machine& machine) {
    const Stmt stmt = draft.stmt();
    const Loop* columns = columns_of_table(stmt);
    if (columns == nullptr) return;
    const Loop& rows = *stmt.as<Loop>();
    const Expr same = same_lengths(rows, *columns);
    if (!same) return;
    const int64_t vectors =
        std::clamp<int64_t>(machine.cache_bytes[0] / 32 / machine.vector_bytes, 2, vectors_in_a_step);
    const int64_t strip = vectors * lanes_for(columns->body, machine);
    const int64_t width = tile_width(vectors * machine.vector_bytes, machine);
    const int64_t fewest = fewest_rows(*columns, strip);
    const Expr length = columns->end - columns->begin;
    const Block before = draft.site().block;
    const auto only_if = [&](Expr loop, Expr condition) {
        condition = draft.around().facts.simplify(condition);
        need(!is_false(condition), "it is too small");
        draft.only_if(loop, condition);
    };
    draft.attempt("run along diagonals", [&] {
        only_if(rows.index, same & le(fewest, rows.end - rows.begin) & le(fewest, length));
        const Expr nest = leave_one_loop_in_row(draft, rows.index, *columns);
        const bool is_watched = !set_watchers_apart(draft, nest);
        // What a strip records for its watchers stays within a few megabytes.
        if (is_watched) only_if(nest, le(length, recorded_bytes / (vectors * machine.vector_bytes)));
        const bool is_shared = machine.threads > 1 && !is_watched;
        if (!is_shared) draft.apply("split", {nest, strip});
        if (is_watched) draft.apply("watch_later", {nest});
        run_along_diagonals(draft, nest, width, is_shared ? std::optional(strip) : std::nullopt);
        settle_new_loops(draft, before);
    });
}

}  // namespace thalweg::cpu
