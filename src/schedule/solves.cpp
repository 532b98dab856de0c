// Primitives for factorisations, in which each element is finished by a sum over those before it:
//
//     for i in a strip { for j { s = 0; for k in 0..j { s += a[i, k] * a[j, k] }; a[i, j] = f(s) } }
//
// Most terms are known before the strip starts. `start_sums` adds those first, for all its rows and a few
// columns at a time, with the sums in registers. Each sum still takes its terms in order.
#include <algorithm>

#include "analysis/bounds.h"
#include "analysis/linear.h"
#include "analysis/nests.h"
#include "analysis/overwrites.h"
#include "schedule/diagonals.h"
#include "schedule/lanes.h"
#include "schedule/primitives.h"

namespace thalweg::schedule {
namespace {

constexpr int64_t most_lanes = 64;
constexpr int64_t most_copies = 16;
// How many terms ahead the operands that lie across the rows are prefetched.
constexpr int64_t terms_ahead = 16;

struct Tile {
    int64_t lanes;
    int64_t vectors;
    int64_t columns;

    int64_t rows() const { return lanes * vectors; }
};

// Whether an earlier instance of a statement in the nest may write what `read` reads. Both loops are around
// it.
bool may_be_written_before(const Memlet& read, const Effects& nest, Expr row, Expr column,
                           Surroundings& around) {
    return std::ranges::any_of(nest.memlets, [&](const Memlet& write) {
        const auto meets = [&](const std::vector<Order>& orders) {
            return conflict({write, nest.locals}, {read, nest.locals}, around, orders) != Conflict::None;
        };
        if (!write.writes() || !meets({})) return false;
        const Enclosure* loop = write.enclosure.get();
        while (loop != nullptr && loop->index != column) loop = loop->outer.get();
        const Order same_row{row, row, Relation::Equal};
        const bool is_earlier = write.ordinal <= read.ordinal;
        if (meets({{row, row, Relation::Less}})) return true;
        if (loop == nullptr) return is_earlier && meets({same_row});
        return meets({same_row, {column, column, Relation::Less}}) ||
               (is_earlier && meets({same_row, {column, column, Relation::Equal}}));
    });
}

// The hull of the columns of the matrix that these memlets use.
Span columns_used(const Effects& uses, const Container& matrix, Facts& facts) {
    Span span = footprint(uses.memlets[0], uses, matrix, facts)[1];
    for (const Memlet& use : uses.memlets) {
        const Span more = footprint(use, uses, matrix, facts)[1];
        if (more == span) continue;
        span = {facts.simplify(min(span.begin, more.begin)), facts.simplify(max(span.end, more.end))};
    }
    return span;
}

class SumStarter {
public:
    SumStarter(Site& site, Expr depth, Expr point, Tile tile)
        : site_(site),
          facts_(site.around.facts),
          rows_(site.loop()),
          point_(point),
          tile_(tile),
          b_(site.names, site.stmt()->location) {
        need_regular(rows_, facts_);
        need_reorderable(site.stmt());
        need(largest_value(rows_.end - rows_.begin, facts_) <= tile.rows(),
             "the loop may have more rows than the tile");
        wrap_lone_sum(depth);
        effects_ = effects_of(site.stmt().with(rows_));
        find_sum(depth);
        check_bounds();
        check_terms();
        check_order();
    }

    Expr tiles;  // the map over the tiles of columns

    Block run() {
        const Expr count = b_.let(max(hull_.end - hull_.begin, 0), "columns");
        const Expr padded = (count + (tile_.columns - 1)) / tile_.columns * tile_.columns;
        const bool is_narrow = largest_value(hull_.end - hull_.begin, facts_) <= tile_.columns;
        sums_ = {b_.names.fresh("sums"),
                 target_.type(),
                 {is_narrow ? Expr(tile_.columns) : padded, tile_.rows()},
                 {tile_.rows(), 1},
                 is_narrow ? Space::Stack : Space::Heap};
        b_.emit(Declare{sums_});
        const Expr is_full = eq(rows_.end - rows_.begin, tile_.rows());
        // The padding is filled too, so that unused lanes hold ordinary numbers.
        const Expr filler = start_.is(ExprKind::Constant) ? start_ : integer(target_.type(), 0);
        b_.maps(sums_.shape, [&](const Exprs& x) { b_.store(sums_(x), filler); });
        const auto begin_sum = [&](Expr row, Expr column) {
            b_.store(sum_at(row, column), at(start_, row, column));
        };
        if (start_ != filler)
            b_.branch(boolean(sets_start_) | lt(depth_.begin, point_), [&] { each_element(begin_sum); });
        b_.branch(lt(depth_.begin, point_) & lt(0, count),
                  [&] { b_.branch(is_full, [&] { emit_tiles(count); }, [&] { emit_plain(); }); });
        Expr started = sum_at(rows_.index, columns_.index);
        if (columns_.is_map() && !is_narrow) {
            const Container turned = b_.declare(target_.scalar(), {tile_.rows(), count}, {}, "sums");
            b_.maps(turned.shape, [&](const Exprs& x) { b_.store(turned(x), sums_({x[1], x[0]})); });
            started = turned({started.operand(1), started.operand(0)});
        }
        b_.append({site_.stmt().with(rest(started))});
        return b_.finish();
    }

private:
    // A sum that belongs to a whole row is that of a single column.
    void wrap_lone_sum(Expr depth) {
        Block& body = rows_.body;
        const auto sum = std::ranges::find(body, depth, name_of);
        if (sum == body.end()) return;
        const auto first = sum != body.begin() && (sum - 1)->as<Tasklet>() != nullptr ? sum - 1 : sum;
        const Stmt once({Loop{variable(b_.names.fresh("j")), 0, 1, {first, sum + 1}}, (*sum)->location,
                         b_.names.fresh("s")});
        body.insert(body.erase(first, sum + 1), once);
    }

    void find_sum(Expr depth) {
        for (outer_ = 0; outer_ < rows_.body.size(); outer_++) {
            const auto* loop = rows_.body[outer_].as<Loop>();
            if (loop == nullptr) continue;
            inner_ = static_cast<size_t>(std::ranges::find(loop->body, depth, name_of) - loop->body.begin());
            if (inner_ == loop->body.size() || loop->body[inner_].as<Loop>() == nullptr) continue;
            columns_ = *loop;
            depth_ = *loop->body[inner_].as<Loop>();
            break;
        }
        need(static_cast<bool>(depth_.index), "the sum is not two loops further in");
        need(!has<Exit>(rows_.body), "a block may be left early");
        const Block body = is_straight(depth_.body) ? with_plain_subscripts(depth_.body) : Block();
        need(body.size() == 1 && body[0].as<Tasklet>() != nullptr &&
                 body[0].as<Tasklet>()->targets.size() == 1,
             "the loop is not one accumulation");
        const Tasklet& step = *body[0].as<Tasklet>();
        target_ = step.targets[0];
        need(!target_->mask && !contains(target_, depth) && loads_of(target_).size() == 1,
             "the loop is not one accumulation");
        combiner_ = step.combiner;
        need(!combiner_ || (combiner_->regroups && !contains(step.values[0], target_)),
             "its terms may not be regrouped");
        next_ = combiner_ ? combine(*combiner_, {target_}, step.values)[0] : step.values[0];
        start_ = combiner_ ? combiner_->identity[0] : target_;
        const auto* before = inner_ > 0 ? columns_.body[inner_ - 1].as<Tasklet>() : nullptr;
        sets_start_ =
            !combiner_ && before != nullptr && !before->combiner && before->targets == Exprs{target_};
        if (sets_start_) start_ = before->values[0];
    }

    bool uses_only(Expr expr, const Exprs& indices) const {
        return !contains(expr, [&](Expr part) {
            return effects_.bound.contains(part->name) && std::ranges::count(indices, part) == 0;
        });
    }

    // With one bound fixed, the widest row has every column of the hull.
    void check_bounds() {
        need_modest(point_, facts_, "the point");
        need(uses_only(point_, {}) && uses_only(depth_.begin, {}), "the sums do not start at one place");
        const Expr moving = uses_only(columns_.begin, {}) ? columns_.end : columns_.begin;
        need(uses_only(moving == columns_.end ? columns_.begin : columns_.end, {}) &&
                 uses_only(moving, {rows_.index}) && slope(moving, rows_.index),
             "both ends of a row move");
        const auto fits = [&](Expr length) {
            return largest_value(length, facts_) <= max_extent || facts_.proves(le(length, max_extent));
        };
        const Span all{rows_.begin, rows_.end};
        hull_ = {least(columns_.begin, rows_.index, all), greatest(columns_.end, rows_.index, all)};
        need(hull_.begin && hull_.end && is_modest(hull_.begin, facts_) && is_modest(hull_.end, facts_) &&
                 fits(hull_.end - hull_.begin) && fits(point_ - depth_.begin),
             "the loops may be longer than any array");
        const Facts::Scope scope(facts_);
        facts_.enter_loop(rows_.index, rows_.begin, rows_.end);
        need_regular(columns_, facts_);
        facts_.enter_loop(columns_.index, columns_.begin, columns_.end);
        need_regular(depth_, facts_);
        need(facts_.proves(le(point_, depth_.end)), "a sum may end before the point");
    }

    void check_terms() {
        need(uses_only(start_, {rows_.index, columns_.index}), "the sum's first value is not known early");
        const Expr bare = substitute(next_, {{target_, variable(Name("sum"), target_.type())}});
        need(uses_only(bare, {rows_.index, columns_.index, depth_.index}), "its terms are not known early");
        for (const Expr element : loads_of(bare)) {
            need(!element->mask && loads_of(element).size() == 1 &&
                     !(contains(element, rows_.index) && contains(element, columns_.index)),
                 "an operand depends on both the row and the column");
            if (contains(element, rows_.index)) row_operands_.push_back(element);
        }
    }

    // The nest as it is, but with the first value and the early terms in statements of their own.
    void check_order() {
        Loop columns = columns_;
        const Stmt sum = columns.body[inner_];
        const Stmt first = sum.with(Let{variable(b_.names.fresh("first"), start_.type()), start_});
        const Stmt step = sum.with(Tasklet{{target_}, {next_}});
        const Stmt early = sum.with(Loop{variable(b_.names.fresh("k")), depth_.begin, point_, {}});
        Block terms = substitute(Block{step}, {{depth_.index, name_of(early)}});
        const auto place = columns.body.begin() + static_cast<ptrdiff_t>(inner_);
        columns.body.insert(place, map_blocks(early, [&](const Block&) { return terms; }));
        columns.body.insert(columns.body.begin() + static_cast<ptrdiff_t>(inner_) - (sets_start_ ? 1 : 0),
                            first);
        Loop rows = rows_;
        rows.body[outer_] = rows.body[outer_].with(columns);
        const Effects nest = effects_of(site_.stmt().with(rows));
        for (const Memlet& read : nest.memlets) {
            if (read.writes() || (read.stmt != first && (read.stmt != terms[0] || read.element == target_)))
                continue;
            need(!may_be_written_before(read, nest, rows_.index, columns_.index, site_.around),
                 "the loop writes " + source_name(read.container) + " before a sum reads it");
        }
    }

    Expr at(Expr expr, Expr row, Expr column) const {
        return substitute(expr, {{rows_.index, row}, {columns_.index, column}});
    }

    Expr sum_at(Expr row, Expr column) const {
        return canonical_load(sums_({column - hull_.begin, row - rows_.begin}));
    }

    void each_element(const std::function<void(Expr, Expr)>& body) {
        const auto row_of = [&](Expr row) {
            b_.loop(
                at(columns_.begin, row, 0), at(columns_.end, row, 0), [&](Expr column) { body(row, column); },
                Level::Map);
        };
        b_.loop(rows_.begin, rows_.end, row_of, Level::Map);
    }

    // Adds the early terms to `sums`, by way of registers. `next` gives the nth register's next value.
    void accumulate(const Exprs& sums, const std::function<Expr(size_t, Expr, Expr)>& next,
                    const Exprs& columns = {}) {
        const bool in_pieces = combiner_ && combiner_->pairwise;
        const auto piece = [&](Expr begin, Expr end) {
            Exprs registers;
            for (const Expr sum : sums) {
                registers.push_back(b_.declare_register(sum.type(), "sum"));
                b_.store(registers.back(), in_pieces ? start_ : sum);
            }
            b_.loop(begin, end, [&](Expr depth) {
                if (!columns.empty()) prefetch_operands(columns, depth);
                for (size_t i = 0; i < sums.size(); i++) b_.store(registers[i], next(i, registers[i], depth));
            });
            for (size_t i = 0; i < sums.size(); i++)
                b_.store(sums[i],
                         in_pieces ? combine(*combiner_, {sums[i]}, {registers[i]})[0] : registers[i]);
        };
        if (!in_pieces) {
            piece(depth_.begin, point_);
            return;
        }
        b_.loop(
            depth_.begin, point_, [&](Expr begin) { piece(begin, min(begin + longest_chain, point_)); },
            Level::Serial, longest_chain);
    }

    // The processor does not foresee a walk down the columns of a matrix.
    void prefetch_operands(const Exprs& columns, Expr depth) {
        for (const Expr element : loads_of(next_)) {
            if (!contains(element, depth_.index) || !contains(element, columns_.index)) continue;
            const Container& matrix = site_.around.aliases.container(element->name);
            if (stride_along(element, matrix, columns_.index) != Expr(1)) continue;
            for (const Expr column : {columns.front(), columns.back()})
                prefetch(
                    b_, matrix,
                    substitute(element, {{columns_.index, column}, {depth_.index, depth + terms_ahead}}));
        }
    }

    void emit_plain() {
        each_element([&](Expr row, Expr column) {
            accumulate({sum_at(row, column)}, [&](size_t, Expr sum, Expr depth) {
                return substitute(
                    next_,
                    {{target_, sum}, {rows_.index, row}, {columns_.index, column}, {depth_.index, depth}});
            });
        });
    }

    // Copies the operands that belong to rows so that neighbouring rows lie side by side. An empty row
    // never read its own.
    Expr packed_terms() {
        const Expr is_used = lt(columns_.begin, columns_.end);
        const Span all{rows_.begin, rows_.end};
        const std::optional<Span> used = where_at_most(columns_.begin + 1, columns_.end, rows_.index, all);
        if (!used) throw Refusal{"the rows' bounds are too intricate"};
        ExprMap copies;
        for (const Expr element : row_operands_) {
            const Container& container = site_.around.aliases.container(element->name);
            if (stride_along(element, container, rows_.index) == Expr(1) && !contains(is_used, rows_.index))
                continue;
            const Container packed =
                b_.declare(element.scalar(), {max(point_ - depth_.begin, 0), tile_.rows()}, {}, "packed");
            copies[element] =
                canonical_load(packed({depth_.index - depth_.begin, rows_.index - rows_.begin}));
            const auto fill = [&](const Span& rows, Expr value) {
                const auto row_of = [&](Expr row) {
                    const auto one = [&](Expr depth) {
                        const ExprMap here{{rows_.index, row}, {depth_.index, depth}};
                        b_.store(substitute(copies[element], here), substitute(value, here));
                    };
                    b_.loop(depth_.begin, point_, one, Level::Map);
                };
                b_.loop(rows.begin, rows.end, row_of, Level::Map);
            };
            fill(*used, element);
            fill({all.begin, min(used->begin, all.end)}, integer(element.type(), 0));
            fill({max(used->end, all.begin), all.end}, integer(element.type(), 0));
        }
        return substitute(next_, copies);
    }

    // The last tile repeats the last column.
    void emit_tiles(Expr count) {
        const Expr terms = packed_terms();
        const auto emit_tile = [&](Expr tile) {
            tiles = tile;
            Exprs columns;
            for (int64_t i = 0; i < tile_.columns; i++)
                columns.push_back(
                    b_.let(min(hull_.begin + (tile * tile_.columns) + i, hull_.end - 1), "column"));
            const auto lane_of = [&](Expr lane) {
                Exprs sums;
                for (int64_t i = 0; i < tile_.columns * tile_.vectors; i++)
                    sums.push_back(sums_({(tile * tile_.columns) + (i / tile_.vectors),
                                          lane + (i % tile_.vectors * tile_.lanes)}));
                accumulate(
                    sums,
                    [&](size_t i, Expr sum, Expr depth) {
                        return substitute(terms, {{target_, sum},
                                                  {rows_.index, rows_.begin + sums[i].operand(1)},
                                                  {columns_.index, columns[i / tile_.vectors]},
                                                  {depth_.index, depth}});
                    },
                    columns);
            };
            b_.loop(0, tile_.lanes, lane_of, Level::Vector);
        };
        const bool is_single = sums_.space == Space::Stack;
        b_.loop(0, is_single ? 1 : (count + (tile_.columns - 1)) / tile_.columns, emit_tile, Level::Map);
    }

    // What is left of each sum is short, and runs in order.
    Loop rest(Expr started) {
        Loop columns = columns_;
        const Stmt sum = columns.body[inner_];
        Loop late = depth_;
        late.begin = facts_.simplify(max(late.begin, point_));
        site_.at(depth_.index, [&](Site& inner) {
            if (inner.around.facts.proves(le(late.end, point_ + longest_chain))) late.level = Level::Serial;
        });
        columns.body[inner_] = sum.with(late);
        // A sum with no terms never touches its target, which may then be out of range.
        Stmt resume = sum.with(Tasklet{{target_}, {started}, combiner_});
        if (!sets_start_ && (!combiner_ || !target_->operands.empty()))
            resume = Stmt({Branch{lt(depth_.begin, point_), {resume}}, sum->location, b_.names.fresh("s")});
        columns.body.insert(columns.body.begin() + static_cast<ptrdiff_t>(inner_), resume);
        Loop rows = rows_;
        rows.body[outer_] = rows.body[outer_].with(columns);
        return rows;
    }

    Site& site_;
    Facts& facts_;
    Loop rows_;
    Loop columns_;
    Loop depth_;
    size_t outer_ = 0;  // the positions of the two inner loops in their blocks
    size_t inner_ = 0;
    Effects effects_;
    Expr point_;
    Tile tile_;
    Span hull_;  // of the rows' columns
    Expr target_;
    Expr start_;  // the sum's first value
    Expr next_;   // and its value after one more term
    bool sets_start_ = false;
    std::shared_ptr<const Combiner> combiner_;
    Exprs row_operands_;
    Container sums_;
    Builder b_;
};

}  // namespace

// start_sums(rows, sum's loop, point, lanes, vectors, columns). It returns the map over the tiles.
Exprs start_sums(Site& site, const Exprs& arguments) {
    const Tile tile{constant_between(arguments[2], 1, most_lanes, "the number of lanes"),
                    constant_between(arguments[3], 1, most_copies, "the number of vectors"),
                    constant_between(arguments[4], 1, most_copies, "the number of columns")};
    SumStarter starter(site, arguments[0], arguments[1], tile);
    site.replace(starter.run());
    return {starter.tiles};
}

// turn_rows(i, a):  for i { uses a[i, j] and other rows }  =>  t = a[rows].T; for i { uses t[j, i] }; a[rows]
// = t.T
Exprs turn_rows(Site& site, const Exprs& arguments) {
    const Loop loop = site.loop();
    Facts& facts = site.around.facts;
    need_regular(loop, facts);
    need_reorderable(site.stmt());
    const int64_t height = largest_value(loop.end - loop.begin, facts);
    need(0 < height && height <= most_lanes * most_copies,
         "the rows are not known to be few; split them first");
    Effects own = effects_of(site.stmt());
    Effects others = own;
    const auto is_own = [&](const Memlet& use) {
        return variable(use.container) == arguments[0] && use.element && use.element.type().lanes == 1 &&
               use.element->operands.size() == 2 && use.element.operand(0) == loop.index;
    };
    std::erase_if(others.memlets, is_own);
    std::erase_if(own.memlets, std::not_fn(is_own));
    need(own.writes(arguments[0]->name) && !site.around.disturbs(others, arguments[0]->name),
         "an iteration must write its own row of the matrix, and no other");
    need_no(why_not_commute(own, others, site.around));
    need(std::ranges::none_of(
             site.enclosing,
             [](const Stmt& outer) { return outer.as<Loop>() != nullptr && outer.as<Loop>()->is_map(); }),
         "a map around it may use the same rows");

    const Container matrix = site.around.aliases.container(arguments[0]->name);
    Effects writes = own;
    std::erase_if(writes.memlets, [](const Memlet& use) { return !use.writes(); });
    const Span span = columns_used(own, matrix, facts);
    const Span written = columns_used(writes, matrix, facts);
    const auto writes_all = [&](const Memlet& use) {
        const Expr sweeps =
            sweeps_box(use, own, matrix, {footprint(use, own, matrix, facts)[0], written}, facts);
        return sweeps && facts.proves(sweeps);
    };
    const bool only_changes = site.around.aliases.may_be_parameter(matrix.name) &&
                              (has<Exit>(loop.body) || std::ranges::none_of(writes.memlets, writes_all));
    Builder b(site.names, site.stmt()->location);
    const Expr count = b.let(facts.simplify(max(span.end - span.begin, 0)), "columns");
    const Container turned = b.declare(matrix.type.scalar, {count, height}, {}, source_name(matrix.name));
    const auto place = [&](Expr element) {
        return canonical_load(turned({element.operand(1) - span.begin, element.operand(0) - loop.begin}));
    };
    const Container first = only_changes ? b.declare(matrix.type.scalar, turned.shape, {}, "first") : turned;
    const auto each_element = [&](const Span& columns, const std::function<void(Expr)>& body) {
        const auto row_of = [&](Expr row) {
            b.map(facts.simplify(columns.end - columns.begin),
                  [&](Expr column) { body(matrix({row, columns.begin + column})); });
        };
        b.loop(facts.simplify(max(loop.begin, 0)), facts.simplify(min(loop.end, matrix.shape[0])), row_of,
               Level::Map);
    };
    const auto first_of = [&](Expr home) { return first(place(home)->operands); };
    each_element(span, [&](Expr home) { b.store(place(home), home); });
    if (only_changes) each_element(written, [&](Expr home) { b.store(first_of(home), place(home)); });
    b.append(redirect(with_plain_subscripts({site.stmt()}), matrix.name, [&](Expr element) {
        if (element.type().lanes > 1 || element.operand(0) != loop.index) return element;
        return load(turned.name, element.type(), place(element)->operands, element->mask);
    }));
    each_element(written, [&](Expr home) {
        b.branch(only_changes ? differs(place(home), first_of(home)) : boolean(true),
                 [&] { b.store(home, place(home)); });
    });
    site.replace(b.finish());
    return {variable(turned.name)};
}

}  // namespace thalweg::schedule
