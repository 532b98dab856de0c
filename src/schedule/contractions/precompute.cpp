// precompute(i, rows) -> blocks, contraction
//
// Takes a contraction out of a nest that uses its totals in any way, such as to find the least of each row:
//
//     for i { for j { s = 0; for k { s += a[i, k] * b[k, j] }; use s } }
//         =>  for each block of rows { declare t; map i { map j { ...; t[i, j] = s } }
//                                      for i { for j { s = t[i, j]; use s } } }
//
// The nest may even overwrite the operands, as long as each is read first.
#include <algorithm>

#include "analysis/nests.h"
#include "schedule/contractions/arithmetic.h"
#include "schedule/contractions/pieces.h"
#include "schedule/contractions/plan.h"
#include "schedule/contractions/precompute.h"
#include "schedule/primitives.h"

namespace thalweg::schedule {
namespace {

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
    const Block read = b.collect([&] {
        emit_loops(b, {fold.points.begin() + static_cast<ptrdiff_t>(depth), fold.points.end()}, Level::Map,
                   [&] { b.store(fold.place, stored); });
    });
    return pieces.rewritten([&](const Stmt& stmt) {
        if (stmt == update.stmt || (fold.start && stmt == pieces.all()[*fold.start].stmt)) return Block{};
        Block kept{stmt};
        if (name_of(stmt) == outermost) kept.push_back(clone(read, b.names)[0]);
        return kept;
    });
}

}  // namespace

Separable find_separable(const Site& site) {
    const Pieces pieces(site.stmt(), site.around);
    Separable found;
    on_separable_fold(site, pieces, [&](const Fold& fold) {
        const Axis& rows = fold.points[0];
        found = {rows.extent(), Axis{{}, hull(fold.points[1], rows.index, rows.span)}.extent(),
                 size_of(fold.place.scalar())};
    });
    return found;
}

Exprs precompute(Site& site, const Exprs& arguments) {
    const Loop loop = site.loop();
    const Expr height = arguments[0];
    need(!height->loads && height.type() == Scalar::I64 && site.around.facts.proves(lt(0, height)),
         "the number of rows may be below 1");
    need(loop.level <= Level::Map, "it has the threads or the lanes");
    const Pieces pieces(site.stmt(), site.around);
    Exprs names;
    on_separable_fold(site, pieces, [&](const Fold& fold) {
        Builder b(site.names, site.stmt()->location);
        const Expr count = max(fold.points[0].extent(), 0);
        const Expr size = b.let(max(min(height, count), 1), "height");
        const auto emit_block = [&](Expr block) {
            const Expr top = b.let(loop.begin + (block * size), "top");
            const Span rows{top, b.let(min(top + size, loop.end), "bottom")};
            const Span columns = hull(fold.points[1], loop.index, fold.points[0].span);
            const Container totals =
                b.declare(fold.place.scalar(), {size, b.let(max(columns.end - columns.begin, 0), "width")},
                          {}, "totals");
            Accumulation sum = fold.accumulation;
            sum.targets = {totals({loop.index - top, fold.points[1].index - columns.begin})};
            const Block producer = site.copy(b.collect([&] {
                emit_loops(b, {{loop.index, rows}, fold.points[1]}, Level::Map, [&] { sum.emit(b); });
            }));
            b.append(producer);
            const Block consumer = reading_totals(pieces, fold, sum.targets[0], b);
            b.append({site.stmt().with(
                Loop{loop.index, rows.begin, rows.end, consumer[0].as<Loop>()->body, loop.level})});
            names = {block, name_of(producer[0])};
        };
        b.loop(0, (count + size - 1) / size, emit_block, loop.level);
        site.replace(b.finish());
    });
    return names;
}

}  // namespace thalweg::schedule
