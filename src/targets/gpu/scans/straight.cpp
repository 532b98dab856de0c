#include "targets/gpu/scans/straight.h"

#include <algorithm>
#include <ranges>

#include "ir/builder.h"

namespace thalweg::gpu {
namespace {

using Names = std::unordered_set<Name>;

bool is_register(Expr element) {
    return element->operands.empty();
}

std::optional<Stmt> slice_tasklet(const Stmt& stmt, Names& needed, const std::function<bool(Name)>& keeps) {
    const Tasklet& all = *stmt.as<Tasklet>();
    const auto is_wanted = [&](Expr target) {
        return (keeps && keeps(target->name)) || (is_register(target) && needed.contains(target->name));
    };
    if (std::ranges::none_of(all.targets, is_wanted)) return std::nullopt;
    if (all.combiner) {
        for_each_mention(stmt, [&](Name name) { needed.insert(name); });
        return stmt;
    }
    Tasklet part;
    for (size_t i = 0; i < all.targets.size(); i++) {
        if (!is_wanted(all.targets[i])) continue;
        part.targets.push_back(all.targets[i]);
        part.values.push_back(all.values[i]);
    }
    for (const Expr target : part.targets) {
        if (!target->mask) needed.erase(target->name);
    }
    const Stmt kept = part.targets.size() == all.targets.size() ? stmt : stmt.with(part);
    return map_reads(kept, [&](Expr read) {
        visit(read, [&](Expr piece) { needed.insert(piece->name); });
        return read;
    });
}

std::optional<Stmt> slice_branch(const Stmt& stmt, Names& needed, const std::function<bool(Name)>& keeps) {
    Branch branch = *stmt.as<Branch>();
    Names other = needed;
    branch.then = slice(branch.then, needed, keeps);
    branch.otherwise = slice(branch.otherwise, other, keeps);
    needed.merge(other);
    if (branch.then.empty() && branch.otherwise.empty()) return std::nullopt;
    for_each_mention(stmt, [&](Name name) { needed.insert(name); });
    return stmt.with(branch);
}

void add_condition(ExprMap& conditions, Expr condition, bool holds) {
    conditions[condition] = boolean(holds);
    if (condition.is(Op::Not)) add_condition(conditions, condition.operand(0), !holds);
    if (!condition.is(holds ? Op::And : Op::Or)) return;
    for (const Expr part : condition->operands) add_condition(conditions, part, holds);
}

void follow(const Block& block, Trace& trace, const ExprMap& conditions);

void follow_tasklet(const Stmt& stmt, Trace& trace, const ExprMap& conditions) {
    const Tasklet& tasklet = *stmt.as<Tasklet>();
    Exprs results =
        tasklet.combiner ? combine(*tasklet.combiner, tasklet.targets, tasklet.values) : tasklet.values;
    for (size_t i = 0; i < results.size(); i++) {
        const Expr target = tasklet.targets[i];
        results[i] = trace.value(results[i]);
        if (!is_register(target)) trace.stores.push_back({stmt, trace.value(target), conditions});
    }
    for (size_t i = 0; i < results.size(); i++) {
        if (is_register(tasklet.targets[i])) trace.values[tasklet.targets[i]] = results[i];
    }
}

void follow_branch(const Branch& branch, Trace& trace, const ExprMap& conditions) {
    const Expr condition = trace.value(branch.condition);
    const auto arm = [&](const Block& block, bool holds) {
        ExprMap inner = conditions;
        add_condition(inner, condition, holds);
        ExprMap before = trace.values;
        follow(block, trace, inner);
        return std::exchange(trace.values, std::move(before));
    };
    const ExprMap then = arm(branch.then, true);
    const ExprMap otherwise = arm(branch.otherwise, false);
    const auto in = [](const ExprMap& values, Expr place) {
        return values.contains(place) ? values.at(place) : place;
    };
    for (const ExprMap* values : {&then, &otherwise}) {
        for (const Expr place : std::views::keys(*values)) {
            const Expr left = in(then, place);
            const Expr right = in(otherwise, place);
            trace.values[place] = left == right ? left : select(condition, left, right);
        }
    }
}

void follow(const Block& block, Trace& trace, const ExprMap& conditions) {
    for (const Stmt& stmt : block) {
        map_reads(stmt, [&](Expr read) {
            std::ranges::copy(loads_of(trace.value(read)), std::back_inserter(trace.loads));
            return read;
        });
        if (const auto* let = stmt.as<Let>()) {
            const Expr value = trace.value(let->value);
            trace.values[let->variable] = value;
        } else if (stmt.as<Tasklet>() != nullptr) {
            follow_tasklet(stmt, trace, conditions);
        } else if (const auto* branch = stmt.as<Branch>()) {
            follow_branch(*branch, trace, conditions);
        }
    }
}

}  // namespace

Block slice(const Block& block, Names& needed, const std::function<bool(Name)>& keeps) {
    Block kept;
    for (const Stmt& stmt : std::views::reverse(block)) {
        std::optional<Stmt> part;
        if (const auto* let = stmt.as<Let>()) {
            if (needed.erase(let->variable->name) == 0) continue;
            visit(let->value, [&](Expr piece) { needed.insert(piece->name); });
            part = stmt;
        } else if (const auto* declare = stmt.as<Declare>()) {
            const Name name = declare->container.name;
            if (needed.erase(name) > 0 || effects_of(kept).free.contains(name)) part = stmt;
        } else {
            part = stmt.as<Tasklet>() != nullptr ? slice_tasklet(stmt, needed, keeps)
                                                 : slice_branch(stmt, needed, keeps);
        }
        if (part) kept.insert(kept.begin(), *part);
    }
    return kept;
}

Block without_dead_code(const Block& block) {
    const Names own = effects_of(block).bound;
    Names needed;
    return slice(block, needed, [&](Name name) { return !own.contains(name); });
}

Block forward_stores(const Block& block, const Surroundings& around, NameSource& names) {
    Builder b(names);
    ExprMap stored;
    const auto forward = [&](Expr part) {
        const auto found = part.is(ExprKind::Load) ? stored.find(canonical_load(part)) : stored.end();
        return found != stored.end() ? found->second : part;
    };
    for (const Stmt& original : block) {
        const Effects effects = effects_of(original);
        const auto forget = [&] {
            std::erase_if(stored,
                          [&](const auto& entry) { return around.disturbs(effects, entry.first->name); });
        };
        if (original.as<Branch>() != nullptr) forget();
        const Stmt stmt = rewrite({original}, [&](const Stmt& inner) {
            return Block{map_reads(inner, [&](Expr read) { return transform(read, forward); })};
        })[0];
        forget();
        const auto* store = stmt.as<Tasklet>();
        const auto is_fixed = [](Expr target) {
            const auto loads = [](Expr subscript) { return subscript->loads; };
            return !is_register(target) && !target->mask && std::ranges::none_of(target->operands, loads);
        };
        if (store == nullptr || store->combiner || store->targets.size() != 1 ||
            !is_fixed(store->targets[0])) {
            b.append({stmt});
            continue;
        }
        b.location = stmt->location;
        const Expr value = stored[canonical_load(store->targets[0])] = b.let(store->values[0]);
        b.append({stmt.with(Tasklet{store->targets, {value}})});
    }
    return b.finish();
}

Trace Trace::of(const Block& block) {
    Trace trace;
    follow(block, trace, {});
    return trace;
}

}  // namespace thalweg::gpu
