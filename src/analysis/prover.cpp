#include "analysis/prover.h"

#include <bit>
#include <limits>
#include <numeric>

#include "ir/rewrite.h"

namespace thalweg {
namespace {

constexpr int64_t max_coefficient = int64_t{1} << 30;
constexpr Wide max_offset = Wide{1} << 90;
constexpr size_t max_terms = 16;
constexpr size_t max_facts_per_atom = 24;
constexpr size_t first_local_age = size_t{1} << 32;
constexpr size_t unknown_age = std::numeric_limits<size_t>::max();
constexpr int search_steps = 200;

bool is_modest(const Form& form) {
    const auto is_small = [](const Linear::Term& term) {
        return term.coefficient >= -max_coefficient && term.coefficient <= max_coefficient;
    };
    return form.linear.terms.size() <= max_terms && std::ranges::all_of(form.linear.terms, is_small) &&
           form.offset > -max_offset && form.offset < max_offset;
}

Wide floor_divide(Wide a, Wide positive) {
    return (a / positive) - (a % positive < 0 ? 1 : 0);
}

// 2x - 1 >= 0 becomes x - 1 >= 0.
Form tighten(Form form) {
    int64_t divisor = 0;
    for (const Linear::Term& term : form.linear.terms) divisor = std::gcd(divisor, term.coefficient);
    if (divisor <= 1) return form;
    for (Linear::Term& term : form.linear.terms) term.coefficient /= divisor;
    form.offset = floor_divide(form.offset, divisor);
    return form;
}

Form form_of(const Linear& linear) {
    return {{linear.terms, 0}, linear.offset};
}

Form of_atom(Expr atom) {
    return {{{{atom, 1}}, 0}, 0};
}

WideInterval hull(std::initializer_list<Wide> values) {
    return {std::min(values), std::max(values)};
}

WideInterval multiply(WideInterval a, WideInterval b) {
    return hull({a.low * b.low, a.low * b.high, a.high * b.low, a.high * b.high});
}

// The smallest interval from -2^k or 0 to 2^k - 1 around both, which bitwise operations stay inside.
WideInterval bit_hull(WideInterval a, WideInterval b) {
    const Wide reach = std::max({a.high, b.high, -a.low - 1, -b.low - 1});
    const Wide limit = Wide{1} << std::bit_width(static_cast<uint64_t>(reach));
    return {a.low < 0 || b.low < 0 ? -limit : 0, limit - 1};
}

// The range before wrapping, where it is easy to tell.
std::optional<WideInterval> binary_range(Op op, WideInterval a, WideInterval b) {
    const bool is_shift_count = b.low >= 0 && b.high < 63;
    switch (op) {
        case Op::Add: return WideInterval{a.low + b.low, a.high + b.high};
        case Op::Sub: return WideInterval{a.low - b.high, a.high - b.low};
        case Op::Mul: return multiply(a, b);
        case Op::Min: return WideInterval{std::min(a.low, b.low), std::min(a.high, b.high)};
        case Op::Max: return WideInterval{std::max(a.low, b.low), std::max(a.high, b.high)};
        case Op::FloorDiv:
            if (b.low <= 0)
                return b.low == 0 ? hull({a.low, a.high, 0}) : hull({a.low, a.high, -a.low, -a.high});
            return hull({floor_divide(a.low, b.low), floor_divide(a.low, b.high), floor_divide(a.high, b.low),
                         floor_divide(a.high, b.high)});
        case Op::Mod: return WideInterval{std::min<Wide>(b.low + 1, 0), std::max<Wide>(b.high - 1, 0)};
        case Op::And:
            if (a.low < 0 && b.low < 0) return bit_hull(a, b);
            return WideInterval{0, std::min(a.low < 0 ? b.high : a.high, b.low < 0 ? a.high : b.high)};
        case Op::Or:
        case Op::Xor: return bit_hull(a, b);
        case Op::Shr:
            if (!is_shift_count) return hull({a.low, a.high, 0});
            return hull({a.low >> b.low, a.low >> b.high, a.high >> b.low, a.high >> b.high});
        case Op::Shl:
            if (!is_shift_count) return std::nullopt;
            return multiply(a, {Wide{1} << b.low, Wide{1} << b.high});
        default: return std::nullopt;
    }
}

}  // namespace

WideInterval WideInterval::of(Scalar type) {
    if (type == Scalar::Bool) return {0, 1};
    const Wide span = Wide{1} << (8 * size_of(type));
    return is_signed(type) ? WideInterval{-span / 2, (span / 2) - 1} : WideInterval{0, span - 1};
}

std::optional<Form> combine(const Form& a, int64_t a_factor, const Form& b, int64_t b_factor) {
    const auto is_small = [](int64_t factor) {
        return factor >= -max_coefficient && factor <= max_coefficient;
    };
    if (!is_modest(a) || !is_modest(b) || !is_small(a_factor) || !is_small(b_factor)) return std::nullopt;
    Form sum{a_factor == 1 ? a.linear.plus(b.linear, b_factor)
                           : Linear().plus(a.linear, a_factor).plus(b.linear, b_factor),
             (a.offset * a_factor) + (b.offset * b_factor)};
    if (!is_modest(sum)) return std::nullopt;
    return sum;
}

void Prover::introduce(Expr expr) {
    if (age(expr) != unknown_age) return;
    visit(expr, [&](Expr part) {
        if (!part.is(ExprKind::Variable) || ages_.contains(part)) return;
        ages_[part] = first_local_age + ++introductions_;
        if (!permanent_) added_.push_back({part, false});
    });
    compound_ages_.clear();
}

void Prover::introduce_parameter(Expr variable) {
    ages_.try_emplace(variable, ++introductions_);
    compound_ages_.clear();
}

// An atom's age is at least that of its parts. A variable that was not introduced is the latest of all.
size_t Prover::age(Expr atom) {
    if (atom.is(ExprKind::Variable)) {
        const auto found = ages_.find(atom);
        return found != ages_.end() ? found->second : unknown_age;
    }
    if (atom->operands.empty()) return 0;
    if (const auto found = compound_ages_.find(atom); found != compound_ages_.end()) return found->second;
    size_t latest = 0;
    for (const Expr operand : atom->operands) latest = std::max(latest, age(operand));
    return compound_ages_[atom] = latest;
}

Expr Prover::latest_atom(const Form& form, const Allowed& skipped) {
    const auto is_kept = [&](Expr part) {
        return part.is(ExprKind::Load) || (part.is(ExprKind::Variable) && !skipped(part));
    };
    Expr latest;
    // Terms come shallowest first, so of equal ages the compound atom wins over its parts.
    for (const Linear::Term& term : form.linear.terms) {
        if (skipped && !contains(term.atom, is_kept)) continue;
        if (!latest || age(term.atom) >= age(latest)) latest = term.atom;
    }
    return latest;
}

std::optional<Form> Prover::exact(Expr expr) {
    if (expr.type() != Scalar::I64) return std::nullopt;
    Form form = form_of(Linear::of(expr));
    if (!is_modest(form) || !range(form).within(WideInterval::of(Scalar::I64))) return std::nullopt;
    return form;
}

WideInterval Prover::range(const Form& form) {
    WideInterval total{form.offset, form.offset};
    for (const Linear::Term& term : form.linear.terms) {
        const WideInterval part = multiply(atom_range(term.atom), {term.coefficient, term.coefficient});
        total = {total.low + part.low, total.high + part.high};
    }
    return total;
}

WideInterval Prover::range(Expr expr) {
    if (const auto value = as_integer(expr)) {
        const Wide wide = expr.scalar() == Scalar::U64 ? Wide{static_cast<uint64_t>(*value)} : Wide{*value};
        return {wide, wide};
    }
    if (const auto form = exact(expr)) return range(*form);
    return atom_range(expr);
}

WideInterval Prover::atom_range(Expr atom) {
    const WideInterval whole = WideInterval::of(atom.scalar());
    // The whole range stands in while the atom's own bounds are looked at.
    const auto [entry, is_new] = ranges_.try_emplace(atom, whole);
    if (!is_new) return entry->second;
    WideInterval result = atom.is(ExprKind::Apply) ? operation_range(atom) : whole;
    if (!result.within(whole)) result = whole;
    if (const auto filed = facts_.find(atom); filed != facts_.end()) {
        for (const Fact& fact : filed->second) {
            const int64_t factor = fact.form.linear.coefficient(atom);
            const auto rest = combine(fact.form, 1, of_atom(atom), -factor);
            if (!rest || (permanent_ && !fact.permanent)) continue;
            const Wide slack = floor_divide(range(*rest).high, std::abs(factor));
            // Facts that contradict each other hold only in dead code, where any range is right.
            if (factor > 0) result.low = std::clamp(-slack, result.low, result.high);
            if (factor < 0) result.high = std::clamp(slack, result.low, result.high);
        }
    }
    return ranges_[atom] = result;
}

WideInterval Prover::operation_range(Expr expr) {
    const WideInterval whole = WideInterval::of(expr.scalar());
    const Type operand = expr->operands.back().type();
    if (operand.lanes > 1 || operand.scalar > Scalar::U64 || expr.operand(0).type().lanes > 1) return whole;
    if (expr.scalar() == Scalar::Bool || expr.is(Op::Bitcast)) return whole;
    const WideInterval last = range(expr->operands.back());
    if (expr.is(Op::Cast)) return last;
    if (expr.scalar() == Scalar::U64) return whole;
    if (expr.is(Op::Neg)) return {-last.high, -last.low};
    if (expr.is(Op::Not)) return {-last.high - 1, -last.low - 1};
    if (expr.is(Op::Abs)) return {std::max({Wide{0}, last.low, -last.high}), std::max(-last.low, last.high)};
    if (expr->operands.size() < 2) return whole;
    const WideInterval other = range(expr->operands[expr->operands.size() - 2]);
    if (expr.is(Op::Select)) return hull({other.low, other.high, last.low, last.high});
    return binary_range(expr->op, other, last).value_or(whole);
}

void Prover::add(const Form& inequality, int derivations) {
    const Form form = tighten(inequality);
    for (const Linear::Term& term : form.linear.terms) introduce(term.atom);
    const Expr atom = latest_atom(form);
    const auto has_load = [](const Linear::Term& term) { return term.atom->loads; };
    if (!atom || std::ranges::any_of(form.linear.terms, has_load) || range(form).low >= 0) return;
    std::vector<Fact>& filed = facts_[atom];
    const auto is_stronger = [&](const Fact& fact) {
        return fact.form.linear == form.linear && fact.form.offset <= form.offset &&
               (fact.permanent || !permanent_);
    };
    if (filed.size() >= max_facts_per_atom || std::ranges::any_of(filed, is_stronger)) return;
    filed.push_back({form, permanent_});
    if (!permanent_) added_.push_back({atom, true});
    ranges_.clear();
    if (derivations == 0) return;
    // A lower and an upper bound on the atom say something about earlier atoms: 0 <= i < n, so 0 < n.
    const int64_t factor = form.linear.coefficient(atom);
    for (const Form& opposite : bounds(atom, -factor)) {
        const auto derived =
            combine(form, std::abs(opposite.linear.coefficient(atom)), opposite, std::abs(factor));
        if (derived) add(*derived, derivations - 1);
    }
}

void Prover::restore(size_t mark) {
    if (added_.size() <= mark) return;
    ranges_.clear();
    compound_ages_.clear();
    for (; added_.size() > mark; added_.pop_back()) {
        const auto [atom, is_fact] = added_.back();
        if (!is_fact) {
            ages_.erase(atom);
            continue;
        }
        std::vector<Fact>& filed = facts_[atom];
        filed.erase(std::ranges::find(filed.rbegin(), filed.rend(), false, &Fact::permanent).base() - 1);
    }
}

void Prover::set_permanent(bool permanent) {
    permanent_ = permanent;
    ranges_.clear();
}

// The inequalities in which the atom has the given sign.
std::vector<Form> Prover::bounds(Expr atom, int64_t sign) {
    std::vector<Form> found;
    if (atom.is(Op::Mul)) {
        add_product_bounds(atom, found);
    } else if (atom.is(ExprKind::Apply) && atom->operands.size() == 2) {
        add_operation_bounds(atom, found);
    }
    if (const auto filed = facts_.find(atom); filed != facts_.end()) {
        for (const Fact& fact : filed->second) {
            if (fact.permanent || !permanent_) found.push_back(fact.form);
        }
    }
    std::erase_if(found, [&](const Form& form) {
        const int64_t factor = form.linear.coefficient(atom);
        return factor == 0 || (factor > 0) != (sign > 0);
    });
    return found;
}

void Prover::add_operation_bounds(Expr atom, std::vector<Form>& found) {
    const auto a = exact(atom.operand(0));
    const auto b = exact(atom.operand(1));
    const auto relate = [&](const std::optional<Form>& part, int64_t part_factor, int64_t atom_factor,
                            Wide offset) {
        auto form = part ? combine(*part, part_factor, of_atom(atom), atom_factor) : std::nullopt;
        if (form) found.push_back({form->linear, form->offset + offset});
    };
    if (atom.is(Op::Min) || atom.is(Op::Max)) {
        const int64_t sign = atom.is(Op::Min) ? 1 : -1;
        relate(a, sign, -sign, 0);
        relate(b, sign, -sign, 0);
    }
    if ((!atom.is(Op::FloorDiv) && !atom.is(Op::Mod)) || !b || range(*b).low <= 0) return;
    if (atom.is(Op::Mod)) relate(b, 1, -1, -1);
    if (const auto divisor = as_integer(atom.operand(1)); divisor && atom.is(Op::FloorDiv)) {
        relate(a, 1, -*divisor, 0);
        relate(a, -1, *divisor, *divisor - 1);
    } else if (a && range(*a).low >= 0) {
        relate(a, 1, -1, 0);
    }
}

// Bounds on the later factor, multiplied by the other one: i <= n - 1, so i * m <= n * m - m.
void Prover::add_product_bounds(Expr atom, std::vector<Form>& found) {
    const WideInterval i64 = WideInterval::of(Scalar::I64);
    const size_t later = age(atom.operand(0)) > age(atom.operand(1)) ? 0 : 1;
    const Expr factor = atom.operand(later);
    const Expr scale = atom.operand(1 - later);
    if (atom_range(scale).low < 0) return;
    for (const int64_t sign : {1, -1}) {
        for (const Form& bound : bounds(factor, sign)) {
            if (bound.offset > max_coefficient || bound.offset < -max_coefficient) continue;
            std::optional<Form> scaled = combine({}, 1, of_atom(scale), static_cast<int64_t>(bound.offset));
            for (const Linear::Term& term : bound.linear.terms) {
                const auto part = exact(term.atom * scale);
                const bool fits = multiply(atom_range(term.atom), atom_range(scale)).within(i64);
                scaled = scaled && part && fits ? combine(*scaled, 1, *part, term.coefficient) : std::nullopt;
            }
            if (scaled) found.push_back(*scaled);
        }
    }
}

Expr Prover::reduce(const Form& goal, const Allowed& allowed) {
    budget_ = search_steps;
    return search(tighten(goal), allowed);
}

// n - last may wrap where last <= n does not, so one term may go to the other side.
Expr Prover::as_condition(const Form& goal) {
    const auto expr = [&](const Form& side) {
        if (!range(side).within(WideInterval::of(Scalar::I64))) return Expr();
        return Linear{side.linear.terms, static_cast<int64_t>(side.offset)}.expr();
    };
    if (const Expr whole = expr(goal)) return le(0, whole);
    for (const auto& [atom, factor] : goal.linear.terms) {
        if (factor != 1 && factor != -1) continue;
        const auto bound = combine(goal, -factor, of_atom(atom), 1);
        if (const Expr limit = bound ? expr(*bound) : Expr())
            return factor > 0 ? le(limit, atom) : le(atom, limit);
    }
    return {};
}

Expr Prover::search(const Form& goal, const Allowed& allowed) {
    const WideInterval reach = range(goal);
    if (reach.low >= 0) return boolean(true);
    if (reach.high < 0 || budget_-- <= 0) return {};
    const Expr atom = latest_atom(goal, allowed);
    if (!atom) return as_condition(goal);
    const int64_t factor = goal.linear.coefficient(atom);
    Expr any = search_cases(goal, atom, allowed);
    const auto attempt = [&](const Form& bound) {
        if (any && is_true(any)) return;
        const auto rest = combine(goal, std::abs(bound.linear.coefficient(atom)), bound, -std::abs(factor));
        if (const Expr condition = rest ? search(tighten(*rest), allowed) : Expr())
            any = any ? any | condition : condition;
    };
    for (const Form& bound : bounds(atom, factor)) attempt(bound);
    // The atom's range is the last resort, and a huge one would give a condition that never holds.
    const Wide edge = factor > 0 ? -atom_range(atom).low : atom_range(atom).high;
    if (!any && (!allowed || edge < max_coefficient)) attempt({{{{atom, factor > 0 ? 1 : -1}}, 0}, edge});
    return any;
}

// Proves the goal for each value that a minimum, maximum or select can take.
Expr Prover::search_cases(const Form& goal, Expr atom, const Allowed& allowed) {
    const int64_t factor = goal.linear.coefficient(atom);
    if (!atom.is(Op::Select) && !atom.is(factor > 0 ? Op::Min : Op::Max)) return {};
    const auto rest = combine(goal, 1, of_atom(atom), -factor);
    Expr all = boolean(true);
    for (const Expr value : std::span(atom->operands).last(2)) {
        const auto part = exact(value);
        const auto chosen = part && rest ? combine(*rest, 1, *part, factor) : std::nullopt;
        const Expr condition = chosen ? search(tighten(*chosen), allowed) : Expr();
        if (!condition) return {};
        all = all & condition;
    }
    return all;
}

}  // namespace thalweg
