#include "passes/control_flow.h"

#include <algorithm>

#include "analysis/effects.h"
#include "analysis/nests.h"
#include "ir/builder.h"

namespace thalweg {
namespace {

// Each Exit that becomes an else-arm nests the rest one level deeper.
constexpr int max_added_depth = 16;
// Both sides of a Select are evaluated, which must cost less than a mispredicted branch.
constexpr int max_speculated_cost = 10;
constexpr size_t max_speculated_statements = 8;

Block structure(const Block& body, Name label, int depth) {
    const auto first = std::ranges::find_if(body, [&](const Stmt& stmt) { return leaves({stmt}, label); });
    if (first == body.end() || depth == max_added_depth) return body;
    Block result(body.begin(), first);
    if (first->as<Exit>()) return result;

    const Block rest(first + 1, body.end());
    if (first->as<Sequence>() && rest.empty()) {
        const Block inner = structure(first->as<Sequence>()->body, label, depth + 1);
        result.push_back(first->with(Sequence{inner}));
        return result;
    }
    if (!first->as<Branch>()) return body;
    Branch branch = *first->as<Branch>();
    if (!rest.empty()) {
        // A Release must stay in the block of its declaration.
        if (std::ranges::any_of(rest, [](const Stmt& stmt) { return stmt.as<Release>(); })) return body;
        const bool then_diverges = diverges(branch.then);
        if (!then_diverges && !diverges(branch.otherwise)) return body;
        if (!then_diverges && !branch.disjoint.empty()) return body;
        Block& onward = then_diverges ? branch.otherwise : branch.then;
        onward.insert(onward.end(), rest.begin(), rest.end());
    }
    branch.then = structure(branch.then, label, depth + 1);
    branch.otherwise = structure(branch.otherwise, label, depth + 1);
    result.push_back(first->with(std::move(branch)));
    return result;
}

// The values that an arm leaves in its targets, in terms of the state before it.
struct Assignments {
    Exprs targets;
    ExprMap values;  // of those, and of the arm's Lets
};

std::optional<Assignments> assignments_of(const Block& arm, const Aliases& aliases) {
    if (arm.size() > max_speculated_statements) return std::nullopt;
    Assignments found;
    for (const Stmt& stmt : arm) {
        if (const auto* let = stmt.as<Let>()) {
            found.values.emplace(let->variable, substitute(let->value, found.values));
            continue;
        }
        const auto* tasklet = stmt.as<Tasklet>();
        if (tasklet == nullptr || tasklet->combiner || tasklet->targets.size() != 1) return std::nullopt;
        Expr target = tasklet->targets[0];
        if (target->mask || target.type().lanes > 1) return std::nullopt;
        // Nothing may follow a store to memory, as it could read that under another name.
        if (aliases.container(target->name).space != Space::Register && &stmt != &arm.back())
            return std::nullopt;
        target = map_operands(target, [&](Expr subscript) { return substitute(subscript, found.values); });
        if (!found.values.contains(target)) found.targets.push_back(target);
        found.values[target] = substitute(tasklet->values[0], found.values);
    }
    return found;
}

}  // namespace

bool diverges(const Block& block) {
    if (block.empty()) return false;
    if (const auto* check = block.back().as<Check>()) return is_false(check->condition);
    if (const auto* branch = block.back().as<Branch>())
        return diverges(branch->then) && diverges(branch->otherwise);
    return block.back().as<Exit>() != nullptr;
}

Block structure_exits(const Block& body, Name label) {
    return structure(body, label, 0);
}

std::optional<Block> branch_as_selects(const Stmt& stmt, const Aliases& aliases, NameSource& names) {
    const Branch& branch = *stmt.as<Branch>();
    if (!branch.disjoint.empty()) return std::nullopt;
    const auto then = assignments_of(branch.then, aliases);
    const auto otherwise = then ? assignments_of(branch.otherwise, aliases) : std::nullopt;
    if (!otherwise) return std::nullopt;

    Exprs targets = then->targets;
    std::ranges::copy_if(otherwise->targets, std::back_inserter(targets),
                         [&](Expr target) { return !then->values.contains(target); });
    const auto is_register = [&](Expr element) {
        return aliases.container(element->name).space == Space::Register;
    };
    const auto may_speculate = [&](Expr element) {
        return is_register(element) || contains(branch.condition, element);
    };
    Exprs values;
    int cost = 0;
    for (const Expr target : targets) {
        const bool in_both = then->values.contains(target) && otherwise->values.contains(target);
        if (!is_register(target) && (!in_both || target != targets.back())) return std::nullopt;
        if (std::ranges::any_of(target->operands, [](Expr subscript) { return subscript->loads; }))
            return std::nullopt;
        Exprs sides;
        for (const Assignments* arm : {&*then, &*otherwise}) {
            sides.push_back(arm->values.contains(target) ? arm->values.at(target) : target);
            if (!std::ranges::all_of(loads_of(sides.back()), may_speculate)) return std::nullopt;
            cost += cost_of(sides.back());
        }
        values.push_back(select(branch.condition, sides[0], sides[1]));
    }
    if (cost > max_speculated_cost) return std::nullopt;

    Builder b(names, stmt->location);
    const Expr condition = b.let(branch.condition);
    for (Expr& value : values) value = b.let(substitute(value, {{branch.condition, condition}}));
    for (size_t i = 0; i < targets.size(); i++) b.store(targets[i], values[i]);
    return b.finish();
}

}  // namespace thalweg
