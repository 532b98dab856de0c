// The shapes of loop nests and of the memory that they walk.
#pragma once

#include <optional>
#include <vector>

#include "analysis/surroundings.h"

namespace thalweg {

// Loops that each hold nothing but the next, outermost first. There may be none.
struct Nest {
    std::vector<Stmt> loops;
    Block body;

    static Nest of(const Stmt& stmt);
    const Loop& loop(size_t depth) const { return *loops[depth].as<Loop>(); }
    // The loops, in their present order, around the present body.
    Block build() const;
};

// Loops over a box from 0 that store one value for each point, and do nothing else.
struct Elementwise {
    std::vector<const Loop*> loops;  // outermost first
    Expr target;                     // with the Lets of the nest opened, as is `value`
    Expr value;

    static std::optional<Elementwise> of(const Stmt& stmt);
    // Whether `element` reaches each element of `container` exactly once, each subscript being a loop's
    // index or the 0 of an axis of one.
    bool covers(Expr element, const Container& container, const Facts& facts) const;
    // The values of the indices for which `covering`, which covers its container, is `element`.
    static ExprMap indices_at(Expr covering, Expr element);
};

// Whether any statement, at any depth, satisfies the predicate or is a T.
bool has_statement(const Block& block, const std::function<bool(const Stmt&)>& predicate);
template <class T>
bool has(const Block& block) {
    return has_statement(block, [](const Stmt& stmt) { return stmt.as<T>() != nullptr; });
}
// Whether any part of any expression, at any depth, satisfies the predicate.
bool has_expr(const Block& block, const std::function<bool(Expr)>& predicate);
// A Call or a library node counts as one.
bool has_loop(const Block& block);
size_t count_statements(const Block& block);
// Rough cycles to evaluate it once, a load counting as one. Subscripts are taken to be free.
int cost_of(Expr expr);

// How far apart in memory `element` lies for successive values of `index`, or null if that varies.
Expr stride_along(Expr element, const Container& container, Expr index);
// Grows with the number of memlets that skip through memory when `index` is the innermost loop's.
int scatter_penalty(const Effects& body, Expr index, const Surroundings& surroundings);
// Whether the loop over `index` must stay innermost for a sum to stay accurate.
bool sums_pairwise(const Effects& body, Expr index);
// Such a sum may add this many terms in a row, or this many partial sums.
constexpr int64_t longest_chain = 128;
// The axes of declared memory from slowest to fastest.
std::vector<int> dense_order(const Container& container);

}  // namespace thalweg
