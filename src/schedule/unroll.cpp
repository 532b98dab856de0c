// Primitives that copy a loop's body once for each of a few iterations. Jamming also joins the copies'
// inner loops, so that they share what they read:
//
//     map i in 0..2 { map j { y[j] += x[i] * a[i, j] } }
//         =>  map j { y[j] += x[0] * a[0, j] + x[1] * a[1, j] }
#include <algorithm>

#include "analysis/nests.h"
#include "schedule/primitives.h"

namespace thalweg::schedule {
namespace {

constexpr int64_t most_copies = 64;
constexpr size_t most_statements = 4096;

// The first copy keeps the body's names.
std::vector<Block> copies_of(Site& site) {
    const Loop loop = site.loop();
    need_regular(loop, site.around.facts);
    const int64_t count = constant_between(site.around.facts.simplify(loop.end - loop.begin), 1, most_copies,
                                           "the number of iterations");
    need(count * count_statements(loop.body) <= most_statements, "the code would grow too large");
    std::vector<Block> copies;
    for (int64_t i = 0; i < count; i++)
        copies.push_back(
            substitute(i == 0 ? loop.body : site.copy(loop.body), {{loop.index, loop.begin + i}}));
    return copies;
}

// One update in place of those of all the copies, if they have the same targets.
std::optional<Stmt> joined_update(const Block& copies) {
    const auto* first = copies[0].as<Tasklet>();
    if (first == nullptr || !first->combiner || !first->combiner->commutes || !first->combiner->regroups)
        return std::nullopt;
    const auto is_target = [&](Expr part) {
        return part.is(ExprKind::Load) &&
               std::ranges::any_of(first->targets, [&](Expr target) { return target->name == part->name; });
    };
    std::vector<Exprs> values;
    for (const Stmt& copy : copies) {
        if (copy.as<Tasklet>()->targets != first->targets) return std::nullopt;
        values.push_back(copy.as<Tasklet>()->values);
        if (std::ranges::any_of(values.back(), [&](Expr value) { return contains(value, is_target); }))
            return std::nullopt;
    }
    for (size_t gap = 1; gap < values.size(); gap *= 2) {
        for (size_t i = 0; i + gap < values.size(); i += 2 * gap)
            values[i] = combine(*first->combiner, values[i], values[i + gap]);
    }
    return copies[0].with(Tasklet{first->targets, values[0], first->combiner});
}

bool have_one_range(const Block& copies) {
    const auto* first = copies[0].as<Loop>();
    return first != nullptr && !leaves(first->body, copies[0]->label) &&
           std::ranges::all_of(copies, [&](const Stmt& copy) {
               return copy.as<Loop>()->begin == first->begin && copy.as<Loop>()->end == first->end;
           });
}

// Copies of one block, statement by statement, with their loops joined. `independent` says whether the copies
// are iterations of a map.
Block interleave(const std::vector<Block>& copies, bool independent) {
    Block result;
    for (size_t position = 0; position < copies[0].size(); position++) {
        Block same;
        for (const Block& copy : copies) same.push_back(copy[position]);
        if (have_one_range(same)) {
            Loop joined = *same[0].as<Loop>();
            std::vector<Block> bodies;
            for (const Stmt& stmt : same)
                bodies.push_back(substitute(stmt.as<Loop>()->body, {{stmt.as<Loop>()->index, joined.index}}));
            joined.body = interleave(bodies, independent);
            if (!independent) joined.level = Level::Serial;
            result.push_back(same[0].with(joined));
        } else if (const auto update = independent ? joined_update(same) : std::nullopt) {
            result.push_back(*update);
        } else {
            result.insert(result.end(), same.begin(), same.end());
        }
    }
    return result;
}

}  // namespace

Exprs unroll(Site& site, const Exprs& /*arguments*/) {
    Block body;
    for (const Block& copy : copies_of(site)) body.insert(body.end(), copy.begin(), copy.end());
    // The end of a Sequence also ends the life of what the copies declare.
    const bool needs_scope = leaves(body, site.stmt()->label) || has<Declare>(body);
    site.replace(needs_scope ? Block{site.stmt().with(Sequence{body})} : body);
    return {};
}

Exprs jam(Site& site, const Exprs& /*arguments*/) {
    const Loop loop = site.loop();
    need_reorderable(site.stmt());
    if (!loop.is_map()) need_no(why_not_sink(site.stmt(), site.around));
    site.replace(interleave(copies_of(site), loop.is_map()));
    if (loop.is_map()) return {};
    walk(loop.body, [&](const Stmt& stmt) {
        if (stmt.as<Loop>() == nullptr || !stmt.as<Loop>()->is_map()) return;
        site.at(name_of(stmt), [&](Site& inner) {
            if (!inner.loop().is_map()) inner.replace({map_if_possible(inner.stmt(), inner.around)});
            if (!inner.loop().is_map()) need_short_sums(stmt, inner.around.facts);
        });
    });
    return {};
}

Exprs unroll_and_jam(Site& site, const Exprs& arguments) {
    const Expr index = site.loop().index;
    Exprs loops = split_exactly(site, arguments);
    apply(site, "jam", {index});
    return loops;
}

}  // namespace thalweg::schedule
