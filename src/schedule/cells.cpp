// Primitives that take out of a nest whatever keeps its iterations in order for reasons other than the table
// that it fills: its tests for the edge, and the variables that watch it.
#include <algorithm>

#include "analysis/bounds.h"
#include "analysis/linear.h"
#include "analysis/nests.h"
#include "schedule/diagonals.h"
#include "schedule/primitives.h"

namespace thalweg::schedule {
namespace {

constexpr size_t most_recorded = 4;
constexpr int64_t most_delayed = 512;

bool mentions(Expr expr, const std::unordered_set<Name>& names) {
    return contains(expr, [&](Expr part) { return names.contains(part->name); });
}

bool mentions(const Stmt& stmt, const std::unordered_set<Name>& names) {
    bool found = false;
    for_each_mention(stmt, [&](Name name) { found = found || names.contains(name); });
    return found;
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

// map j { if p(j) { a[j] = f(j) } }  =>  map j { if p(j) { t[j] = f(j) } }; map j { if p(j) { a[j] = t[j] } }
Exprs store_later(Site& site, const Exprs& /*arguments*/) {
    Loop map = site.loop();
    need(map.is_map() && is_straight(map.body), "it is not a map without loops, arrays, errors or exits");
    need_regular(map, site.around.facts);
    const int64_t most = largest_value(map.end - map.begin, site.around.facts);
    need(0 < most && most <= most_delayed, "it is not known to be short; split it first");
    map.body = with_plain_subscripts(map.body);
    const Effects effects = effects_of(map.body);
    const auto write = std::ranges::find_if(effects.memlets, &Memlet::writes);
    const auto is_later = [&](const Memlet& use) { return use.writes() || use.ordinal > write->ordinal; };
    need(write != effects.memlets.end() && write->access == Access::Write && !write->element->mask &&
             write->stmt.as<Tasklet>()->targets.size() == 1 &&
             std::ranges::count_if(effects.memlets, is_later) == 1,
         "an iteration does not end with its only store");
    Expr happens = boolean(true);
    for (const Enclosure* arm = write->enclosure.get(); arm != nullptr; arm = arm->outer.get())
        happens = arm->condition & happens;
    const auto is_known = [&](Expr expr) { return is_invariant(expr, effects); };
    need(is_known(happens) && std::ranges::all_of(write->element->operands, is_known),
         "where it stores depends on data");
    Builder b(site.names, site.stmt()->location);
    const Container values{b.names.fresh("values"), write->element.type(), {most}, {1}, Space::Stack};
    const Expr value = canonical_load(values({map.index - map.begin}));
    b.emit(Declare{values});
    map.body = rewrite(map.body, [&](const Stmt& stmt) {
        return Block{stmt == write->stmt ? stmt.with(Tasklet{{value}, stmt.as<Tasklet>()->values}) : stmt};
    });
    b.append({site.stmt().with(map)});
    map.body = b.collect([&] { b.branch(happens, [&] { b.store(write->element, value); }); });
    const Block later = site.copy({site.stmt().with(map)});
    b.append(later);
    site.replace(b.finish());
    return {name_of(later[0])};
}

// for i { a[i, 0] = 1; for j in 1..m { s } }  =>  for i { for j in 0..m { if j == 0 { a[i, j] = 1 } else { s
// } } } Subscripts there follow `j` where those of `s` do, so that they name neighbours like any others.
Exprs absorb_first(Site& site, const Exprs& /*arguments*/) {
    Loop rows = site.loop();
    need(rows.body.size() > 1 && rows.body.back().as<Loop>() != nullptr, "it does not end with a loop");
    const Block body = with_plain_subscripts(rows.body);
    const Block before(body.begin(), body.end() - 1);
    Loop columns = *body.back().as<Loop>();
    const Effects earlier = effects_of(before);
    const Effects cells = effects_of(body.back());
    need(is_straight(before) && is_straight(columns.body) && !columns.is_map(),
         "the body has loops, arrays, errors or exits");
    need(std::ranges::none_of(cells.free, [&](Name name) { return earlier.bound.contains(name); }),
         "the loop uses what is defined before it");
    Facts& facts = site.around.facts;
    const Facts::Scope scope(facts);
    facts.enter_loop(rows.index, rows.begin, rows.end);
    need_regular(columns, facts);
    const Expr first = Linear::of(columns.begin - 1).expr();
    const auto following = [&](Expr part) {
        const auto model = std::ranges::find(cells.memlets, part->name, &Memlet::container);
        if (!part.is(ExprKind::Load) || model == cells.memlets.end()) return part;
        Exprs subscripts = part->operands;
        for (size_t axis = 0; axis < subscripts.size(); axis++) {
            const int64_t step = Linear::of(model->element.operand(axis)).coefficient(columns.index);
            subscripts[axis] = subscripts[axis] + ((columns.index - first) * step);
        }
        return canonical_load(load(part->name, part.type(), subscripts, part->mask));
    };
    const Block moved = rewrite(before, [&](const Stmt& stmt) {
        return Block{map_exprs(stmt, [&](Expr expr) { return transform(expr, following); })};
    });
    Builder b(site.names, body.back()->location);
    b.emit(Branch{eq(columns.index, first), moved, columns.body});
    rows.body = {body.back().with(
        Loop{columns.index, first, facts.simplify(max(columns.end, columns.begin)), b.finish()})};
    site.replace({site.stmt().with(rows)});
    return {};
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
