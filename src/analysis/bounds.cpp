#include "analysis/bounds.h"

#include <algorithm>
#include <cmath>

#include "analysis/linear.h"

namespace thalweg {
namespace {

constexpr double modest_size = 0x1p60;
// largest_value() tries both sides of this many minima and maxima.
constexpr int most_cases = 5;

bool is_extremum(Expr atom) {
    return atom.is(Op::Min) || atom.is(Op::Max);
}

// Of a quotient by a positive constant, or 0.
int64_t divisor_of(Expr atom) {
    return atom.is(Op::FloorDiv) ? std::max<int64_t>(as_integer(atom.operand(1)).value_or(0), 0) : 0;
}

Expr tidy(Expr expr) {
    return Linear::of(expr).expr();
}

Expr extreme(Expr expr, Expr index, const Span& span, bool upper) {
    if (!contains(expr, index)) return expr;
    const Linear linear = Linear::of(expr);
    Expr sum = linear.offset;
    for (const auto& [atom, coefficient] : linear.terms) {
        const bool high = upper == (coefficient > 0);
        Expr bound = atom;
        if (atom == index) {
            bound = high ? span.end - 1 : span.begin;
        } else if (contains(atom, index)) {
            if (!is_extremum(atom) && divisor_of(atom) == 0) return {};
            const Expr left = extreme(atom.operand(0), index, span, high);
            const Expr right = extreme(atom.operand(1), index, span, high);
            if (!left || !right) return {};
            bound = apply(atom->op, {left, right});
        }
        sum = sum + (bound * coefficient);
    }
    return tidy(sum);
}

int64_t largest_by_cases(Expr expr, const Facts& facts, int cases) {
    const Linear linear = Linear::of(expr);
    const int64_t plain = facts.range(linear.expr()).high;
    const auto term = std::ranges::find_if(linear.terms, is_extremum, &Linear::Term::atom);
    if (cases == 0 || term == linear.terms.end()) return plain;
    const auto side = [&](size_t which) {
        return largest_by_cases(
            linear.expr() + ((term->atom.operand(which) - term->atom) * term->coefficient), facts, cases - 1);
    };
    const bool takes_smaller = term->atom.is(Op::Min) == (term->coefficient > 0);
    return std::min(plain, takes_smaller ? std::min(side(0), side(1)) : std::max(side(0), side(1)));
}

void enter_loops(const Enclosure* enclosure, Facts& facts) {
    if (enclosure == nullptr) return;
    enter_loops(enclosure->outer.get(), facts);
    if (enclosure->index) facts.enter_loop(enclosure->index, enclosure->begin, enclosure->end);
}

}  // namespace

bool is_modest(Expr expr, const Facts& facts) {
    const Linear linear = Linear::of(expr);
    double size = std::abs(static_cast<double>(linear.offset));
    for (const auto& [atom, coefficient] : linear.terms) {
        const Interval range = facts.range(atom);
        size += std::abs(static_cast<double>(coefficient)) *
                std::max(std::abs(static_cast<double>(range.low)), std::abs(static_cast<double>(range.high)));
        if ((is_extremum(atom) || divisor_of(atom) > 0) &&
            !std::ranges::all_of(atom->operands, [&](Expr part) { return is_modest(part, facts); })) {
            return false;
        }
    }
    return size <= modest_size;
}

int64_t largest_value(Expr expr, const Facts& facts) {
    const Expr open = facts.open(expr);
    const int64_t plain = facts.range(expr).high;
    return is_modest(open, facts) ? std::min(plain, largest_by_cases(open, facts, most_cases)) : plain;
}

Expr least(Expr expr, Expr index, const Span& span) {
    return extreme(expr, index, span, false);
}

Expr greatest(Expr expr, Expr index, const Span& span) {
    return extreme(expr, index, span, true);
}

std::optional<Span> where_at_most(Expr smaller, Expr larger, Expr index, const Span& span) {
    const Linear excess = Linear::of(smaller - larger);
    const auto uses_index = [&](const Linear::Term& term) { return contains(term.atom, index); };
    const auto term = std::ranges::find_if(excess.terms, uses_index);
    if (term == excess.terms.end()) {
        const Expr holds = le(excess.expr(), 0);
        return is_true(holds) ? span : Span{span.begin, select(holds, span.end, span.begin)};
    }
    if (std::ranges::count_if(excess.terms, uses_index) > 1) return std::nullopt;

    const auto [atom, coefficient] = *term;
    const Expr rest = tidy(excess.expr() - (atom * coefficient));
    const bool below = coefficient > 0;  // whether the atom must be at most the limit, or at least
    const Expr limit = below ? tidy(-rest) / coefficient : tidy(rest - coefficient - 1) / -coefficient;
    const auto within = [&](Expr part, Expr bound, const Span& inside) {
        return below ? where_at_most(part, bound, index, inside) : where_at_most(bound, part, index, inside);
    };
    if (atom == index)
        return below ? Span{span.begin, min(span.end, tidy(limit + 1))}
                     : Span{max(span.begin, limit), span.end};
    if (const int64_t divisor = divisor_of(atom); divisor > 0)
        return within(atom.operand(0), (limit * divisor) + (below ? divisor - 1 : 0), span);
    if (!atom.is(below ? Op::Max : Op::Min)) return std::nullopt;
    const std::optional<Span> first = within(atom.operand(0), limit, span);
    return first ? within(atom.operand(1), limit, *first) : std::nullopt;
}

std::vector<Span> footprint(const Memlet& memlet, const Effects& effects, const Container& container,
                            Facts& facts) {
    std::vector<Span> box;
    for (const Expr extent : container.shape) box.push_back({0, extent});
    if (!memlet.element || memlet.element.type().lanes > 1) return box;
    const auto is_local = [&](Expr part) { return effects.locals.contains(part); };
    for (size_t axis = 0; axis < box.size(); axis++) {
        Expr low = memlet.element.operand(axis);
        Expr high = low;
        {
            const Facts::Scope scope(facts);
            enter_loops(memlet.enclosure.get(), facts);
            const auto is_sound = [&] {
                return low && high && is_modest(low, facts) && is_modest(high, facts);
            };
            for (const Enclosure* loop = memlet.enclosure.get(); loop != nullptr; loop = loop->outer.get()) {
                if (!loop->index || !is_sound()) continue;
                low = least(low, loop->index, {loop->begin, loop->end});
                high = greatest(high, loop->index, {loop->begin, loop->end});
            }
            if (!is_sound() || (low + high)->loads || contains(low, is_local) || contains(high, is_local))
                continue;
        }
        box[axis] = {facts.simplify(max(low, 0)), facts.simplify(min(high + 1, box[axis].end))};
    }
    return box;
}

bool is_in_bounds(Expr element, const Container& container, const Facts& facts) {
    for (size_t axis = 0; axis < container.shape.size(); axis++) {
        const Expr subscript = element.operand(axis);
        if (subscript.type().lanes > 1 ||
            !facts.proves(le(0, subscript) & lt(subscript, container.shape[axis])))
            return false;
    }
    return true;
}

bool are_different_elements(Expr a, Expr b) {
    if (!a || !b || a->name != b->name || a.type().lanes > 1 || b.type().lanes > 1) return false;
    for (size_t axis = 0; axis < a->operands.size(); axis++) {
        const Linear distance = Linear::of(a.operand(axis) - b.operand(axis));
        if (distance.terms.empty() && distance.offset != 0) return true;
    }
    return false;
}

}  // namespace thalweg
