// The loops of a blocked contraction:
//
//     map part { for each of its tasks {
//         for each block of the depth {
//             pack the column operands
//             for each strip of rows {
//                 if it is the first block: sums = initial
//                 for each tile { load registers; for each place of the depth { step }; store them in sums }
//                 if it is the last block: finish the elements from sums
//     } } } }
//
// `sums` is private and holds whole tiles, so a tile needs no masks, and the result is written once.
#include "schedule/contractions/blocks.h"

#include <algorithm>
#include <ranges>
#include <utility>

#include "analysis/nests.h"
#include "schedule/contractions/tiles.h"

namespace thalweg::schedule {
namespace {

// The piece with this number, of `count` that cover 0..size. The longer ones come first.
Span share(Builder& b, Expr size, Expr count, Expr number) {
    return {b.let(quotient_up(size * number, count), "begin"),
            b.let(quotient_up(size * (number + 1), count), "end")};
}

// Takes the last digit off a number.
Expr take_digit(Builder& b, Expr& number, Expr base, std::string_view hint) {
    const Expr rest = b.let(quotient(number, base), "rest");
    return b.let(std::exchange(number, rest) - (rest * base), hint);
}

void bind_indices(Builder& b, const Axes& axes, Expr number) {
    for (const Axis& axis : std::views::reverse(axes)) {
        const Expr digit = &axis == &axes.front() ? number : take_digit(b, number, axis.extent(), "digit");
        b.emit(Let{axis.index, axis.span.begin + digit});
    }
}

class BlockWriter {
public:
    BlockWriter(Builder& b, const Contraction& contraction, const Arithmetic& arithmetic,
                const Extents& extents, const Blocking& blocking, const Aliases& aliases)
        : b_(b),
          contraction_(contraction),
          arithmetic_(arithmetic),
          extents_(extents),
          blocking_(blocking),
          aliases_(aliases),
          operands_(b, contraction, arithmetic, blocking, aliases),
          row_(contraction.row.index),
          lanes_(blocking.lanes),
          strip_{blocking.lanes} {}

    void run() {
        const bool may_layer =
            arithmetic_.restarts && contraction_.depth.size() == 1 && !contraction_.has_ragged_depth();
        plan_ = emit_plan(b_, contraction_, extents_, blocking_, operands_.may_stream(),
                          !has_contiguous_columns(contraction_, aliases_), may_layer);
        operands_.prepare(plan_);
        // Sums need to be kept only from one block of the depth to the next.
        keeps_sums_ = b_.let(lt(plan_.block_depth, extents_.depth), "keeps");
        if (plan_.layers == Expr(1)) {
            emit_round(boolean(false));
            return;
        }
        const Expr is_layered = lt(1, plan_.layers);
        const Exprs shape{b_.let(select(is_layered, plan_.layers, 0), "layers"),
                          b_.let(extents_.batch * plan_.strips * blocking_.tile_rows, "rows"),
                          plan_.vectors * lanes_};
        for (const Expr total : arithmetic_.totals)
            layers_.push_back(b_.declare(total.scalar(), shape, {}, "layers"));
        advance(counter(select(is_layered, 0, 1)), 1, 2,
                [&](Expr round) { emit_round(b_.let(eq(round, 0), "fills")); });
    }

private:
    // With layers, a first round fills them. The second has no depth of its own, and adds them up.
    void emit_round(Expr fills_layers) {
        fills_layers_ = fills_layers;
        const Expr rows = b_.let(select(keeps_sums_, plan_.most_strips, 1) * blocking_.tile_rows, "rows");
        const Expr tasks = b_.let(plan_.tasks * select(fills_layers, plan_.layers, 1), "tasks");
        const Expr parts = b_.let(min(plan_.parts, tasks), "parts");
        b_.map(parts, [&](Expr part) {
            for (const Expr total : arithmetic_.totals)
                strip_.sums.push_back(
                    b_.declare(total.scalar(), {rows, plan_.most_vectors * lanes_}, {}, "sums"));
            operands_.declare();
            const Span own = share(b_, tasks, parts, part);
            advance(counter(own.begin), 1, own.end, [&](Expr task) { emit_task(task); });
        });
    }

    Expr counter(Expr start) {
        const Expr next = b_.declare_register(Scalar::I64, "next");
        b_.store(next, start);
        return next;
    }

    // Runs from the counter on while that is below `end`, and leaves it where it stops.
    void advance(Expr next, Expr step, Expr end, const std::function<void(Expr)>& body) {
        b_.emit(While{lt(next, end), b_.collect([&] {
                          const Expr now = b_.let(next, "at");
                          body(now);
                          b_.store(next, now + step);
                      })});
    }

    void emit_task(Expr task) {
        if (!layers_.empty()) layer_ = take_digit(b_, task, select(fills_layers_, plan_.layers, 1), "layer");
        const bool is_triangle = contraction_.has_ragged_columns();
        Expr row_block = is_triangle ? take_digit(b_, task, plan_.row_blocks, "down") : Expr();
        Expr column_block = take_digit(b_, task, plan_.column_blocks, "across");
        if (!is_triangle)
            row_block = contraction_.batch.empty() ? task : take_digit(b_, task, plan_.row_blocks, "down");
        // The tallest blocks of a triangle go first, so that the threads end together.
        if (contains(contraction_.column.span.begin, row_))
            column_block = plan_.column_blocks - 1 - column_block;
        member_ = contraction_.batch.empty() ? 0 : task;
        bind_indices(b_, contraction_.batch, task);
        b_.append(contraction_.views);

        const Span vectors = share(b_, extents_.vectors, plan_.column_blocks, column_block);
        const Span& all = extents_.columns;
        const Expr right = all.begin + (vectors.end * lanes_);
        const bool is_even = contraction_.fills_vectors(lanes_);
        columns_ = {b_.let(all.begin + (vectors.begin * lanes_), "left"),
                    b_.let(is_even ? right : min(right, all.end), "right")};
        rows_ = rows_in_columns();
        strips_in_group_ =
            b_.let(quotient_up(max(rows_.end - rows_.begin, 0), blocking_.tile_rows), "strips");
        strips_ = share_strips(row_block);
        operands_.start_task(columns_);
        b_.branch(lt(strips_.begin, strips_.end), [&] { emit_depth_blocks(); });
    }

    // A last strip with few rows costs little, so it comes on top of the last share.
    Span share_strips(Expr row_block) {
        const Expr all = b_.let(extents_.groups * strips_in_group_, "strips");
        const Expr missing = (strips_in_group_ * blocking_.tile_rows) - (rows_.end - rows_.begin);
        const Expr spare = b_.let(min(cast(Scalar::I64, le(blocking_.tile_rows, 2 * missing)), all), "spare");
        const Span own = share(b_, all - spare, plan_.row_blocks, row_block);
        return {own.begin, b_.let(select(eq(row_block + 1, plan_.row_blocks), all, own.end), "end")};
    }

    Span rows_in_columns() {
        Span rows = contraction_.row.span;
        const Span& own = contraction_.column.span;
        if (contains(own.begin, row_))
            rows = where_at_most(own.begin + 1, columns_.end, row_, rows).value_or(rows);
        if (contains(own.end, row_))
            rows = where_at_most(columns_.begin + 1, own.end, row_, rows).value_or(rows);
        return {b_.let(rows.begin, "top"), b_.let(rows.end, "bottom")};
    }

    Span rows_of(const Span& strips) const {
        return {rows_.begin + (strips.begin * blocking_.tile_rows),
                min(rows_.begin + (strips.end * blocking_.tile_rows), rows_.end)};
    }

    Span depth_of_task() {
        if (contraction_.depth.size() > 1) return {0, extents_.depth};
        const Axis& depth = contraction_.depth[0];
        if (!layers_.empty()) {
            const Span layer = share(b_, extents_.depth, plan_.layers, layer_);
            const Expr begin = b_.let(depth.span.begin + layer.begin, "begin");
            return {begin,
                    b_.let(select(fills_layers_ | eq(plan_.layers, 1), depth.span.begin + layer.end, begin),
                           "end")};
        }
        if (!contraction_.has_ragged_depth()) return depth.span;
        const Span busy =
            where_not_empty(depth, row_, contraction_.groups.empty() ? rows_of(strips_) : rows_);
        const Span used = hull(depth, row_, busy);
        const Expr begin = b_.let(used.begin, "begin");
        return {begin, b_.let(select(lt(busy.begin, busy.end), used.end, begin), "end")};
    }

    // There is one block even without any depth, to start and finish the elements.
    void emit_depth_blocks() {
        const Span depth = depth_of_task();
        advance(counter(depth.begin), plan_.block_depth, max(depth.end, depth.begin + 1), [&](Expr start) {
            block_ = {start, b_.let(min(start + plan_.block_depth, depth.end), "stop")};
            operands_.start_block(block_);
            b_.loop(strips_.begin, strips_.end, [&](Expr strip) {
                emit_strip(strip, eq(start, depth.begin), eq(block_.end, depth.end));
            });
        });
    }

    void emit_strip(Expr strip, Expr is_first, Expr is_last) {
        strip_.first_sum =
            b_.let(select(keeps_sums_, (strip - strips_.begin) * blocking_.tile_rows, 0), "first");
        const Expr layer_row = ((member_ * plan_.strips) + strip) * blocking_.tile_rows;
        if (!contraction_.groups.empty()) {
            Expr group = strip;
            strip = take_digit(b_, group, strips_in_group_, "strip");
            bind_indices(b_, contraction_.groups, group);
        }
        const Span rows = rows_of({strip, strip + 1});
        strip_.rows = {b_.let(rows.begin, "top"), b_.let(rows.end, "bottom")};
        const Span columns = within_block(hull(contraction_.column, row_, strip_.rows));
        strip_.vectors = {b_.let((columns.begin - columns_.begin) / (lanes_ * blocking_.tile_vectors) *
                                     blocking_.tile_vectors,
                                 "begin"),
                          b_.let(quotient_up(columns.end - columns_.begin, lanes_), "end")};

        strip_.fewest_vectors = plan_.has_pairs ? 2 : 0;
        strip_.most_vectors = plan_.vectors;
        strip_.first_column = columns_.begin;
        strip_.is_fresh = starts_in_tiles() ? is_first : boolean(false);
        strip_.takes_initial = strip_.is_fresh & ~fills_layers_;
        strip_.is_last = is_last;
        if (!starts_in_tiles()) b_.branch(is_first, [&] { start_elements(); });
        // The rows of a ragged strip take alone the places before and after those that they all have.
        const Span& own = contraction_.depth[0].span;
        Span common = block_;
        if (contains(own.begin, row_))
            common.begin =
                b_.let(min(max(greatest(own.begin, row_, strip_.rows), block_.begin), block_.end), "begin");
        if (contains(own.end, row_))
            common.end = b_.let(max(min(least(own.end, row_, strip_.rows), block_.end), common.begin), "end");
        if (common.begin != block_.begin) emit_single_rows({block_.begin, common.begin});
        const Span places = places_of(common);
        b_.branch(boolean(starts_in_tiles()) | lt(places.begin, places.end),
                  [&] { emit_strip_in_tiles(kernel(), strip_, places); });
        if (common.end != block_.end) emit_single_rows({common.end, block_.end});
        b_.branch(is_last, [&] {
            if (!layers_.empty()) exchange_with_layers(layer_row);
            b_.branch(~fills_layers_, [&] { finish_elements(); });
        });
    }

    Span within_block(const Span& columns) const {
        if (!contraction_.has_ragged_columns()) return columns_;
        return {max(columns.begin, columns_.begin), min(columns.end, columns_.end)};
    }

    Span places_of(const Span& depth) {
        return {depth.begin == block_.begin ? 0 : b_.let(depth.begin - block_.begin, "begin"),
                b_.let(depth.end - block_.begin, "end")};
    }

    Span at_row(const Span& span, Expr index) const {
        return {substitute(span.begin, {{row_, index}}), substitute(span.end, {{row_, index}})};
    }

    // The sums of a last vector that overlaps the one before are kept apart from it until they are finished.
    void move_last_vector(Expr from, Expr to) {
        b_.branch(ne(operands_.overlap(), 0), [&] {
            b_.loop(0, strip_.height(), [&](Expr row) {
                b_.emit(Tasklet{strip_.sums_at(row, strip_.vectors.end - 1, to),
                                strip_.sums_at(row, strip_.vectors.end - 1, from)});
            });
        });
    }

    // One loop compiles faster than two, which counts for more where it seldom runs.
    void for_each_vector(const std::function<void(Expr row, Expr vector)>& body) {
        const Expr width = b_.let(max(strip_.vectors.end - strip_.vectors.begin, 0), "vectors");
        b_.loop(0, strip_.height() * width, [&](Expr row) {
            const Expr vector = take_digit(b_, row, width, "vector");
            body(row, strip_.vectors.begin + vector);
        });
    }

    // `body` gets the values of the indices and of the totals.
    void for_each_element(const std::function<void(const ExprMap&)>& body) {
        b_.loop(strip_.rows.begin, strip_.rows.end, [&](Expr index) {
            const Span columns = within_block(at_row(contraction_.column.span, index));
            const auto element = [&](Expr column) {
                ExprMap values{{row_, index}, {contraction_.column.index, column}};
                for (size_t part = 0; part < strip_.sums.size(); part++)
                    values[arithmetic_.totals[part]] = strip_.sums[part](
                        {strip_.first_sum + index - strip_.rows.begin, column - columns_.begin});
                body(values);
            };
            b_.loop(columns.begin, columns.end, element, Level::Map);
        });
    }

    bool starts_in_tiles() const {
        return !contraction_.has_ragged_depth() && std::ranges::all_of(arithmetic_.initial, [](Expr part) {
            return part.is(ExprKind::Constant);
        });
    }

    // Idle lanes get zeros, since subnormal numbers are slow.
    void start_elements() {
        const Exprs& initial = arithmetic_.initial;

        b_.loop(0, blocking_.tile_rows, [&](Expr row) {
            b_.loop(strip_.vectors.begin, strip_.vectors.end, [&](Expr vector) {
                for (const Expr sum : strip_.sums_at(row, vector)) b_.store(sum, number(sum.type(), -0.0));
            });
        });
        const auto start = [&](const ExprMap& values) {
            for (size_t part = 0; part < initial.size(); part++)
                b_.store(values.at(arithmetic_.totals[part]), substitute(initial[part], values));
        };
        b_.branch(~fills_layers_, [&] {
            for_each_element(start);
            move_last_vector(operands_.overlap(), 0);
        });
    }

    void exchange_with_layers(Expr first_row) {
        const Expr first_column = columns_.begin - extents_.columns.begin;
        const auto exchange = [&](Expr layer) {
            for_each_vector([&](Expr row, Expr vector) {
                const Exprs sums = strip_.sums_at(row, vector);
                const Expr lanes =
                    apply(Op::Ramp, {first_column + (vector * lanes_), 1}, {Scalar::I64, lanes_});
                for (size_t part = 0; part < sums.size(); part++) {
                    const Expr kept =
                        load(layers_[part].name, sums[part].type(), {layer, first_row + row, lanes});
                    b_.branch(
                        fills_layers_, [&] { b_.store(kept, sums[part]); },
                        [&] { b_.store(sums[part], sums[part] + kept); });
                }
            });
        };
        b_.loop(layer_, select(fills_layers_, layer_ + 1, layers_[0].shape[0]), exchange);
    }

    void finish_elements() {
        move_last_vector(0, operands_.overlap());
        for_each_element([&](ExprMap values) {
            values[contraction_.total] = substitute(arithmetic_.result, values);
            Accumulation element = contraction_;
            element.substitute(values);
            b_.emit(Tasklet{element.targets, element.values});
        });
    }

    Kernel kernel() { return {b_, contraction_, arithmetic_, blocking_, aliases_, operands_}; }

    void emit_single_rows(const Span& depth) {
        b_.loop(strip_.rows.begin, strip_.rows.end, [&](Expr index) {
            const Span own = at_row(contraction_.depth[0].span, index);
            const Span places = places_of({max(own.begin, depth.begin), min(own.end, depth.end)});
            emit_row_in_tiles(kernel(), strip_, index, places);
        });
    }

    Builder& b_;
    const Contraction& contraction_;
    const Arithmetic& arithmetic_;
    const Extents& extents_;
    const Blocking& blocking_;
    const Aliases& aliases_;
    Operands operands_;
    Expr row_;
    int lanes_;
    Plan plan_;
    Expr keeps_sums_;

    std::vector<Container> layers_;  // for each part of a total, if there may be any
    Expr fills_layers_;

    // Of the task.
    Span columns_;
    Span rows_;  // of each group
    Span strips_;
    Expr strips_in_group_;
    Expr member_;
    Expr layer_;

    Span block_;  // of the depth

    Strip strip_;
};

}  // namespace

void emit_blocks(Builder& b, const Contraction& contraction, const Arithmetic& arithmetic,
                 const Extents& extents, const Blocking& blocking, const Aliases& aliases) {
    BlockWriter(b, contraction, arithmetic, extents, blocking, aliases).run();
}

}  // namespace thalweg::schedule
