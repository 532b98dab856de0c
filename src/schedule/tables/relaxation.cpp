// Runs the steps of an in-place stencil along diagonals, on a copy in which those lie side by side:
//
//     for t { for i { for j { a[i, j] = f(a[i - 1, j], a[i, j - 1], a[i, j + 1], a[i + 1, j]) } } }
//         =>  copy a in; for t { for w { map i { s[w, i] = f(s[w - 1, i - 1], ..., s[w + 1, i + 1]) } } };
//         copy out
//
// A step needs the one before to be only a few diagonals ahead. So a tile takes some diagonals through some
// steps while they are in the cache, and each thread has its own steps, one tile behind the last thread.
#include <algorithm>

#include "analysis/linear.h"
#include "analysis/nests.h"
#include "schedule/diagonals.h"
#include "schedule/primitives.h"
#include "schedule/tables/registers.h"
#include "schedule/tables/sheared.h"

namespace thalweg::schedule {
namespace {

constexpr int64_t widest_halo = 8;
constexpr int64_t rise = 2 * widest_halo;

struct Grid {
    std::vector<std::pair<Expr, Neighbour>> uses;
    std::optional<Neighbour> written;
    Sheared cells;
    // Where a cell may skip its element: which ones were written, and so may be copied out.
    std::optional<Sheared> marks;

    Expr base() const { return uses[0].second.base; }
};

class Relaxation {
public:
    explicit Relaxation(Site& site)
        : site_(site), facts_(site.around.facts), time_(site.loop()), b_(site.names, site.stmt()->location) {
        need(!time_.is_map() && !site.around.is_in_map(), "it is a map, or inside one");
        need_reorderable(site.stmt());
        const Stmt sweep = only_loop_in(site.stmt(), site.around);
        rows_ = *sweep.as<Loop>();
        columns_ = *only_loop_in(sweep, site.around).as<Loop>();
        need(is_straight(columns_.body), "the cell has loops, arrays, errors or exits");
        cell_ = with_plain_subscripts(columns_.body);
        effects_ = effects_of(cell_);
        for (const Loop* loop : {&time_, &rows_, &columns_}) {
            need_regular(*loop, facts_);
            need(is_fixed(loop->begin) && is_fixed(loop->end), "the grid is not a fixed rectangle");
        }
        find_grids();
        find_lag();
    }

    // Returns the loop over the rounds and the map over the threads.
    Exprs run(Expr threads, Expr steps, Expr diagonals, int64_t strip) {
        strip_ = strip;
        Exprs loops;
        const Expr has_cells = lt(rows_.begin, rows_.end) & lt(columns_.begin, columns_.end);
        b_.branch(lt(time_.begin, time_.end) & has_cells, [&] {
            for (Grid& grid : grids_) copy_in(grid);
            loops = emit_rounds(threads, steps, diagonals);
            for (const Grid& grid : grids_) copy_out(grid);
        });
        site_.replace(b_.finish());
        return loops;
    }

private:
    bool is_fixed(Expr expr) const {
        return is_invariant(expr, effects_) && is_modest(expr, facts_) && !contains(expr, time_.index) &&
               !contains(expr, rows_.index) && !contains(expr, columns_.index);
    }

    void find_grids() {
        const Exprs places = written_places(effects_, site_.around);
        for (const Memlet& memlet : effects_.memlets) {
            const auto place =
                std::ranges::find(places, memlet.container, [](Expr one) { return one->name; });
            const auto placed = [&](Expr element) {
                return neighbour_of(element, rows_.index, columns_.index,
                                    [&](Expr x) { return is_fixed(x); });
            };
            const std::optional<Neighbour> use = placed(memlet.element);
            const auto is_near = [&](const std::optional<Neighbour>& other) {
                return use && other && use->base == other->base &&
                       std::abs(use->row - other->row) <= widest_halo &&
                       std::abs(use->column - other->column) <= widest_halo;
            };
            need(place == places.end() || is_near(placed(*place)), "its cells are not used as neighbours");
            if (!use || !has_its_plane(*use)) {
                need(place == places.end(), "a cell that is skipped may be out of range");
                continue;
            }
            auto grid = std::ranges::find_if(grids_, [&](const Grid& one) {
                return place != places.end() ? one.base() == use->base : is_near(one.uses[0].second);
            });
            if (grid == grids_.end()) grid = grids_.emplace(grid);
            grid->uses.emplace_back(memlet.element, *use);
            if (memlet.writes()) grid->written = use;
        }
    }

    // Whether the subscripts that do not move are in range.
    bool has_its_plane(const Neighbour& use) const {
        const Container& container = site_.around.aliases.container(use.base->name);
        for (size_t axis = 0; axis < container.shape.size(); axis++) {
            const Expr subscript = use.base.operand(axis);
            if (is_fixed(subscript) &&
                !facts_.proves(le(0, subscript) & lt(subscript, container.shape[axis])))
                return false;
        }
        return true;
    }

    // Of two cells that meet in an element, the one in the earlier row must be on the earlier diagonal.
    void find_lag() {
        std::vector<std::pair<int64_t, int64_t>> distances;
        for (const Grid& grid : grids_) {
            for (const auto& [element, use] : grid.uses) {
                if (grid.written)
                    distances.emplace_back(use.row - grid.written->row, use.column - grid.written->column);
            }
        }
        for (const auto& [down, across] : distances) {
            while (down != 0 && (across + (lag_ * down)) * down <= 0) lag_++;
        }
        for (const auto& [down, across] : distances)
            slope_ = std::max(slope_, std::abs(across + (lag_ * down)));
    }

    // The values of `index` at which some use touches the grid.
    Span reach(const Grid& grid, const Loop& loop, int64_t Neighbour::* offset) {
        const auto [low, high] =
            std::ranges::minmax(grid.uses, {}, [&](const auto& use) { return use.second.*offset; });
        const Span wanted{loop.begin + low.second.*offset, loop.end + high.second.*offset};
        const Span span = in_range(grid, loop.index, wanted);
        const Expr begin = b_.let(facts_.simplify(span.begin), "begin");
        return {begin, b_.let(facts_.simplify(max(span.end, begin)), "end")};
    }

    Span in_range(const Grid& grid, Expr index, const Span& span) const {
        return where_in_range(grid.base(), site_.around.aliases.container(grid.base()->name), index, span);
    }

    void copy_in(Grid& grid) {
        const Span rows = reach(grid, rows_, &Neighbour::row);
        const Span columns = reach(grid, columns_, &Neighbour::column);
        const Span diagonals{columns.begin + (rows.begin * lag_), columns.end + (rows.end * lag_)};
        grid.cells = {grid.base(), rows_.index, columns_.index, lag_, rows, columns, diagonals};
        grid.cells.declare(b_);
        grid.cells.fill(b_);
        if (!grid.written || is_always_written(cell_, grid.cells.home(rows_.index + grid.written->row,
                                                                      columns_.index + grid.written->column)))
            return;
        Sheared& marks = grid.marks.emplace(grid.cells);
        marks.declare(b_);
        b_.map(marks.copy.shape[0], [&](Expr i) { b_.store(marks.copy({i}), integer(marks.copy.type, 0)); });
    }

    void copy_out(const Grid& grid) {
        if (!grid.written) return;
        const auto moved = [&](const Loop& loop, int64_t offset) {
            return in_range(grid, loop.index, {loop.begin + offset, loop.end + offset});
        };
        const auto copy = [&](Expr row, Expr column) {
            const Expr is_written = grid.marks
                                        ? ne(grid.marks->at(row, column), integer(grid.marks->copy.type, 0))
                                        : boolean(true);
            b_.branch(is_written,
                      [&] { b_.store(grid.cells.home(row, column), grid.cells.at(row, column)); });
        };
        grid.cells.for_each_cell(b_, moved(rows_, grid.written->row), moved(columns_, grid.written->column),
                                 copy);
    }

    Exprs emit_rounds(Expr threads, Expr steps, Expr width) {
        const auto pieces = [](Expr whole, Expr piece) { return (whole + piece - 1) / piece; };
        const Expr count = b_.let(time_.end - time_.begin, "count");
        const Diagonals grid{b_.let(rows_.end - rows_.begin, "rows"),
                             b_.let(columns_.end - columns_.begin, "columns"), lag_};
        threads = b_.let(max(min(min(threads, count), max_threads), 1), "threads");
        width = b_.let(max(min(width, grid.steps()), 1), "width");
        const Expr rounds = b_.let(max(pieces(count, threads * max(min(steps, count), 1)), 1), "rounds");
        const Expr each = b_.let(pieces(count, rounds * threads), "steps");
        const Expr tiles = b_.let(pieces(grid.steps() + (((each * threads) - 1) * slope_), width), "tiles");
        Exprs loops;
        b_.loop(0, rounds, [&](Expr round) {
            const Expr start = b_.let(time_.begin + (round * threads * each), "start");
            b_.loop(0, tiles + threads - 1, [&](Expr phase) {
                b_.map(threads, [&](Expr thread) {
                    loops = {round, thread};
                    emit_tile(start, {thread * each, min((thread + 1) * each, time_.end - start)},
                              {(phase - thread) * width, (phase - thread + 1) * width}, grid);
                });
            });
        });
        return loops;
    }

    // A strip of rows at a time keeps the diagonals in use within the nearest cache. With each step it moves
    // up by more than a cell reaches, and by whole vectors.
    void emit_tile(Expr start, const Span& steps, const Span& diagonals, const Diagonals& grid) {
        const Expr last = b_.let(steps.end - 1, "last");
        const Span rows{b_.let(grid.lanes(diagonals.begin - (last * slope_)).begin, "top"),
                        b_.let(grid.lanes(diagonals.end - (steps.begin * slope_)).end, "bottom")};
        const Expr halo = rows_.begin - std::ranges::find_if(grids_, [](const Grid& one) {
                                            return one.written.has_value();
                                        })->cells.rows.begin;
        const auto emit_strip = [&](Expr top) {
            b_.loop(steps.begin, steps.end, [&](Expr step) {
                const Expr first = b_.let(diagonals.begin - (step * slope_), "first");
                const Expr begin = b_.let(top - ((step - steps.begin) * rise), "top");
                const auto one = [&](Expr diagonal) {
                    emit_diagonal(start + step, diagonal, {begin, begin + strip_}, grid);
                };
                b_.loop(max(first, 0), min(diagonals.end - (step * slope_), grid.steps()), one);
            });
        };
        b_.loop(((rows.begin + halo) / rise * rise) - halo, rows.end + ((last - steps.begin) * rise),
                emit_strip, Level::Serial, strip_);
    }

    void emit_diagonal(Expr time, Expr diagonal, const Span& strip, const Diagonals& grid) {
        const auto cell = [&](Expr lane) {
            const Expr row = rows_.begin + lane;
            const Expr column = columns_.begin + diagonal - (lane * lag_);
            ExprMap places{{time_.index, time}, {rows_.index, row}, {columns_.index, column}};
            ExprMap marks;
            for (const Grid& each : grids_) {
                for (const auto& [element, use] : each.uses) {
                    places[element] = each.cells.at(row + use.row, column + use.column);
                    if (each.marks) marks[element] = each.marks->at(row + use.row, column + use.column);
                }
            }
            b_.append(substitute(marking(marks), places));
        };
        const Span lanes = grid.lanes(diagonal);
        b_.loop(max(lanes.begin, strip.begin), min(lanes.end, strip.end), cell, Level::Map);
    }

    Block marking(const ExprMap& marks) const {
        return rewrite(cell_, [&](const Stmt& stmt) {
            Block parts{stmt};
            for (const Expr target : stmt.as<Tasklet>() != nullptr ? stmt.as<Tasklet>()->targets : Exprs()) {
                if (const auto mark = marks.find(target); mark != marks.end())
                    parts.push_back(stmt.with(Tasklet{{mark->second}, {integer(target.type(), 1)}}));
            }
            return parts;
        });
    }

    Site& site_;
    Facts& facts_;
    Loop time_;
    Loop rows_;
    Loop columns_;
    Block cell_;
    Effects effects_;
    std::vector<Grid> grids_;
    int64_t lag_ = 1;    // columns that a row keeps behind the one above
    int64_t slope_ = 0;  // diagonals that a step keeps behind the one before
    int64_t strip_ = 0;
    Builder b_;
};

}  // namespace

// pipeline_sweeps(t, threads, steps for each, diagonals in a tile, rows in a strip) -> rounds, thread
Exprs pipeline_sweeps(Site& site, const Exprs& arguments) {
    for (const Expr size : arguments)
        need(size.type() == Scalar::I64 && !size->loads, "a size must be an i64");
    return Relaxation(site).run(arguments[0], arguments[1], arguments[2],
                                constant_between(arguments[3], 1, max_extent, "the height of a strip"));
}

}  // namespace thalweg::schedule
