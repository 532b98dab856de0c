// Solving for loop bounds: sums of constant multiples, quotients by constants, minima and maxima.
//
// The algebra is that of unbounded integers, so it holds only for expressions that are modest.
#pragma once

#include "analysis/effects.h"
#include "analysis/facts.h"

namespace thalweg {

// The integers from `begin` up to, but without, `end`.
struct Span {
    Expr begin;
    Expr end;

    bool operator==(const Span&) const = default;
};

// Whether every sum in the i64 expression stays far enough from overflow to be added to a few others.
bool is_modest(Expr expr, const Facts& facts);
// A bound on its value that sees through minima and maxima, as in min(n, i + 8) - i.
int64_t largest_value(Expr expr, const Facts& facts);

// A bound on `expr` that is free of `index`, which runs over `span`; or null.
Expr least(Expr expr, Expr index, const Span& span);
Expr greatest(Expr expr, Expr index, const Span& span);

// The part of `span` where smaller <= larger, if that is a span of `index` that can be written down.
std::optional<Span> where_at_most(Expr smaller, Expr larger, Expr index, const Span& span);

// Whether the element surely lies in the container, wherever it is evaluated.
bool is_in_bounds(Expr element, const Container& container, const Facts& facts);

// Whether the two, either of which may be null, are single elements of one container a constant apart.
bool are_different_elements(Expr a, Expr b);

// The subscripts that a memlet of these effects may take along each axis, within the container's shape.
std::vector<Span> footprint(const Memlet& memlet, const Effects& effects, const Container& container,
                            Facts& facts);

}  // namespace thalweg
