// Each block computes one tile of one member, over one layer of the depth:
//
//     start the totals, which stay in registers
//     for each stage { fetch it; take the steps of the one before; deposit it in shared memory }
//     finish the elements, or store the layer's totals
//
// So the loads of a stage are under way while the last is multiplied.
#include "targets/gpu/products/tiles.h"

#include "analysis/nests.h"
#include "ir/complex.h"
#include "targets/gpu/products/staging.h"

namespace thalweg::gpu {
namespace {

constexpr int64_t least_side = 5;
constexpr int64_t least_depth = 8;
// At least one in this many of a tile's totals must be of use.
constexpr int most_waste = 16;
constexpr int least_stages_in_layer = 8;
// A product's blocks are large, so it takes this many times fewer than usual to fill a device.
constexpr int block_weight = 4;

class TileWriter {
public:
    TileWriter(Team& team, const Product& product, const Tiling& tiling, const Layers& layers)
        : team_(team),
          b_(team.b),
          product_(product),
          contraction_(product.contraction),
          tiling_(tiling),
          layers_(layers) {}

    void run(const Exprs& grid) {
        const Exprs at = unflatten(b_, team_.block, grid);
        layer_ = at[0];
        member_ = at[1];
        product_.members.bind(b_, member_);
        b_.append(contraction_.views);
        top_ = b_.let(at[2] * tiling_.rows, "top");
        left_ = b_.let(at[3] * tiling_.columns, "left");
        find_depth();
        declare();
        team_.each([&](Expr t) {
            for (Staged& operand : staged_) operand.prepare(t);
            start(t);
        });
        const Expr stages = b_.let(ceiling_quotient(depth_.end - depth_.begin, tiling_.depth), "stages");
        b_.loop(0, stages + 1, [&](Expr stage) { emit_stage(stage); });
        team_.each([&](Expr t) { finish(t); });
    }

private:
    using Element = std::function<void(const ExprMap& indices, Expr row, Expr column, int own_column)>;

    // Only if a bound moves with the row.
    Span rows_of_tile() {
        const Span& all = product_.rows.axes[0].span;
        return {b_.let(all.begin + top_, "first"),
                b_.let(min(all.begin + top_ + tiling_.rows, all.end), "last")};
    }

    void find_depth() {
        const Expr count = product_.depth.count();
        const Expr row = contraction_.row.index;
        Span span{0, count};
        if (layers_.count != Expr(1) && !contraction_.has_ragged_depth()) {
            const Expr stages = ceiling_quotient(count, tiling_.depth);
            const Expr share =
                b_.let(quotient(stages + layers_.count - 1, layers_.count) * tiling_.depth, "share");
            span = {min(layer_ * share, count), min((layer_ + 1) * share, count)};
        }
        if (contraction_.has_ragged_columns()) {
            const Span used = hull(contraction_.column, row, rows_of_tile());
            const Expr first = product_.columns.axes[0].span.begin + left_;
            span.end =
                select(lt(first, used.end) & lt(used.begin, first + tiling_.columns), span.end, span.begin);
        }
        if (contraction_.has_ragged_depth()) {
            const schedule::Axis& own = contraction_.depth[0];
            const Expr origin = product_.depth.axes[0].span.begin;
            const Span rows = rows_of_tile();
            const Span busy = where_not_empty(own, row, rows);
            const Span used = hull(own, row, busy);
            span = {used.begin - origin, select(lt(busy.begin, busy.end), used.end, used.begin) - origin};
            // The bounds move one way only.
            const ExprMap first{{row, rows.begin}};
            const ExprMap last{{row, rows.end - 1}};
            common_ = {max(substitute(own.span.begin, first), substitute(own.span.begin, last)) - origin,
                       min(substitute(own.span.end, first), substitute(own.span.end, last)) - origin};
        }
        depth_ = {b_.let(span.begin, "begin"), b_.let(span.end, "end")};
        common_ = common_.begin ? Span{b_.let(max(common_.begin, depth_.begin), "begin"),
                                       b_.let(min(common_.end, depth_.end), "end")}
                                : depth_;
    }

    void declare() {
        const Exprs shape{tiling_.own_rows, tiling_.own_columns};
        for (const Expr total : product_.arithmetic.totals) {
            totals_.push_back(team_.own(total.scalar(), shape, "totals"));
            if (tiling_.has_two_levels) kept_.push_back(team_.own(total.scalar(), shape, "kept"));
        }
        for (const Operand& operand : tiling_.operands)
            staged_.emplace_back(team_, product_, tiling_, operand, operand.is_left ? top_ : left_);
    }

    // Registers need constant subscripts, so these loops are written out.
    void for_each_total(const std::function<void(size_t part, int row, int column)>& body) const {
        for (size_t part = 0; part < totals_.size(); part++) {
            for (int row = 0; row < tiling_.own_rows; row++) {
                for (int column = 0; column < tiling_.own_columns; column++) body(part, row, column);
            }
        }
    }

    Exprs totals_at(Expr t, int row, int column) const {
        Exprs parts;
        for (const Container& part : totals_) parts.push_back(part({t, row, column}));
        return parts;
    }

    // The code for an element may be long. So that the rows can stay a loop, they take turns as the first.
    void for_each_element(Expr t, const Element& body) {
        b_.loop(0, tiling_.own_rows, [&](Expr own) {
            const Expr row = b_.let(top_ + tiling_.row_of(t, own), "row");
            b_.branch(lt(row, product_.rows.count()), [&] { for_each_column(t, row, body); });
            Tasklet turn;
            for_each_total([&](size_t part, int to, int column) {
                turn.targets.push_back(totals_[part]({t, to, column}));
                turn.values.push_back(totals_[part]({t, (to + 1) % tiling_.own_rows, column}));
            });
            b_.emit(turn);
        });
    }

    void for_each_column(Expr t, Expr row, const Element& body) {
        ExprMap indices = product_.rows.at(product_.rows.indices_at(b_, row));
        const schedule::Axis& axis = contraction_.column;
        for (int own = 0; own < tiling_.own_columns; own++) {
            const Expr column = b_.let(left_ + tiling_.column_of(t, own), "column");
            indices[axis.index] = product_.columns.axes[0].span.begin + column;
            const Expr exists = contraction_.has_ragged_columns() ? substitute(is_inside(axis), indices)
                                                                  : lt(column, product_.columns.count());
            b_.branch(exists, [&] { body(indices, row, column, own); });
        }
    }

    // What a total is before any step, unless that is computed for each element.
    Expr blank(size_t part) const {
        const Scalar type = totals_[part].type.scalar;
        if (!contraction_.combiner) {
            const Expr initial = product_.arithmetic.initial[part];
            return initial.is(ExprKind::Constant) ? initial : integer(type, 0);
        }
        const Expr identity = contraction_.combiner->identity[0];
        return totals_.size() == 1 ? cast(type, identity) : part == 0 ? real(identity) : imag(identity);
    }

    void start(Expr t) {
        for_each_total([&](size_t part, int row, int column) {
            b_.store(totals_[part]({t, row, column}), blank(part));
            if (!kept_.empty()) b_.store(kept_[part]({t, row, column}), blank(part));
        });
        if (contraction_.combiner || contraction_.initial.is(ExprKind::Constant)) return;
        for_each_element(t, [&](const ExprMap& indices, Expr /*row*/, Expr /*column*/, int own) {
            Tasklet store{totals_at(t, 0, own), product_.arithmetic.initial};
            for (Expr& value : store.values) value = substitute(value, indices);
            b_.emit(store);
        });
    }

    void emit_stage(Expr stage) {
        const Expr start = b_.let(depth_.begin + (stage * tiling_.depth), "start");
        const auto fetch = [&](Expr t) {
            for (Staged& operand : staged_) operand.fetch(t, stage, start, depth_.end);
        };
        const auto deposit = [&](Expr t) {
            for (Staged& operand : staged_) operand.deposit(t, stage);
        };
        if (tiling_.mma != nullptr) {
            Library multiply{Name("mma")};
            team_.each([&](Expr t) {
                fetch(t);
                b_.branch(lt(0, stage), [&] { multiply.containers = load_fragments(t, stage + 1); });
            });
            b_.branch(lt(0, stage), [&] { b_.emit(multiply); });
            team_.each(deposit);
            return;
        }
        team_.each([&](Expr t) {
            fetch(t);
            b_.branch(lt(0, stage), [&] { take_steps(t, stage + 1, start - tiling_.depth); });
            if (!kept_.empty())
                b_.branch(eq(stage % (longest_chain / tiling_.depth), 0), [&] { start_afresh(t); });
            deposit(t);
        });
    }

    void start_afresh(Expr t) {
        for_each_total([&](size_t part, int row, int column) {
            const Expr kept = kept_[part]({t, row, column});
            b_.store(kept, kept + totals_[part]({t, row, column}));
            b_.store(totals_[part]({t, row, column}), blank(part));
        });
    }

    // No value is neutral in every step, so the places that a row lacks are left out.
    void take_steps(Expr t, Expr stage, Expr start) {
        const Expr is_whole = le(common_.begin, start) & le(start + tiling_.depth, common_.end);
        const auto whole = [&] { b_.loop(0, tiling_.depth, [&](Expr place) { step(t, stage, place, {}); }); };
        const auto part = [&] {
            b_.loop(0, min(depth_.end - start, tiling_.depth), [&](Expr place) {
                step(t, stage, place, contraction_.has_ragged_depth() ? start + place : Expr());
            });
        };
        b_.branch(is_whole, whole, part);
    }

    Expr has_place(Expr row, Expr number) const {
        const schedule::Axis& own = contraction_.depth[0];
        return substitute(is_inside(own),
                          {{own.index, product_.depth.axes[0].span.begin + number},
                           {contraction_.row.index, product_.rows.axes[0].span.begin + top_ + row}});
    }

    ExprMap operands_at(bool is_left, Expr stage, Expr point, Expr place) {
        ExprMap values;
        for (size_t i = 0; i < staged_.size(); i++) {
            const Operand& operand = tiling_.operands[i];
            if (operand.is_left == is_left)
                values[operand.value] = b_.let(staged_[i].at(stage, point, place), "x");
        }
        return values;
    }

    // If `ragged` is given, it is the number of a place that not all rows have.
    void step(Expr t, Expr stage, Expr place, Expr ragged) {
        std::vector<ExprMap> columns(tiling_.own_columns);
        for (int own = 0; own < tiling_.own_columns; own++)
            columns[own] = operands_at(false, stage, tiling_.column_of(t, own), place);
        for (int row = 0; row < tiling_.own_rows; row++) {
            const ExprMap of_row = operands_at(true, stage, tiling_.row_of(t, row), place);
            const auto step_row = [&] {
                for (int column = 0; ExprMap known : columns) {
                    Tasklet store{totals_at(t, row, column++), product_.arithmetic.steps};
                    known.insert(of_row.begin(), of_row.end());
                    for (size_t part = 0; part < totals_.size(); part++)
                        known[product_.arithmetic.totals[part]] = store.targets[part];
                    for (Expr& value : store.values) value = substitute(value, known);
                    b_.emit(store);
                }
            };
            ragged ? b_.branch(has_place(tiling_.row_of(t, row), ragged), step_row) : step_row();
        }
    }

    // Returns the operands of mma.
    std::vector<Name> load_fragments(Expr t, Expr stage) {
        const Mma& mma = *tiling_.mma;
        const int steps = tiling_.depth / mma.depth();
        const int down = tiling_.own_rows / mma.octets;
        const int across = tiling_.own_columns / 2;
        const Container left = team_.own(mma.operand, {steps, down, mma.left_elements()}, "fragments");
        const Container right = team_.own(mma.operand, {steps, across, mma.right_elements()}, "fragments");
        const Expr lane = b_.let(t % mma_lanes, "lane");
        const Expr top = b_.let(tiling_.warp_row(t), "top");
        const Expr column = b_.let(tiling_.warp_column(t) + (lane / 4), "column");
        for (int step = 0; step < steps; step++) {
            for (int i = 0; i < down * mma.left_elements(); i++) {
                const auto [piece, element] = std::div(i, mma.left_elements());
                b_.store(left({t, step, piece, element}),
                         staged_[0].at(stage, top + mma.left_row(lane, element) + (piece * mma.rows()),
                                       mma.left_place(lane, element) + (step * mma.depth())));
            }
            for (int i = 0; i < across * mma.right_elements(); i++) {
                const auto [piece, element] = std::div(i, mma.right_elements());
                b_.store(right({t, step, piece, element}),
                         staged_[1].at(stage, column + (piece * mma_columns),
                                       mma.right_place(lane, element) + (step * mma.depth())));
            }
        }
        return {totals_[0].name, left.name, right.name};
    }

    void finish(Expr t) {
        for_each_total([&](size_t part, int row, int column) {
            const Expr total = totals_[part]({t, row, column});
            if (!kept_.empty()) b_.store(total, kept_[part]({t, row, column}) + total);
        });
        for_each_element(t, [&](const ExprMap& indices, Expr row, Expr column, int own) {
            ExprMap parts;
            for (size_t part = 0; part < totals_.size(); part++)
                parts[product_.arithmetic.totals[part]] = totals_[part]({t, 0, own});
            product_.deliver(b_, substitute(product_.arithmetic.result, parts), layers_,
                             {layer_, member_, row, column}, indices);
        });
    }

    Team& team_;
    Builder& b_;
    const Product& product_;
    const schedule::Contraction& contraction_;
    const Tiling& tiling_;
    const Layers& layers_;

    // Numbers in the product's box.
    Expr layer_;
    Expr member_;
    Expr top_;
    Expr left_;
    Span depth_;
    Span common_;  // the places that all the tile's rows have

    std::vector<Container> totals_;  // one for each part
    std::vector<Container> kept_;    // the second level
    std::vector<Staged> staged_;
};

// How many there are along each axis of the box.
Exprs count_tiles(const Product& product, const Tiling& tiling) {
    return {product.members.count(), ceiling_quotient(product.rows.count(), tiling.rows),
            ceiling_quotient(product.columns.count(), tiling.columns)};
}

}  // namespace

Expr suits_tiles(const Product& product, const Tiling& tiling) {
    const Expr rows = product.rows.count();
    const Expr columns = product.columns.count();
    const Expr depth = product.depth.count();
    Expr suits =
        le(least_side, rows) & le(least_side, columns) & le(least_depth, depth) &
        le(tiling.rows * tiling.columns / most_waste, min(rows, tiling.rows) * min(columns, tiling.columns));
    if (product.depth.axes.size() > 1) suits = suits & lt(depth, int64_t{1} << 31);
    return suits;
}

Expr layers_for_tiles(const Plan& plan, const Product& product, const Tiling& tiling) {
    if (!product.contraction.combiner || product.contraction.has_ragged_depth()) return 1;
    const Expr depth = product.depth.count();
    const Expr filling =
        Expr(plan.filling_blocks / block_weight) / thalweg::product(count_tiles(product, tiling));
    return product.count_layers(min(filling, depth / (least_stages_in_layer * tiling.depth)), depth);
}

void emit_tiles(Builder& b, const Plan& plan, const Product& product, const Tiling& tiling,
                const Layers& layers) {
    Exprs grid{layers.count};
    for (const Expr count : count_tiles(product, tiling)) grid.push_back(b.let(count, "tiles"));
    const Block kernel = b.collect([&] {
        emit_kernel(b, plan, thalweg::product(grid), tiling.threads,
                    [&](Team& team) { TileWriter(team, product, tiling, layers).run(grid); });
    });
    b.append(clone(kernel, b.names));
}

}  // namespace thalweg::gpu
