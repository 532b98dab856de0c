// Runs a strip of rows side by side, each `lag` columns behind the one above:
//
//     for i { for j { a[i, j] = f(a[i - 1, j], a[i, j - 1]) } }
//         =>  for each tile of steps { copy a in; for t { map l { b[t, l] = f(b[t - 1, l - 1], b[t - 1, l]) }
//         }; copy out }
//
// In a tile's buffer b, what one step touches lies side by side. An array that cannot have a buffer is
// used where it is. With a lag of 0 this is a sweep over independent rows.
#include <numeric>

#include "analysis/linear.h"
#include "analysis/nests.h"
#include "analysis/overwrites.h"
#include "schedule/diagonals.h"
#include "schedule/lanes.h"
#include "schedule/primitives.h"
#include "schedule/strip_tables.h"

namespace thalweg::schedule {
namespace {

constexpr int64_t tallest_strip = 1024;
constexpr int64_t widest_tile = 1024;
constexpr int64_t largest_lag = 16;
constexpr int64_t largest_stack_bytes = 16 << 10;
// Prefetches go this far apart, in arrays that are at least this large.
constexpr int64_t line_bytes = 64;
constexpr int64_t far_bytes = 2 << 20;

struct Table : StripTable {
    Container buffer;
    int64_t first_step = 0;  // the offsets that the buffer's element [0, 0] stands for
    int64_t first_row = 0;
    // Where only changes may be copied out: the tile before and after its steps, laid out by rows.
    Container before;
    Container after;
};

class Wavefront {
public:
    Wavefront(Site& site, const Loop& rows, const Loop& columns, const Block& body, int64_t lag)
        : site_(site),
          facts_(site.around.facts),
          rows_(rows),
          columns_(columns),
          body_(with_plain_subscripts(body)),
          height_(largest_value(rows.end - rows.begin, facts_)),
          lag_(lag),
          b_(site.names, site.stmt()->location) {
        need(0 < height_ && height_ <= tallest_strip, "the rows are not known to be few; split them first");
        for (const StripTable& table : tables_to_buffer(site, rows.index, columns.index, body_, lag))
            tables_.push_back({table});
    }

    // Runs those of the `tiles` that the strip has, or all.
    Block run(int64_t width, const std::optional<Span>& tiles = {}) {
        b_.branch(facts_.simplify(lt(rows_.begin, rows_.end) & lt(columns_.begin, columns_.end)), [&] {
            strip_ = {b_.let(min(rows_.end - rows_.begin, height_), "rows"),
                      b_.let(columns_.end - columns_.begin, "columns"), lag_};
            for (Table& table : tables_) declare(table, width);
            const Expr count = (strip_.steps() + (width - 1)) / width;
            b_.loop(tiles ? tiles->begin : 0, tiles ? min(tiles->end, count) : count, [&](Expr tile) {
                first_ = tile * width;
                count_ = b_.let(min(strip_.steps() - first_, width), "steps");
                for (const Table& table : tables_) copy_in(table);
                b_.loop(0, count_, [&](Expr step) {
                    for (const Table& table : tables_) prefetch_some(table, step, width);
                    emit_step(step);
                });
                for (const Table& table : tables_) copy_out(table);
            });
        });
        return b_.finish();
    }

    Exprs buffers() const {
        Exprs names;
        for (const Table& table : tables_) names.push_back(variable(table.buffer.name));
        return names;
    }

private:
    // The lanes that are written start at a round subscript, so that their vectors are aligned.
    void declare(Table& table, int64_t width) {
        const StripReach all = StripReach::of(table.uses);
        const std::vector<StripUse> stores = table.stores();
        const int64_t anchor = stores.empty() ? all.rows.low : stores[0].row;
        const int64_t round = std::gcd(height_, int64_t{16});
        const auto rounded = [&](int64_t count) { return (count + round - 1) / round * round; };
        table.first_step = all.steps.low;
        table.first_row = anchor - rounded(anchor - all.rows.low);
        const int64_t steps = width + all.steps.high - all.steps.low;
        const int64_t pitch = rounded(height_ + all.rows.high - table.first_row);
        const Type type = table.array.type;
        table.buffer = {
            b_.names.fresh(source_name(table.array.name)),
            type,
            {steps, pitch},
            {pitch, 1},
            steps * pitch * size_of(type.scalar) <= largest_stack_bytes ? Space::Stack : Space::Heap};
        b_.emit(Declare{table.buffer});
        if (!table.copies_only_changes) return;
        for (Container* tile : {&table.before, &table.after}) {
            *tile = {b_.names.fresh("tile"), type, {pitch, steps}, {steps, 1}, table.buffer.space};
            b_.emit(Declare{*tile});
        }
    }

    // Steps count from the tile's first, and lanes from the strip's first row.
    static Expr buffered(const Table& table, Expr step, Expr lane) {
        return canonical_load(table.buffer({step - table.first_step, lane - table.first_row}));
    }

    ExprMap point(Expr step, Expr lane) const {
        return {{rows_.index, rows_.begin + lane},
                {columns_.index, columns_.begin + first_ + step - (lane * lag_)}};
    }

    // The part of `span` for which the subscript that follows `index` is in range, `origin` being its value
    // at 0.
    Span clipped(const Table& table, Expr index, Expr origin, Span span) const {
        if (table.is_exact) return span;
        return where_in_range(substitute(table.uses[0].base, {{index, origin + index}}), table.array, index,
                              span);
    }

    Span lanes(const Table& table, const StripReach& reach) const {
        return clipped(table, rows_.index, rows_.begin, {reach.rows.low, strip_.rows + reach.rows.high});
    }

    Span steps(const Table& table, const StripReach& reach, Expr lane) const {
        Span span{reach.steps.low, count_ + reach.steps.high};
        const Expr start = (lane * lag_) - first_;
        if (lag_ > 0)
            span = {max(span.begin, start + reach.columns.low),
                    min(span.end, start + strip_.columns + reach.columns.high)};
        return clipped(table, columns_.index, columns_.begin - start, span);
    }

    // One element in each of its places. The last two are null unless the table has them.
    struct Places {
        Expr home;
        Expr buffer;
        Expr before;
        Expr after;
    };
    using Copy = std::function<void(const Places&)>;

    void copy(const Table& table, Expr lane, const Span& span, const Copy& move, Level level) {
        const auto one = [&](Expr step) {
            const Expr own = buffered(table, step, lane);
            const auto in = [&](const Container& tile) {
                return tile.name ? tile({own.operand(1), own.operand(0)}) : Expr();
            };
            move({canonical_load(substitute(table.uses[0].base, point(step, lane))), own, in(table.before),
                  in(table.after)});
        };
        b_.loop(span.begin, span.end, one, level);
    }

    void copy_all(const Table& table, const StripReach& reach, const Copy& move) {
        const Span rows = lanes(table, reach);
        b_.loop(
            rows.begin, rows.end,
            [&](Expr lane) { copy(table, lane, steps(table, reach, lane), move, Level::Map); }, Level::Map);
    }

    void copy_in(const Table& table) {
        const StripReach all = StripReach::of(table.uses);
        if (table.before.name) {
            copy_all(table, all, [&](const Places& at) { b_.store(at.before, at.home); });
            copy_all(table, all, [&](const Places& at) { b_.store(at.buffer, at.before); });
            return;
        }
        const Copy inward = [&](const Places& at) { b_.store(at.buffer, at.home); };
        if (!table.is_overwritten) {
            copy_all(table, all, inward);
            return;
        }
        if (all.steps.low == all.steps.high) return;
        const StripReach own = StripReach::of(table.stores());
        const Span rows = lanes(table, all);
        b_.loop(rows.begin, rows.end, [&](Expr lane) {
            const Span whole = steps(table, all, lane);
            const Span inside = steps(table, own, lane);
            const Expr is_written = le(own.rows.low, lane) & lt(lane, strip_.rows + own.rows.low);
            copy(table, lane, {whole.begin, select(is_written, min(inside.begin, whole.end), whole.end)},
                 inward, Level::Serial);
            if (all.columns.high > own.columns.high)
                copy(table, lane, {max(inside.end, whole.begin), whole.end}, inward, Level::Serial);
        });
    }

    void copy_out(const Table& table) {
        const std::vector<StripUse> stores = table.stores();
        if (stores.empty()) return;
        copy_all(table, StripReach::of(stores),
                 [&](const Places& at) { b_.store(at.after ? at.after : at.home, at.buffer); });
        if (!table.after.name) return;
        copy_all(table, StripReach::of(stores), [&](const Places& at) {
            b_.branch(differs(at.after, at.before), [&] { b_.store(at.home, at.after); });
        });
    }

    // The copies would wait for memory, while the steps leave it idle. So each step asks for its share of the
    // tile that is copied next. Short rows follow each other closely enough for the hardware.
    void prefetch_some(const Table& table, Expr step, int64_t width) {
        const Container& array = table.array;
        const int64_t line = line_bytes / size_of(array.type.scalar);
        const int64_t lines_in_row = width / line;
        if (lines_in_row == 0 || lag_ > 0) return;
        const int64_t share = ((height_ * lines_in_row) + width - 1) / width;
        const auto ask = [&](Expr number) {
            const Expr line_number = (step * share) + number;
            const Expr column = apply(Op::Rem, {line_number, lines_in_row}) * line;
            const ExprMap at = point(column + (table.is_overwritten ? 0 : width),
                                     apply(Op::Quot, {line_number, lines_in_row}));
            prefetch(b_, array, substitute(table.uses[0].element, at), !table.stores().empty());
        };
        const Expr is_far =
            lt(far_bytes / size_of(array.type.scalar), product(array.shape)) & lt(2 * width, strip_.columns);
        b_.branch(facts_.simplify(is_far), [&] { b_.loop(0, share, ask); });
    }

    void emit_step(Expr step) {
        const Span active = strip_.lanes(first_ + step);
        const auto cell = [&](Expr lane) {
            ExprMap places = point(step, lane);
            for (const Table& table : tables_) {
                for (const StripUse& use : table.uses)
                    places.emplace(use.element, buffered(table, step + use.step, lane + use.row));
            }
            b_.append(substitute(body_, places));
        };
        b_.loop(active.begin, active.end, cell, Level::Map);
    }

    Site& site_;
    Facts& facts_;
    Loop rows_;
    Loop columns_;
    Block body_;
    int64_t height_;
    int64_t lag_;
    std::vector<Table> tables_;
    Diagonals strip_;
    Expr first_;  // of the tile's steps
    Expr count_;
    Builder b_;
};

// Cuts the rows into strips, and each strip's tiles into blocks. A strip keeps two blocks behind the one
// above, which puts even their copies apart, so the blocks on one diagonal make a map.
Exprs run_in_waves(Site& site, const Loop& rows, const Loop& columns, int64_t lag, int64_t width,
                   int64_t height) {
    const int64_t tiles = ((lag * (height + (4 * widest_halo))) + (4 * widest_halo) + width - 1) / width;
    const int64_t steps = tiles * width;
    Builder b(site.names, site.stmt()->location);
    const Diagonals blocks{
        b.let((rows.end - rows.begin + (height - 1)) / height, "strips"),
        b.let((columns.end - columns.begin + ((lag * (height - 1)) + steps - 1)) / steps, "blocks"), 2};
    Exprs buffers;
    b.loop(0, blocks.steps(), [&](Expr wave) {
        const auto block = [&](Expr strip) {
            const Facts::Scope scope(site.around.facts);
            site.around.facts.enter_loop(strip, 0, (rows.end - rows.begin + (height - 1)) / height);
            const Expr first = Linear::of(rows.begin + (strip * height)).expr();
            Wavefront front(site, {rows.index, first, min(rows.end, first + height)}, columns, columns.body,
                            lag);
            const Expr tile = (wave - (strip * blocks.lag)) * tiles;
            b.append(front.run(width, Span{tile, tile + tiles}));
            buffers = front.buffers();
        };
        b.loop(blocks.lanes(wave).begin, blocks.lanes(wave).end, block, Level::Map);
    });
    site.replace(b.finish());
    return buffers;
}

}  // namespace

// wavefront(outer loop, loop over the rows, lag, steps in a tile[, rows in a strip]). It returns the buffers.
// Without the last, all the rows are one strip.
Exprs wavefront(Site& site, const Exprs& arguments) {
    Loop outer = site.loop();
    const Stmt inside = only_loop_in(site.stmt(), site.around);
    const Loop& inner = *inside.as<Loop>();
    const bool rows_are_outer = arguments[0] == outer.index;
    need(rows_are_outer || arguments[0] == inner.index, "the rows are neither of the two loops");
    const int64_t lag = constant_between(arguments[1], 0, rows_are_outer ? largest_lag : 0, "the lag");
    const int64_t width = constant_between(arguments[2], 1, widest_tile, "the tile's width");
    need(is_straight(inner.body), "the body has loops, arrays, errors or exits");
    need(!contains(inner.begin, outer.index) && !contains(inner.end, outer.index),
         "the rows differ in length");
    need_regular(outer, site.around.facts);
    need_regular(inner, site.around.facts);
    outer.body = {inside};
    const Effects effects = effects_of(site.stmt().with(outer));
    need(!sums_pairwise(effects, outer.index) && !sums_pairwise(effects, inner.index),
         "a long sum would lose accuracy");
    if (!rows_are_outer) {
        need(inner.is_map(), "the rows are not known to be independent");
    } else if (!outer.is_map()) {
        // No row may need what a row above it does in the same step or later.
        const Expr step = inner.index + (outer.index * lag);
        need_no(why_not_commute(
            effects, effects, site.around,
            {{outer.index, outer.index, Relation::Less}, {step + 1, step, Relation::Greater}}));
    }
    if (arguments.size() > 3) {
        need(rows_are_outer, "the rows are not the outer loop");
        return run_in_waves(site, outer, inner, lag, width,
                            constant_between(arguments[3], 1, tallest_strip, "the strip's height"));
    }
    Wavefront front(site, rows_are_outer ? outer : inner, rows_are_outer ? inner : outer, inner.body, lag);
    site.replace(front.run(width));
    return front.buffers();
}

}  // namespace thalweg::schedule
