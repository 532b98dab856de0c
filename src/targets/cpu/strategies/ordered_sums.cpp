// Passes over a matrix whose sums keep their order, as a product with a vector does in scalar loops.
//
//     for i { t[i] = 0; for j { t[i] = t[i] + a[i, j] * x[j] }; map j { y[j] = y[j] + a[i, j] * t[i] } }
//
// Each loop over the columns gets a loop over the rows to itself, and runs in tiles. If the rows are
// independent, threads share them. Otherwise they share the columns. Either way the matrix is fetched once.
#include <algorithm>

#include "analysis/bounds.h"
#include "schedule/diagonals.h"
#include "targets/cpu/strategies/algebra.h"
#include "targets/cpu/strategies/recurrences.h"
#include "targets/maps.h"

namespace thalweg::cpu {
namespace {

using schedule::Draft;
using schedule::name_of;
using schedule::need;

// With fewer rows in flight, memory is read more slowly.
constexpr int streams = 16;
constexpr int lines_ahead = 8;
// What a part must have, to pay for the barrier at each block.
constexpr int64_t least_part_bytes = 2048;
constexpr int64_t least_part_rows = 128;
// How many statements on a second pass over the matrix is looked for.
constexpr size_t reach = 4;

struct Passes {
    std::vector<Loop> loops;
    std::unordered_set<Name> matrices;  // that they read along the rows
    bool sums_rows = false;
    bool sums_columns = false;
};

// Empty unless the body has only straight statements, and loops of them whose bounds are fixed.
Passes passes_in(const Stmt& stmt, const Aliases& aliases) {
    const auto* rows = stmt.as<Loop>();
    if (rows == nullptr || rows->level > Level::Map) return {};
    Passes found;
    for (const Stmt& part : rows->body) {
        const auto* pass = part.as<Loop>();
        if (!schedule::is_straight(pass != nullptr ? pass->body : Block{part})) return {};
        if (pass != nullptr) found.loops.push_back(*pass);
    }
    const Effects effects = found.loops.empty() ? Effects() : effects_of(stmt);
    for (const Loop& pass : found.loops) {
        if (!is_invariant(pass.begin, effects) || !is_invariant(pass.end, effects)) return {};
        bool has_matrix = false;
        for (const Memlet& use : effects_of(pass.body).memlets) {
            if (!use.element || use.access == Access::Update) return {};
            const bool in_row = contains(use.element, rows->index);
            const bool in_column = contains(use.element, pass.index);
            const auto is_along = [&](Expr index) {
                return stride_along(use.element, aliases.container(use.container), index) == Expr(1);
            };
            // A sliding window lies along both, and needs no turning.
            if (in_row && in_column && is_along(pass.index) && !is_along(rows->index)) {
                has_matrix = true;
                found.matrices.insert(use.container);
            }
            found.sums_rows = found.sums_rows || (use.writes() && !in_column);
            found.sums_columns = found.sums_columns || (use.writes() && in_column && !in_row);
        }
        if (!has_matrix) return {};
    }
    return found;
}

// Fuses with the rows the next nest that runs along the rows of the same matrix.
void join_next_pass(Draft& draft, Expr rows) {
    const schedule::Site& site = draft.site();
    const Loop first = site.loop();
    const Passes own = passes_in(site.stmt(), site.around.aliases);
    for (size_t i = site.position + 1; i < std::min(site.position + reach, site.block.size()); i++) {
        const Stmt stmt = site.block[i];
        const Passes other = passes_in(stmt, site.around.aliases);
        if (std::ranges::none_of(other.matrices, [&](Name name) { return own.matrices.contains(name); }))
            continue;
        const auto are_alike = [](const Loop& a, const Loop& b) {
            return a.begin == b.begin && a.end == b.end;
        };
        need(are_alike(first, *stmt.as<Loop>()) && are_alike(own.loops.back(), other.loops[0]),
             "they differ in size");
        draft.apply("fuse", {rows, name_of(stmt)});
        draft.attempt("", [&] { draft.apply("fuse", {own.loops.back().index, other.loops[0].index}); });
        return;
    }
    need(false, "there is no other pass");
}

// Leaves each loop over the columns, and each run of other statements, alone in a loop over the rows.
Exprs separate_passes(Draft& draft, Expr rows) {
    Exprs stages{rows};
    for (;;) {
        const Block body = draft.find(stages.back()).as<Loop>()->body;
        const auto is_loop = [](const Stmt& stmt) { return stmt.as<Loop>() != nullptr; };
        const auto first = std::ranges::find_if(body, is_loop);
        const auto is_let = [](const Stmt& stmt) { return stmt.as<Let>() != nullptr; };
        const bool is_bare = first != body.end() && std::all_of(body.begin(), first, is_let);
        const auto end = is_bare ? first + 1 : first;
        if (end == body.end()) return stages;
        if (!expand_shared(draft, stages.back(), end - body.begin()))
            stages.push_back(draft.apply("distribute", {stages.back(), end - body.begin()})[0]);
    }
}

class Tiler {
public:
    Tiler(Draft& draft, Expr rows, const Machine& machine)
        : draft_(draft),
          machine_(machine),
          name_(rows),
          rows_(*draft.find(rows).as<Loop>()),
          passes_(passes_in(draft.find(rows), draft.around().aliases)),
          lanes_(std::min(lanes_for(rows_.body, machine), streams)),
          vectors_(std::clamp(streams / lanes_ / std::max<int>(std::ssize(passes_.matrices), 1), 1, 4)),
          has_threads_(machine.threads > 1 && !draft.around().is_in_map()) {}

    void run() {
        need(rows_.is_map() ? passes_.sums_rows : passes_.sums_rows || passes_.sums_columns,
             "it has no sum that keeps its order");
        need(rows_.is_map() || passes_.sums_columns || !has_threads_,
             "threads can run its sums ahead of the rest");
        const Expr count = trip_count(rows_);
        const Expr width = trip_count(passes_.loops[0]);
        const Expr worth = draft_.around().facts.simplify(le(height(), count) & le(2 * lanes_, width));
        need(!is_false(worth), "it is too small");
        draft_.only_if(name_, worth);
        if (has_threads_ && passes_.sums_columns) {
            share_columns(count, width);
            return;
        }
        const Expr strips = draft_.apply("split", {name_, height()})[0];
        tile(separate_passes(draft_, name_));
        if (has_threads_ && rows_.is_map()) draft_.apply("parallelise", {strips});
        draft_.settle(strips);
    }

private:
    int64_t height() const { return int64_t{lanes_} * vectors_; }

    // The blocks that are under way fit the second cache together.
    void share_columns(Expr count, Expr width) {
        const Exprs stages = separate_passes(draft_, name_);
        const Expr row_bytes = width * (machine_.vector_bytes / lanes_ * std::ssize(passes_.matrices));
        const int64_t part_bytes = std::min(least_part_bytes, machine_.cache_bytes[0] / 16);
        const int64_t part_rows = std::min(least_part_rows, machine_.thread_cycles);
        const Expr parts = max(min(threads_on(machine_), min(row_bytes / part_bytes, count / part_rows)), 1);
        const Expr fitting = parts * (machine_.cache_bytes[1] / 4 / height()) / max(row_bytes, 1);
        const Exprs made = draft_.apply(
            "stagger", {name_, std::ssize(stages), max(min(fitting, 1024 / height()), 1) * height(), parts});
        tile(stages);
        draft_.apply("parallelise", {made[1]});
        draft_.settle(made[0]);
    }

    // A pass that only works element by element needs no tiles.
    void tile(const Exprs& stages) {
        const int64_t distance = lines_ahead * machine_.cache_line_bytes * lanes_ / machine_.vector_bytes;
        bool is_cached = false;
        for (const Expr stage : stages) {
            const Passes own = passes_in(draft_.find(stage), draft_.around().aliases);
            if (own.sums_rows || own.sums_columns)
                draft_.apply("sum_rows", {stage, lanes_, vectors_, is_cached ? 0 : distance});
            is_cached = is_cached || (!own.loops.empty() && passes_.matrices.size() == 1);
        }
    }

    Draft& draft_;
    const Machine& machine_;
    Expr name_;
    Loop rows_;
    Passes passes_;
    int lanes_;
    int vectors_;
    bool has_threads_;
};

}  // namespace

bool expand_shared(Draft& draft, Expr loop, ptrdiff_t count) {
    const Stmt stmt = draft.find(loop);
    const Block& body = stmt.as<Loop>()->body;
    const Effects effects = effects_of(stmt);
    const Effects later = effects_of(Block(body.begin() + count, body.end()));
    const auto is_changed = [&](Expr element) {
        return effects.bound.contains(element->name) || draft.around().disturbs(effects, element->name);
    };
    for (const Stmt& part : Block(body.begin(), body.begin() + count)) {
        const auto* let = part.as<Let>();
        const Expr name = let != nullptr                  ? variable(let->variable->name)
                          : part.as<Declare>() != nullptr ? name_of(part)
                                                          : Expr();
        if (!name || !later.free.contains(name->name)) continue;
        if (let != nullptr && std::ranges::none_of(loads_of(let->value), is_changed)) continue;
        draft.apply("expand", {loop, name});
        return true;
    }
    return false;
}

void run_ordered_sums(Draft& draft, const Machine& machine) {
    if (passes_in(draft.stmt(), draft.around().aliases).loops.empty()) return;
    const Expr rows = name_of(draft.stmt());
    const Location location = draft.stmt()->location;
    for (const bool joins : {true, false}) {
        const auto steps = [&] {
            if (joins) join_next_pass(draft, rows);
            Tiler(draft, rows, machine).run();
        };
        if (!draft.attempt("", steps)) continue;
        draft.remark(location, joins ? "summed in order by tiles, in one pass with the next nest"
                                     : "summed in order by tiles");
        return;
    }
}

}  // namespace thalweg::cpu
