// Removes a branch that only spares loops from running no iterations.
//
//     if i == 0 { y[0] = b[0] / d }               r = b[i]
//     else { r = b[i]                     =>      for j in 0..i { r = r - a[i, j] * y[j] }
//            for j in 0..i { ... }                y[i] = r / d
//            y[i] = r / d }
//
// C compilers put such a test around every loop, and then work out the empty case on its own. The arm with
// the loops must do just what the other does when it is not chosen. A test that is a loop's whole body, and
// only skips iterations at an end, goes into that loop's bounds instead.
#include <algorithm>
#include <cmath>
#include <map>

#include "analysis/bounds.h"
#include "analysis/nests.h"
#include "ir/rewrite.h"
#include "passes/passes.h"

namespace thalweg {
namespace {

constexpr size_t most_statements = 600;

// One spelling for operations that give the same bits.
Expr respelt(Expr expr) {
    if (expr.is(Op::Fma) && expr.operand(0).is(ExprKind::Constant) &&
        expr.operand(1).is(ExprKind::Constant) &&
        (expr.operand(0)->constant.real == 0 || expr.operand(1)->constant.real == 0)) {
        return respelt(expr.operand(0) * expr.operand(1) + expr.operand(2));
    }
    const bool commutes = expr.is(Op::Add) || expr.is(Op::Mul) || expr.is(Op::Fma) ||
                          ((expr.is(Op::Min) || expr.is(Op::Max)) && is_integer(expr.scalar()));
    if (!commutes || (expr.type() == Scalar::I64 && !expr->loads) ||
        expr.operand(0)->hash <= expr.operand(1)->hash)
        return expr;
    Exprs operands = expr->operands;
    std::swap(operands[0], operands[1]);
    return apply(expr->op, operands);
}

// What a block does, as a list that is free of its own names and of loops that do nothing.
class Trace {
public:
    // A write, or the start or the end of a nested block.
    struct Event {
        Name kind;
        Exprs parts;

        bool operator==(const Event&) const = default;
    };

    Trace(const Block& block, Surroundings& around) : around_(&around) {
        const Effects effects = effects_of(block);
        own_ = effects.bound;
        run(block);
        settle(effects);
    }

    std::vector<Event> events;
    bool is_in_bounds = true;  // whether all that it reads is known to exist
    bool is_whole = true;

private:
    bool is_register(Name name) const { return around_->aliases.container(name).space == Space::Register; }

    // The element as the last event that may have changed it left it.
    Expr read(Expr element) {
        const Facts& facts = around_->facts;
        const bool is_plain = std::ranges::none_of(element->operands, [](Expr part) { return part->loads; });
        is_in_bounds = is_in_bounds && is_plain &&
                       thalweg::is_in_bounds(element, around_->aliases.container(element->name), facts);
        size_t after = events.size();
        for (; after > 0 && !events[after - 1].kind; after--) {
            const Exprs& store = events[after - 1].parts;
            if (store[0] == element) return store[1];
            if (around_->aliases.may_overlap(store[0]->name, element->name) &&
                !are_different_elements(store[0], element))
                break;
        }
        last_read_ = std::max(last_read_, after);
        return as_of(element, after);
    }

    Expr as_of(Expr place, size_t moment) {
        const std::string name =
            own_.contains(place->name)
                ? std::to_string(numbers_.try_emplace(place->name, numbers_.size()).first->second)
                : place->name.text();
        return *dated_.insert(load(Name(name + "@" + std::to_string(moment)), place.type(), place->operands))
                    .first;
    }

    Expr subscripted(Expr element) const {
        return map_operands(element, [&](Expr part) {
            return part->loads ? part : around_->facts.simplify(around_->facts.open(part));
        });
    }

    Expr value(Expr expr) {
        return transform(expr, [&](Expr part) {
            if (const auto known = values_.find(part); known != values_.end()) return known->second;
            if (!part.is(ExprKind::Load)) return respelt(part->loads ? part : around_->facts.simplify(part));
            // Folding an operation may leave just an operand, which has been read already.
            if (dated_.contains(part)) return part;
            is_whole = is_whole && !part->mask;
            return is_register(part->name) ? as_of(part, settled_[part->name]) : read(subscripted(part));
        });
    }

    // Records the values of the registers that the effects write, and forgets them.
    void settle(const Effects& effects) {
        for (const Memlet& memlet : effects.memlets) {
            if (!memlet.writes() || !memlet.element || !is_register(memlet.container)) continue;
            if (const auto known = values_.find(memlet.element); known != values_.end()) {
                events.push_back({Name("register"), {as_of(memlet.element, 0), known->second}});
                values_.erase(known);
            }
        }
    }

    void mark(const char* kind, Exprs parts, const Effects& effects) {
        settle(effects);
        events.push_back({Name(kind), std::move(parts)});
        for (const Memlet& memlet : effects.memlets) {
            if (memlet.writes()) settled_[memlet.container] = events.size();
        }
    }

    void write(const Stmt& stmt, const Tasklet& tasklet) {
        const Expr target = tasklet.targets[0];
        is_whole = is_whole && tasklet.targets.size() == 1 && !target->mask;
        const Expr stored = value(tasklet.values[0]);
        const Expr place = subscripted(map_operands(target, [&](Expr part) { return value(part); }));
        if (tasklet.combiner) {
            is_whole = is_whole && tasklet.combiner->result.size() == 1 && !own_.contains(target->name);
            mark("update", {place, stored, tasklet.combiner->result[0]}, effects_of(stmt));
        } else if (is_register(target->name)) {
            values_[target] = stored;
        } else {
            const bool overwrites =
                last_read_ < events.size() && !events.back().kind && events.back().parts[0] == place;
            if (overwrites) events.pop_back();
            events.push_back({{}, {place, stored}});
        }
    }

    void loop(const Stmt& stmt, const Loop& loop) {
        const Expr begin = value(loop.begin);
        const Expr end = value(loop.end);
        if (begin->loads || end->loads) is_whole = false;
        if (!is_whole || around_->facts.proves(le(end, begin))) return;
        const Trace before = *this;
        const Effects effects = effects_of(stmt);
        const Expr index = variable(Name("index@" + std::to_string(depth_++)));
        mark("loop", {begin, end, loop.step}, effects);
        const size_t start = events.size();
        {
            const Facts::Scope scope(around_->facts);
            around_->facts.enter_loop(index, begin, end);
            values_[loop.index] = index;
            run(loop.body);
            mark("end", {}, effects);
        }
        depth_--;
        if (is_whole && is_in_bounds && events.size() == start + 1) *this = before;
    }

    void branch(const Stmt& stmt, const Branch& branch) {
        const Expr condition = value(branch.condition);
        is_whole = is_whole && branch.disjoint.empty();
        if (condition.is(ExprKind::Constant)) return run(is_true(condition) ? branch.then : branch.otherwise);
        const Effects effects = effects_of(stmt);
        mark("if", {condition}, effects);
        for (const Block* arm : {&branch.then, &branch.otherwise}) {
            const Facts::Scope scope(around_->facts);
            around_->facts.assume(arm == &branch.then ? condition : ~condition);
            run(*arm);
            mark("end", {}, effects);
        }
    }

    void run(const Block& block) {
        for (const Stmt& stmt : block) {
            if (!is_whole) return;
            if (const auto* let = stmt.as<Let>()) {
                values_[let->variable] = value(let->value);
            } else if (const auto* tasklet = stmt.as<Tasklet>()) {
                write(stmt, *tasklet);
            } else if (const auto* counted = stmt.as<Loop>()) {
                loop(stmt, *counted);
            } else if (const auto* choice = stmt.as<Branch>()) {
                branch(stmt, *choice);
            } else {
                is_whole = stmt.as<Declare>() != nullptr && bound_container(stmt)->space == Space::Register;
            }
        }
    }

    Surroundings* around_;
    std::unordered_set<Name> own_;
    std::map<Name, size_t> numbers_;  // of the block's own registers, in the order that they matter
    std::map<Name, size_t>
        settled_;  // the event since which each register is as it is, unless it has a value
    ExprMap values_;
    std::unordered_set<Expr> dated_;  // what as_of() has given
    size_t last_read_ = 0;
    int depth_ = 0;
};

size_t count_loops(const Block& block) {
    size_t count = 0;
    walk(block, [&](const Stmt& stmt) { count += stmt.as<Loop>() != nullptr ? 1 : 0; });
    return count;
}

class Unguarder {
public:
    explicit Unguarder(const Function& function) : around_(function) {}

    Block block(const Block& input) {
        return around_.scan(input, [&](const Stmt& original) {
            const Stmt stmt = around_.descend(original, [&](const Block& inner) { return block(inner); });
            if (stmt.as<Loop>() != nullptr) return Block{narrowed(stmt)};
            return stmt.as<Branch>() != nullptr ? unguarded(stmt) : Block{stmt};
        });
    }

private:
    Block unguarded(const Stmt& stmt) {
        const Branch& branch = *stmt.as<Branch>();
        const size_t in_then = count_loops(branch.then);
        const size_t in_otherwise = count_loops(branch.otherwise);
        if (in_then == in_otherwise || !branch.disjoint.empty() || branch.condition->loads ||
            count_statements({stmt}) > most_statements) {
            return {stmt};
        }
        const bool keeps_then = in_then > in_otherwise;
        const Block& general = keeps_then ? branch.then : branch.otherwise;
        const Facts::Scope scope(around_.facts);
        around_.facts.assume(keeps_then ? ~branch.condition : branch.condition);
        const Trace own(keeps_then ? branch.otherwise : branch.then, around_);
        const Trace instead(general, around_);

        const bool agrees =
            own.is_whole && instead.is_whole && own.events == instead.events && instead.is_in_bounds;
        return agrees ? general : Block{stmt};
    }

    Stmt narrowed(const Stmt& stmt) {
        Loop loop = *stmt.as<Loop>();
        const auto* branch = loop.body.size() == 1 ? loop.body[0].as<Branch>() : nullptr;
        if (branch == nullptr || loop.step != 1 || !branch->disjoint.empty() || branch->condition->loads ||
            (!branch->then.empty() && !branch->otherwise.empty()) || !has<Loop>(loop.body) ||
            !is_modest(loop.begin, around_.facts) || !is_modest(loop.end, around_.facts)) {
            return stmt;
        }
        const Expr runs = branch->otherwise.empty() ? branch->condition : ~branch->condition;
        const auto holds_over = [&](Expr condition, Expr begin, Expr end) {
            const Facts::Scope scope(around_.facts);
            around_.facts.enter_loop(loop.index, begin, end);
            return around_.facts.proves(condition);
        };
        const Expr second = around_.facts.simplify(loop.begin + 1);
        const Expr last = around_.facts.simplify(loop.end - 1);
        if (holds_over(~runs, loop.begin, second) && holds_over(runs, second, loop.end)) {
            loop.begin = second;
        } else if (holds_over(~runs, last, loop.end) && holds_over(runs, loop.begin, last)) {
            loop.end = last;
        } else {
            return stmt;
        }
        loop.body = Block(branch->otherwise.empty() ? branch->then : branch->otherwise);
        return stmt.with(loop);
    }

    Surroundings around_;
};

}  // namespace

Function unguard_loops(const Function& function, PassContext& /*context*/) {
    Function result = function;
    result.body = Unguarder(function).block(function.body);
    return result;
}

}  // namespace thalweg
