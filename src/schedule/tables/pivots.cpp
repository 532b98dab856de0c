// Applies a block of pivots at once to a table whose cells take from the pivot's row and column:
//
//     for k { for i { for j { d[i, j] = f(d[i, j], d[i, k], d[k, j]) } } }
//
// The cross of the block's own rows and columns needs nothing from outside it, so it goes first, and records
// the operands as it passes. The rest of the table then takes all the block's steps in registers.
//
// A pivot's row and column may change during its own step, as on a negative cycle. So each is recorded twice,
// for the cells on either side of the pivot. Every cell sees the operands that it saw in the source, whatever
// f and the data are.
#include <algorithm>

#include "analysis/nests.h"
#include "schedule/diagonals.h"
#include "schedule/lanes.h"
#include "schedule/primitives.h"
#include "schedule/tables/registers.h"

namespace thalweg::schedule {
namespace {

constexpr int64_t largest_block = 1024;
const char* const other_shape = "it is not a loop over pivots around rows and columns";

// The block without its one loop, which only Lets and tests precede. `found` gets that loop.
Block without_loop(Block block, Loop& found, const std::function<Block(const Block&)>& inside) {
    need(!block.empty() && std::all_of(block.begin(), block.end() - 1,
                                       [](const Stmt& stmt) { return stmt.as<Let>() != nullptr; }),
         other_shape);
    const Stmt last = block.back();
    block.pop_back();
    if (const auto* loop = last.as<Loop>()) {
        found = *loop;
        std::ranges::copy(inside(loop->body), std::back_inserter(block));
        return block;
    }
    const auto* branch = last.as<Branch>();
    need(branch != nullptr && branch->then.empty() != branch->otherwise.empty(), other_shape);
    block.push_back(map_blocks(
        last, [&](const Block& arm) { return arm.empty() ? arm : without_loop(arm, found, inside); }));
    return block;
}

// An element of a pivot's row or column.
struct Operand {
    Expr element;
    Container record;  // by side, block, and the place in that block
};

// A square of the table, and the sides of the pivot that its cells at hand lie on.
struct Square {
    Expr down;
    Expr across;
    Expr is_below;
    Expr is_right;
};

class PivotBlocker {
public:
    PivotBlocker(Site& site, int64_t size, const RegisterTile& tile)
        : site_(site), pivots_(site.loop()), size_(size), tile_(tile), b_(site.names, site.stmt()->location) {
        need(!pivots_.is_map() && !site.around.is_in_map(), "it is a map, or inside one");
        need_regular(pivots_, site.around.facts);
        need_reorderable(site.stmt());
        find_cell();
        find_operands();
    }

    Exprs loops;  // over the blocks of pivots, and the two maps in it

    Block run() {
        b_.branch(lt(pivots_.begin, pivots_.end), [&] {
            blocks_ = b_.let((pivots_.end - pivots_.begin + (size_ - 1)) / size_, "blocks");
            for (auto* operands : {&of_rows_, &of_columns_}) {
                for (Operand& operand : *operands)
                    operand.record =
                        b_.declare(operand.element.scalar(), {2, blocks_, size_, size_}, {}, "pivots");
            }
            b_.loop(0, blocks_, [&](Expr block) {
                loops.push_back(block_ = block);
                steps_ = span_of(block);
                b_.loop(0, 2, [&](Expr has_centre) { emit_cross(has_centre); });
                b_.map(blocks_ - 1, [&](Expr number) { emit_rest(number); });
            });
        });
        return b_.finish();
    }

private:
    void find_cell() {
        const Block step = with_plain_subscripts(pivots_.body);
        const auto as_it_is = [](const Block& block) { return block; };
        const auto nothing = [](const Block&) { return Block(); };
        cell_ = without_loop(step, rows_,
                             [&](const Block& row) { return without_loop(row, columns_, as_it_is); });
        need(is_straight(cell_), "the cell has loops, arrays, errors or exits");
        const Facts& facts = site_.around.facts;
        for (const Loop* loop : {&rows_, &columns_}) {
            need(loop->step == 1 && facts.equal(loop->begin, pivots_.begin) &&
                     facts.equal(loop->end, pivots_.end),
                 "the rows and columns are not those of the pivots");
        }
        need(largest_value(pivots_.end - pivots_.begin, facts) <= max_extent,
             "the loops may be longer than any array");
        effects_ = effects_of(cell_);
        for (const Memlet& memlet : effects_of(without_loop(step, rows_, nothing)).memlets)
            need(!site_.around.disturbs(effects_, memlet.container),
                 "a step reads the table before its rows");
    }

    void find_operands() {
        places_ = written_places(effects_, site_.around);
        Facts& facts = site_.around.facts;
        const Facts::Scope scope(facts);
        const auto is_fixed = [&](Expr expr) {
            return is_invariant(expr, effects_) && is_modest(expr, facts) && !contains(expr, pivots_.index) &&
                   !contains(expr, rows_.index) && !contains(expr, columns_.index);
        };
        for (const Loop* loop : {&rows_, &columns_})
            facts.enter_loop(loop->index, pivots_.begin, pivots_.end);
        for (const Expr place : places_) {
            need(neighbour_of(place, rows_.index, columns_.index, is_fixed).has_value(),
                 "a cell writes no element of its own");
            need(is_always_written(cell_, place) ||
                     is_in_bounds(place, site_.around.aliases.container(place->name), facts),
                 "a cell that is skipped may be out of range");
            const Expr of_row = canonical_load(substitute(place, {{columns_.index, pivots_.index}}));
            const Expr of_column = canonical_load(substitute(place, {{rows_.index, pivots_.index}}));
            std::unordered_set<Expr> used;
            const auto write = std::ranges::find_if(
                effects_.memlets, [&](const Memlet& use) { return use.writes() && use.element == place; });
            for (const Memlet& use : effects_.memlets) {
                if (use.container != place->name || use.element == place) continue;
                // In the pivot's own row or column, that write changes the operand but not its record.
                need(use.ordinal <= write->ordinal, "a cell reads the table again after it has written it");
                used.insert(use.element);
            }
            if (used.erase(of_row) > 0) of_rows_.push_back({of_row});
            if (used.erase(of_column) > 0) of_columns_.push_back({of_column});
            need(used.empty(), "a cell reads more than the pivot's row and column");
        }
        need(!of_rows_.empty() && !of_columns_.empty(), "a cell does not read the pivot's row and column");
    }

    Span span_of(Expr block) {
        const Expr first = b_.let(pivots_.begin + (block * size_), "first");
        return {first, b_.let(min(first + size_, pivots_.end), "end")};
    }

    // The blocks other than the pivots' own, by number.
    Expr other_block(Expr number) { return b_.let(number + cast(Scalar::I64, le(block_, number)), "block"); }

    Expr within(Expr index, Expr block) const { return index - pivots_.begin - (block * size_); }

    Expr row_record(const Operand& operand, const Square& square) const {
        return canonical_load(operand.record(
            {square.is_right, square.down, within(rows_.index, square.down), within(pivots_.index, block_)}));
    }

    Expr column_record(const Operand& operand, const Square& square) const {
        return canonical_load(operand.record({square.is_below, square.across, within(pivots_.index, block_),
                                              within(columns_.index, square.across)}));
    }

    // Records may always be read, so they are before any test, where vectors need no mask. What a row reads
    // before its first column, it reads from the left of the pivot.
    Block cell_in(const Square& square) {
        Builder b(b_.names, b_.location);
        ExprMap in_cell;
        ExprMap in_row;
        for (const Operand& operand : of_columns_)
            in_cell[operand.element] = b.let(column_record(operand, square));
        for (const Operand& operand : of_rows_) {
            in_cell[operand.element] = b.let(row_record(operand, square));
            in_row[operand.element] =
                b.let(row_record(operand, {square.down, square.across, square.is_below, 0}));
        }
        Loop loop;
        const Block whole = without_loop(with_plain_subscripts(pivots_.body), loop, [&](const Block& row) {
            return without_loop(row, loop, [&](const Block& cell) { return substitute(cell, in_cell); });
        });
        b.append(substitute(whole, in_row));
        return b.finish();
    }

    Span on_side(const Span& span, Expr pivot, Expr is_after) {
        const Expr edge = b_.let(min(max(pivot + 1, span.begin), span.end), "edge");
        return {b_.let(select(eq(is_after, 0), span.begin, edge), "begin"),
                b_.let(select(eq(is_after, 0), edge, span.end), "end")};
    }

    // The square at the centre goes first. Then come the others in its row and column, in turns.
    void emit_cross(Expr has_centre) {
        b_.map(select(eq(has_centre, 0), 1, (blocks_ - 1) * 2), [&](Expr task) {
            loops.push_back(task);
            const Expr other = b_.let(select(eq(has_centre, 0), block_, other_block(task / 2)), "block");
            Square square{b_.let(select(eq(task % 2, 0), other, block_), "down"),
                          b_.let(select(eq(task % 2, 0), block_, other), "across")};
            const Span rows = span_of(square.down);
            const Span columns = span_of(square.across);
            b_.loop(steps_.begin, steps_.end, [&](Expr pivot) {
                b_.loop(0, 2, [&](Expr is_below) {
                    square.is_below = is_below;
                    emit_half(square, pivot, on_side(rows, pivot, is_below), columns);
                });
            });
        });
    }

    void emit_half(Square square, Expr pivot, const Span& rows, const Span& columns) {
        ExprMap at{{pivots_.index, pivot}};
        const auto record = [&](Expr place, Expr element) {
            b_.store(substitute(place, at), substitute(element, at));
        };
        const auto record_column = [&](Expr column) {
            at[columns_.index] = column;
            for (const Operand& operand : of_columns_)
                record(column_record(operand, square), operand.element);
        };
        const auto record_row = [&](Expr row) {
            at[rows_.index] = row;
            for (const Operand& operand : of_rows_) record(row_record(operand, square), operand.element);
        };
        const auto cell = [&](Expr column) {
            at[columns_.index] = column;
            b_.append(substitute(clone(cell_in(square), b_.names), at));
        };
        b_.branch(eq(square.down, block_),
                  [&] { b_.loop(columns.begin, columns.end, record_column, Level::Map); });
        b_.loop(0, 2, [&](Expr is_right) {
            square.is_right = is_right;
            b_.branch(eq(square.across, block_), [&] { b_.loop(rows.begin, rows.end, record_row); });
            const Span part = on_side(columns, pivot, is_right);
            b_.branch(lt(part.begin, part.end), [&] {
                const auto cells_of = [&](Expr row) {
                    at[rows_.index] = row;
                    b_.loop(part.begin, part.end, cell, Level::Map);
                };
                b_.loop(rows.begin, rows.end, cells_of, Level::Map);
            });
        });
    }

    void emit_rest(Expr number) {
        loops.push_back(number);
        const Expr down = other_block(number);
        const Span rows = span_of(down);
        b_.loop(0, blocks_ - 1, [&](Expr next) {
            const Expr across = other_block(next);
            const Square square{down, across, b_.let(cast(Scalar::I64, lt(block_, down)), "side"),
                                b_.let(cast(Scalar::I64, lt(block_, across)), "side")};
            const Span columns = span_of(across);
            const Steps steps{rows_.index, columns_.index, pivots_.index, cell_in(square), places_};
            const auto emit_strip = [&](Expr top) {
                prefetch_next_square(top, columns.end);
                emit_in_tiles(b_, steps, {top, min(top + tile_.rows, rows.end)}, columns, steps_, tile_);
            };
            b_.loop(rows.begin, rows.end, emit_strip, Level::Serial, tile_.rows);
        });
    }

    // A square has too little of each row for the hardware to see a stream.
    void prefetch_next_square(Expr top, Expr left) {
        b_.loop(top, top + tile_.rows, [&](Expr row) {
            for (int64_t column = 0; column < size_; column += tile_.lanes) {
                for (const Expr place : places_) {
                    prefetch(b_, site_.around.aliases.container(place->name),
                             substitute(place, {{rows_.index, row}, {columns_.index, left + column}}));
                }
            }
        });
    }

    Site& site_;
    Loop pivots_;
    Loop rows_;
    Loop columns_;
    Block cell_;  // with what the step and the row do before it
    Effects effects_;
    Exprs places_;
    std::vector<Operand> of_rows_;     // d[i, k]
    std::vector<Operand> of_columns_;  // d[k, j]
    int64_t size_;
    RegisterTile tile_;
    Expr blocks_;
    Expr block_;  // of the pivots at hand
    Span steps_;
    Builder b_;
};

}  // namespace

// tile_pivots(k, pivots in a block, lanes, rows, vectors) -> blocks, cross, rest
Exprs tile_pivots(Site& site, const Exprs& arguments) {
    PivotBlocker blocker(site, constant_between(arguments[0], 1, largest_block, "the size of a block"),
                         RegisterTile::of(arguments, 1));
    site.replace(blocker.run());
    return blocker.loops;
}

}  // namespace thalweg::schedule
