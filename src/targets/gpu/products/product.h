// A contraction as a device sees it: a stack of matrices of totals, each a sum over one joined depth.
#pragma once

#include <optional>

#include "schedule/contractions/arithmetic.h"

namespace thalweg::gpu {

using schedule::Axes;

// Axes that are taken as one, whose points are numbered from 0 in row-major order.
struct Joined {
    Axes axes;

    Expr count() const;
    // The number of the point at which the indices stand.
    Expr number() const;
    // The indices of the point with this number.
    Exprs indices_at(Builder& b, Expr number) const;
    // Binds them to those.
    void bind(Builder& b, Expr number) const;
    // The substitution of such values for the indices.
    ExprMap at(const Exprs& values) const;
    // How many of the indices the expression uses.
    size_t uses_in(Expr expr) const;
};

// Whether the axis' index lies in its span.
Expr is_inside(const schedule::Axis& axis);

// The depth is cut into layers if the result is too small to fill the device and the steps may be regrouped.
struct Layers {
    Expr count = 1;
    // By layer, member, row and column. It has no name unless there may be several layers, and no elements
    // unless there are.
    Container totals;
};

// The two sides of a plain sum of products, in floating point, that may be regrouped.
struct Factors {
    Expr left;   // free of the column
    Expr right;  // free of the rows
};

struct Product {
    schedule::Contraction contraction;
    schedule::Arithmetic arithmetic;
    // The box around the contraction. Groups join the rows, unless a bound moves with the row.
    Joined members;
    Joined rows;
    Joined columns;
    Joined depth;
    Expr has_points;
    Expr is_filled;  // whether it has depth too
    std::optional<Factors> factors;

    static Product of(const schedule::Contraction& contraction, const Facts& facts, NameSource& names);

    Scalar type() const { return contraction.total.scalar(); }
    Expr steps() const { return members.count() * rows.count() * columns.count() * depth.count(); }
    // Whether all there is to do with a total that starts from nothing is to store it.
    bool is_bare() const;

    // Finishes the element at `indices`, or at the indices themselves. If the steps may be regrouped, `total`
    // leaves out the initial value.
    void finish(Builder& b, Expr total, const ExprMap& indices = {}) const;
    // The same, or if there are several layers, stores the total at `place` among theirs.
    void deliver(Builder& b, Expr total, const Layers& layers, const Exprs& place,
                 const ExprMap& indices = {}) const;
    // Combines one or more totals of that kind.
    Expr combine_all(Builder& b, Expr count, const std::function<Expr(Expr)>& total_at) const;

    // About as many as `wanted`, and enough to sum accurately a chain of this length.
    Expr count_layers(Expr wanted, Expr chain) const;
    Container declare_layers(Builder& b, Expr count) const;
    // That of the point at which the indices stand.
    Expr place_in(const Container& layers, Expr layer) const;
    // Maps that finish the elements.
    void finish_layers(Builder& b, const Container& layers) const;
};

}  // namespace thalweg::gpu
