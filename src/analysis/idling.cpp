// Until a block first changes something, every load gives what it would have given before the block. So the
// block can be run on symbols, with one condition taken to be false, to see whether that change ever comes.
#include "analysis/idling.h"

#include <algorithm>

#include "analysis/effects.h"
#include "analysis/nests.h"
#include "ir/builder.h"

namespace thalweg {
namespace {

constexpr size_t most_statements = 64;
constexpr size_t most_candidates = 48;

class SymbolicRun {
public:
    SymbolicRun() = default;
    SymbolicRun(Expr condition, bool holds)
        : assumed_{{condition, boolean(holds)}, {~condition, boolean(!holds)}} {}

    Exprs tests;  // every bool that was evaluated

    // Whether the statement does nothing.
    bool idles(const Stmt& stmt) {
        return std::visit([&](const auto& content) { return step(content); }, stmt->content);
    }

    bool idles(const Block& block) {
        bool all = true;
        for (const Stmt& stmt : block) all = idles(stmt) && all;
        return all;
    }

    Expr value(Expr expr) {
        const Expr result = substitute(substitute(expr, known_), assumed_);
        visit(result, [&](Expr part) {
            if (part.type() == Scalar::Bool && !part.is(ExprKind::Constant) &&
                std::ranges::count(tests, part) == 0)
                tests.push_back(part);
        });
        return result;
    }

private:
    bool step(const Let& let) {
        const Expr result = value(let.value);
        known_[let.variable] = result;
        return true;
    }

    bool step(const Declare& declare) {
        if (declare.container.space != Space::Register) return false;
        known_[declare.container()] = declare.container();
        return true;
    }

    bool step(const Tasklet& tasklet) {
        Exprs values = tasklet.values;
        Exprs old = tasklet.targets;
        for (Expr& part : values) part = value(part);
        for (Expr& part : old) part = value(part);
        if (tasklet.combiner && values == tasklet.combiner->identity) return true;
        if (tasklet.combiner) values = combine(*tasklet.combiner, old, values);
        bool is_idle = true;
        for (size_t i = 0; i < values.size(); i++) {
            const auto own = known_.find(tasklet.targets[i]);
            if (own != known_.end()) {
                own->second = values[i];
            } else if (values[i] != old[i]) {
                is_idle = false;
            }
        }
        return is_idle;
    }

    bool step(const Branch& branch) {
        if (!branch.disjoint.empty()) return false;
        const Expr condition = value(branch.condition);
        if (is_true(condition) || is_false(condition))
            return idles(is_true(condition) ? branch.then : branch.otherwise);
        ExprMap taken = known_;
        const bool then_idles = idles(branch.then);
        known_.swap(taken);
        const bool otherwise_idles = idles(branch.otherwise);
        for (auto& [place, held] : known_) {
            const auto other = taken.find(place);
            if (other != taken.end() && other->second != held)
                held = select(broadcast(condition, held.type().lanes), other->second, held);
        }
        return then_idles && otherwise_idles;
    }

    bool step(const Loop& loop) {
        const ExprMap before = known_;
        const bool is_idle = idles(loop.body);
        return is_idle && std::ranges::all_of(before, [&](const auto& entry) {
                   return known_.at(entry.first) == entry.second;
               });
    }

    bool step(const Check& check) { return is_true(value(check.condition)); }
    bool step(const auto& /*other*/) { return false; }

    ExprMap assumed_;
    ExprMap known_;  // the block's own variables and registers
};

}  // namespace

Exprs conditions_for_work(const Block& block) {
    if (count_statements(block) > most_statements) return {};
    const Effects effects = effects_of(block);
    SymbolicRun survey;
    survey.idles(block);
    std::erase_if(survey.tests, [&](Expr test) {
        return contains(test, [&](Expr part) { return effects.bound.contains(part->name); });
    });
    survey.tests.resize(std::min(survey.tests.size(), most_candidates));
    Exprs conditions;
    for (const Expr test : survey.tests) {
        for (const Expr condition : {test, ~test}) {
            if (std::ranges::count(conditions, condition) == 0 && SymbolicRun(condition, false).idles(block))
                conditions.push_back(condition);
        }
    }
    return conditions;
}

Block assuming(const Block& block, Expr condition) {
    SymbolicRun run(condition, true);
    Block result = block;
    for (Stmt& stmt : result) {
        const Stmt original = stmt;
        if (stmt.as<While>() != nullptr) break;
        stmt = map_reads(original, [&](Expr expr) {
            return transform(expr, [&](Expr part) {
                return part.type() == Scalar::Bool && run.value(part).is(ExprKind::Constant) ? run.value(part)
                                                                                             : part;
            });
        });
        if (!run.idles(original)) break;
    }
    return result;
}

}  // namespace thalweg
