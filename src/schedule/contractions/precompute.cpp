// precompute(i, rows[, whether t lies by columns]) -> blocks, contraction
//
// Takes a contraction out of a nest that uses its totals in any way, such as to find the least of each row:
//
//     for i { for j { s = 0; for k { s += a[i, k] * b[k, j] }; use s } }
//         =>  for each block of rows { declare t; map i { map j { ...; t[i, j] = s } }
//                                      for i { for j { s = t[i, j]; use s } } }
//
// The nest may even overwrite the operands, as long as each is read first.
//
// tabulate(i) -> table
//
// Does likewise for a total that depends on the row alone or on the column alone, such as a norm, and so
// computes each once.
#include <algorithm>

#include "analysis/nests.h"
#include "schedule/contractions/arithmetic.h"
#include "schedule/contractions/pieces.h"
#include "schedule/contractions/plan.h"
#include "schedule/contractions/precompute.h"
#include "schedule/primitives.h"

namespace thalweg::schedule {
namespace {

constexpr int64_t tall_block = 1024;

bool is_inside(const Piece& piece, const Stmt& loop) {
    return std::ranges::count(piece.loops, loop) > 0;
}

size_t first_depth_loop(const Piece& update, const Fold& fold) {
    return std::ranges::find(update.loops, fold.accumulation.depth[0].index, name_of) - update.loops.begin();
}

// The total will appear all at once, when the loop over the depth ends.
void need_unseen_steps(const Pieces& pieces, const Fold& fold, const Aliases& aliases) {
    const Piece& update = pieces.all()[fold.update];
    const size_t outermost =
        fold.start ? pieces.all()[*fold.start].shared_loops(update) : first_depth_loop(update, fold);
    for (size_t position = 0; position < pieces.all().size(); position++) {
        const Piece& piece = pieces.all()[position];
        const bool is_between =
            fold.start && position < fold.update &&
            (position > *fold.start || piece.shared_loops(pieces.all()[*fold.start]) > outermost);
        if (position == fold.update || position == fold.start ||
            (!is_between && !is_inside(piece, update.loops[outermost])))
            continue;
        for (const Memlet& memlet : effects_of(piece.stmt).memlets)
            need(!aliases.may_overlap(memlet.container, fold.place->name),
                 "the nest uses totals that are not complete");
    }
}

void need_operands_read_first(const Pieces& pieces, const Fold& fold) {
    const Stmt& update = pieces.all()[fold.update].stmt;
    std::vector<Memlet> operands;
    std::vector<Memlet> totals;  // as they were before the nest
    std::vector<Memlet> others;
    for (const Memlet& memlet : pieces.effects().memlets) {
        const bool is_start = fold.start && memlet.stmt == pieces.all()[*fold.start].stmt;
        const bool is_total = memlet.stmt == update && memlet.element == fold.place;
        if (memlet.stmt != update && !is_start) others.push_back(memlet);
        if (!is_total && !memlet.writes() && (is_start || memlet.stmt == update)) operands.push_back(memlet);
        if (is_total && !fold.start && memlet.writes()) totals.push_back(memlet);
    }

    std::erase_if(others, [](const Memlet& memlet) { return !memlet.writes(); });
    need(!pieces.must_precede(pieces.effects().memlets, operands) && !pieces.must_precede(others, totals),
         "the nest writes an operand before it reads it");
}

void on_separable_fold(const Site& site, const Pieces& pieces, const std::function<void(const Fold&)>& use) {
    on_first_fold(pieces, site, [&](const Fold& fold) {
        need(fold.points.size() == 2 && fold.points[0].index == site.loop().index,
             "the loop is not over the rows of a matrix that accumulates");
        for (const Axis& axis : fold.accumulation.depth)
            need(!fold.points[1].depends_on(axis.index), "its columns depend on its depth");
        need_unseen_steps(pieces, fold, site.around.aliases);
        need_operands_read_first(pieces, fold);
        use(fold);
    });
}

Block reading_totals(const Pieces& pieces, const Fold& fold, Expr stored, Builder& b) {
    const Piece& update = pieces.all()[fold.update];
    const size_t depth = first_depth_loop(update, fold);
    const Expr outermost = update.loop(depth).index;
    Expr is_touched = boolean(true);
    for (const Axis& axis : fold.accumulation.depth) is_touched = is_touched & lt(0, axis.extent());
    const auto store = [&] { b.store(fold.place, stored); };
    const Block read = b.collect([&] {
        emit_loops(b, {fold.points.begin() + static_cast<ptrdiff_t>(depth), fold.points.end()}, Level::Map,
                   [&] { fold.start ? store() : b.branch(is_touched, store); });
    });
    return pieces.rewritten([&](const Stmt& stmt) {
        if (stmt == update.stmt || (fold.start && stmt == pieces.all()[*fold.start].stmt)) return Block{};
        Block kept{stmt};
        if (name_of(stmt) == outermost) kept.push_back(clone(read, b.names)[0]);
        return kept;
    });
}

void need_contraction(const Fold& fold, const Site& site) {
    need_kernel(arrange(fold.accumulation, fold.points, site.around), site.names);
}

bool uses(const Accumulation& sum, Expr index) {
    return contains(sum.step, index) || contains(sum.initial, index) ||
           std::ranges::any_of(sum.depth, [&](const Axis& axis) { return axis.depends_on(index); });
}

bool only_reduces_rows(const Pieces& pieces, const Fold& fold) {
    const Expr row = fold.points[0].index;
    const Expr column = fold.points[1].index;
    const Piece& update = pieces.all()[fold.update];
    const auto is_simple = [&](const Piece& piece) {
        const auto is_shared = [&](const Memlet& memlet) {
            if (!memlet.element) return false;
            if (pieces.is_private(memlet.container)) return memlet.element->operands.empty();
            return !contains(memlet.element, column) || (!memlet.writes() && !contains(memlet.element, row));
        };
        return &piece == &update ||
               (piece.shared_loops(update) == piece.loops.size() && piece.loops.size() <= 2 &&
                !has_loop({piece.stmt}) && std::ranges::all_of(effects_of(piece.stmt).memlets, is_shared));
    };
    return fold.place->operands.empty() && !fold.points[1].depends_on(row) &&
           std::ranges::all_of(pieces.all(), is_simple) &&
           std::ranges::none_of(fold.accumulation.depth,
                                [&](const Axis& axis) { return axis.depends_on(row); });
}

// Returns the outermost loop.
Expr emit_producer(Builder& b, const Site& site, const Fold& fold, const Axes& points, Expr stored) {
    Accumulation sum = fold.accumulation;
    sum.targets = {stored};
    const Block nest = site.copy(b.collect([&] { emit_loops(b, points, Level::Map, [&] { sum.emit(b); }); }));
    b.append(nest);
    return name_of(nest[0]);
}

}  // namespace

Separable find_separable(const Site& site) {
    const Pieces pieces(site.stmt(), site.around);
    Separable found;
    on_separable_fold(site, pieces, [&](const Fold& fold) {
        need_contraction(fold, site);
        const Axis& rows = fold.points[0];
        found = {rows.extent(), Axis{{}, hull(fold.points[1], rows.index, rows.span)}.extent(),
                 size_of(fold.place.scalar()), only_reduces_rows(pieces, fold)};
    });
    return found;
}

Exprs precompute(Site& site, const Exprs& arguments) {
    const Loop loop = site.loop();
    const Expr height = arguments[0];
    need(!height->loads && height.type() == Scalar::I64 && site.around.facts.proves(lt(0, height)),
         "the number of rows may be below 1");
    const bool by_columns = arguments.size() > 1 && constant_between(arguments[1], 0, 1, "the order") == 1;
    need(loop.level <= Level::Map, "it has the threads or the lanes");
    const Pieces pieces(site.stmt(), site.around);
    Exprs names;
    on_separable_fold(site, pieces, [&](const Fold& fold) {
        need_contraction(fold, site);
        Builder b(site.names, site.stmt()->location);
        const Expr count = max(fold.points[0].extent(), 0);
        const Expr size = b.let(max(min(height, count), 1), "height");
        const Span columns = hull(fold.points[1], loop.index, fold.points[0].span);
        const Expr width = b.let(max(columns.end - columns.begin, 0), "width");
        const auto emit_block = [&](Expr block) {
            // With tall blocks, nothing else would show that this is far from overflow.
            const Expr start = loop.begin + (block * size);
            const bool is_tall = site.around.facts.range(height).high > tall_block;
            const Expr top = b.let(is_tall ? max(min(start, loop.end), loop.begin) : start, "top");
            const Span rows{top, b.let(min(top + size, loop.end), "bottom")};
            const Container totals = b.declare(fold.place.scalar(), {size, width},
                                               by_columns ? std::vector{1, 0} : std::vector{0, 1}, "totals");
            const Expr stored = totals({loop.index - top, fold.points[1].index - columns.begin});
            const Axes points{{loop.index, rows}, fold.points[1]};
            names = {block,
                     emit_producer(b, site, fold, fold.start ? points : fold.busy(points, site.around.facts),
                                   stored)};
            const Block consumer = reading_totals(pieces, fold, stored, b);
            b.append({site.stmt().with(
                Loop{loop.index, rows.begin, rows.end, consumer[0].as<Loop>()->body, loop.level})});
        };
        b.loop(0, (count + size - 1) / size, emit_block, loop.level);
        site.replace(b.finish());
    });
    return names;
}

Exprs tabulate(Site& site, const Exprs& /*arguments*/) {
    const Pieces pieces(site.stmt(), site.around);
    Exprs names;
    on_separable_fold(site, pieces, [&](const Fold& fold) {
        const Axis& rows = fold.points[0];
        const bool is_of_row = !uses(fold.accumulation, fold.points[1].index);
        need(is_of_row || !uses(fold.accumulation, rows.index), "each total is needed only once");
        const auto is_data = [&](Expr element) {
            return contains(element, fold.points[is_of_row ? 0 : 1].index);
        };
        need(std::ranges::any_of(loads_of(fold.accumulation.step), is_data),
             "the table may be larger than any operand");
        const Span busy = where_not_empty(fold.points[1], rows.index, rows.span);
        const Span span = is_of_row ? busy : hull(fold.points[1], rows.index, busy);
        Builder b(site.names, site.stmt()->location);
        const Expr count = b.let(select(lt(busy.begin, busy.end), span.end - span.begin, 0), "count");
        const Axis kept{fold.points[is_of_row ? 0 : 1].index, {span.begin, span.begin + count}};
        const Expr stored = b.declare(fold.place.scalar(), {count}, {}, "totals")({kept.index - span.begin});
        names = {emit_producer(b, site, fold, {kept}, stored)};
        b.append(reading_totals(pieces, fold, stored, b));
        site.replace(b.finish());
    });
    return names;
}

}  // namespace thalweg::schedule
