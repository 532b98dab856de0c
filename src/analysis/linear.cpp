#include "analysis/linear.h"

#include <algorithm>
#include <tuple>

#include "analysis/caches.h"

namespace thalweg {
namespace {

// Past these sizes a product stays whole, since multiplying out can grow exponentially.
constexpr size_t max_product_terms = 16;
constexpr int max_product_size = 64;

bool precedes(Expr a, Expr b) {
    return std::tie(a->depth, a->name, a->hash) < std::tie(b->depth, b->name, b->hash);
}

int64_t multiply_add(int64_t a, int64_t b, int64_t c) {
    return static_cast<int64_t>((static_cast<uint64_t>(a) * static_cast<uint64_t>(b)) +
                                static_cast<uint64_t>(c));
}

Linear of_atom(Expr atom) {
    return {{{atom, 1}}, 0};
}

void collect_factors(Expr atom, Exprs& factors) {
    if (!atom.is(Op::Mul)) {
        factors.push_back(atom);
        return;
    }
    for (const Expr operand : atom->operands) collect_factors(operand, factors);
}

Linear multiply(const Linear& a, const Linear& b) {
    if (a.terms.empty()) return Linear().plus(b, a.offset);
    if (b.terms.empty()) return Linear().plus(a, b.offset);
    const auto is_large = [](const Linear::Term& term) { return term.atom->size > max_product_size; };
    if (a.terms.size() * b.terms.size() > max_product_terms || std::ranges::any_of(a.terms, is_large) ||
        std::ranges::any_of(b.terms, is_large)) {
        return of_atom(a.expr() * b.expr());
    }
    Linear result = Linear().plus(a, b.offset).plus({b.terms, 0}, a.offset);
    for (const Linear::Term& left : a.terms) {
        for (const Linear::Term& right : b.terms) {
            Exprs factors;
            collect_factors(left.atom, factors);
            collect_factors(right.atom, factors);
            std::ranges::sort(factors, precedes);
            result =
                result.plus(of_atom(product(factors)), multiply_add(left.coefficient, right.coefficient, 0));
        }
    }
    return result;
}

Linear decompose(Expr expr) {
    const Linear first = Linear::of(expr.operand(0));
    switch (expr->op) {
        case Op::Neg: return Linear().plus(first, -1);
        case Op::Add: return first.plus(Linear::of(expr.operand(1)));
        case Op::Sub: return first.plus(Linear::of(expr.operand(1)), -1);
        default: return multiply(first, Linear::of(expr.operand(1)));
    }
}

// Expressions never die or change, so their forms can be kept.
std::unordered_map<Expr, Linear>& known_forms() {
    thread_local std::unordered_map<Expr, Linear> known;
    return known;
}

}  // namespace

void forget_linear_forms() {
    known_forms() = std::unordered_map<Expr, Linear>();
}

Linear Linear::of(Expr expr) {
    if (const auto value = as_integer(expr)) return {{}, *value};
    if (!expr.is(Op::Add) && !expr.is(Op::Sub) && !expr.is(Op::Mul) && !expr.is(Op::Neg))
        return of_atom(expr);
    auto& known = known_forms();
    if (const auto found = known.find(expr); found != known.end()) return found->second;
    return known.emplace(expr, decompose(expr)).first->second;
}

Expr Linear::expr() const {
    const auto negated = [](int64_t value) { return multiply_add(value, -1, 0); };
    Expr sum = 0;
    for (const Term& term : terms) {
        if (term.coefficient > 0) sum = sum + term.atom * term.coefficient;
    }
    const bool offset_leads = sum == Expr(0);
    if (offset_leads) sum = offset;
    for (const Term& term : terms) {
        if (term.coefficient < 0) sum = sum - term.atom * negated(term.coefficient);
    }
    if (offset_leads) return sum;
    return offset < 0 ? sum - negated(offset) : sum + offset;
}

int64_t Linear::coefficient(Expr atom) const {
    const auto found = std::ranges::find(terms, atom, &Term::atom);
    return found == terms.end() ? 0 : found->coefficient;
}

Linear Linear::plus(const Linear& other, int64_t factor) const {
    Linear sum{{}, multiply_add(other.offset, factor, offset)};
    sum.terms.reserve(terms.size() + other.terms.size());
    auto mine = terms.begin();
    for (const Term& term : other.terms) {
        while (mine != terms.end() && precedes(mine->atom, term.atom)) sum.terms.push_back(*mine++);
        const int64_t base = mine != terms.end() && mine->atom == term.atom ? (mine++)->coefficient : 0;
        const int64_t total = multiply_add(term.coefficient, factor, base);
        if (total != 0) sum.terms.push_back({term.atom, total});
    }
    sum.terms.insert(sum.terms.end(), mine, terms.end());
    return sum;
}

Exprs factors_of(Expr atom) {
    Exprs factors;
    collect_factors(atom, factors);
    return factors;
}

Expr slope(Expr expr, Expr index) {
    Linear total;
    for (const Linear::Term& term : Linear::of(expr).terms) {
        if (!contains(term.atom, index)) continue;
        if (term.atom->size > 2 * max_product_size) return {};
        Exprs factors = factors_of(term.atom);
        const auto position = std::ranges::find(factors, index);
        if (position == factors.end()) return {};
        factors.erase(position);
        const Expr rest = product(factors);
        if (contains(rest, index)) return {};
        total = total.plus(Linear::of(rest), term.coefficient);
    }
    return total.expr();
}

}  // namespace thalweg
