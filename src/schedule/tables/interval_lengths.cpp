// Fills a table of intervals by their lengths, with the cells of one length as a map:
//
//     for each (i, j) { for k in i..j { use t[i, k], t[k + 1, j] } }
//         =>  for length { map j { for d in 0..length { use s[d, i], s[length - d - 1, i + d + 1] } } }
//
// In the copy s, neighbouring cells read neighbouring elements, so they can share a vector. Each cell does
// just what it did, in the same order. It stores its result in both the table and the copy.
#include <algorithm>
#include <map>

#include "analysis/linear.h"
#include "analysis/nests.h"
#include "schedule/diagonals.h"
#include "schedule/primitives.h"
#include "schedule/tables/intervals.h"
#include "schedule/tables/registers.h"
#include "schedule/tables/sheared.h"

namespace thalweg::schedule {
namespace {

class LengthFiller {
public:
    explicit LengthFiller(Site& site)
        : site_(site),
          table_(Intervals::of(site)),
          length_(variable(site.names.fresh("length"))),
          column_(variable(site.names.fresh("j"))),
          point_{{table_.x, length_ - (column_ * table_.sign)}, {table_.y, column_ * table_.sign}},
          b_(site.names, site.stmt()->location) {}

    Exprs run() {
        const Span all = table_.sign > 0 ? table_.ys : Span{1 - table_.ys.end, 1 - table_.ys.begin};
        const Span columns = table_.cells_along(column_, point_, all);
        const Block cell = with_plain_subscripts(counting_from_zero(substitute(table_.cell, point_)));
        const auto nest = [&](const Block& body) {
            const Block map =
                b_.collect([&] { b_.emit(Loop{column_, columns.begin, columns.end, body, Level::Map}); });
            return b_.collect([&] { b_.emit(Loop{length_, table_.lengths.begin, table_.lengths.end, map}); });
        };
        b_.branch(lt(table_.lengths.begin, table_.lengths.end), [&] {
            make_copies(effects_of(nest(cell)));
            b_.append(nest(b_.collect([&] { emit_cell(cell); })));
        });
        site_.replace(b_.finish());
        return {length_, column_};
    }

private:
    // The loops of neighbouring cells then turn together.
    Block counting_from_zero(const Block& cell) const {
        Block result;
        for (Stmt stmt : cell) {
            if (const auto* loop = stmt.as<Loop>()) {
                const Expr count = Linear::of(loop->end - loop->begin).expr();
                need(!contains(count, column_) && is_invariant(count + loop->begin, effects_of(table_.cell)),
                     "intervals of one length have different numbers of splits");
                need_short(*loop);
                const Block body = substitute(loop->body, {{loop->index, loop->begin + loop->index}});
                stmt = stmt.with(Loop{loop->index, 0, count, body, loop->level, loop->step});
            }
            result.push_back(map_blocks(stmt, [&](const Block& inner) { return counting_from_zero(inner); }));
        }
        return result;
    }

    // Its count does not overflow.
    void need_short(const Loop& loop) const {
        Facts& facts = site_.around.facts;
        const Facts::Scope scope(facts);
        facts.enter_loop(length_, table_.lengths.begin, table_.lengths.end);
        facts.enter_loop(column_, -max_extent, max_extent);
        need_regular(loop, facts);
    }

    bool moves_diagonally(Expr element) const {
        return element && !element->mask && element->operands.size() == 2 &&
               std::ranges::all_of(element->operands, [&](Expr subscript) {
                   return !subscript->loads && slope(subscript, column_) == Expr(1);
               });
    }

    // The diagonals of the array that the memlet may touch, or null bounds.
    static Span diagonals_of(const Memlet& memlet, const Effects& effects) {
        Expr low = Linear::of(memlet.element.operand(1) - memlet.element.operand(0)).expr();
        Expr high = low;
        for (const Enclosure* loop = memlet.enclosure.get(); loop != nullptr && low && high;
             loop = loop->outer.get()) {
            if (!loop->index) continue;
            low = least(low, loop->index, {loop->begin, loop->end});
            high = greatest(high, loop->index, {loop->begin, loop->end});
        }
        return low && high && is_invariant(low, effects) && is_invariant(high, effects) ? Span{low, high + 1}
                                                                                        : Span{};
    }

    // An array gets a copy if a cell's loop walks through it.
    void make_copies(const Effects& effects) {
        const Facts& facts = site_.around.facts;
        for (const Memlet& walker : effects.memlets) {
            if (!moves_diagonally(walker.element) || copies_.contains(walker.container) ||
                walker.enclosure->index == column_ || walker.writes())
                continue;
            const Container& array = site_.around.aliases.container(walker.container);
            const Span all{1 - array.shape[0], array.shape[1]};
            Span used{all.end, all.begin};
            for (const Memlet& use : effects.memlets) {
                if (use.container != array.name || (!use.writes() && !moves_diagonally(use.element)))
                    continue;
                Span own = diagonals_of(use, effects);
                if (!own.begin || !is_modest(own.begin, facts) || !is_modest(own.end, facts)) own = all;
                used = {facts.simplify(min(used.begin, own.begin)), facts.simplify(max(used.end, own.end))};
            }
            used.begin = b_.let(facts.simplify(max(used.begin, all.begin)), "begin");
            used.end = b_.let(facts.simplify(max(min(used.end, all.end), used.begin)), "end");
            Sheared& copy = copies_[array.name] = {
                array({table_.x, table_.y}), table_.x, table_.y, -1, {0, array.shape[0]},
                {0, array.shape[1]},         used};
            copy.declare(b_);
            copy.fill(b_);
        }
    }

    Expr in_copy(Expr element) const {
        return copies_.at(element->name).at(element.operand(0), element.operand(1));
    }

    Expr nearest(Expr part) const {
        return part.is(ExprKind::Load) && copies_.contains(part->name) && moves_diagonally(part)
                   ? in_copy(part)
                   : part;
    }

    void emit_cell(const Block& cell) {
        ExprMap registers;
        Builder after(b_.names, b_.location);
        for (const Expr original : table_.places) {
            const Expr place = canonical_load(substitute(original, point_));
            const Held held = hold(b_, nearest(place), place, cell);
            registers[place] = held.own;
            after.branch(held.is_written, [&] {
                after.store(place, held.own);
                if (copies_.contains(place->name)) after.store(in_copy(place), held.own);
            });
        }
        b_.append(rewrite(substitute(cell, registers), [&](const Stmt& stmt) {
            return Block{map_reads(
                stmt, [&](Expr expr) { return transform(expr, [&](Expr part) { return nearest(part); }); })};
        }));
        b_.append(after.finish());
    }

    Site& site_;
    Intervals table_;
    Expr length_;
    Expr column_;
    ExprMap point_;
    std::map<Name, Sheared> copies_;
    Builder b_;
};

}  // namespace

// fill_by_lengths(i) -> length, cell
Exprs fill_by_lengths(Site& site, const Exprs& /*arguments*/) {
    return LengthFiller(site).run();
}

}  // namespace thalweg::schedule
