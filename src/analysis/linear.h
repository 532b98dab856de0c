// An i64 expression as a constant plus a sum of multiples of atoms. An atom is anything else:
// a variable, a load, a product of atoms, a quotient, a minimum.
#pragma once

#include <vector>

#include "ir/expr.h"

namespace thalweg {

struct Linear {
    struct Term {
        Expr atom;
        int64_t coefficient = 0;

        bool operator==(const Term&) const = default;
    };

    std::vector<Term> terms;  // in a fixed order, none with coefficient 0
    int64_t offset = 0;

    // Products are multiplied out while they stay small. Coefficients wrap as i64 does, so the
    // form always has the expression's value.
    static Linear of(Expr expr);
    // The canonical expression: equal forms give the same one.
    Expr expr() const;

    int64_t coefficient(Expr atom) const;
    // this + factor * other
    Linear plus(const Linear& other, int64_t factor = 1) const;
    bool operator==(const Linear&) const = default;
};

// What an atom is the product of, which may be itself alone.
Exprs factors_of(Expr atom);

// The amount by which the i64 `expr` grows when `index` grows by one, if that is free of `index`;
// otherwise nothing. It may be symbolic, as in `index * n`.
Expr slope(Expr expr, Expr index);

}  // namespace thalweg
