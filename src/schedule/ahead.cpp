// Runs the independent work of a batch of iterations as a map, ahead of the part that must keep its order:
//
//     for i { total = total + log(x[i]) }    =>    for io { map i in batch io { terms[i] = log(x[i]) }
//                                                           for i in batch io { total = total + terms[i] } }
//
// Nothing is regrouped. What passes from the first loop to the second may be numbers or whole arrays.
#include "schedule/ahead.h"

#include <algorithm>
#include <ranges>

#include "analysis/linear.h"
#include "analysis/nests.h"
#include "schedule/primitives.h"

namespace thalweg::schedule {
namespace {

constexpr size_t most_memlets = 128;
constexpr size_t most_statements = 128;
constexpr int most_candidates = 64;
constexpr int64_t longest_stack_batch = 4096;

// The containers through which one iteration may affect another.
std::vector<Name> carried_containers(const Effects& effects, Expr index, Surroundings& around) {
    std::vector<Name> carried;
    const auto is_known = [&](const Memlet& memlet) {
        return std::ranges::count(carried, memlet.container) > 0;
    };
    for (const Memlet& write : effects.memlets | std::views::filter(&Memlet::writes)) {
        for (const Memlet& other : effects.memlets) {
            if ((is_known(write) && is_known(other)) ||
                !around.aliases.may_overlap(write.container, other.container) ||
                conflict({write, effects.locals}, {other, effects.locals}, around, {{index, index}}) ==
                    Conflict::None)
                continue;
            carried.insert(carried.end(), {write.container, other.container});
        }
    }
    return carried;
}

// The effects of a statement of a block, with the name that it binds for those after it.
Effects effects_in_block(const Stmt& stmt) {
    Effects effects = effects_of(stmt);
    if (const Container* container = bound_container(stmt)) effects.bound.insert(container->name);
    if (const auto* let = stmt.as<Let>()) effects.bound.insert(let->variable->name);
    return effects;
}

bool must_follow(const Effects& later, const Effects& earlier, const Aliases& aliases) {
    const auto clashes = [&](const Memlet& mine) {
        return std::ranges::any_of(earlier.memlets, [&](const Memlet& theirs) {
            return (mine.writes() || theirs.writes()) &&
                   aliases.may_overlap(mine.container, theirs.container);
        });
    };
    return std::ranges::any_of(later.free, [&](Name name) { return earlier.bound.contains(name); }) ||
           std::ranges::any_of(later.memlets, clashes);
}

class Sorter {
public:
    Sorter(std::vector<Name> carried, int cost, Aliases& aliases, NameSource& names)
        : carried_(std::move(carried)), cost_(cost), aliases_(aliases), names_(names) {}

    void add(Stmt stmt, bool may_lead) {
        if (may_lead && is_free(stmt)) {
            items_.emplace_back(stmt, true);
            return;
        }
        if (may_lead && add_in_parts(stmt)) return;
        if (may_lead && (stmt.as<Tasklet>() || stmt.as<Let>() || stmt.as<Branch>())) {
            ExprMap done;
            stmt = map_reads(stmt, [&](Expr expr) { return extract(expr, stmt, done); });
        }
        items_.emplace_back(stmt, false);
        waiting_.append(effects_in_block(stmt));
    }

    // What is cheap, and of no use to the rest of the head, goes back to the tail.
    Halves finish() const {
        Halves halves;
        Effects head;
        for (const auto& [stmt, leads] : std::views::reverse(items_)) {
            const Effects own = effects_in_block(stmt);
            const bool stays = leads && (own.may_fail || is_costly(stmt) || must_follow(head, own, aliases_));
            Block& half = stays ? halves.head : halves.tail;
            half.insert(half.begin(), stmt);
            if (!stays) continue;
            head.memlets.insert(head.memlets.end(), own.memlets.begin(), own.memlets.end());
            head.free.insert(own.free.begin(), own.free.end());
        }
        return halves;
    }

private:
    // if c { loops; rest }  =>  if c { loops }; if c { rest }, which frees the loops after a `continue`.
    bool add_in_parts(const Stmt& stmt) {
        const auto* branch = stmt.as<Branch>();
        if (branch == nullptr || !branch->disjoint.empty() ||
            has_loop(branch->then) == has_loop(branch->otherwise))
            return false;
        const bool is_then = has_loop(branch->then);
        const Block& arm = is_then ? branch->then : branch->otherwise;
        Builder b(names_, stmt->location);
        const Expr taken = b.let(is_then ? branch->condition : ~branch->condition, "taken");
        const auto guarded = [&](const Block& part) { return stmt.with(Branch{taken, part, {}, {}}); };
        if (arm.size() > most_statements || has<Release>(arm) ||
            !is_free(stmt.with(Branch{branch->condition, {}, {}, {}})))
            return false;
        auto end = arm.begin();
        while (end != arm.end() && is_free(guarded(Block(arm.begin(), end + 1)))) ++end;
        if (!has_loop(Block(arm.begin(), end))) return false;

        const Block rest(end, arm.end());
        const std::unordered_set<Name> needed = effects_of(rest).free;
        Builder first(names_, stmt->location);
        Builder second(names_, stmt->location);
        ExprMap copies;
        for (const Stmt& part : Block(arm.begin(), end)) {
            const Container* container = bound_container(part);
            const auto* let = part.as<Let>();
            if (container != nullptr && needed.contains(container->name)) {
                if (container->space != Space::Register) return false;
                b.append({part});
                b.store((*container)(), integer(container->type, 0));
                continue;
            }
            first.append({part});
            if (let == nullptr || !needed.contains(let->variable->name)) continue;
            const Expr kept = b.declare_register(let->variable.type(), "kept");
            aliases_.learn({Stmt({Declare{{kept->name, kept.type(), {}, {}, Space::Register}}})},
                           [](Name) { return true; });
            b.store(kept, integer(kept.type(), 0));
            first.store(kept, let->variable);
            copies[let->variable] = second.let(kept);
        }
        second.append(substitute(rest, copies));
        b.append({guarded(first.finish())});
        for (const Stmt& part : b.finish()) items_.emplace_back(part, true);
        add(stmt.with(Branch{taken, second.finish(), is_then ? branch->otherwise : branch->then, {}}), false);
        return true;
    }

    bool is_costly(const Stmt& stmt) const {
        int cost = 0;
        walk({stmt},
             [&](const Stmt& part) { for_each_expr(part, [&](Expr expr) { cost += cost_of(expr); }); });
        return cost >= cost_ || has_loop({stmt});
    }

    bool is_free(const Stmt& stmt) const {
        const Effects effects = effects_of(stmt);
        const auto is_carried = [&](const Memlet& memlet) {
            return std::ranges::any_of(
                carried_, [&](Name name) { return aliases_.may_overlap(memlet.container, name); });
        };
        return std::ranges::none_of(effects.memlets, is_carried) && !must_follow(effects, waiting_, aliases_);
    }

    // Names the largest costly parts that are free.
    Expr extract(Expr expr, const Stmt& user, ExprMap& done) {
        if (const auto found = done.find(expr); found != done.end()) return found->second;
        if (cost_of(expr) < cost_ || expr->operands.empty() || expr.type().lanes > 1 ||
            ++candidates_ > most_candidates)
            return expr;
        const Expr part = variable(names_.fresh("ahead"), expr.type());
        const Stmt let({Let{part, expr}, user->location, names_.fresh("s")});
        if (!is_free(let))
            return done[expr] =
                       map_operands(expr, [&](Expr operand) { return extract(operand, user, done); });
        items_.emplace_back(let, true);
        return done[expr] = part;
    }

    std::vector<Name> carried_;
    int cost_;
    Aliases& aliases_;
    NameSource& names_;
    std::vector<std::pair<Stmt, bool>> items_;  // each with whether it may go in the head
    Effects waiting_;                           // of those that may not
    int candidates_ = 0;
};

// Arithmetic on indices, and views, cost less to repeat than to store.
bool is_repeated(const Stmt& stmt) {
    const auto* let = stmt.as<Let>();
    return stmt.as<View>() != nullptr ||
           (let != nullptr && !let->value->loads && let->value.type() == Scalar::I64);
}

Block passed_by(const Halves& halves, const Effects& loop, const Aliases& aliases) {
    Block passed;
    std::unordered_set<Name> needed = effects_of(halves.tail).free;
    const auto is_local = [&](Expr part) { return loop.locals.contains(part); };
    for (const Stmt& stmt : std::views::reverse(halves.head)) {
        const Container* container = bound_container(stmt);
        const auto* let = stmt.as<Let>();
        if (container == nullptr && let == nullptr) continue;
        if (!needed.contains(let != nullptr ? let->variable->name : container->name)) continue;
        passed.insert(passed.begin(), stmt);
        need((let != nullptr ? let->variable.type() : container->type).lanes == 1,
             "it works on vectors already");
        if (is_repeated(stmt)) for_each_mention(stmt, [&](Name name) { needed.insert(name); });
        if (container == nullptr || container->space == Space::Register) continue;
        need(container->space == Space::Heap && !aliases.is_through_slot(container->name),
             "an array that would wait is chosen while it runs");
        need(is_repeated(stmt) ||
                 std::ranges::none_of(container->shape, [&](Expr n) { return contains(n, is_local); }),
             "an array that would wait changes its size");
    }
    return passed;
}

// Gives each thing that is passed a place for every iteration, where the head leaves it and the tail finds
// it.
void connect(Builder& b, Halves& halves, const Loop& loop, Expr batch) {
    const Expr position = Linear::of(loop.index - loop.begin).expr();
    const bool is_short = as_integer(batch).value_or(longest_stack_batch + 1) <= longest_stack_batch;
    const Expr length = b.let(max(loop.end - loop.begin, 0), "count");
    Builder before(b.names, b.location);
    Builder after(b.names, b.location);
    for (const Stmt& stmt : halves.passed) {
        const Container* container = bound_container(stmt);
        if (is_repeated(stmt)) {
            before.append({stmt});
        } else if (container != nullptr && container->space == Space::Heap) {
            Container pool{b.names.fresh(container->name.text()), container->type, container->shape,
                           container->strides};
            pool.shape.insert(pool.shape.begin(), length);
            pool.strides.insert(pool.strides.begin(), product(container->shape));
            b.emit(Declare{pool});
            const Stmt view = stmt.with(View{*container, pool.name, position * pool.strides[0]});
            *std::ranges::find(halves.head, stmt) = view;
            before.append({view});
        } else {
            const Expr value = container != nullptr ? (*container)() : stmt.as<Let>()->variable;
            const Container pool{b.names.fresh(value->name.text()),
                                 value.type(),
                                 {is_short ? batch : length},
                                 {1},
                                 is_short ? Space::Stack : Space::Heap};
            b.emit(Declare{pool});
            after.store(pool({position}), value);
            before.append({container != nullptr ? stmt : stmt.with(Let{value, pool({position})})});
            if (container != nullptr) before.store(value, pool({position}));
        }
    }
    std::ranges::copy(after.finish(), std::back_inserter(halves.head));
    before.append(halves.tail);
    halves.tail = before.finish();
}

}  // namespace

Halves halve(const Stmt& loop, int cost, size_t count, Surroundings& around, NameSource& names) {
    const Loop& own = *loop.as<Loop>();
    need(!own.is_map(), "its iterations are independent already");
    const Effects effects = effects_of(loop);
    need(effects.memlets.size() <= most_memlets && own.body.size() <= most_statements, "it is too long");
    need(effects.exits.empty() && !leaves(own.body, loop->label), "it may end early");
    need(!effects.communicates, "it uses a channel");
    need(!effects.may_fail || !around.writes_parameter(effects),
         "it writes an argument and may raise an error");
    Sorter sorter(carried_containers(effects, own.index, around), cost, around.aliases, names);
    for (size_t position = 0; position < own.body.size(); position++)
        sorter.add(own.body[position], position < count);
    Halves halves = sorter.finish();
    need(!halves.head.empty() && !halves.tail.empty(), "its work does not fall into two parts");
    need(!effects_of(halves.tail).may_fail, "the part that keeps its order may raise an error");
    halves.passed = passed_by(halves, effects, around.aliases);
    return halves;
}

// run_ahead(i, batch, cost[, count]) -> io, ahead, behind
Exprs run_ahead(Site& site, const Exprs& arguments) {
    const Expr index = site.loop().index;
    const Expr batch = arguments[0];
    const auto cost = static_cast<int>(constant_between(arguments[1], 1, 1 << 20, "the cost"));
    const size_t count =
        arguments.size() > 2 ? constant_between(arguments[2], 1, 1 << 20, "the count") : most_statements;
    need_modest(batch, site.around.facts, "the batch");
    need(site.around.facts.proves(le(batch, max_extent)), "the batch may be longer than any array");
    Halves halves = halve(site.stmt(), cost, count, site.around, site.names);
    Exprs made = apply(site, "split", {index, batch});
    site.at(index, [&](Site& inner) {
        const Loop loop = inner.loop();
        need_no(why_not_map(inner.stmt().with(Loop{index, loop.begin, loop.end, halves.head}), inner.around));
        Builder b(site.names, inner.stmt()->location);
        connect(b, halves, loop, batch);
        for (const Level level : {Level::Map, Level::Serial}) {
            const Loop half{index, loop.begin, loop.end, level == Level::Map ? halves.head : halves.tail,
                            level};
            const Block copy = inner.copy({inner.stmt().with(half)});
            made.push_back(name_of(copy[0]));
            b.append(copy);
        }
        inner.replace(b.finish());
    });
    return made;
}

}  // namespace thalweg::schedule
