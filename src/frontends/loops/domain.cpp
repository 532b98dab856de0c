#include "frontends/loops/domain.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <tuple>

namespace thalweg::c {
namespace {

// Data that index an array must be about as narrow as a pixel, or the array's box would cover its neighbours.
constexpr int64_t widest_datum = int64_t{1} << 16;
constexpr int64_t unknown_trips = 16;

End opposite(End end) {
    return end == End::High ? End::Low : End::High;
}

Expr outermost(Expr a, Expr b, End end) {
    if (!a || !b) return {};
    return end == End::High ? max(a, b) : min(a, b);
}

double largest_coefficient(Expr expr) {
    const Linear form = Linear::of(expr);
    double largest = std::abs(static_cast<double>(form.offset));
    for (const Linear::Term& term : form.terms)
        largest = std::max(largest, std::abs(static_cast<double>(term.coefficient)));
    return largest;
}

Expr without_outer_not(Expr condition) {
    const bool denies_either = condition.is(Op::Not) && condition.operand(0).is(Op::Or);
    return denies_either ? ~condition.operand(0).operand(0) & ~condition.operand(0).operand(1) : condition;
}

bool compares_integers(Expr condition) {
    const bool compares = condition.is(ExprKind::Apply) && condition->op >= Op::Eq && condition->op <= Op::Le;
    return compares && is_integer(condition.operand(0).scalar()) &&
           condition.operand(0).scalar() != Scalar::U64;
}

}  // namespace

// Replaces the latest varying atom by its bounds, again and again.
class Domain::Search {
public:
    Search(const Domain& domain, int& budget)
        : domain_(domain), assumptions_(*domain.assumptions_), budget_(budget) {}

    Expr bound(Expr expr, End end) {
        if (--budget_ < 0) return {};
        Linear rest = Linear::of(expr);
        const Expr atom = latest(rest);
        if (!atom) return rest.expr();
        const Expr factor = slope(rest.expr(), atom);
        if (!factor) return {};
        std::erase_if(rest.terms, [&](const Linear::Term& term) { return contains(term.atom, atom); });
        const Sum sum{rest.expr(), factor, end};
        if (atom.is(Op::Select)) {
            const auto arm = [&](Expr condition, Expr value) {
                const Domain narrower = domain_.where(condition);
                return Search(narrower, budget_).bound_with(sum, value);
            };
            return outermost(arm(atom.operand(0), atom.operand(1)), arm(~atom.operand(0), atom.operand(2)),
                             end);
        }
        if (const auto grows = grows_with(factor)) return at_end(sum, atom, *grows ? end : opposite(end));
        return outermost(at_end(sum, atom, End::Low), at_end(sum, atom, End::High), end);
    }

private:
    // rest + factor * (an atom), to be bounded at `end`.
    struct Sum {
        Expr rest;
        Expr factor;
        End end;
    };

    // Data come after indices, inner indices after outer ones, and an expression after its parts.
    std::tuple<size_t, int, size_t> age(Expr atom) const {
        size_t latest = 0;
        visit(atom, [&](Expr part) {
            if (!part.is(ExprKind::Variable) || assumptions_.is_fixed(part)) return;
            const auto loop = std::ranges::find(domain_.loops_, part, &Counter::index);
            latest = std::max<size_t>(latest, loop - domain_.loops_.begin());
        });
        return {latest, atom->size, atom->hash};
    }

    Expr latest(const Linear& form) const {
        Expr found;
        for (const Linear::Term& term : form.terms) {
            for (const Expr factor : factors_of(term.atom)) {
                if (!assumptions_.is_fixed(factor) && (!found || age(found) < age(factor))) found = factor;
            }
        }
        return found;
    }

    std::optional<bool> grows_with(Expr factor) {
        if (!assumptions_.is_fixed(factor)) return std::nullopt;
        if (assumptions_.facts.proves(le(0, factor))) return true;
        if (assumptions_.facts.proves(le(factor, 0))) return false;
        const Linear form = Linear::of(factor);
        const bool grows = std::ranges::any_of(form.terms, [](auto term) { return term.coefficient > 0; });
        return assumptions_.assume(grows ? le(0, factor) : le(factor, 0)) ? std::optional(grows)
                                                                          : std::nullopt;
    }

    Expr bound_with(const Sum& sum, Expr value) {
        // Coefficients must not wrap.
        constexpr double largest = 0x1p54;
        if (!value || largest_coefficient(sum.rest) > largest ||
            largest_coefficient(sum.factor) * largest_coefficient(value) > largest) {
            return {};
        }
        return bound(sum.rest + sum.factor * value, sum.end);
    }

    Expr at_end(const Sum& sum, Expr atom, End side) {
        Expr tightest;
        const auto consider = [&](Expr found) {
            if (found) tightest = tightest ? outermost(tightest, found, opposite(sum.end)) : found;
        };
        for (const Linear& limit : domain_.limits_) consider(bound_with(sum, solve(limit, atom, side)));
        if (atom.is(Op::Min) || atom.is(Op::Max)) {
            const Expr first = bound_with(sum, atom.operand(0));
            const Expr second = bound_with(sum, atom.operand(1));
            if (atom.is(Op::Min) == (side == End::High)) {
                consider(first);
                consider(second);
            } else {
                consider(outermost(first, second, sum.end));
            }
        } else if (atom.is(Op::Abs) && side == End::High) {
            consider(outermost(bound_with(sum, atom.operand(0)), bound_with(sum, -atom.operand(0)), sum.end));
        } else {
            consider(bound_with(sum, by_operation(atom, side)));
            consider(without_quotient(sum, atom, side));
        }
        return tightest;
    }

    // 2 * (x / 2) is nearly x, which may cancel with the rest, as in a loop with a step.
    Expr without_quotient(const Sum& sum, Expr atom, End side) {
        const int64_t divisor = atom.is(Op::FloorDiv) ? as_integer(atom.operand(1)).value_or(0) : 0;
        const auto factor = as_integer(sum.factor);
        if (divisor <= 0 || !factor || *factor % divisor != 0) return {};
        return bound_with({sum.rest, *factor / divisor, sum.end},
                          atom.operand(0) - (side == End::High ? 0 : divisor - 1));
    }

    // The bound that a limit puts on its latest atom, or null.
    Expr solve(const Linear& limit, Expr atom, End side) const {
        const int64_t coefficient = limit.coefficient(atom);
        if (coefficient == 0 || (coefficient < 0) != (side == End::High) || latest(limit) != atom) return {};
        const Expr rest = limit.plus(Linear::of(atom), -coefficient).expr();
        if (contains(rest, atom)) return {};
        return coefficient < 0 ? rest / -coefficient : (coefficient - 1 - rest) / coefficient;
    }

    Expr by_operation(Expr atom, End side) {
        if (atom.is(Op::Abs)) return 0;
        if ((atom.is(Op::FloorDiv) || atom.is(Op::Mod)) && assumptions_.is_fixed(atom.operand(1)) &&
            assumptions_.facts.proves(lt(0, atom.operand(1)))) {
            if (atom.is(Op::Mod)) return side == End::High ? atom.operand(1) - 1 : Expr(0);
            const Expr dividend = bound(atom.operand(0), side);
            return dividend ? dividend / atom.operand(1) : Expr();
        }
        // Facts may know an index's range at another point than this one.
        if (std::ranges::find(domain_.loops_, atom, &Counter::index) != domain_.loops_.end()) return {};
        const Interval range = assumptions_.range(atom);
        const int64_t limit = side == End::High ? range.high : range.low;
        return limit >= -widest_datum && limit <= widest_datum ? Expr(limit) : by_limits(atom, side);
    }

    // Of data that the entry scans, and of casts that it can show to change nothing.
    Expr by_limits(Expr value, End side) {
        const auto [least, greatest] = assumptions_.limits(value);
        if (least) return side == End::High ? greatest : least;
        if (!value.is(Op::Cast) || !is_integer(value.operand(0).scalar()) ||
            !contains(value, [&](Expr part) { return static_cast<bool>(assumptions_.limits(part).first); }))
            return {};
        const Expr inner = value.operand(0);
        const auto end_of = [&](End end) {
            return inner.scalar() == Scalar::I64 ? bound(inner, end) : by_limits(inner, end);
        };
        const Expr low = end_of(End::Low);
        const Expr high = low ? end_of(End::High) : Expr();
        if (!high) return {};
        const int64_t half = int64_t{1} << (std::min(8 * size_of(value.scalar()), 62) - 1);
        if (!assumptions_.assume(le(is_signed(value.scalar()) ? -half : 0, low) & lt(high, half))) return {};
        return side == End::High ? high : low;
    }

    const Domain& domain_;
    Assumptions& assumptions_;
    int& budget_;
};

Domain Domain::inside(const Counter& loop) const {
    Domain inner = loop.index ? *this : uncertain();
    inner.loops_.push_back(loop);
    Expr trips = loop.index ? bound(loop.end - loop.begin, End::High) : Expr();
    if (trips && !assumptions_->is_fixed(Linear::of(loop.end - loop.begin).expr())) trips = (trips + 1) / 2;
    inner.volume_ = volume_ * (trips ? trips : Expr(unknown_trips));
    if (loop.index)
        inner.learn(le(loop.begin, loop.index) & lt(loop.index, loop.end) & lt(loop.begin, loop.end));
    return inner;
}

Domain Domain::where(Expr condition) const {
    Domain narrower = *this;
    narrower.conditions_.push_back(condition);
    narrower.learn(condition);
    return narrower;
}

Domain Domain::uncertain() const {
    Domain same = *this;
    same.is_certain_ = false;
    return same;
}

bool Domain::is_datum(Expr part) const {
    return part.is(ExprKind::Variable) && !assumptions_->is_fixed(part) &&
           std::ranges::count(loops_, part, &Counter::index) == 0;
}

bool Domain::is_box() const {
    return is_certain_ && conditions_.empty() && std::ranges::all_of(loops_, [&](const Counter& loop) {
               return assumptions_->is_fixed(loop.begin) && assumptions_->is_fixed(loop.end) &&
                      assumptions_->facts.proves(lt(loop.begin, loop.end));
           });
}

// An unsigned comparison of a signed datum with a size is two tests in one.
void Domain::learn_unsigned(Expr condition) {
    if ((!condition.is(Op::Lt) && !condition.is(Op::Le)) || !is_unsigned(condition.operand(0).scalar()))
        return;
    const int bytes = size_of(condition.operand(0).scalar());
    const auto uncast = [](Expr side) { return side.is(Op::Cast) ? side.operand(0) : side; };
    const Expr datum = uncast(condition.operand(0));
    const Expr limit = cast(Scalar::I64, uncast(condition.operand(1)));
    const int64_t half = int64_t{1} << (std::min(8 * bytes, 62) - 1);
    if (datum.is(ExprKind::Variable) && is_signed(datum.scalar()) && size_of(datum.scalar()) <= bytes &&
        assumptions_->is_fixed(limit) && assumptions_->assume(le(0, limit) & lt(limit, half)))
        learn(le(0, cast(Scalar::I64, datum)) & apply(condition->op, {cast(Scalar::I64, datum), limit}));
}

void Domain::learn(Expr given) {
    const Expr condition = without_outer_not(given);
    if (condition.is(Op::And)) {
        for (const Expr part : condition->operands) learn(part);
    }
    learn_unsigned(condition);
    if (!compares_integers(condition)) return;
    const Expr gap = cast(Scalar::I64, condition.operand(1)) - cast(Scalar::I64, condition.operand(0));
    const auto at_least = [&](Expr value, int64_t least) { limits_.push_back(Linear::of(value - least)); };
    if (largest_coefficient(condition.operand(0)) > 0x1p54 ||
        largest_coefficient(condition.operand(1)) > 0x1p54)
        return;
    if (!condition.is(Op::Ne)) at_least(gap, condition.is(Op::Lt) ? 1 : 0);
    if (condition.is(Op::Eq)) at_least(-gap, 0);
    if (!condition.is(Op::Ne)) return;
    for (const Expr difference : {gap, -gap}) {
        const Expr least = bound(difference, End::Low);
        if (least && assumptions_->facts.proves(le(0, least))) at_least(difference, 1);
    }
}

Expr Domain::bound(Expr expr, End end) const {
    constexpr int most_steps = 600;
    int budget = most_steps;
    const Expr found = Search(*this, budget).bound(expr, end);
    if (!found) return {};
    assumptions_->assume_modest(found);
    return assumptions_->facts.simplify(found);
}

bool Domain::ensure(Expr given) const {
    const Expr condition = without_outer_not(given);
    // Each part may need the one before.
    if (condition.is(Op::And))
        return std::ranges::all_of(condition->operands, [&](Expr part) { return ensure(part); });
    const Expr test = sufficient(condition);
    return test && assumptions_->assume(test);
}

Expr Domain::sufficient(Expr given) const {
    const Expr condition = without_outer_not(given);
    if (assumptions_->facts.proves(condition)) return boolean(true);
    if (condition.is(Op::And)) {
        const Expr first = sufficient(condition.operand(0));
        const Expr second = first ? sufficient(condition.operand(1)) : Expr();
        return second ? first & second : Expr();
    }
    if (!compares_integers(condition)) return assumptions_->is_fixed(condition) ? condition : Expr();
    const Expr a = cast(Scalar::I64, condition.operand(0));
    const Expr b = cast(Scalar::I64, condition.operand(1));
    if (condition.is(Op::Eq)) return sufficient(le(a, b) & le(b, a));
    // A constant side may be too large to be a coefficient.
    const auto ordered = [&](Op op, Expr low, Expr high) {
        const bool is_upper = as_integer(high).has_value();
        const Expr kept = is_upper ? high : as_integer(low) ? low : Expr(0);
        const Expr found =
            is_upper ? bound(low, End::High) : bound(as_integer(low) ? high : high - low, End::Low);
        if (!found) return Expr();
        return is_upper ? apply(op, {found, kept}) : apply(op, {kept, found});
    };
    Expr test = ordered(condition.is(Op::Le) ? Op::Le : Op::Lt, a, b);
    if (const Expr other = condition.is(Op::Ne) ? ordered(Op::Lt, b, a) : Expr())
        test = test ? test | other : other;
    return test ? assumptions_->facts.simplify(test) : test;
}

// Keeps `margin` from the ends of loops that others depend on, as the first row of a triangle is empty.
Domain::Sample Domain::sample(Expr expr, End end, int64_t margin, End otherwise) const {
    const Facts& facts = assumptions_->facts;
    Expr is_reached = boolean(true);
    Expr dependents = boolean(true);
    for (const Expr condition : conditions_) is_reached = is_reached & condition;
    for (const Counter& loop : loops_) dependents = dependents & lt(loop.begin, loop.end);
    dependents = dependents & is_reached;
    ExprMap chosen;
    for (const Counter& loop : loops_) {
        const Expr factor = slope(expr, loop.index);
        End side = factor && facts.proves(le(factor, 0)) ? opposite(end) : end;
        if (factor == Expr(0)) side = otherwise;
        const int64_t inward = contains(dependents, loop.index) ? margin : 0;
        chosen[loop.index] =
            substitute(side == End::High ? loop.end - 1 - inward : loop.begin + inward, chosen);
        is_reached = is_reached & le(loop.begin, loop.index) & lt(loop.index, loop.end);
    }
    return {facts.simplify(substitute(expr, chosen)), facts.simplify(substitute(is_reached, chosen))};
}

std::vector<Domain::Sample> Domain::samples(Expr expr, End end) const {
    std::vector<Sample> found;
    if (!is_certain_) return found;
    for (const int64_t margin : {0, 1}) {
        for (const End otherwise : {End::High, End::Low}) {
            const Sample one = sample(expr, end, margin, otherwise);
            if (!assumptions_->is_fixed(one.value) || !assumptions_->is_fixed(one.is_reached)) continue;
            if (!is_false(one.is_reached)) found.push_back(one);
            if (is_true(one.is_reached)) return found;
        }
    }
    return found;
}

}  // namespace thalweg::c
