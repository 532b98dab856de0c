#include "schedule/draft.h"

#include <algorithm>

#include "analysis/nests.h"
#include "ir/error.h"
#include "reference/verifier.h"
#include "schedule/primitives.h"

namespace thalweg::schedule {
namespace {

void offer(Site site, const Strategy& strategy, Record& record) {
    const Block original = site.block;
    const Facts::Scope scope(site.around.facts);
    for (; site.position < site.block.size(); site.around.facts.learn(site.block[site.position++])) {
        const Stmt stmt = site.stmt();
        const Expr name = name_of(stmt);
        if (record.settled.contains(name) || (!name && !has_loop({stmt}))) continue;
        if (std::ranges::find(original, stmt) == original.end()) continue;
        if (name) {
            Draft draft(site, record);
            strategy(draft);
        }
        if (site.stmt() != stmt || record.settled.contains(name)) continue;
        std::vector<Stmt> path = site.enclosing;
        path.push_back(stmt);
        site.block[site.position] = site.around.descend(stmt, [&](Block inner) {
            offer({inner, 0, site.around, site.names, path}, strategy, record);
            return inner;
        });
    }
}

// The names of a replay must come out as they did when the schedule was written, so both start here.
NameSource prepare(Function& function) {
    NameSource names(function);
    function.body = label_library_nodes(function.body, names);
    return names;
}

void replay_step(const Step& step, const Site& site, ExprMap& meanings) {
    Exprs arguments = step.arguments;
    for (Expr& argument : arguments) argument = substitute(argument, meanings);
    const Exprs made = apply(site, step.primitive.text(), arguments);
    need(step.results.size() <= made.size(), "it has " + std::to_string(made.size()) + " results");
    for (size_t i = 0; i < step.results.size(); i++) meanings[step.results[i]] = made[i];
}

}  // namespace

Stmt Draft::find(Expr name) const {
    std::optional<Stmt> found;
    inspect(name, [&](const Site& site) { found = site.stmt(); });
    return found.value_or(stmt());
}

void Draft::inspect(Expr name, const std::function<void(const Site&)>& look) const {
    site_.at(name, look);
}

Exprs Draft::apply(std::string_view primitive, const Exprs& arguments) {
    Exprs results = schedule::apply(site_, primitive, arguments);
    record_.steps.push_back({Name(primitive), arguments, results});
    return results;
}

void Draft::only_if(Expr loop, Expr condition) {
    if (!is_true(condition)) settle(apply("specialise", {loop, condition})[0]);
}

bool Draft::attempt(const std::string& outcome, const std::function<void()>& steps) {
    const Block block = site_.block;
    const NameSource names = site_.names;
    const size_t taken = record_.steps.size();
    const size_t remarks = record_.context.remarks.size();
    const Location location = stmt()->location;
    const auto settled = record_.settled;
    try {
        steps();
    } catch (const Refusal& refusal) {
        site_.block = block;
        site_.names = names;
        record_.steps.resize(taken);
        record_.context.remarks.resize(remarks);
        record_.settled = settled;
        if (!outcome.empty()) record_.context.remark(location, "not " + outcome + ": " + refusal.reason);
        return false;
    }
    if (!outcome.empty()) record_.context.remark(location, outcome);
    return true;
}

void Draft::settle(Expr loop) {
    record_.settled.insert(loop);
}

Program apply_strategies(Program program, const std::vector<Strategy>& strategies, PassContext& context) {
    Schedule schedule;
    for (Function& function : program.functions) {
        NameSource names = prepare(function);
        Surroundings around(function);
        Record record{context};
        try {
            for (const Strategy& strategy : strategies)
                offer({function.body, 0, around, names}, strategy, record);
        } catch (const Refusal& refusal) {
            throw InternalError("a step outside an attempt was refused: " + refusal.reason);
        }
        schedule.push_back({function.name, std::move(record.steps)});
    }
    context.schedule = to_text(schedule);
    return program;
}

Program replay(Program program, const Schedule& schedule) {
    for (const auto& [name, steps] : schedule) {
        const auto function = std::ranges::find(program.functions, name, &Function::name);
        if (function == program.functions.end()) {
            throw UserError(
                "the schedule is for a function " + name.text() + ", which the program does not have",
                steps.empty() ? Location() : steps[0].location);
        }
        NameSource names = prepare(*function);
        Surroundings around(*function);
        ExprMap meanings;
        for (const Step& step : steps) {
            try {
                replay_step(step, {function->body, 0, around, names}, meanings);
                // Arguments may use variables that are not in scope where they end up.
                verify(program);
            } catch (const Refusal& refusal) {
                throw UserError(to_text(step) + " is refused: " + refusal.reason, step.location);
            } catch (const UserError& error) {
                throw UserError(to_text(step) + " is refused: " + error.what(), step.location);
            }
        }
    }
    return program;
}

}  // namespace thalweg::schedule
