// stagger(i, count, height, parts) -> steps, parts
//
// Shares among threads the loops over rows whose sums keep their order in both directions. Each part takes a
// range of the columns through all the rows, a block of rows behind the part to its left:
//
//     for i { for j { q[i] += ...; s[j] += ... } }
//         =>  for step { map part { for i in block step - part { for j in the part's columns { ... } } } }
//
// It takes `count` neighbouring loops over the same rows. Each starts on a block when the one before has
// finished it, so the block is still in the cache. The first part runs those that have no loop over columns.
#include <algorithm>

#include "analysis/bounds.h"
#include "analysis/nests.h"
#include "schedule/primitives.h"

namespace thalweg::schedule {
namespace {

constexpr int64_t most_stages = 16;
constexpr int64_t tallest_block = 1024;
// Parts start this many columns apart, or a multiple, so that they share few cache lines.
constexpr int64_t column_grain = 16;

struct Stage {
    Stmt rows;
    std::optional<Stmt> columns;
    bool is_staggered = false;
    Expr delay;  // in steps, of its first part
};

Stage read_stage(const Stmt& stmt, Surroundings& around) {
    need_reorderable(stmt);
    Loop rows = *stmt.as<Loop>();
    need(rows.level <= Level::Map, "a loop has the threads or the lanes");
    need_short_sums(stmt, around.facts);
    if (!has<Loop>(rows.body)) return {stmt};
    const Stmt inside = only_loop_in(stmt, around);
    const Loop& columns = *inside.as<Loop>();
    need(!contains(columns.begin, rows.index) && !contains(columns.end, rows.index),
         "the rows differ in length");
    need_regular(columns, around.facts);
    need_reorderable(inside);
    need_short_sums(inside, around.facts);
    rows.body = {inside};
    // Updates that one part makes while another does would have to be merged.
    const Effects effects = with_updates_as_writes(effects_of(stmt.with(rows)));
    need_no(why_not_commute(
        effects, effects, around,
        {{rows.index, rows.index, Relation::Less}, {columns.index, columns.index, Relation::Greater}}));
    return {stmt, inside,
            why_not_commute(effects, effects, around, {{columns.index, columns.index}}).has_value()};
}

std::vector<Stage> read_stages(const Site& site, size_t count) {
    const Loop first = site.loop();
    need_regular(first, site.around.facts);
    need(site.position + count <= site.block.size(), "there are not so many loops");
    std::vector<Stage> stages;
    for (size_t position = site.position; position < site.position + count; position++) {
        const Stmt stmt = site.block[position];
        const auto* rows = stmt.as<Loop>();
        need(rows != nullptr && rows->begin == first.begin && rows->end == first.end && rows->step == 1,
             "the loops are not over the same rows");
        const Effects own = with_updates_as_writes(effects_of(stmt));
        for (const Stage& earlier : stages) {
            need_no(why_not_commute(effects_of(earlier.rows), own, site.around,
                                    {{name_of(earlier.rows), rows->index, Relation::Greater}}));
        }
        stages.push_back(read_stage(stmt, site.around));
    }
    return stages;
}

void emit_stage(Builder& b, const Stage& stage, Expr step, Expr part, Expr height, Expr parts) {
    Loop rows = *stage.rows.as<Loop>();
    const Expr top = rows.begin + ((step - stage.delay - (stage.is_staggered ? part : 0)) * height);
    const Span block{b.let(max(top, rows.begin), "top"), b.let(min(top + height, rows.end), "bottom")};
    rows.begin = block.begin;
    rows.end = block.end;
    if (!stage.columns) {
        b.branch(eq(part, 0), [&] { b.append({stage.rows.with(rows)}); });
        return;
    }
    Loop columns = *stage.columns->as<Loop>();
    const Expr grains = (max(columns.end - columns.begin, 0) + (column_grain - 1)) / column_grain;
    const auto edge = [&](Expr number) {
        return min(columns.begin + (max(grains * number / parts, 0) * column_grain), columns.end);
    };
    const Span own{b.let(max(edge(part), columns.begin), "left"), b.let(edge(part + 1), "right")};
    columns.begin = own.begin;
    columns.end = own.end;
    rows.body = {stage.columns->with(columns)};
    b.append({stage.rows.with(rows)});
}

}  // namespace

Effects with_updates_as_writes(Effects effects) {
    for (Memlet& memlet : effects.memlets) {
        if (memlet.access == Access::Update) memlet.access = Access::Write;
    }
    return effects;
}

Exprs stagger(Site& site, const Exprs& arguments) {
    const auto count = static_cast<size_t>(constant_between(arguments[0], 1, most_stages, "the count"));
    need_modest(arguments[1], site.around.facts, "the height");
    need_modest(arguments[2], site.around.facts, "the number of parts");
    std::vector<Stage> stages = read_stages(site, count);
    const Loop rows = site.loop();
    need(largest_value(rows.end - rows.begin, site.around.facts) <= max_extent,
         "the loop may be longer than any array");

    Builder b(site.names, site.stmt()->location);
    const Expr height = b.let(max(min(arguments[1], tallest_block), 1), "height");
    const Expr parts = b.let(max(min(arguments[2], max_threads), 1), "parts");
    Expr delay = 0;
    for (Stage& stage : stages) {
        stage.delay = delay;
        delay = delay + (stage.is_staggered ? parts : 1);
    }
    const Expr blocks = (max(rows.end - rows.begin, 0) + height - 1) / height;
    Exprs names;
    b.loop(0, blocks + delay - 1, [&](Expr step) {
        b.map(parts, [&](Expr part) {
            names = {step, part};
            // The oldest block goes first, before a new one pushes it out of the cache.
            for (size_t i = count; i-- > 0;) emit_stage(b, stages[i], step, part, height, parts);
        });
    });
    site.replace(b.finish(), count);
    return names;
}

}  // namespace thalweg::schedule
