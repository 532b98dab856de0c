#include "frontends/loops/turns.h"

#include <numeric>

#include "passes/passes.h"
#include "passes/time_steps.h"

namespace thalweg::c {
namespace {

constexpr int64_t longest_period = 4;

// The divisor, if `part` is a remainder that is known in each iteration of the loop; else 0.
int64_t period_of(Expr part, const Domain::Counter& loop) {
    if (!part.is(Op::Mod) || part.scalar() != Scalar::I64) return 0;
    const int64_t divisor = as_integer(part.operand(1)).value_or(0);
    const Expr rise = slope(part.operand(0), loop.index);
    const Expr first = Linear::of(substitute(part.operand(0), {{loop.index, loop.begin}})).expr();
    const bool is_known = rise && as_integer(rise).value_or(0) != 0 && as_integer(first);
    return is_known && divisor > 1 && divisor <= longest_period ? divisor : 0;
}

// With each such remainder replaced by `change` of it.
Expr at_remainders(Expr expr, const Domain::Counter& loop, const std::function<Expr(Expr)>& change) {
    return transform(expr, [&](Expr part) {
        const bool is_parity = part.is(Op::And) && part.operand(1) == Expr(1);
        const Expr remainder = is_parity ? part.operand(0) % 2 : part;
        return period_of(remainder, loop) > 0 ? change(remainder) : part;
    });
}

// With the remainders that this turn of the period decides. Deciding one may lay bare another around it, as
// in (t + t % 2) % 4, whose period is longer.
Expr in_turn(Expr expr, const Domain::Counter& loop, int64_t period, int64_t turn) {
    return at_remainders(expr, loop, [&](Expr remainder) {
        if (period % period_of(remainder, loop) != 0) return remainder;
        return Linear::of(substitute(remainder.operand(0), {{loop.index, loop.begin + turn}})).expr() %
               remainder.operand(1);
    });
}

Choice map_choice(Choice choice, const std::function<Expr(Expr)>& change) {
    choice.condition = change(choice.condition);
    choice.address.bytes = change(choice.address.bytes);
    for (Expr& step : choice.address.path) step = change(step);
    return choice;
}

// The scalar that the index is multiplied by, with a constant, in the access's address. Else null.
Expr row_length(const MemoryAccess& access, Expr index, const Assumptions& assumptions) {
    const Expr step = slope(access.address.bytes, index);
    const Linear form = step ? Linear::of(step) : Linear();
    const bool is_scalar =
        form.offset == 0 && form.terms.size() == 1 && form.terms[0].atom.is(ExprKind::Variable);
    return is_scalar && assumptions.is_fixed(step) ? form.terms[0].atom : Expr();
}

}  // namespace

void equate_row_lengths(Memory& memory, Assumptions& assumptions) {
    if (memory.periods.empty()) return;
    for (const MemoryAccess& write : memory.accesses) {
        if (!write.writes) continue;
        for (const MemoryAccess& read : memory.accesses) {
            if (read.writes || read.address.root != write.address.root) continue;
            for (const Domain::Counter& loop : write.domain.loops()) {
                const Expr own = loop.index ? row_length(write, loop.index, assumptions) : Expr();
                const Expr other = own ? row_length(read, loop.index, assumptions) : Expr();
                if (!other || own == other || !assumptions.assume(eq(own, other))) continue;
                for (MemoryAccess& access : memory.accesses)
                    access.address.bytes =
                        Linear::of(substitute(access.address.bytes, {{own, other}})).expr();
            }
        }
    }
}

std::optional<Choices> by_turns(const Choices& choices, const Domain& domain, const Facts& facts,
                                Memory& memory) {
    if (domain.loops().empty() || !domain.loops()[0].index) return std::nullopt;
    const Domain::Counter& loop = domain.loops()[0];
    int64_t period = 1;
    for (const Choice& choice : choices) {
        map_choice(choice, [&](Expr expr) {
            return at_remainders(expr, loop, [&](Expr part) {
                period = std::lcm(period, period_of(part, loop));
                return part;
            });
        });
    }
    // A small table of weights, as in w[i % 2], is no reason to unroll.
    const auto is_walked = [&](const Domain::Counter& inner) {
        return inner.index && contains(choices[0].address.bytes, inner.index);
    };
    const auto known = memory.periods.find(loop.index);
    const int64_t whole = std::lcm(period, known != memory.periods.end() ? known->second : 1);
    const bool is_array = choices.size() > 1 || !choices[0].address.path.empty() ||
                          known != memory.periods.end() ||
                          std::any_of(domain.loops().begin() + 1, domain.loops().end(), is_walked);
    if (period == 1 || whole > longest_period || !is_array) return std::nullopt;
    memory.periods[loop.index] = static_cast<int>(whole);
    Choices found;
    for (int64_t turn = 0; turn < period; turn++) {
        const auto decide = [&](Expr expr) { return facts.simplify(in_turn(expr, loop, period, turn)); };
        for (const Choice& choice : choices) {
            Choice own = map_choice(choice, decide);
            if (is_false(own.condition)) continue;
            own.condition = eq(Linear::of(loop.index - loop.begin).expr() % period, turn) & own.condition;
            found.push_back(own);
        }
    }
    return found;
}

Function unroll_turns(const Function& function, const Memory& memory, NameSource& names) {
    if (memory.periods.empty()) return function;
    Function result = function;
    result.body = rewrite(function.body, [&](const Stmt& stmt) {
        const auto* loop = stmt.as<Loop>();
        if (loop == nullptr || !memory.periods.contains(loop->index)) return Block{stmt};
        Builder b(names, stmt->location);
        const Domain::Counter counter{loop->index, loop->begin, loop->end};
        const int period = memory.periods.at(loop->index);
        unroll_in_turns(b, stmt, period, [&](int turn, const Block& /*mark*/) {
            const auto decide = [&](Expr expr) { return in_turn(expr, counter, period, turn); };
            return rewrite(loop->body, [&](const Stmt& inner) { return Block{map_exprs(inner, decide)}; });
        });
        return b.finish();
    });
    PassContext context;
    return simplify(result, context);
}

}  // namespace thalweg::c
