// Removes the overflow Checks on counters, which no program runs long enough to overflow.
//
//     count = 0                                       count = 0
//     for i {                                         for i {
//         let c = count                        =>         let c = count
//         check !add_overflows(c, 1)                      count = c + 1
//         count = c + 1                               }
//     }
//
// A counter starts below 2^61 and moves by at most 4 at a time, so it takes 2^59 steps to pass 2^62. The
// Check reads the counter, and would keep it from being a reduction.
#include <algorithm>

#include "analysis/nests.h"
#include "analysis/surroundings.h"
#include "ir/rewrite.h"
#include "passes/passes.h"

namespace thalweg {
namespace {

constexpr int64_t max_start = int64_t{1} << 61;
constexpr int64_t max_step = 4;
constexpr int max_depth = 8;

class Counters {
public:
    explicit Counters(const Function& function) : surroundings_(function) {
        scan(function.body);
        while (!pending_.empty()) {
            const Name name = pending_.back();
            pending_.pop_back();
            if (others_.insert(name).second)
                std::ranges::copy(followers_[name], std::back_inserter(pending_));
        }
    }

    bool cannot_fail(const Stmt& stmt) const {
        const auto found = checks_.find(stmt.as<Check>()->condition);
        return found != checks_.end() &&
               std::ranges::none_of(found->second, [&](Name name) { return others_.contains(name); });
    }

private:
    void scan(const Block& block) {
        surroundings_.scan(block, [&](const Stmt& stmt) {
            if (const auto* let = stmt.as<Let>()) lets_.emplace(let->variable, let->value);
            if (const auto* check = stmt.as<Check>()) note_check(check->condition);
            if (const auto* tasklet = stmt.as<Tasklet>()) note_stores(*tasklet);
            std::ranges::copy(named_containers(stmt), std::back_inserter(pending_));
            return Block{surroundings_.descend(stmt, [&](const Block& inner) {
                scan(inner);
                return inner;
            })};
        });
    }

    void note_stores(const Tasklet& tasklet) {
        for (size_t i = 0; i < tasklet.targets.size(); i++) {
            const Expr target = tasklet.targets[i];
            if (!is_register(target)) continue;
            std::vector<Name> sources;
            if (tasklet.combiner || !follows(tasklet.values[i], sources, 0)) pending_.push_back(target->name);
            for (const Name source : sources) followers_[source].push_back(target->name);
        }
    }

    void note_check(Expr condition) {
        if (!condition.is(Op::Not)) return;
        const Expr test = condition.operand(0);
        std::vector<Name> sources;
        if (!test.is(Op::AddOverflows) && !test.is(Op::SubOverflows)) return;
        // Ranges play no part here, since the same condition may stand in several places.
        if (is_step(test.operand(1)) && follows(test.operand(0), sources, 0, false))
            checks_.emplace(condition, sources);
    }

    bool is_register(Expr expr) const {
        return expr.is(ExprKind::Load) && expr.type() == Scalar::I64 &&
               surroundings_.aliases.container(expr->name).space == Space::Register;
    }

    static bool is_step(Expr expr) {
        if (expr.is(Op::Cast)) return expr.operand(0).scalar() == Scalar::Bool;
        const int64_t step = as_integer(expr).value_or(max_start);
        return step >= -max_step && step <= max_step;
    }

    // Whether the value is a fresh start, or a few steps from one of the registers added to `sources`.
    bool follows(Expr value, std::vector<Name>& sources, int depth, bool may_start = true) const {
        if (is_register(value)) {
            sources.push_back(value->name);
            return true;
        }
        if (depth == max_depth) return false;
        const auto part_follows = [&](Expr part) { return follows(part, sources, depth + 1, may_start); };
        if (may_start && !value->loads) {
            const Interval range = surroundings_.facts.range(value);
            if (range.low > -max_start && range.high < max_start) return true;
        }
        if (const auto let = lets_.find(value); let != lets_.end()) return part_follows(let->second);
        if (value.is(Op::Select)) return part_follows(value.operand(1)) && part_follows(value.operand(2));
        return (value.is(Op::Add) || value.is(Op::Sub)) && is_step(value.operand(1)) &&
               part_follows(value.operand(0));
    }

    Surroundings surroundings_;
    ExprMap lets_;
    std::unordered_map<Name, std::vector<Name>> followers_;
    std::unordered_map<Expr, std::vector<Name>> checks_;  // by condition: the registers that must be counters
    std::vector<Name> pending_;
    std::unordered_set<Name> others_;  // registers that are not counters
};

}  // namespace

Function bound_counters(const Function& function, PassContext& /*context*/) {
    if (!has<Check>(function.body)) return function;
    const Counters counters(function);
    Function result = function;
    result.body = rewrite(function.body, [&](const Stmt& stmt) {
        return stmt.as<Check>() && counters.cannot_fail(stmt) ? Block() : Block{stmt};
    });
    return result;
}

}  // namespace thalweg
