// The steps of the factorisations, for the columns from `first` to `end` alone. Each expects what the earlier
// columns contribute to have been subtracted already, so blocked forms are built of these and products.
#pragma once

#include "ir/builder.h"

namespace thalweg {

Expr conjugate(Expr x);
// place -= term
void subtract(Builder& b, Expr place, Expr term);

void cholesky_columns(Builder& b, const Container& a, Expr first, Expr end);
// Swaps whole rows, but eliminates only in these columns.
void lu_columns(Builder& b, const Container& a, const Container& pivots, Expr first, Expr end);

void apply_pivots(Builder& b, const Container& x, const Container& pivots);
// These solve for those rows of x, with the unit lower and with the upper triangle of a.
void substitute_forward(Builder& b, const Container& x, const Container& a, Expr first, Expr end);
void substitute_backward(Builder& b, const Container& x, const Container& a, Expr first, Expr end);

}  // namespace thalweg
