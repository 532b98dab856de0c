// A strip is covered by whole tiles, and what is left by narrower ones. With tiles of 8 rows by 3 vectors:
//
//     9 vectors: 3 3 3      8: 3 3 2      7: 3 2 2      1: 1      at most 4 rows: 2 2 2 ... at half the
//     height
//
// Rows and vectors that a tile has too many repeat the last one.
#include "schedule/contractions/tiles.h"

#include <algorithm>

#include "analysis/nests.h"

namespace thalweg::schedule {
namespace {

// Beside this many whole strips, a lower tile saves too little to be worth compiling.
constexpr int many_strips = 20;

struct Tile {
    Exprs rows;
    Exprs vectors;
    Exprs positions;  // of the vectors' operands
    bool is_whole = false;
};

Exprs count_up(Expr first, int count) {
    Exprs numbers;
    for (int number = 0; number < count; number++) numbers.push_back(first + number);
    return numbers;
}

class TileWriter : Kernel {
public:
    // Without a row's index, it writes all rows.
    TileWriter(const Kernel& kernel, const Strip& strip, const Span& places, Expr only_row = {})
        : Kernel(kernel), strip_(strip), places_(places), only_row_(only_row) {}

    void emit_strip() {
        operands.start_strip(strip_.rows, places_);
        const Exprs rows = count_up(0, blocking.tile_rows);
        const Span& all = strip_.vectors;
        const Expr count =
            b.let(min(max(all.end - all.begin, strip_.fewest_vectors), strip_.most_vectors), "vectors");
        const Expr fitting = b.let(apply(Op::Quot, {count, blocking.tile_vectors}), "tiles");
        // Only cheap steps have tiles of 3 vectors, and only for those do two more kernels compile quickly.
        if (blocking.tile_vectors != 3 || blocking.tile_rows == 1) {
            emit_edge_tiles(rows, emit_whole_tiles(rows, fitting), 1);
            return;
        }
        const int half = blocking.tile_rows / 2;
        const Expr left_over = contraction.row.extent() % blocking.tile_rows;
        const bool may_be_low = contraction.has_ragged_columns() ||
                                !is_true(eq(left_over, 0) | lt(half, left_over) |
                                         lt(many_strips * blocking.tile_rows, contraction.row.extent()));
        const auto tall = [&] {
            // A tile of one vector waits for its loads, so 3 + 1 vectors become 2 + 2.
            const Expr tiles = b.let(fitting - ((count - fitting) % 2), "tiles");
            emit_edge_tiles(rows, emit_whole_tiles(rows, tiles), 2, true);
        };
        const auto low = [&] { emit_edge_tiles(count_up(0, half), all, 2); };
        b.branch(
            strip_.most_vectors == Expr(1) ? boolean(true) : eq(count, 1),
            [&] { emit_tile({rows, {all.begin}, {operands.locate(all.begin)}}); },
            [&] { b.branch(boolean(may_be_low) & le(strip_.height(), half), low, tall); });
    }

    void emit_row() { emit_edge_tiles({only_row_ - strip_.rows.begin}, strip_.vectors, 1); }

private:
    // Returns the vectors that are left.
    Span emit_whole_tiles(const Exprs& rows, Expr count) {
        const int width = blocking.tile_vectors;
        const Expr first = strip_.vectors.begin / width;
        b.loop(first, first + count, [&](Expr tile) {
            b.branch(strip_.is_last, [&] { prefetch_results(tile * width); });
            emit_tile({rows, count_up(tile * width, width), operands.locate_tile(tile), true});
        });
        return {b.let(strip_.vectors.begin + (count * width), "rest"), strip_.vectors.end};
    }

    void emit_edge_tiles(const Exprs& rows, const Span& vectors, int width, bool comes_out_even = false) {
        const Expr next = b.declare_register(Scalar::I64, "next");
        b.store(next, vectors.begin);
        const auto emit_next = [&] {
            const Expr first = b.let(next, "vector");
            Tile tile{rows, count_up(first, width)};
            for (Expr& vector : tile.vectors) {
                if (!comes_out_even && vector != first)
                    vector = b.let(min(vector, vectors.end - 1), "vector");
                tile.positions.push_back(operands.locate(vector));
            }
            emit_tile(tile);
            b.store(next, first + width);
        };
        b.emit(While{lt(next, vectors.end), b.collect(emit_next)});
    }

    // The result's cache lines arrive while the tile is computed.
    void prefetch_results(Expr vector) {
        const Expr target = contraction.targets[0];
        const Container& result = aliases.container(target->name);
        if (stride_along(target, result, contraction.column.index) != Expr(1)) return;
        b.loop(strip_.rows.begin, strip_.rows.end, [&](Expr index) {
            for (const Expr own : count_up(vector, blocking.tile_vectors)) {
                const Expr column = strip_.first_column + (own * blocking.lanes);
                prefetch(
                    b, result,
                    substitute(target, {{contraction.row.index, index}, {contraction.column.index, column}}));
            }
        });
    }

    // All sums are read before any is written, so a repeated vector is taken in only once.
    void emit_tile(const Tile& tile) {
        Exprs starts;
        for (const Expr initial : arithmetic.initial) {
            const Expr zero = number(initial.type(), -0.0);
            starts.push_back(
                b.let(broadcast(select(strip_.takes_initial, initial, zero), blocking.lanes), "start"));
        }
        Exprs sums;
        Exprs registers;
        for (const Expr row : tile.rows) {
            for (const Expr vector : tile.vectors)
                std::ranges::copy(strip_.sums_at(row, vector), std::back_inserter(sums));
        }
        for (const Expr sum : sums) {
            registers.push_back(b.declare_register(sum.type(), "total"));
            b.store(registers.back(), starts[(registers.size() - 1) % starts.size()]);
        }
        const auto take_in_sums = [&] {
            for (size_t i = 0; i < sums.size(); i++)
                b.store(registers[i], arithmetic.restarts ? sums[i] + registers[i] : sums[i]);
        };
        if (!arithmetic.restarts) b.branch(~strip_.is_fresh, take_in_sums);
        b.loop(places_.begin, places_.end, [&](Expr place) { emit_steps(tile, place, registers); });
        if (arithmetic.restarts) b.branch(~strip_.is_fresh, take_in_sums);
        for (size_t i = 0; i < sums.size(); i++) b.store(sums[i], registers[i]);
    }

    ExprMap in_registers(const Exprs& wanted, ExprMap values) {
        for (const Expr operand : wanted)
            values[operand] = b.let(broadcast(values[operand], blocking.lanes), "operand");
        return values;
    }

    void emit_steps(const Tile& tile, Expr place, const Exprs& registers) {
        if (std::ssize(tile.rows) == blocking.tile_rows) operands.prefetch_next_strip(place);
        std::vector<ExprMap> columns;
        for (const Expr position : tile.positions) {
            if (tile.is_whole) operands.prefetch_beyond(position, place);
            columns.push_back(in_registers(arithmetic.column_operands, operands.of_vector(position, place)));
        }
        auto next = registers.begin();
        for (int row = 0; row < std::ssize(tile.rows); row++) {
            const ExprMap own =
                in_registers(arithmetic.row_operands, only_row_ ? operands.of_single_row(only_row_, place)
                                                                : operands.of_row(row, place));
            for (ExprMap known : columns) {
                known.insert(own.begin(), own.end());
                Exprs totals;
                for (const Expr total : arithmetic.totals) totals.push_back(known[total] = *next++);
                b.emit(Tasklet{totals, arithmetic.on_vectors(known, blocking.lanes)});
            }
        }
    }

    const Strip& strip_;
    Span places_;
    Expr only_row_;
};

}  // namespace

Exprs Strip::sums_at(Expr row, Expr vector, Expr early) const {
    const Expr columns = apply(Op::Ramp, {(vector * lanes) - early, 1}, {Scalar::I64, lanes});
    Exprs parts;
    for (const Container& part : sums)
        parts.push_back(load(part.name, {part.type.scalar, lanes}, {first_sum + row, columns}));
    return parts;
}

void emit_strip_in_tiles(const Kernel& kernel, const Strip& strip, const Span& places) {
    TileWriter(kernel, strip, places).emit_strip();
}

void emit_row_in_tiles(const Kernel& kernel, const Strip& strip, Expr row_index, const Span& places) {
    TileWriter(kernel, strip, places, row_index).emit_row();
}

}  // namespace thalweg::schedule
