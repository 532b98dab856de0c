// sum_rows(i, lanes, vectors, distance) -> strips
//
// One pass over a matrix, in which sums along the rows and sums down the columns all keep their order:
//
//     for i { for j { q[i] = q[i] + a[i, j] * p[j]; s[j] = s[j] + r[i] * a[i, j] } }
//
// A strip of rows goes through the columns in square tiles. What belongs to a column is computed on the rows
// as they are loaded. The terms of a row's sum are then turned in registers, so that each row has a lane.
// Rows are prefetched `distance` columns ahead. What the tiles leave over goes element by element.
#include <algorithm>
#include <bit>

#include "analysis/linear.h"
#include "analysis/nests.h"
#include "schedule/diagonals.h"
#include "schedule/lanes.h"
#include "schedule/primitives.h"

namespace thalweg::schedule {
namespace {

// A tile repeats the body for each of its rows.
constexpr int costliest_body = 64;
constexpr int largest_value_tree = 512;

// What one iteration does to one element, in terms of the memory before it.
struct Change {
    Expr place;
    Expr value;
};

std::vector<Change> changes_in(const Block& body) {
    ExprMap now;
    Exprs places;
    std::unordered_set<Name> own;
    const auto value_of = [&](Expr expr) {
        const Expr value = substitute(expr, now);
        const auto is_unset = [&](Expr part) { return own.contains(part->name); };
        need(value->size <= largest_value_tree && !contains(value, is_unset), "its body is too intricate");
        return value;
    };
    for (const Stmt& stmt : body) {
        if (const auto* let = stmt.as<Let>()) {
            now.emplace(let->variable, value_of(let->value));
        } else if (stmt.as<Declare>() != nullptr) {
            own.insert(bound_container(stmt)->name);
        } else {
            const auto* store = stmt.as<Tasklet>();
            need(store != nullptr && !store->combiner, "its body has a branch or an update");
            Exprs values = store->values;
            for (Expr& value : values) value = value_of(value);
            for (size_t i = 0; i < values.size(); i++) {
                const Expr place = store->targets[i];
                if (!own.contains(place->name) && !now.contains(place)) places.push_back(place);
                now[place] = values[i];
            }
        }
    }
    std::vector<Change> changes;
    for (const Expr place : places) changes.push_back({place, now.at(place)});
    return changes;
}

void add_once(Exprs& list, Expr expr) {
    if (std::ranges::count(list, expr) == 0) list.push_back(expr);
}

class RowSummer {
public:
    RowSummer(Site& site, int lanes, int vectors, int64_t distance)
        : site_(site),
          aliases_(site.around.aliases),
          rows_(site.loop()),
          inside_(only_loop_in(site.stmt(), site.around)),
          columns_(*inside_.as<Loop>()),
          lanes_(lanes),
          vectors_(vectors),
          distance_(distance),
          b_(site.names, site.stmt()->location) {
        need_regular(rows_, site.around.facts);
        need(!contains(columns_.begin, rows_.index) && !contains(columns_.end, rows_.index),
             "the rows differ in length");
        need_regular(columns_, site.around.facts);
        need(rows_.level != Level::Vector && columns_.level <= Level::Map && is_straight(columns_.body),
             "the body has loops, arrays, errors or exits");
        columns_.body = with_plain_subscripts(columns_.body);
        check_order();
        sort_changes();
    }

    Exprs run() {
        const int height = lanes_ * vectors_;
        Expr strips;
        const auto emit_strip = [&](Expr strip) {
            strips = strip;
            top_ = b_.let(rows_.begin + (strip * height), "top");
            const Expr bottom = b_.let(min(top_ + height, rows_.end), "bottom");
            const Expr fitting = max(columns_.end - columns_.begin, 0) / lanes_;
            const Expr tiles = b_.let(select(le(top_ + height, rows_.end), fitting, 0), "tiles");
            b_.branch(lt(0, tiles), [&] { emit_tiles(tiles); });
            emit_rest(bottom, columns_.begin + (tiles * lanes_));
        };
        b_.loop(0, (rows_.end - rows_.begin + (height - 1)) / height, emit_strip, rows_.level);
        site_.replace(b_.finish());
        return {strips};
    }

private:
    // Two accesses may meet only under one name, and then only within a row or within a column.
    void check_order() {
        Loop rows = rows_;
        rows.body = {inside_.with(columns_)};
        const Effects effects = effects_of(site_.stmt().with(rows));
        const auto is_unknown = [&](Expr part) {
            return part.is(ExprKind::Load) ||
                   (effects.locals.contains(part) && part != rows_.index && part != columns_.index);
        };
        std::vector<Memlet> memlets = effects.memlets;
        std::erase_if(memlets, [&](const Memlet& use) { return effects.bound.contains(use.container); });
        for (const Memlet& use : memlets) {
            need(use.element && !use.element->mask &&
                     std::ranges::none_of(use.element->operands,
                                          [&](Expr subscript) { return contains(subscript, is_unknown); }),
                 "a subscript is read from data");
        }
        for (const Memlet& write : memlets) {
            if (!write.writes()) continue;
            for (const Memlet& other : memlets) {
                std::vector<Order> orders;
                if (other.element == write.element) {
                    const Expr apart = contains(write.element, columns_.index) ? columns_.index : rows_.index;
                    orders.push_back({apart, apart});
                }
                need(conflict({write, effects.locals}, {other, effects.locals}, site_.around, orders) ==
                         Conflict::None,
                     "its iterations meet in " + source_name(write.container));
            }
        }
    }

    bool uses_totals(Expr expr) const {
        return std::ranges::any_of(totals_, [&](const Change& total) { return contains(expr, total.place); });
    }

    void sort_changes() {
        int cost = 0;
        for (const Change& change : changes_in(columns_.body)) {
            (contains(change.place, columns_.index) ? along_ : totals_).push_back(change);
            cost += cost_of(change.value);
            const auto is_awkward = [](Expr part) {
                return is_complex(part.scalar()) || is_half(part.scalar()) ||
                       (part.is(ExprKind::Apply) && info(part->op).elementary);
            };
            need(!contains(change.value, is_awkward) && change.place.scalar() != Scalar::Bool,
                 "its arithmetic does not suit tiles");
        }
        need(cost <= costliest_body, "its body costs too much");
        for (const Change& change : along_) {
            need(!uses_totals(change.value), "it uses sums that are not complete");
            note_loads(change.place);
            note_loads(change.value);
        }
        for (const Change& total : totals_) find_operands(total.value);
    }

    void note_loads(Expr expr) {
        for (const Expr element : loads_of(expr)) {
            if (!contains(element, columns_.index)) continue;
            const Container& container = aliases_.container(element->name);
            const auto moves = [&](Expr subscript) { return contains(subscript, columns_.index); };
            const auto steps = [&](Expr subscript) { return slope(subscript, columns_.index) == Expr(1); };
            need(stride_along(element, container, columns_.index) == Expr(1) &&
                     std::ranges::count_if(element->operands, moves) == 1 &&
                     std::ranges::any_of(element->operands, steps) && element.scalar() != Scalar::Bool,
                 source_name(element->name) + " does not lie along the rows");
            add_once(loads_, element);
        }
    }

    // The largest parts that are free of the totals. A negation costs nothing in a fused product.
    void find_operands(Expr expr) {
        const auto is_changed = [&](const Change& change) { return contains(expr, change.place); };
        const bool in_row = contains(expr, rows_.index) || std::ranges::any_of(along_, is_changed);
        const bool in_column = contains(expr, columns_.index);
        if (expr.is(ExprKind::Load) && uses_totals(expr)) return;
        if (uses_totals(expr) || expr.is(Op::Neg) || (in_row && expr.scalar() == Scalar::Bool)) {
            need(expr.is(ExprKind::Apply), "its arithmetic does not suit tiles");
            for (const Expr operand : expr->operands) find_operands(operand);
        } else if (in_row && in_column) {
            note_loads(expr);
            add_once(turned_, expr);
        } else {
            add_once(in_row ? of_rows_ : of_columns_, expr);
        }
    }

    Expr at_row(Expr expr, Expr row) const { return substitute(expr, {{rows_.index, top_ + row}}); }

    // Returns the vectors of a small array that has the value for each row.
    Exprs gathered(Expr value, bool is_needed) {
        const int height = lanes_ * vectors_;
        const Container lanes{b_.names.fresh("lanes"), value.type(), {height}, {1}, Space::Stack};
        b_.emit(Declare{lanes});
        b_.map(height, [&](Expr row) {
            b_.store(lanes({row}), is_needed ? at_row(value, row) : integer(value.type(), 0));
        });
        Exprs vectors;
        for (int vector = 0; vector < vectors_; vector++)
            vectors.push_back(
                load(lanes.name, {value.scalar(), lanes_}, {lanes_from(vector * lanes_, lanes_)}));
        return vectors;
    }

    // Sums along the rows are kept side by side. Without any, a row is a map.
    void emit_rest(Expr bottom, Expr left) {
        Loop rows{rows_.index, top_, bottom, columns_.body};
        Loop columns{columns_.index, left, columns_.end, columns_.body};
        if (totals_.empty()) {
            columns.level = columns_.level;
            rows.body = {site_.stmt().with(columns)};
            b_.emit(rows);
        } else {
            columns.body = {site_.stmt().with(rows)};
            b_.emit(columns);
        }
    }

    void emit_tiles(Expr count) {
        held_.resize(vectors_);
        std::vector<Exprs> homes;
        for (const Change& total : totals_) {
            const auto reads = [&](const Change& other) { return contains(other.value, total.place); };
            homes.push_back(gathered(total.place, std::ranges::any_of(totals_, reads)));
            for (int vector = 0; vector < vectors_; vector++) {
                const Expr home = homes.back()[vector];
                b_.store(held_[vector][total.place] = b_.declare_register(home.type(), "total"), home);
            }
        }
        for (const Expr operand : of_rows_) {
            const Exprs vectors = gathered(operand, true);
            for (int vector = 0; vector < vectors_; vector++)
                held_[vector][operand] = b_.let(vectors[vector]);
        }
        b_.loop(0, count, [&](Expr tile) { emit_tile(b_.let(columns_.begin + (tile * lanes_), "left")); });
        for (size_t i = 0; i < totals_.size(); i++) {
            const Expr place = totals_[i].place;
            for (int vector = 0; vector < vectors_; vector++)
                b_.store(homes[i][vector], held_[vector].at(place));
            b_.map(lanes_ * vectors_, [&](Expr row) {
                b_.store(at_row(place, row), load(homes[i][0]->name, place.type(), {row}));
            });
        }
    }

    // Past the end of its rows, a strip asks for the start of the next one's.
    void prefetch_rows(Expr left) {
        if (distance_ == 0) return;
        const Expr wraps = b_.let(le(columns_.end, left + distance_), "wraps");
        const Expr column =
            b_.let(left + distance_ - select(wraps, columns_.end - columns_.begin, 0), "ahead");
        const Expr row = b_.let(top_ + select(wraps, lanes_ * vectors_, 0), "row");
        for (const Expr element : loads_) {
            for (int line = 0; line < lanes_ * vectors_ && contains(element, rows_.index); line++) {
                prefetch(b_, aliases_.container(element->name),
                         substitute(element, {{rows_.index, row + line}, {columns_.index, column}}));
            }
        }
    }

    Expr row_vector(Expr element, int row, Expr left) const {
        Exprs subscripts = at_row(element, row)->operands;
        for (Expr& subscript : subscripts) {
            if (contains(subscript, columns_.index))
                subscript = lanes_from(substitute(subscript, {{columns_.index, left}}), lanes_);
        }
        return load(element->name, {element.scalar(), lanes_}, subscripts);
    }

    // Does the row's part along the columns, and returns its operands for the totals. `shared` has the
    // vectors that are the same for all rows, as the rows so far left them.
    Exprs emit_row(int row, Expr left, ExprMap& shared) {
        ExprMap known = shared;
        known[rows_.index] = top_ + row;
        known[columns_.index] = lanes_from(left, lanes_);
        const auto widened = [&](Expr value) {
            for (const Expr element : loads_of(value)) {
                if (known.contains(element)) continue;
                const bool is_along = contains(element, columns_.index);
                known[element] = b_.let(is_along ? row_vector(element, row, left) : at_row(element, row));
                if (!contains(element, rows_.index)) shared[element] = known[element];
            }
            return b_.let(on_lanes(value, known, lanes_));
        };
        Exprs operands = turned_;
        for (Expr& operand : operands) operand = widened(operand);
        Exprs values;
        for (const Change& change : along_) values.push_back(widened(change.value));
        for (size_t i = 0; i < along_.size(); i++) {
            const Expr place = along_[i].place;
            if (contains(place, rows_.index) || row + 1 == lanes_ * vectors_)
                b_.store(row_vector(place, row, left), values[i]);
            if (!contains(place, rows_.index)) shared[place] = values[i];
        }
        return operands;
    }

    void emit_tile(Expr left) {
        prefetch_rows(left);
        ExprMap shared;
        for (int vector = 0; vector < vectors_; vector++) {
            std::vector<Exprs> squares(turned_.size());
            for (int lane = 0; lane < lanes_; lane++) {
                const Exprs operands = emit_row((vector * lanes_) + lane, left, shared);
                for (size_t i = 0; i < squares.size(); i++) squares[i].push_back(operands[i]);
            }
            for (Exprs& square : squares) square = transposed(b_, square);
            for (int column = 0; column < lanes_ && !totals_.empty(); column++) {
                ExprMap known = held_[vector];
                for (size_t i = 0; i < squares.size(); i++) known[turned_[i]] = squares[i][column];
                for (const Expr operand : of_columns_)
                    known[operand] = substitute(operand, {{columns_.index, left + column}});
                Tasklet step;
                for (const Change& total : totals_) {
                    step.targets.push_back(known.at(total.place));
                    step.values.push_back(on_lanes(total.value, known, lanes_));
                }
                b_.emit(step);
            }
        }
    }

    Site& site_;
    const Aliases& aliases_;
    Loop rows_;
    Stmt inside_;
    Loop columns_;
    int lanes_;
    int vectors_;
    int64_t distance_;
    Builder b_;

    std::vector<Change> totals_;  // of the elements that belong to a row
    std::vector<Change> along_;   // of the others
    // The operands of the totals, by what they depend on.
    Exprs turned_;
    Exprs of_rows_;
    Exprs of_columns_;
    Exprs loads_;  // that are read in vectors along a row

    Expr top_;
    std::vector<ExprMap> held_;  // for each vector of rows: the totals' registers, and the rows' operands
};

}  // namespace

Exprs sum_rows(Site& site, const Exprs& arguments) {
    const auto lanes = static_cast<int>(constant_between(arguments[0], 2, 16, "the number of lanes"));
    need(std::has_single_bit(static_cast<unsigned>(lanes)), "the number of lanes must be a power of two");
    const auto vectors = static_cast<int>(constant_between(arguments[1], 1, 4, "the number of vectors"));
    return RowSummer(site, lanes, vectors, constant_between(arguments[2], 0, 4096, "the distance")).run();
}

}  // namespace thalweg::schedule
