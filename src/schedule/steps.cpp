// run_in_steps(i, j, ...) runs each statement in the step that the innermost of these loops around it gives.
// A solve or a factorisation by rows so becomes one by columns, and each element keeps its order of
// operations:
//
//     for i {                                          for t {
//         for k in 0..i { x[i] -= a[i, k] * x[k] }  =>     x[t] /= a[t, t]
//         x[i] /= a[i, i]                                  for i in t + 1..n { x[i] -= a[i, t] * x[t] }
//     }                                                }
//
// Within a step, the statements with fewer of the loops around them go first. It returns the loop over the
// steps, and then the loops that have moved inside it.
#include <algorithm>

#include "analysis/nests.h"
#include "schedule/order.h"

namespace thalweg::schedule {
namespace {

constexpr size_t most_parts = 12;

// Neighbouring statements that hold none of the named loops, with the loops around them.
struct Part {
    Nest nest;
    size_t counter = 0;  // the depth of the loop that gives the step
    size_t rank = 0;     // how many named loops are around it

    Expr step() const { return nest.loop(counter).index; }
};

// Lets of indices and sizes are put in where they are used, so that they do not tie statements together.
Block without_index_lets(Block block) {
    for (size_t i = block.size(); i-- > 0;) {
        const auto* let = block[i].as<Let>();
        if (let == nullptr || let->value->loads) continue;
        const ExprMap value{{let->variable, let->value}};
        block.erase(block.begin() + static_cast<ptrdiff_t>(i));
        block = substitute(block, value);
    }
    return block;
}

void find_parts(const Stmt& stmt, const Exprs& named, Part around, std::vector<Part>& parts) {
    const auto is_named = [&](const Stmt& inner) { return std::ranges::count(named, name_of(inner)) > 0; };
    const auto holds_named = [&](const Stmt& inner) { return has_statement({inner}, is_named); };
    const auto* loop = stmt.as<Loop>();
    need(loop != nullptr, "only loops may stand around the named ones");
    need_reorderable(stmt);
    if (is_named(stmt)) {
        need(!loop->is_map() && loop->step == 1, "a named loop is a map, or its step is not 1");
        around.counter = around.nest.loops.size();
        around.rank++;
    }
    around.nest.loops.push_back(stmt);
    const Block body = without_index_lets(loop->body);
    for (auto first = body.begin(); first != body.end();) {
        const auto last = std::find_if(first, body.end(), holds_named);
        if (first != last) {
            parts.push_back(around);
            parts.back().nest.body.assign(first, last);
            const Effects later = effects_of(Block(last, body.end()));
            for (const Name name : effects_of(parts.back().nest.body).bound)
                need(!later.free.contains(name), "statements on both sides of a loop share a variable");
        }
        if (last == body.end()) break;
        find_parts(*last, named, around, parts);
        first = last + 1;
    }
}

// No instance of `early` may conflict with one of `late` that followed it and would now come before it.
void need_order_kept(const Part& early, const Part& late, bool is_first_in_text, bool is_last_in_step,
                     Surroundings& around) {
    const Effects first = effects_of(early.nest.build());
    const Effects second = effects_of(late.nest.build());
    std::vector<Order> orders{{early.step() + (is_last_in_step ? 1 : 0), late.step(), Relation::Greater}};
    for (size_t depth = 0; depth < std::min(early.nest.loops.size(), late.nest.loops.size()); depth++) {
        const Expr index = early.nest.loop(depth).index;
        if (index != late.nest.loop(depth).index) break;
        orders.push_back({index, index, Relation::Less});
        need_no(why_not_commute(first, second, around, orders));
        orders.back().relation = Relation::Equal;
    }
    if (is_first_in_text) need_no(why_not_commute(first, second, around, orders));
}

// The part's nest with the loop that gives the step outermost.
Nest counter_first(const Part& part, Facts& facts) {
    Nest nest = part.nest;
    for (size_t depth = part.counter; depth > 0; depth--) {
        const Facts::Scope scope(facts);
        for (size_t i = 0; i + 1 < depth; i++)
            facts.enter_loop(nest.loop(i).index, nest.loop(i).begin, nest.loop(i).end);
        Loop outer = nest.loop(depth - 1);
        Loop inner = nest.loop(depth);
        exchange_bounds(outer, inner, facts);
        const Stmt moved = nest.loops[depth - 1].with(outer);
        nest.loops[depth - 1] = nest.loops[depth].with(inner);
        nest.loops[depth] = moved;
    }
    need_regular(nest.loop(0), facts);
    return nest;
}

}  // namespace

Exprs run_in_steps(Site& site, const Exprs& arguments) {
    Exprs named = arguments;
    named.push_back(site.loop().index);
    for (const Expr name : arguments) {
        const auto is_it = [&](const Stmt& stmt) { return stmt.as<Loop>() && name_of(stmt) == name; };
        need(has_statement(site.loop().body, is_it), "the other loops must be inside the first");
    }
    std::vector<Part> parts;
    find_parts(site.stmt(), named, {}, parts);
    need(!parts.empty() && parts.size() <= most_parts, "it has no statement, or too many between its loops");
    for (size_t a = 0; a < parts.size(); a++) {
        for (size_t b = 0; b < parts.size(); b++) {
            const bool is_last = std::pair(parts[a].rank, a) > std::pair(parts[b].rank, b);
            need_order_kept(parts[a], parts[b], a < b, is_last, site.around);
        }
    }
    std::ranges::stable_sort(parts, {}, &Part::rank);

    Facts& facts = site.around.facts;
    Loop steps{variable(site.names.fresh("step"))};
    Exprs made{steps.index};
    Builder b(site.names, site.stmt()->location);
    for (const Part& part : parts) {
        Nest nest = counter_first(part, facts);
        const Loop own = nest.loop(0);
        steps.begin = steps.begin ? facts.simplify(min(steps.begin, own.begin)) : own.begin;
        steps.end = steps.end ? facts.simplify(max(steps.end, own.end)) : own.end;
        nest.loops.erase(nest.loops.begin());
        const Block body = site.copy(substitute(nest.build(), {{own.index, steps.index}}));
        for (size_t depth = 0; depth < part.counter; depth++)
            made.push_back(Nest::of(body[0]).loop(depth).index);
        b.branch(le(own.begin, steps.index) & lt(steps.index, own.end), [&] { b.append(body); });
    }
    steps.body = b.finish();
    site.replace({site.stmt().with(steps)});
    return made;
}

}  // namespace thalweg::schedule
