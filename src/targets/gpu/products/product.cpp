#include "targets/gpu/products/product.h"

#include <algorithm>

#include "analysis/nests.h"
#include "ir/complex.h"
#include "schedule/contractions/normal_form.h"
#include "targets/gpu/kernel.h"

namespace thalweg::gpu {
namespace {

Expr from_parts(Expr x, Expr y) {
    const bool is_whole = x.is(Op::Real) && y == imag(x.operand(0));
    return is_whole ? x.operand(0) : make_complex(x, y);
}

// What the term is the product of, or nothing.
Exprs two_factors(Expr term) {
    if (term.is(Op::Mul)) return term->operands;
    if (term.is(Op::Neg) && term.operand(0).is(Op::Mul))
        return {-term.operand(0).operand(0), term.operand(0).operand(1)};
    if (!term.is(Op::Complex) || !term.operand(0).is(Op::Sub)) return {};
    const Expr reals = term.operand(0).operand(0);
    const Expr imaginaries = term.operand(0).operand(1);
    if (!reals.is(Op::Mul) || !imaginaries.is(Op::Mul)) return {};
    const Exprs both{from_parts(reals.operand(0), imaginaries.operand(0)),
                     from_parts(reals.operand(1), imaginaries.operand(1))};
    return complex_product(both[0], both[1]) == term ? both : Exprs{};
}

std::optional<Factors> find_factors(const Product& product) {
    const schedule::Contraction& contraction = product.contraction;
    if (!product.arithmetic.restarts || contraction.is_pairwise || contraction.has_ragged_depth())
        return std::nullopt;
    Exprs both = two_factors(contraction.term);
    if (both.empty()) return std::nullopt;
    if (product.columns.uses_in(both[0]) > 0) std::swap(both[0], both[1]);
    if (product.columns.uses_in(both[0]) > 0 || product.rows.uses_in(both[1]) > 0) return std::nullopt;
    return Factors{both[0], both[1]};
}

}  // namespace

Expr Joined::count() const {
    Expr all = 1;
    for (const schedule::Axis& axis : axes) all = all * axis.extent();
    return all;
}

Expr Joined::number() const {
    Expr position = 0;
    for (const schedule::Axis& axis : axes)
        position = (position * axis.extent()) + (axis.index - axis.span.begin);
    return position;
}

Exprs Joined::indices_at(Builder& b, Expr number) const {
    Exprs shape;
    for (const schedule::Axis& axis : axes) shape.push_back(axis.extent());
    Exprs values = unflatten(b, number, shape);
    for (size_t i = 0; i < axes.size(); i++) values[i] = axes[i].span.begin + values[i];
    return values;
}

void Joined::bind(Builder& b, Expr number) const {
    for (size_t i = 0; const Expr value : indices_at(b, number)) b.emit(Let{axes[i++].index, value});
}

ExprMap Joined::at(const Exprs& values) const {
    ExprMap indices;
    for (size_t i = 0; i < axes.size(); i++) indices[axes[i].index] = values[i];
    return indices;
}

size_t Joined::uses_in(Expr expr) const {
    return std::ranges::count_if(axes,
                                 [&](const schedule::Axis& axis) { return contains(expr, axis.index); });
}

Expr is_inside(const schedule::Axis& axis) {
    return le(axis.span.begin, axis.index) & lt(axis.index, axis.span.end);
}

Product Product::of(const schedule::Contraction& contraction, const Facts& facts, NameSource& names) {
    Product product{contraction, schedule::Arithmetic::of(contraction, true, names)};
    product.is_filled = boolean(true);
    const auto add = [&](Joined& joined, const Axes& axes) {
        for (const schedule::Axis& axis : axes) {
            const Span span = hull(axis, contraction.row.index, contraction.row.span);
            joined.axes.push_back({axis.index, {facts.simplify(span.begin), facts.simplify(span.end)}});
            product.is_filled = product.is_filled & lt(0, joined.axes.back().extent());
        }
    };
    const bool is_ragged = contraction.has_ragged_columns() || contraction.has_ragged_depth();
    add(product.members, contraction.batch);
    add(is_ragged ? product.members : product.rows, contraction.groups);
    add(product.rows, {contraction.row});
    add(product.columns, {contraction.column});
    product.has_points = product.is_filled;
    add(product.depth, contraction.depth);
    product.factors = find_factors(product);
    return product;
}

bool Product::is_bare() const {
    const Expr initial = contraction.initial;
    return initial.is(ExprKind::Constant) && is_false(cast(Scalar::Bool, initial)) &&
           contraction.values == Exprs{contraction.total};
}

void Product::finish(Builder& b, Expr total, const ExprMap& indices) const {
    if (contraction.combiner)
        total = combine(*contraction.combiner, {substitute(contraction.initial, indices)}, {total})[0];
    ExprMap known = indices;
    known[contraction.total] = b.let(total, "total");
    Tasklet store{contraction.targets, contraction.values};
    for (Expr& target : store.targets) target = substitute(target, known);
    for (Expr& value : store.values) value = substitute(value, known);
    b.emit(store);
}

void Product::deliver(Builder& b, Expr total, const Layers& layers, const Exprs& place,
                      const ExprMap& indices) const {
    if (!layers.totals.name) {
        finish(b, total, indices);
        return;
    }
    b.branch(
        eq(layers.count, 1), [&] { finish(b, total, indices); },
        [&] { b.store(layers.totals(place), total); });
}

Expr Product::combine_all(Builder& b, Expr count, const std::function<Expr(Expr)>& total_at) const {
    if (count == Expr(1)) return total_at(0);
    const Expr total = b.declare_register(type(), "total");
    b.store(total, total_at(0));
    b.loop(1, count, [&](Expr next) { b.update(total, total_at(next), contraction.combiner); });
    return total;
}

// A kernel sums in two levels, and the layers are a third.
Expr Product::count_layers(Expr wanted, Expr chain) const {
    const Expr least = contraction.is_pairwise ? ceiling_quotient(chain, longest_chain * longest_chain) : 1;
    return max(max(min(wanted, longest_chain), least), 1);
}

Container Product::declare_layers(Builder& b, Expr count) const {
    return b.declare(type(), {count, members.count(), rows.count(), columns.count()}, {}, "totals");
}

Expr Product::place_in(const Container& layers, Expr layer) const {
    return layers({layer, members.number(), rows.number(), columns.number()});
}

void Product::finish_layers(Builder& b, const Container& layers) const {
    const auto total_at = [&](Expr layer) { return place_in(layers, layer); };
    const auto finish_element = [&] { finish(b, combine_all(b, layers.shape[0], total_at)); };
    const Block maps = b.collect([&] {
        emit_each_row(b, contraction,
                      [&] { schedule::emit_loops(b, {contraction.column}, Level::Map, finish_element); });
    });
    b.append(clone(maps, b.names));
}

}  // namespace thalweg::gpu
