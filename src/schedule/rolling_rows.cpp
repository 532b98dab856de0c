// Runs along diagonals a table of which the program keeps only the last row or two:
//
//     for i { now[0] = i; for j { now[j] = f(now[j - 1], last[j], last[j - 1]) }; swap now and last }
//         =>  for each strip { for t { map l { d[t, l] = f(d[t - 1, l], d[t - 1, l - 1], d[t - 2, l - 1]) } }
//         }
//
// `last` feeds a strip's first lane and receives its last. The row may instead be updated in place, copied,
// or allocated anew. The last few rows run as they were written, which leaves every array as it would be.
#include <algorithm>

#include "analysis/linear.h"
#include "analysis/nests.h"
#include "schedule/diagonals.h"
#include "schedule/primitives.h"
#include "schedule/turns.h"

namespace thalweg::schedule {
namespace {

constexpr int64_t tallest_strip = 4096;
// The lane above the first lies just before a round subscript.
constexpr int64_t margin = 16;
constexpr int64_t kept_diagonals = 4;

const std::string not_rolling = "it does not fill one row from the row before";

// How a finished row becomes the last.
enum class Turn : uint8_t { InPlace, Copy, Swap, Replace };

// One iteration of the loop over rows, in its parts.
struct Row {
    Block views;
    std::vector<std::pair<Name, Name>> apart;
    Block prologue;
    Loop columns;
    Block epilogue;
    std::vector<Container> fresh;
};

// Whether the statement only hands a value on to the next row, and could as well come before the cells.
bool is_handover(const Stmt& stmt, const Loop& columns) {
    const auto* store = stmt.as<Tasklet>();
    return store != nullptr && store->targets.size() == 1 && store->targets[0]->operands.empty() &&
           !store->targets[0]->mask && !store->values[0]->loads &&
           !effects_of(columns.body).free.contains(store->targets[0]->name);
}

Row parts_of(Block body) {
    Row row;
    while (!body.empty() && body[0].as<View>() != nullptr) {
        row.views.push_back(body[0]);
        body.erase(body.begin());
    }
    if (const auto* guard = body.size() == 1 ? body[0].as<Branch>() : nullptr;
        guard != nullptr && is_true(guard->condition)) {
        row.apart = guard->disjoint;
        body = Block(guard->then);
    }
    for (const Stmt& stmt : with_plain_subscripts(body)) {
        const auto* declare = stmt.as<Declare>();
        if (declare != nullptr && declare->container.space == Space::Heap) {
            row.fresh.push_back(declare->container);
        } else if (!row.columns.index && stmt.as<Loop>() != nullptr && !stmt.as<Loop>()->is_map()) {
            row.columns = *stmt.as<Loop>();
        } else {
            const bool is_early =
                !row.columns.index || (row.epilogue.empty() && is_handover(stmt, row.columns));
            (is_early ? row.prologue : row.epilogue).push_back(stmt);
        }
    }
    need(row.columns.index && is_straight(row.columns.body), not_rolling);
    return row;
}

class Roller {
public:
    Roller(Site& site, int64_t height)
        : site_(site),
          facts_(site.around.facts),
          turns_(turns_of(site.loop(), facts_)),
          rows_(turns_ ? turns_->loop : site.loop()),
          row_(parts_of(rows_.body)),
          effects_(effects_of(site.stmt())),
          height_(height),
          b_(site.names, site.stmt()->location) {
        need_regular(site.loop(), facts_);
        need_reorderable(site.stmt());
        need(is_invariant(row_.columns.begin, effects_) && is_invariant(row_.columns.end, effects_),
             "the rows differ in length");
        need_regular(row_.columns, facts_);
        find_rows();
        find_turn();
        drop_fill();
        check_prologue();
        check_cells();
        check_arguments();
    }

    Block run() {
        const Loop& columns = row_.columns;
        // After an even number of swaps, the rows are where they began.
        const Expr most = max(rows_.end - rows_.begin - final_rows_, 0);
        const Expr count = b_.let(select(lt(columns.begin, columns.end), most / 2 * 2, 0), "count");
        const Expr done = b_.declare_register(Scalar::I64, "done");
        b_.store(done, 0);
        const Block work = b_.collect([&] {
            emit_strips(count);
            b_.store(done, count);
        });
        const bool may_meet = turn_ != Turn::InPlace && !is_fresh(now_.name);
        b_.branch(lt(0, count), [&] {
            const Block inside = b_.collect([&] {
                b_.append(row_.views);
                b_.emit(Branch{boolean(true),
                               work,
                               {},
                               may_meet ? std::vector{std::pair(now_.name, last_.name)} : row_.apart});
            });
            b_.append(site_.copy(inside));
        });
        Loop rest = site_.loop();
        rest.begin = rest.begin + (b_.let(min(max(done, 0), count), "skipped") / (turns_ ? 2 : 1));
        b_.append({site_.stmt().with(rest)});
        return b_.finish();
    }

private:
    bool is_fresh(Name array) const { return std::ranges::count(row_.fresh, array, &Container::name) > 0; }

    Name slot_of(Name array) const {
        for (const Stmt& view : row_.views) {
            if (view.as<View>()->container.name == array) return view.as<View>()->root;
        }
        return {};
    }

    void find_rows() {
        const Aliases& aliases = site_.around.aliases;
        const std::vector<Memlet> memlets = effects_of(row_.columns.body).memlets;
        const auto write = std::ranges::find_if(
            memlets, [](const Memlet& use) { return use.writes() && !use.element->operands.empty(); });
        need(write != memlets.end() && write->element->operands.size() == 1 && !write->element->mask,
             not_rolling);
        now_ = last_ = aliases.container(write->container);
        place_ = write->element.operand(0);
        const Expr offset = Linear::of(place_ - row_.columns.index).expr();
        need(is_invariant(offset, effects_) && is_modest(offset, facts_), not_rolling);
        edge_ = Linear::of(row_.columns.begin + offset - 1).expr();
        for (const Memlet& read : memlets) {
            if (read.container != now_.name && (effects_.writes(read.container) || slot_of(read.container)) &&
                !read.element->operands.empty())
                last_ = aliases.container(read.container);
        }
        need(last_.type == now_.type && last_.shape.size() == 1 && is_invariant(now_.shape[0], effects_) &&
                 is_invariant(last_.shape[0], effects_) && facts_.equal(last_.shape[0], now_.shape[0]) &&
                 facts_.proves(le(0, edge_)) && now_.strides[0] == Expr(1) && last_.strides[0] == Expr(1) &&
                 !is_fresh(last_.name),
             not_rolling);
        for (const Stmt& stmt : row_.views) {
            const View& view = *stmt.as<View>();
            need((view.container == now_ || view.container == last_) && view.offset == Expr(0) &&
                     aliases.container(view.root).space == Space::Slot,
                 not_rolling);
        }
        for (const auto& [first, second] : row_.apart)
            need(now_ != last_ && ((first == now_.name && second == last_.name) ||
                                   (first == last_.name && second == now_.name)),
                 not_rolling);
    }

    // The array that the statement fills, as far as the row goes, and the value that it gives a cell's place.
    std::pair<Name, Expr> filled_by(const Stmt& stmt) const {
        const std::optional<Elementwise> fill = Elementwise::of(stmt);
        need(fill && fill->loops.size() == 1 && fill->target->operands == Exprs{fill->loops[0]->index} &&
                 is_invariant(fill->loops[0]->end, effects_) &&
                 facts_.proves(le(edge_ + 1 + row_.columns.end - row_.columns.begin, fill->loops[0]->end)),
             not_rolling);
        return {fill->target->name, substitute(fill->value, {{fill->loops[0]->index, place_}})};
    }

    void find_turn() {
        if (turns_) {
            need(now_.name == turns_->written && last_.name == turns_->other && row_.epilogue.empty(),
                 not_rolling);
            turn_ = Turn::Swap;
            return;
        }
        std::unordered_set<Name> current{now_.name};  // the arrays that hold the finished row
        std::unordered_map<Name, Name> held;
        for (const Stmt& stmt : row_.epilogue) {
            if (const auto* hold = stmt.as<Hold>()) {
                need(held.emplace(hold->slot, hold->source).second, not_rolling);
                continue;
            }
            const auto [array, value] = filled_by(stmt);
            need(value == now_({place_}) && array != now_.name && (array == last_.name || is_fresh(array)),
                 not_rolling);
            need(facts_.equal(site_.around.aliases.container(array).shape[0], now_.shape[0]) &&
                     site_.around.aliases.container(array).strides[0] == Expr(1),
                 not_rolling);
            current.insert(array);
        }
        const Name next = held.contains(slot_of(last_.name)) ? held.at(slot_of(last_.name)) : last_.name;
        const bool swaps = held.size() == 2 && next == now_.name && held.contains(slot_of(now_.name)) &&
                           held.at(slot_of(now_.name)) == last_.name && row_.epilogue.size() == 2 &&
                           slot_of(now_.name) != slot_of(last_.name);
        turn_ = now_ == last_    ? Turn::InPlace
                : swaps          ? Turn::Swap
                : is_fresh(next) ? Turn::Replace
                                 : Turn::Copy;
        const bool is_plain = turn_ == Turn::Replace ? held.size() == 1 && !current.contains(last_.name) &&
                                                           slot_of(now_.name) != slot_of(last_.name)
                                                     : swaps || held.empty();
        need(current.contains(next) && is_plain, not_rolling);
    }

    // Of a fill that the row starts with, the cells see only the edge.
    void drop_fill() {
        for (Stmt& stmt : row_.prologue) {
            if (stmt.as<Loop>() == nullptr) continue;
            const auto [array, value] = filled_by(stmt);
            need(array == now_.name && turn_ != Turn::InPlace && !value->loads &&
                     !contains(value, row_.columns.index),
                 not_rolling);
            stmt = stmt.with(Tasklet{{now_({edge_})}, {value}});
            // The fill may reach past the cells, and each of the two arrays must get it.
            if (turn_ == Turn::Swap) final_rows_ = 2;
        }
    }

    // Whether the memlet is on something that no row changes.
    bool is_input(const Memlet& use) const {
        const Aliases& aliases = site_.around.aliases;
        return !use.writes() && !is_fresh(use.container) && !site_.around.disturbs(effects_, use.container) &&
               !aliases.may_overlap(use.container, now_.name) &&
               !aliases.may_overlap(use.container, last_.name);
    }

    void check_prologue() const {
        need(is_straight(row_.prologue), not_rolling);
        for (const Memlet& use : effects_of(row_.prologue).memlets) {
            need(use.element == now_({edge_}) || (use.element == last_({edge_}) && !use.writes()) ||
                     is_input(use) || site_.around.aliases.container(use.container).space == Space::Register,
                 "a row starts by using more than its first element");
        }
    }

    void check_cells() const {
        const Exprs neighbours{now_({place_}), last_({place_}), before(now_), before(last_)};
        const std::unordered_set<Name> own = effects_of(row_.prologue).bound;
        const Effects cells = effects_of(row_.columns.body);
        for (const Memlet& use : cells.memlets) {
            const bool is_neighbour = use.writes()
                                          ? use.element == neighbours[0] && use.access == Access::Write
                                          : std::ranges::count(neighbours, use.element) > 0;
            if (is_neighbour || own.contains(use.container) || is_input(use)) continue;
            // A total may take its terms in any order if nothing else looks at it.
            const auto commutes = [&](const Memlet& other) {
                return conflict({use, cells.locals}, {other, effects_.locals}, site_.around) ==
                       Conflict::None;
            };
            need(use.access == Access::Update && use.element->operands.empty() &&
                     !use.stmt.as<Tasklet>()->combiner->pairwise &&
                     std::ranges::all_of(effects_.memlets, commutes),
                 "a cell uses " + source_name(use.container) + " other than as its neighbour");
        }
        // A strip loads and stores the whole row, whichever cells its branches would have touched.
        const auto is_certain = [&](const Memlet& use) {
            return use.element == neighbours[0] && !use.enclosure;
        };
        const bool is_first = is_written_first(row_.columns.body, neighbours[0]);
        need(is_first || std::ranges::any_of(cells.memlets, is_certain) ||
                 facts_.proves(lt(edge_ + row_.columns.end - row_.columns.begin, now_.shape[0])),
             "the row may be shorter than the loop");
        need(turn_ == Turn::InPlace || is_first, "a cell may keep an older row's value");
    }

    // A strip stores its cells and edges whether or not their branches did.
    void check_arguments() const {
        const Aliases& aliases = site_.around.aliases;
        if (!aliases.may_be_parameter(now_.name) && !aliases.may_be_parameter(last_.name)) return;
        const bool sets_edge = effects_of(row_.prologue).writes(now_.name);
        need(is_always_written(row_.columns.body, now_({place_})) &&
                 (!sets_edge || is_always_written(row_.prologue, now_({edge_}))),
             "it writes only some elements of an argument's row");
    }

    Expr before(const Container& row) const { return canonical_load(row({place_ - 1})); }

    void emit_strips(Expr count) {
        Container last = last_;
        if (turn_ == Turn::Replace) {
            // The array that it starts from may have other users.
            last = b_.declare(last_.type.scalar, last_.shape, {}, "row");
            b_.map(last.shape[0], [&](Expr i) { b_.store(last({i}), last_({i})); });
            b_.emit(Hold{slot_of(last_.name), last.name});
        }
        last_edge_ = now_edge_ = b_.declare_register(now_.type, "edge");
        b_.store(last_edge_, last({edge_}));
        if (turn_ != Turn::InPlace) {
            now_edge_ = b_.declare_register(now_.type, "edge");
            b_.store(now_edge_, is_fresh(now_.name) ? integer(now_.type, 0) : now_({edge_}));
        }
        b_.loop(0, (count + (height_ - 1)) / height_, [&](Expr strip) {
            const Diagonals diagonals{b_.let(min(count - (strip * height_), height_), "rows"),
                                      row_.columns.end - row_.columns.begin, 1};
            emit_strip(last, rows_.begin + (strip * height_), diagonals);
        });
        const bool sets_edge = effects_of(row_.prologue).writes(now_.name);
        if (sets_edge || turn_ == Turn::Copy || turn_ == Turn::Replace) b_.store(last({edge_}), last_edge_);
        if (sets_edge && turn_ != Turn::InPlace && !is_fresh(now_.name)) b_.store(now_({edge_}), now_edge_);
    }

    // Runs the rows' prologues in order. Returns where each lane keeps what its cells need from them.
    ExprMap emit_prologues(Expr first, Expr count, const Container& edges, Expr lane) {
        const std::unordered_set<Name> needed = effects_of(row_.columns.body).free;
        ExprMap kept;
        Block body = substitute(row_.prologue, {{now_({edge_}), now_edge_}, {last_({edge_}), last_edge_}});
        for (const Stmt& stmt : row_.prologue) {
            const Expr value = stmt.as<Let>() != nullptr       ? stmt.as<Let>()->variable
                               : stmt.as<Declare>() != nullptr ? stmt.as<Declare>()->container()
                                                               : Expr();
            if (!value || !needed.contains(value->name)) continue;
            kept[value] = b_.declare(value.scalar(), {height_}, {}, source_name(value->name))({lane});
            body.push_back(stmt.with(Tasklet{{kept[value]}, {value}}));
        }
        b_.loop(0, count, [&](Expr own) {
            b_.append(substitute(body, {{lane, own}, {rows_.index, first + own}}));
            b_.store(edges({own}), now_edge_);
            if (turn_ == Turn::Swap) b_.emit(Tasklet{{now_edge_, last_edge_}, {last_edge_, now_edge_}});
            if (turn_ == Turn::Copy || turn_ == Turn::Replace) b_.store(last_edge_, now_edge_);
        });
        return kept;
    }

    void emit_strip(const Container& last, Expr first, const Diagonals& strip) {
        const Container cells =
            b_.declare(now_.type.scalar, {kept_diagonals, height_ + margin}, {}, "diagonals");
        const Container edges = b_.declare(now_.type.scalar, {height_}, {}, "edges");
        const auto cell = [&](Expr step, Expr lane) {
            return cells({step & Expr(kept_diagonals - 1), lane + margin});
        };
        b_.store(cell(-2, -1), last_edge_);
        const Expr lane = variable(b_.names.fresh("lane"));
        const ExprMap kept = emit_prologues(first, strip.rows, edges, lane);
        b_.loop(0, strip.steps(), [&](Expr step) {
            b_.branch(lt(step, strip.columns),
                      [&] { b_.store(cell(step - 1, -1), last({edge_ + 1 + step})); });
            b_.branch(lt(step, strip.rows), [&] { b_.store(cell(step - 1, step), edges({step})); });
            const Block body = b_.collect([&] {
                const Expr own = b_.declare_register(now_.type, "cell");
                b_.store(own, cell(step - 1, lane - 1));
                ExprMap places{{now_({place_}), own},
                               {before(now_), cell(step - 1, lane)},
                               {rows_.index, first + lane},
                               {row_.columns.index, row_.columns.begin + step - lane}};
                places.insert(
                    {{last_({place_}), cell(step - 1, lane - 1)}, {before(last_), cell(step - 2, lane - 1)}});
                places.insert(kept.begin(), kept.end());
                b_.append(substitute(row_.columns.body, places));
                b_.store(cell(step, lane), own);
            });
            const Span active = strip.lanes(step);
            b_.emit(Loop{lane, active.begin, active.end, body, Level::Map});
            b_.branch(le(strip.rows, step + 1),
                      [&] { b_.store(last({edge_ + 2 + step - strip.rows}), cell(step, strip.rows - 1)); });
        });
    }

    Site& site_;
    Facts& facts_;
    std::optional<Turns> turns_;
    Loop rows_;
    Row row_;
    Effects effects_;
    int64_t height_;
    Container now_;
    Container last_;
    Expr place_;  // the subscript that a cell writes
    Expr edge_;   // the one just before the first of those
    Turn turn_ = Turn::InPlace;
    int64_t final_rows_ = 1;  // the fewest that run as they were written
    Expr now_edge_;           // registers that stand for the two rows' elements there
    Expr last_edge_;
    Builder b_;
};

}  // namespace

// roll_diagonally(loop over the rows, rows in a strip)
Exprs roll_diagonally(Site& site, const Exprs& arguments) {
    site.replace(Roller(site, constant_between(arguments[0], 1, tallest_strip, "the strip's height")).run());
    return {};
}

}  // namespace thalweg::schedule
