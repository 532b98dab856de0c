#include "analysis/facts.h"

#include <limits>
#include <unordered_set>

#include "analysis/prover.h"
#include "ir/rewrite.h"
#include "runtime/interrupts.h"

namespace thalweg {
namespace {

// A larger definition stays closed, and only its range is kept.
constexpr int max_opened_size = 200;

bool is_index_arithmetic(Expr expr) {
    return expr.type() == Scalar::I64 &&
           (expr.is(Op::Add) || expr.is(Op::Sub) || expr.is(Op::Mul) || expr.is(Op::Neg));
}

bool is_comparison(Expr expr) {
    const bool compares = expr.is(Op::Lt) || expr.is(Op::Le) || expr.is(Op::Eq) || expr.is(Op::Ne);
    return compares && is_integer(expr.operand(0).scalar());
}

bool is_overflow_test(Expr expr) {
    return expr.is(Op::AddOverflows) || expr.is(Op::SubOverflows) || expr.is(Op::MulOverflows);
}

// Pushes a negation one level in, so that callers see only And, Or and plain conditions.
Expr without_outer_not(Expr condition) {
    if (!condition.is(Op::Not)) return condition;
    const Expr inner = condition.operand(0);
    if (inner.is(Op::And)) return ~inner.operand(0) | ~inner.operand(1);
    return inner.is(Op::Or) ? ~inner.operand(0) & ~inner.operand(1) : condition;
}

}  // namespace

struct Facts::State {
    struct Definition {
        Expr value;
        bool is_alias;  // from an equality rather than a Let, so simplify() puts it in
        bool permanent;
    };
    struct Step {
        Expr subject;  // a variable that was defined, or a condition that became true
        bool is_definition;
        size_t prover_mark;
    };

    Prover prover;
    std::unordered_map<Expr, Definition> definitions;
    std::unordered_map<Expr, bool> truths;  // to whether it is permanent
    std::vector<Step> steps;
    ExprMap opened;  // a cache
    bool permanent = false;

    void set_permanent(bool value) {
        permanent = value;
        prover.set_permanent(value);
        opened.clear();
    }

    const Definition* definition(Expr variable) const {
        const auto found = definitions.find(variable);
        return found != definitions.end() && (found->second.permanent || !permanent) ? &found->second
                                                                                     : nullptr;
    }

    void define(Expr variable, Expr value, bool is_alias) {
        if (!definitions.try_emplace(variable, Definition{value, is_alias, permanent}).second) return;
        if (!permanent) steps.push_back({variable, true, prover.mark()});
        if (opened.contains(variable)) opened.clear();
    }

    // The expression over undefined variables alone, with its sums in canonical form.
    Expr open(Expr expr) {
        if (expr.is(ExprKind::Constant)) return expr;
        if (const auto found = opened.find(expr); found != opened.end()) return found->second;
        // An equality can define a variable by one that is later defined by it.
        opened[expr] = expr;
        const Definition* known = expr.is(ExprKind::Variable) ? definition(expr) : nullptr;
        Expr result =
            known != nullptr ? open(known->value) : map_operands(expr, [&](Expr part) { return open(part); });
        if (is_index_arithmetic(result)) result = Linear::of(result).expr();
        return opened[expr] = result;
    }

    std::optional<Form> exact(Expr value) {
        if (value.scalar() == Scalar::U64) return std::nullopt;
        return prover.exact(cast(Scalar::I64, value));
    }

    // a + sign * b + offset over the true integers.
    std::optional<Form> sum(Expr a, int64_t sign, Expr b, Wide offset = 0) {
        const auto left = exact(a);
        const auto right = exact(b);
        auto form = left && right ? combine(*left, 1, *right, sign) : std::nullopt;
        if (form) form->offset += offset;
        return form;
    }

    // The two inequalities that say an addition or subtraction stays inside i64.
    std::vector<Form> no_overflow(Expr test) {
        const auto form = test.is(Op::MulOverflows)
                              ? std::nullopt
                              : sum(test.operand(0), test.is(Op::AddOverflows) ? 1 : -1, test.operand(1));
        if (!form) return {};
        const WideInterval i64 = WideInterval::of(Scalar::I64);
        return {{form->linear, form->offset - i64.low},
                {Linear().plus(form->linear, -1), i64.high - form->offset}};
    }

    void add_order(Expr low, Expr high, int gap) {
        if (low.is(Op::Max)) {
            for (const Expr part : low->operands) add_order(part, high, gap);
        } else if (high.is(Op::Min)) {
            for (const Expr part : high->operands) add_order(low, part, gap);
        }
        if (const auto form = sum(high, -1, low, -gap)) prover.add(*form);
    }

    void add_equality(Expr a, Expr b) {
        add_order(a, b, 0);
        add_order(b, a, 0);
        if (a.type() != Scalar::I64) return;
        const Linear zero = Linear::of(a - b);
        const Expr atom = prover.latest_atom({zero});
        const int64_t factor = atom ? zero.coefficient(atom) : 0;
        if ((factor != 1 && factor != -1) || !atom.is(ExprKind::Variable)) return;
        const Expr value = Linear::of(atom).plus(zero, -factor).expr();
        if (!contains(value, atom)) define(atom, value, true);
    }

    void add(Expr opened_condition) {
        const Expr condition = without_outer_not(opened_condition);
        if (condition.is(Op::And)) {
            for (const Expr part : condition->operands) add(open(part));
            return;
        }
        if (condition->loads || condition.is(ExprKind::Constant)) return;
        const auto [entry, is_new] = truths.try_emplace(condition, permanent);
        if (permanent) entry->second = true;
        if (is_new && !permanent) steps.push_back({condition, false, prover.mark()});
        if (condition.is(Op::Not) && is_overflow_test(condition.operand(0))) {
            for (const Form& form : no_overflow(condition.operand(0))) prover.add(form, 0);
        }
        if (!is_comparison(condition)) return;
        const Expr a = condition.operand(0);
        const Expr b = condition.operand(1);
        if (condition.is(Op::Lt) || condition.is(Op::Le)) add_order(a, b, condition.is(Op::Lt) ? 1 : 0);
        if (condition.is(Op::Eq)) add_equality(a, b);
        if (condition.is(Op::Ne) && proves(le(a, b))) add_order(a, b, 1);
        if (condition.is(Op::Ne) && proves(le(b, a))) add_order(b, a, 1);
    }

    bool proves(Expr opened_condition) {
        const Expr left = reduce(opened_condition, {});
        return left && is_true(left);
    }

    static Expr both(Expr a, const std::function<Expr()>& second) {
        const Expr b = a ? second() : Expr();
        return b ? a & b : Expr();
    }

    static Expr either(Expr a, const std::function<Expr()>& second) {
        if (a && is_true(a)) return a;
        const Expr b = second();
        if (a && b) return a | b;
        return a ? a : b;
    }

    Expr reduce_order(Expr low, Expr high, int gap, const Prover::Allowed& allowed) {
        if (prover.range(low).high + gap <= prover.range(high).low) return boolean(true);
        const auto form = sum(high, -1, low, -gap);
        return form ? prover.reduce(*form, allowed) : Expr();
    }

    Expr reduce_comparison(Expr condition, const Prover::Allowed& allowed) {
        const Expr a = condition.operand(0);
        const Expr b = condition.operand(1);
        switch (condition->op) {
            case Op::Lt: return reduce_order(a, b, 1, allowed);
            case Op::Le: return reduce_order(a, b, 0, allowed);
            case Op::Ne:
                return either(reduce_order(a, b, 1, allowed), [&] { return reduce_order(b, a, 1, allowed); });
            default: break;
        }
        if (a.type() == Scalar::I64) {
            const Expr difference = Linear::of(a - b).expr();
            if (difference == Expr(0)) return boolean(true);
            if (is_allowed(difference, allowed)) return eq(difference, 0);
        }
        return both(reduce_order(a, b, 0, allowed), [&] { return reduce_order(b, a, 0, allowed); });
    }

    Expr reduce_no_overflow(Expr test, const Prover::Allowed& allowed) {
        const WideInterval a = prover.range(test.operand(0));
        const WideInterval b = prover.range(test.operand(1));
        if (test.is(Op::MulOverflows)) {
            const Wide reach = std::max(-a.low, a.high) * std::max(-b.low, b.high);
            if (reach <= std::numeric_limits<int64_t>::max()) return boolean(true);
        }
        const std::vector<Form> forms = no_overflow(test);
        const auto holds = [&](const Form& form) { return static_cast<bool>(prover.reduce(form, {})); };
        if (!forms.empty() && std::ranges::all_of(forms, holds)) return boolean(true);
        if (!allowed) return {};
        // Small operands are enough, and are what real calls have.
        const int64_t small = test.is(Op::MulOverflows) ? (int64_t{1} << 31) : (int64_t{1} << 61);
        Expr all = boolean(true);
        for (const Expr operand : test->operands) {
            all = both(all, [&] { return reduce(le(-small, operand) & le(operand, small), allowed); });
        }
        return all;
    }

    static bool is_allowed(Expr expr, const Prover::Allowed& allowed) {
        const auto is_other = [&](Expr part) { return part.is(ExprKind::Variable) && !allowed(part); };
        return allowed && !expr->loads && !contains(expr, is_other);
    }

    // What is left to test: true if proved, null if nothing over the allowed variables will do.
    Expr reduce(Expr opened_condition, const Prover::Allowed& allowed) {
        const Expr condition = without_outer_not(opened_condition);
        if (condition.is(ExprKind::Constant)) return is_true(condition) ? condition : Expr();
        const auto known = truths.find(condition);
        if (known != truths.end() && (known->second || !permanent)) return boolean(true);
        if (condition.is(Op::And) || condition.is(Op::Or)) {
            if (condition->size > max_opened_size * max_opened_size) return {};
            const auto second = [&] { return reduce(condition.operand(1), allowed); };
            const Expr first = reduce(condition.operand(0), allowed);
            return condition.is(Op::And) ? both(first, second) : either(first, second);
        }
        if (is_allowed(condition, allowed)) return proves(condition) ? boolean(true) : condition;
        if (is_comparison(condition)) return reduce_comparison(condition, allowed);
        const bool denies_overflow = condition.is(Op::Not) && is_overflow_test(condition.operand(0));
        return denies_overflow ? reduce_no_overflow(condition.operand(0), allowed) : Expr();
    }

    Expr simplify_division(Expr expr) {
        const Expr a = expr.operand(0);
        const Expr b = expr.operand(1);
        const bool is_quotient = expr.is(Op::FloorDiv);
        if (proves(open(le(0, a) & lt(a, b)))) return is_quotient ? Expr(0) : a;
        // C writes a periodic boundary as (i + n - 1) % n.
        const Linear less = Linear::of(a - b);
        if (!is_quotient && less.terms.size() < Linear::of(a).terms.size() && !less.terms.empty() &&
            prover.exact(a) && prover.exact(b) && prover.exact(less.expr()))
            return simplify_division(less.expr() % b);
        const int64_t divisor = as_integer(b).value_or(0);
        if (divisor <= 0 || !prover.exact(a)) return expr;
        // (divisor * whole + rest) / divisor = whole + rest / divisor
        Linear whole;
        Linear rest{{}, Linear::of(a).offset};
        for (const Linear::Term& term : Linear::of(a).terms) {
            if (term.coefficient % divisor == 0)
                whole.terms.push_back({term.atom, term.coefficient / divisor});
            if (term.coefficient % divisor != 0) rest.terms.push_back(term);
        }
        if (whole.terms.empty() || !prover.exact(rest.expr())) return expr;
        Expr part = apply(expr->op, {rest.expr(), b});
        if (part.is(expr->op) && part != rest.expr()) part = simplify_division(part);
        return is_quotient ? whole.plus(Linear::of(part)).expr() : part;
    }

    Expr simplify_cast(Expr expr) {
        const Expr inner = expr.operand(0);
        if (!inner.is(Op::Cast) || !is_integer(inner.scalar()) || inner.operand(0).scalar() > Scalar::U64)
            return expr;
        const bool keeps_value =
            prover.range(open(inner.operand(0))).within(WideInterval::of(inner.scalar()));
        return keeps_value ? cast(expr.scalar(), inner.operand(0)) : expr;
    }

    Expr simplify_node(Expr expr) {
        if (expr.type().lanes > 1 || expr.is(ExprKind::Constant) || expr.is(ExprKind::Load)) return expr;
        if (const Definition* known = expr.is(ExprKind::Variable) ? definition(expr) : nullptr) {
            if (known->is_alias || open(expr).is(ExprKind::Constant)) return open(expr);
        }
        if (expr.scalar() == Scalar::Bool && !expr.is(Op::And)) {
            if (proves(open(expr))) return boolean(true);
            if (proves(~open(expr))) return boolean(false);
        }
        if (is_index_arithmetic(expr)) return Linear::of(expr).expr();
        if (expr.is(Op::Cast)) return simplify_cast(expr);
        if (!is_integer(expr.scalar())) return expr;
        if (expr.is(Op::Min) || expr.is(Op::Max)) {
            const size_t if_ordered = expr.is(Op::Min) ? 0 : 1;
            if (proves(open(le(expr.operand(0), expr.operand(1))))) return expr.operand(if_ordered);
            if (proves(open(le(expr.operand(1), expr.operand(0))))) return expr.operand(1 - if_ordered);
        }
        if (expr.is(Op::Abs) && prover.range(open(expr.operand(0))).low >= 0) return expr.operand(0);
        const bool divides = expr.type() == Scalar::I64 && (expr.is(Op::FloorDiv) || expr.is(Op::Mod));
        return divides ? simplify_division(expr) : expr;
    }

    void learn_shape(const Exprs& shape) {
        for (const Expr extent : shape) add_extent(open(extent));
        if (shape.size() > 1) add_extent(open(product(shape)));
    }

    void add_extent(Expr extent) {
        if (prover.range(extent).within({0, max_extent})) return;
        add_order(0, extent, 0);
        add_order(extent, max_extent, 0);
    }
};

Facts::Facts() : state_(std::make_unique<State>()) {}

Facts::Facts(const Function& function) : Facts() {
    state_->set_permanent(true);
    add_parameter(thread_count());
    assume(le(1, thread_count()) & le(thread_count(), max_threads));
    for (const Expr scalar : function.scalars) add_parameter(scalar);
    for (const ArrayParameter& array : function.arrays) state_->learn_shape(array.container.shape);
    for (const Expr guard : function.guards) assume(guard);
    state_->set_permanent(false);
}

Facts::~Facts() = default;

Facts::Scope::Scope(Facts& facts) : facts_(facts), mark_(facts.state_->steps.size()) {
    facts.state_->steps.push_back({{}, false, facts.state_->prover.mark()});
}

Facts::Scope::~Scope() {
    State& state = *facts_.state_;
    state.prover.restore(state.steps[mark_].prover_mark);
    for (; state.steps.size() > mark_; state.steps.pop_back()) {
        const State::Step& step = state.steps.back();
        if (step.is_definition) {
            state.definitions.erase(step.subject);
            state.opened.clear();
        } else if (step.subject && !state.truths.at(step.subject)) {
            state.truths.erase(step.subject);
        }
    }
}

void Facts::add_parameter(Expr scalar) {
    state_->prover.introduce_parameter(scalar);
}

void Facts::add_parameter(const Container& array) {
    state_->set_permanent(true);
    state_->learn_shape(array.shape);
    state_->set_permanent(false);
}

void Facts::assume(Expr condition) {
    if (condition.type() == Scalar::Bool) state_->add(state_->open(condition));
}

void Facts::assume_throughout(Expr condition) {
    state_->set_permanent(true);
    assume(condition);
    state_->set_permanent(false);
}

void Facts::define(Expr variable, Expr value) {
    if (variable.type().lanes > 1) return;
    const bool is_whole = variable.scalar() <= Scalar::U64;
    if (is_whole) state_->prover.introduce(variable);
    if (!is_whole && value->loads) return;
    const Expr opened = state_->open(value);
    if (!value->loads && opened->size <= max_opened_size) {
        state_->define(variable, opened, false);
    } else if (variable.scalar() == Scalar::I64) {
        const WideInterval reach = state_->prover.range(opened);
        state_->add_order(static_cast<int64_t>(reach.low), variable, 0);
        state_->add_order(variable, static_cast<int64_t>(reach.high), 0);
        if (reach.high == max_threads && state_->proves(le(opened, thread_count())))
            state_->add_order(variable, thread_count(), 0);
    }
}

void Facts::enter_loop(Expr index, Expr begin, Expr end) {
    const Expr first = state_->open(begin);
    const Expr limit = state_->open(end);
    state_->prover.introduce(lt(first, limit));
    state_->prover.introduce(index);
    state_->add_order(first, index, 0);
    state_->add_order(index, limit, 1);
}

void Facts::learn(const Stmt& stmt) {
    if (const auto* let = stmt.as<Let>()) define(let->variable, let->value);
    if (const auto* check = stmt.as<Check>()) assume(check->condition);
    if (const Container* container = bound_container(stmt)) state_->learn_shape(container->shape);
}

bool Facts::proves(Expr condition) const {
    // Every part of the compiler that takes long asks this often.
    runtime::checkpoint();
    return condition.type() == Scalar::Bool && state_->proves(state_->open(condition));
}

bool Facts::equal(Expr a, Expr b) const {
    return a == b || (a.type() == b.type() && is_integer(a.scalar()) && proves(eq(a, b)));
}

Interval Facts::range(Expr expr) const {
    const WideInterval i64 = WideInterval::of(Scalar::I64);
    WideInterval reach =
        expr.type().lanes > 1 ? WideInterval::of(expr.scalar()) : state_->prover.range(state_->open(expr));
    if (!reach.within(i64)) reach = i64;
    return {static_cast<int64_t>(reach.low), static_cast<int64_t>(reach.high)};
}

Expr Facts::simplify(Expr expr) const {
    if (expr->size == 1) return state_->simplify_node(expr);
    return transform(expr, [&](Expr part) { return state_->simplify_node(part); });
}

Expr Facts::open(Expr expr) const {
    return state_->open(expr);
}

Expr Facts::sufficient(Expr condition, const std::function<bool(Expr)>& allowed) const {
    return state_->reduce(state_->open(condition), allowed);
}

}  // namespace thalweg
