#include "frontends/loops/axes.h"

#include <algorithm>
#include <cstdlib>
#include <limits>
#include <set>
#include <tuple>

#include "frontends/loops/flat_loops.h"

namespace thalweg::c {
namespace {

// A stride that is this many times the next is taken for the length of a row, even without proof.
constexpr int64_t shortest_guessed_row = 16;
// A box starts at subscript 0 if the accesses start this near to it, which keeps the source's subscripts.
constexpr int64_t widest_border = 8;
constexpr size_t most_origins = 6;
constexpr int most_attempts = 64;

// The term of the highest degree, a positive one if it can be, with the atom 1 for a constant.
Linear::Term leading_term(const Linear& form) {
    if (form.terms.empty()) return {1, form.offset};
    return *std::ranges::max_element(form.terms, {}, [](auto term) {
        return std::pair(factors_of(term.atom).size(), term.coefficient > 0);
    });
}

size_t degree(const Linear& form) {
    return form.terms.empty() ? 0 : factors_of(leading_term(form).atom).size();
}

int64_t nearest_quotient(int64_t a, int64_t b) {
    return (a + (a < 0 ? -(b - 1) / 2 : (b - 1) / 2)) / b;
}

// A stride that some accesses move by.
struct Candidate {
    Linear stride;
    size_t depth = 0;    // of the outermost loop that it belongs to
    size_t deepest = 0;  // and of the innermost
    int votes = 0;

    auto size() const { return std::tuple(degree(stride), leading_term(stride).coefficient, ~depth); }
    // Such as n + 1, the stride of a diagonal, and n.
    bool resembles(const Candidate& other) const {
        const Linear::Term a = leading_term(stride);
        const Linear::Term b = leading_term(other.stride);
        return a.atom == b.atom && std::abs(a.coefficient - b.coefficient) * 4 < a.coefficient;
    }
    // Whether it steps along a diagonal, around a loop that goes down the other's rows.
    bool is_diagonal_of(const Candidate& other) const {
        return stride.plus(other.stride, -1) == Linear{{}, 1} && deepest < other.deepest &&
               other.stride.offset >= 0 && resembles(other);
    }
};

class Recovery {
public:
    Recovery(bool is_written, bool keeps_borders, Assumptions& assumptions)
        : is_written_(is_written), keeps_borders_(keeps_borders), assumptions_(assumptions) {}

    std::optional<Axes> axes(const std::vector<Offset>& offsets) {
        return axes(offsets, candidates(offsets));
    }

private:
    std::optional<Axes> axes(const std::vector<Offset>& offsets, std::vector<Candidate> left) {
        while (!left.empty() && attempts_++ < most_attempts) {
            const Linear stride = left.back().stride;
            left.pop_back();
            if (!assumptions_.assume(lt(0, stride.expr()))) continue;
            std::vector<Offset> rows;
            std::vector<Offset> rests;
            for (const Offset& offset : offsets) {
                rows.push_back({row_of(offset, stride), offset.domain});
                rests.push_back(
                    {simple(offset.elements - rows.back().elements * stride.expr()), offset.domain});
            }
            const std::optional<Axes> inner = axes(rests, left);
            const std::optional<Axes> outer = one_axis(rows, stride.expr());
            if (!inner || !outer) continue;
            const Expr fits = simple(le(inner->reach(), stride.expr()));
            const Linear next = left.empty() ? Linear{{}, 1} : left.back().stride;
            if (is_true(fits) || is_likely(fits, leading_term(stride), leading_term(next)))
                return joined(*outer, *inner, fits);
        }
        return one_axis(offsets, 1);
    }

    bool is_likely(Expr fits, const Linear::Term& stride, const Linear::Term& next) const {
        if (stride.atom != next.atom) return !is_false(fits) || !is_written_;
        return !is_false(fits) && stride.coefficient >= next.coefficient * shortest_guessed_row;
    }

    Expr simple(Expr expr) const { return assumptions_.facts.simplify(expr); }

    // From the smallest to the largest, without 1.
    std::vector<Candidate> candidates(const std::vector<Offset>& offsets) const {
        std::vector<Candidate> all;
        for (const Offset& offset : offsets) {
            for (Candidate& found : strides_in(offset)) {
                if (leading_term(found.stride).coefficient < 0)
                    found.stride = Linear().plus(found.stride, -1);
                auto known = std::ranges::find(all, found.stride, &Candidate::stride);
                if (known == all.end()) known = all.insert(all.end(), found);
                known->depth = std::min(known->depth, found.depth);
                known->deepest = std::max(known->deepest, found.depth);
                known->votes++;
            }
        }
        std::ranges::stable_sort(all, {}, [](const Candidate& one) {
            return std::tuple(-one.votes, one.stride.terms.size(), std::abs(one.stride.offset));
        });
        std::vector<Candidate> kept;
        for (const Candidate& one : all) {
            const auto resembles = [&](const Candidate& other) { return one.resembles(other); };
            const auto is_diagonal = [&](const Candidate& other) { return one.is_diagonal_of(other); };
            if (one.stride != Linear{{}, 1} && std::ranges::none_of(kept, resembles) &&
                std::ranges::none_of(all, is_diagonal))
                kept.push_back(one);
        }
        std::ranges::stable_sort(kept, {}, &Candidate::size);
        const auto is_box = [](const Offset& offset) { return offset.domain->is_box(); };
        return std::ranges::all_of(offsets, is_box) ? kept : without_steps(kept);
    }

    // In a[(y * s + v) * n + x * s + u], s is the step of a window. As an axis, it would hide the border from
    // the conditions that keep the window inside.
    static std::vector<Candidate> without_steps(std::vector<Candidate> all) {
        for (const Candidate& step : all) {
            for (const Candidate& row : all) {
                const Linear both = Linear::of(step.stride.expr() * row.stride.expr());
                if (degree(step.stride) == 0 || step.depth >= row.depth ||
                    std::ranges::count(all, both, &Candidate::stride) == 0)
                    continue;
                std::erase_if(all, [&, own = step.stride](const Candidate& one) {
                    return one.stride == both || one.stride == own;
                });
                return all;
            }
        }
        return all;
    }

    // What each product of varying atoms is multiplied by.
    std::vector<Candidate> strides_in(const Offset& offset) const {
        Exprs moving;
        std::vector<Candidate> found;
        for (const Linear::Term& term : Linear::of(offset.elements).terms) {
            Exprs varying;
            Exprs fixed;
            for (const Expr factor : factors_of(term.atom))
                (assumptions_.is_fixed(factor) ? fixed : varying).push_back(factor);
            if (varying.empty()) continue;
            const Expr key = product(varying);
            const size_t position = std::ranges::find(moving, key) - moving.begin();
            if (position == moving.size()) {
                const auto& loops = offset.domain->loops();
                const auto moves = [&](const auto& loop) { return loop.index && contains(key, loop.index); };
                moving.push_back(key);
                found.push_back(
                    {{}, static_cast<size_t>(std::ranges::find_if(loops, moves) - loops.begin())});
            }
            found[position].stride =
                found[position].stride.plus(Linear::of(product(fixed)), term.coefficient);
        }
        return found;
    }

    // What each index is multiplied by may hold a stride such as (n - k + 1)^2, which no one term stands for.
    Linear whole_rows(const Linear& form, const Linear& stride) const {
        Linear row;
        for (const Linear::Term& term : stride.terms.size() > 1 ? form.terms : std::vector<Linear::Term>()) {
            for (const Expr index : factors_of(term.atom)) {
                const Expr step = assumptions_.is_fixed(index) || contains(row.expr(), index)
                                      ? Expr()
                                      : slope(form.expr(), index);
                const Expr times =
                    step && assumptions_.is_fixed(step) ? exact_quotient(step, stride.expr()) : Expr();
                if (times) row = row.plus(Linear::of(times * index));
            }
        }
        return row;
    }

    // The quotient that leaves a remainder from 0 to the stride, as far as can be told.
    Expr row_of(const Offset& offset, const Linear& stride) const {
        const Linear form = Linear::of(offset.elements);
        const Linear::Term lead = leading_term(stride);
        Linear row = whole_rows(form, stride);
        // Dividing (n + 1) * (n + 2) by n + 2 takes two rounds.
        for (int round = 0; round < 2; round++) {
            for (const Linear::Term& term : Linear::of(offset.elements - row.expr() * stride.expr()).terms) {
                if (const Expr rest = without_factors(term.atom, lead.atom))
                    row = row.plus(Linear::of(rest), nearest_quotient(term.coefficient, lead.coefficient));
            }
        }
        const Expr rest = simple(offset.elements - row.expr() * stride.expr());
        if (stride.terms.empty()) {
            const Expr least = offset.domain->bound(rest, End::Low);
            const bool is_known = least && as_integer(least);
            return simple(row.expr() + (is_known ? least / stride.offset
                                                 : Expr(nearest_quotient(form.offset, stride.offset))));
        }
        // a[i * n + n - 1] is the end of row i, not a place before row i + 1.
        const Expr greatest = offset.domain->bound(rest, End::High);
        return greatest && assumptions_.facts.proves(lt(greatest, 0)) ? simple(row.expr() - 1) : row.expr();
    }

    // Null unless the atom has all the factors of the divisor.
    static Expr without_factors(Expr atom, Expr divisor) {
        if (divisor == Expr(1)) return atom;
        Exprs factors = factors_of(atom);
        for (const Expr factor : factors_of(divisor)) {
            const auto found = std::ranges::find(factors, factor);
            if (found == factors.end()) return {};
            factors.erase(found);
        }
        return product(factors);
    }

    std::optional<Axes> one_axis(const std::vector<Offset>& subscripts, Expr stride) const {
        Expr low;
        Expr high;
        for (const Offset& subscript : subscripts) {
            const Expr least = subscript.domain->bound(subscript.elements, End::Low);
            const Expr greatest = subscript.domain->bound(subscript.elements, End::High);
            if (!least || !greatest) return std::nullopt;
            low = low ? simple(min(low, least)) : least;
            high = high ? simple(max(high, greatest)) : greatest;
        }
        if (keeps_borders_ && low != high && assumptions_.facts.proves(le(0, low) & le(low, widest_border)))
            low = 0;
        Axes axes{simple(low * stride), {simple(high - low + 1)}, {stride}, {}, boolean(true)};
        for (const Offset& subscript : subscripts)
            axes.subscripts.push_back({simple(subscript.elements - low)});
        return axes;
    }

    Axes joined(Axes outer, const Axes& inner, Expr fits) const {
        outer.origin = simple(outer.origin + inner.origin);
        if (inner.shape == Exprs{1}) return outer;
        const auto append = [](Exprs& to, const Exprs& more) {
            to.insert(to.end(), more.begin(), more.end());
        };
        append(outer.shape, inner.shape);
        append(outer.strides, inner.strides);
        for (size_t i = 0; i < outer.subscripts.size(); i++) append(outer.subscripts[i], inner.subscripts[i]);
        outer.rows_are_apart = inner.rows_are_apart & fits;
        return outer;
    }

    bool is_written_;
    bool keeps_borders_;
    Assumptions& assumptions_;
    int attempts_ = 0;
};

// Where a row may begin, if not at the pointer itself: an array inside a struct starts anywhere.
std::vector<int64_t> likely_origins(const std::vector<Offset>& offsets) {
    std::set<int64_t> starts;
    for (const Offset& offset : offsets) {
        const Expr least = offset.domain->bound(offset.elements, End::Low);
        if (least && as_integer(least).value_or(0) != 0) starts.insert(*as_integer(least));
    }
    std::vector<int64_t> origins{0};
    origins.insert(origins.end(), starts.begin(), starts.end());
    origins.resize(std::min(origins.size(), most_origins));
    return origins;
}

}  // namespace

Expr Axes::reach() const {
    Expr last = 0;
    for (size_t axis = 0; axis < shape.size(); axis++) last = last + (shape[axis] - 1) * strides[axis];
    return Linear::of(last + 1).expr();
}

std::optional<Axes> recover_axes(const std::vector<Offset>& offsets, bool is_written,
                                 Assumptions& assumptions, bool is_tight) {
    std::optional<Axes> best;
    const auto merit = [](const Axes& axes) {
        return std::pair(axes.shape.size(), is_true(axes.rows_are_apart));
    };
    for (const int64_t origin : likely_origins(offsets)) {
        std::vector<Offset> moved = offsets;
        for (Offset& offset : moved) offset.elements = Linear::of(offset.elements - origin).expr();
        for (const bool keeps_borders : {true, false}) {
            if (keeps_borders && is_tight) continue;
            std::optional<Axes> found = Recovery(is_written, keeps_borders, assumptions).axes(moved);
            if (!found) return best;
            found->origin = found->origin + origin;
            const bool is_proved = is_true(found->rows_are_apart);
            if (is_proved && found->shape.size() > 1 && (!best || merit(*best) <= merit(*found)))
                return found;
            // A box that is wider than need be could fail a test that the exact one passes.
            if (keeps_borders && !is_proved) continue;
            if (!best || merit(*best) < merit(*found)) best = found;
        }
    }
    return best;
}

}  // namespace thalweg::c
