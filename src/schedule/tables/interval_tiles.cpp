// Fills a table of intervals in square tiles, if a cell's total over its splits is the same in any order.
//
// A split is known as soon as both its halves are. Those whose halves lie in earlier tiles are most of them,
// and are taken for the whole tile at once, like a matrix product. Of the others, those that need only
// earlier rows and vectors of the tile are taken a vector at a time. That leaves each cell fewer splits than
// there are lanes. The tiles on a diagonal make a map.
#include <algorithm>

#include "analysis/linear.h"
#include "analysis/nests.h"
#include "schedule/primitives.h"
#include "schedule/tables/intervals.h"
#include "schedule/tables/registers.h"

namespace thalweg::schedule {
namespace {

constexpr int64_t largest_tile = 1024;
const char* const other_splits = "a split does not read the cell's own row and column";

class IntervalTiler {
public:
    IntervalTiler(Site& site, int64_t size, const RegisterTile& tile)
        : site_(site),
          table_(Intervals::of(site)),
          effects_(effects_of(table_.cell)),
          split_(variable(site.names.fresh("k"))),
          size_(size),
          tile_(tile),
          b_(site.names, site.stmt()->location) {
        find_total();
        number_splits();
        find_halves();
    }

    Exprs run() {
        Exprs loops;
        const auto tiles_in = [&](const Span& span) {
            return b_.let((span.end - span.begin + (size_ - 1)) / size_, "tiles");
        };
        const Expr down = tiles_in(table_.xs);
        const Expr across = tiles_in(table_.ys);
        const Expr corner = table_.xs.begin + table_.ys.begin;
        const Span diagonals{max(((table_.lengths.begin - corner) / size_) - 1, 0),
                             min(((table_.lengths.end - 1 - corner) / size_) + 1, down + across - 1)};
        b_.loop(diagonals.begin, diagonals.end, [&](Expr diagonal) {
            const auto tile = [&](Expr number) {
                loops = {diagonal, number};
                emit_tile(piece(table_.xs, diagonal - number), piece(table_.ys, number));
            };
            b_.loop(max(diagonal - down + 1, 0), min(diagonal + 1, across), tile, Level::Map);
        });
        site_.replace(b_.finish());
        return loops;
    }

private:
    void find_total() {
        const auto found =
            std::ranges::find_if(table_.cell, [](const Stmt& stmt) { return has_loop({stmt}); });
        need(found != table_.cell.end() && found->as<Loop>() != nullptr &&
                 !has_loop({found + 1, table_.cell.end()}),
             "a cell is not one loop over splits");
        position_ = found - table_.cell.begin();
        loop_ = *found->as<Loop>();
        const auto* update = loop_.body.empty() ? nullptr : loop_.body.back().as<Tasklet>();
        need(update != nullptr && update->targets.size() == 1 && update->combiner &&
                 update->combiner->commutes && update->combiner->regroups && !update->combiner->pairwise,
             "the order of the splits matters");
        update_ = *update;
        ExprMap values;
        const auto open = [&](const Stmt& stmt) {
            if (const auto* let = stmt.as<Let>()) values[let->variable] = substitute(let->value, values);
        };
        for (const Stmt& stmt : Block(table_.cell.begin(), found)) {
            const auto is_written = [&](const Memlet& read) {
                return effects_.writes(read.container) || effects_.bound.contains(read.container);
            };
            if (std::ranges::none_of(effects_of(stmt).memlets, is_written)) open(stmt);
        }
        for (const Stmt& stmt : Block(loop_.body.begin(), loop_.body.end() - 1)) {
            need(stmt.as<Let>() != nullptr, "the order of the splits matters");
            open(stmt);
        }
        term_ = substitute(update_.values[0], values);
        need(!contains(term_,
                       [&](Expr part) { return part != loop_.index && effects_.bound.contains(part->name); }),
             "a split uses what its cell has computed");
    }

    // Where an element of the table lies.
    Expr x_of(Expr element) const { return Linear::of(element.operand(0) * -table_.sign).expr(); }
    Expr y_of(Expr element) const { return Linear::of(element.operand(1) * table_.sign).expr(); }

    Exprs halves() const {
        Exprs all = loads_of(term_);
        std::erase_if(all, [&](Expr element) { return !effects_.writes(element->name); });
        for (const Expr element : all) need(element->name == table_.places[0]->name, other_splits);
        return all;
    }

    // A split goes by the y of its half in the cell's row.
    void number_splits() {
        const Exprs all = halves();
        const auto in_row = std::ranges::find(all, table_.x, [&](Expr element) { return x_of(element); });
        need(in_row != all.end(), other_splits);
        const Expr y = y_of(*in_row);
        const Expr step = slope(y, loop_.index);
        need((step == Expr(1) || step == Expr(-1)) && !y->loads &&
                 is_invariant(loop_.end - loop_.begin, effects_),
             other_splits);
        const auto at = [&](Expr index) { return substitute(y, {{loop_.index, index}}); };
        splits_ = step == Expr(1) ? Span{at(loop_.begin), at(loop_.end)}
                                  : Span{at(loop_.end) + 1, at(loop_.begin) + 1};
        term_ = transform(substitute(term_, {{loop_.index, (split_ - at(0)) * step}}),
                          [](Expr part) { return part.is(ExprKind::Load) ? canonical_load(part) : part; });
        Facts& facts = site_.around.facts;
        const Facts::Scope scope(facts);
        facts.enter_loop(table_.x, table_.xs.begin, table_.xs.end);
        facts.enter_loop(table_.y, table_.ys.begin, table_.ys.end);
        need_regular(loop_, facts);
        first_ = small_constant(splits_.begin + table_.x);
        last_ = small_constant(splits_.end - table_.y);
    }

    static int64_t small_constant(Expr expr) {
        const std::optional<int64_t> value = as_integer(Linear::of(expr).expr());
        if (!value || *value < -largest_tile || *value > largest_tile) throw Refusal{other_splits};
        return *value;
    }

    void find_halves() {
        known_ = last_;
        for (const Expr element : halves()) {
            if (x_of(element) == table_.x) {
                known_ = std::min(known_, -small_constant(y_of(element) - split_));
                continue;
            }
            // With this, even the first split has it in an earlier row.
            need(y_of(element) == table_.y && small_constant(x_of(element) + split_) < first_, other_splits);
            in_columns_.push_back(element);
        }
    }

    Span piece(const Span& whole, Expr number) {
        const Expr begin = b_.let(whole.begin + (number * size_), "begin");
        return {begin, b_.let(min(begin + size_, whole.end), "end")};
    }

    Span cells_in_row(Expr x, const Span& ys) const {
        return table_.cells_along(table_.y, {{table_.x, x}}, ys);
    }

    void emit_tile(const Span& xs, const Span& ys) {
        const Container totals = b_.declare(term_.scalar(), {size_, size_}, {}, "totals");
        total_ = canonical_load(totals({table_.x - xs.begin, table_.y - ys.begin}));
        b_.maps(totals.shape, [&](const Exprs& at) { b_.store(totals(at), update_.combiner->identity[0]); });
        Expr is_full = boolean(true);
        for (const Expr x : {xs.begin, xs.end - 1}) {
            const Span cells = cells_in_row(x, ys);
            is_full = is_full & eq(cells.begin, ys.begin) & eq(cells.end, ys.end);
        }
        const Expr begin = b_.let(first_ - xs.begin, "begin");
        const Span early{begin, b_.let(select(is_full, max(ys.begin + known_, begin), begin), "end")};
        emit_product(xs, ys, early);
        b_.loop(xs.begin, xs.end, [&](Expr x) {
            const Span cells = cells_in_row(x, ys);
            const Expr end = b_.let(cells.end, "end");
            const auto vector = [&](Expr y) {
                emit_vector(x, {y, b_.let(min(y + tile_.lanes, end), "end")}, early);
            };
            b_.loop(cells.begin, end, vector, Level::Serial, tile_.lanes);
        });
    }

    Steps steps_with(Expr term) {
        const Block step =
            b_.collect([&] { b_.store(total_, combine(*update_.combiner, {total_}, {term})[0]); });
        return {table_.x, table_.y, split_, step, {total_}};
    }

    // The halves in the columns are copied first, since all the rows read them.
    void emit_product(const Span& xs, const Span& ys, const Span& splits) {
        const int64_t depth = 2 * size_;
        std::vector<Container> panels;
        for (const Expr half : in_columns_)
            panels.push_back(b_.declare(half.scalar(), {depth, size_}, {}, "halves"));
        const auto block = [&](Expr first) {
            const Span own{first, b_.let(min(first + depth, splits.end), "end")};
            ExprMap copies;
            for (size_t i = 0; i < panels.size(); i++) {
                const Expr copy = copies[in_columns_[i]] = panels[i]({split_ - first, table_.y - ys.begin});
                b_.loop(own.begin, own.end, [&](Expr split) {
                    const auto one = [&](Expr y) {
                        const ExprMap here{{split_, split}, {table_.y, y}};
                        b_.store(substitute(copy, here), substitute(in_columns_[i], here));
                    };
                    b_.loop(ys.begin, ys.end, one, Level::Map);
                });
            }
            emit_in_tiles(b_, steps_with(substitute(term_, copies)), xs, ys, own, tile_);
        };
        b_.loop(splits.begin, splits.end, block, Level::Serial, depth);
    }

    void emit_vector(Expr x, const Span& ys, const Span& early) {
        const Expr begin = b_.let(first_ - x, "begin");
        const Expr known = b_.let(max(ys.begin + known_, begin), "known");
        b_.loop(0, 2, [&](Expr is_late) {
            const Span splits{b_.let(select(eq(is_late, 0), begin, early.end), "begin"),
                              b_.let(select(eq(is_late, 0), min(early.begin, known), known), "end")};
            emit_in_tiles(b_, steps_with(term_), {x, x + 1}, ys, splits, {tile_.lanes, 1, 1});
        });
        b_.loop(ys.begin, ys.end, [&](Expr y) {
            b_.append(substitute(b_.collect([&] { emit_cell(known); }), {{table_.x, x}, {table_.y, y}}));
        });
    }

    void emit_cell(Expr first_split) {
        ExprMap registers;
        Builder after(b_.names, b_.location);
        for (const Expr place : table_.places) {
            const Held held = hold(b_, place, place, table_.cell);
            registers[place] = held.own;
            after.branch(held.is_written, [&] { after.store(place, held.own); });
        }
        Block cell = table_.cell;
        const Block late = b_.collect([&] {
            const auto take = [&](Expr value) {
                b_.store(update_.targets[0], combine(*update_.combiner, update_.targets, {value})[0]);
            };
            take(total_);
            b_.loop(first_split, table_.y + last_,
                    [&](Expr split) { take(substitute(term_, {{split_, split}})); });
        });
        cell.insert(cell.erase(cell.begin() + position_), late.begin(), late.end());
        b_.append(substitute(cell, registers));
        b_.append(after.finish());
    }

    Site& site_;
    Intervals table_;
    Effects effects_;  // of a cell
    Loop loop_;        // over the splits
    ptrdiff_t position_ = 0;
    Tasklet update_;
    Expr split_;
    Expr term_;  // over x, y and the split
    Span splits_;
    // A cell's splits run from first_ - x to y + last_. Those below y + known_ read nothing from y on.
    int64_t first_ = 0;
    int64_t last_ = 0;
    int64_t known_ = 0;
    Exprs in_columns_;
    int64_t size_;
    RegisterTile tile_;
    Expr total_;  // of the cell, in the tile at hand
    Builder b_;
};

}  // namespace

// tile_intervals(i, size of a tile, lanes, rows, vectors) -> diagonal, tile
Exprs tile_intervals(Site& site, const Exprs& arguments) {
    return IntervalTiler(site, constant_between(arguments[0], 1, largest_tile, "the size of a tile"),
                         RegisterTile::of(arguments, 1))
        .run();
}

}  // namespace thalweg::schedule
