// Primitives that take out of a nest whatever keeps its iterations in order for reasons other than the table
// that it fills: its checks, its tests for the edge, and the variables that watch it.
#include <algorithm>

#include "analysis/bounds.h"
#include "analysis/nests.h"
#include "schedule/diagonals.h"
#include "schedule/primitives.h"

namespace thalweg::schedule {
namespace {

constexpr size_t most_recorded = 4;

bool mentions(Expr expr, const std::unordered_set<Name>& names) {
    return contains(expr, [&](Expr part) { return names.contains(part->name); });
}

bool mentions(const Stmt& stmt, const std::unordered_set<Name>& names) {
    bool found = false;
    for_each_mention(stmt, [&](Name name) { found = found || names.contains(name); });
    return found;
}

// The Checks of the block, with the loops, branches and Lets that need nothing `changing`.
Block checks_of(const Block& block, std::unordered_set<Name>& changing) {
    Block kept;
    for (const Stmt& stmt : block) {
        if (const Container* container = bound_container(stmt)) changing.insert(container->name);
        if (const auto* let = stmt.as<Let>()) {
            mentions(stmt, changing) ? void(changing.insert(let->variable->name)) : kept.push_back(stmt);
        } else if (has<Check>({stmt})) {
            need(!mentions(stmt, changing), "an error depends on what the loop computes");
            Stmt inside = map_blocks(stmt, [&](const Block& inner) { return checks_of(inner, changing); });
            if (const auto* loop = inside.as<Loop>())
                inside = inside.with(
                    Loop{loop->index, loop->begin, loop->end, loop->body, Level::Map, loop->step});
            kept.push_back(inside);
        }
    }
    return kept;
}

Block pruned(const Block& block, Surroundings& around) {
    return around.scan(block, [&](const Stmt& original) {
        if (bound_container(original) != nullptr) return Block{original};
        const Stmt stmt =
            around.descend(map_reads(original, [&](Expr expr) { return around.facts.simplify(expr); }),
                           [&](const Block& inner) { return pruned(inner, around); });
        const auto* branch = stmt.as<Branch>();
        if (branch == nullptr || !branch->disjoint.empty() || !branch->condition.is(ExprKind::Constant))
            return Block{stmt};
        return is_true(branch->condition) ? branch->then : branch->otherwise;
    });
}

}  // namespace

// for i { check p(i); s }  =>  map i { check p(i) }; for i { s }
Exprs check_first(Site& site, const Exprs& /*arguments*/) {
    const Stmt loop = site.stmt().with(site.loop());
    const Effects effects = effects_of(loop);
    need(has<Check>({loop}), "it has no checks");
    need(!has<Exit>({loop}) && !has<Call>({loop}) && !has<While>({loop}) && !effects.communicates,
         "it may end early, or never");
    need(!site.around.writes_parameter(effects), "it writes an argument before an error is raised");
    std::unordered_set<Name> changing;
    for (const Memlet& memlet : effects.memlets) {
        if (site.around.disturbs(effects, memlet.container)) changing.insert(memlet.container);
    }
    Block result = site.copy(checks_of({loop}, changing));
    result.push_back(rewrite(
        {loop}, [](const Stmt& stmt) { return stmt.as<Check>() != nullptr ? Block{} : Block{stmt}; })[0]);
    site.replace(result);
    return {name_of(result[0])};
}

// Removes the branches and selections in a loop that the bounds decide, as after a cut.
Exprs prune(Site& site, const Exprs& /*arguments*/) {
    site.replace(pruned({site.stmt().with(site.loop())}, site.around));
    return {};
}

// for i { for j { s; r = f(r, x) } }  =>  for i { for j { s; t[i, j] = x } }; for i { for j { r = f(r, t[i,
// j]) } }
Exprs watch_later(Site& site, const Exprs& /*arguments*/) {
    Loop rows = site.loop();
    const Stmt inside = only_loop_in(site.stmt(), site.around);
    Loop columns = *inside.as<Loop>();
    Facts& facts = site.around.facts;
    need(!rows.is_map() && !columns.is_map() && is_straight(columns.body),
         "the body has loops, arrays, errors or exits");
    need(!contains(columns.begin, rows.index) && !contains(columns.end, rows.index),
         "the rows differ in length");
    need_regular(rows, facts);
    need_regular(columns, facts);
    const Exprs shape{facts.simplify(max(rows.end - rows.begin, 0)),
                      facts.simplify(max(columns.end - columns.begin, 0))};
    for (const Expr extent : shape)
        need(largest_value(extent, facts) <= max_extent, "a loop may be longer than any array");
    const Effects effects = effects_of(columns.body);
    std::unordered_set<Name> watching;
    for (const Memlet& memlet : effects.memlets) {
        if (memlet.writes() && site.around.aliases.container(memlet.container).space == Space::Register)
            watching.insert(memlet.container);
    }
    Builder b(site.names, site.stmt()->location);
    Block cell;
    Block watch;
    ExprMap records;
    size_t recorded = 0;
    const std::function<Expr(Expr)> record = [&](Expr expr) {
        if (const auto found = records.find(expr); found != records.end()) return found->second;
        if (mentions(expr, watching)) {
            need(!expr.is(ExprKind::Load) || watching.contains(expr->name),
                 "a subscript depends on a variable that is carried");
            return records[expr] = map_operands(expr, record);
        }
        if (!expr->loads && !mentions(expr, effects.bound)) return expr;
        need(++recorded <= most_recorded, "its variables depend on too many values");
        records[expr] = b.declare(expr.scalar(), shape, {},
                                  "watched")({rows.index - rows.begin, columns.index - columns.begin});
        cell.push_back(inside.with(Tasklet{{records[expr]}, {expr}}));
        return records[expr];
    };
    for (const Stmt& stmt : with_plain_subscripts(columns.body)) {
        if (!has_statement({stmt}, [&](const Stmt& inner) { return mentions(inner, watching); })) {
            cell.push_back(stmt);
            if (stmt.as<Let>() == nullptr) records.clear();
            continue;
        }
        need(stmt.as<Branch>() == nullptr, "a variable changes under a condition");
        if (stmt.as<Let>() != nullptr) watching.insert(stmt.as<Let>()->variable->name);
        watch.push_back(map_reads(stmt, record));
        const auto* tasklet = stmt.as<Tasklet>();
        for (const Expr target : tasklet != nullptr ? tasklet->targets : Exprs())
            need(watching.contains(target->name), "the cells depend on a variable that is carried");
    }
    need(!watch.empty(), "it carries no variable");
    const auto nest = [&](const Block& body) {
        columns.body = body;
        rows.body = {inside.with(columns)};
        return Block{site.stmt().with(rows)};
    };
    // The variables wait in memory. A C compiler that had to spill them here would keep them spilt
    // throughout.
    Tasklet restore;
    for (const Memlet& memlet : effects.memlets) {
        if (!watching.contains(memlet.container)) continue;
        const Expr own = site.around.aliases.container(memlet.container)();
        if (std::ranges::count(restore.targets, own) > 0) continue;
        restore.targets.push_back(own);
        restore.values.push_back(b.declare(own.scalar(), {max(shape[1], 1)}, {}, "kept")({0}));
        b.store(restore.values.back(), own);
    }
    b.append(nest(cell));
    b.emit(restore);
    const Block later = site.copy(nest(watch));
    b.append(later);
    site.replace(b.finish());
    return {name_of(later[0])};
}

}  // namespace thalweg::schedule
