#include "targets/gpu/products/staging.h"

namespace thalweg::gpu {
namespace {

Expr only_where(Expr value, Expr valid) {
    return transform(value, [&](Expr part) {
        if (!part.is(ExprKind::Load) || part->operands.empty()) return part;
        return load(part->name, part.type(), part->operands, valid);
    });
}

}  // namespace

Staged::Staged(Team& team, const Product& product, const Tiling& tiling, const Operand& operand, Expr first)
    : b_(team.b),
      product_(product),
      operand_(operand),
      points_(operand.is_left ? product.rows : product.columns),
      first_(first),
      needs_zeros_(tiling.mma != nullptr),
      point_lanes_(operand.runs_along_depth ? team.threads / operand.run : operand.run),
      place_lanes_(team.threads / point_lanes_),
      point_turns_(operand.points / point_lanes_),
      place_turns_(tiling.depth / place_lanes_),
      tile_(team.shared(operand.value.scalar(), {2 * operand.elements}, operand.is_left ? "left" : "right")),
      indices_(team.own(Scalar::I64, {point_turns_, std::ssize(points_.axes)}, "indices")),
      values_(team.own(operand.value.scalar(), {point_turns_ * place_turns_}, "fetched")) {
    if (operand.is_async) places_ = team.own(Scalar::I64, {point_turns_ * place_turns_}, "places");
}

Expr Staged::position(Expr stage, Expr point, Expr place) const {
    return (stage % 2 * operand_.elements) + (point * operand_.point_stride) +
           (place * operand_.place_stride);
}

Expr Staged::point_of(Expr thread, int turn) const {
    return (operand_.runs_along_depth ? thread / place_lanes_ : thread % point_lanes_) +
           (turn * point_lanes_);
}

Expr Staged::place_of(Expr thread, int turn) const {
    return (operand_.runs_along_depth ? thread % place_lanes_ : thread / point_lanes_) +
           (turn * place_lanes_);
}

// Points past the edge repeat the last one. Their totals are never stored.
void Staged::prepare(Expr thread) {
    for (int turn = 0; turn < point_turns_; turn++) {
        const Expr point = b_.let(min(first_ + point_of(thread, turn), points_.count() - 1), "point");
        for (int axis = 0; const Expr index : points_.indices_at(b_, point))
            b_.store(indices_({thread, turn, axis++}), index);
    }
}

// These quotients are taken at every stage, so they have 32 bits.
ExprMap Staged::depth_at(Expr place) {
    const Axes& axes = product_.depth.axes;
    ExprMap indices;
    for (size_t i = axes.size(); i-- > 1;) {
        const Expr extent = axes[i].extent();
        const Expr rest =
            b_.let(cast(Scalar::I64, cast(Scalar::U32, place) / cast(Scalar::U32, extent)), "rest");
        indices[axes[i].index] = b_.let(axes[i].span.begin + place - (rest * extent), "at");
        place = rest;
    }
    indices[axes[0].index] = axes[0].span.begin + place;
    return indices;
}

void Staged::fetch(Expr thread, Expr stage, Expr start, Expr end) {
    for (int slot = 0, turn = 0; turn < place_turns_; turn++) {
        const Expr place = b_.let(start + place_of(thread, turn), "place");
        const Expr exists = b_.let(lt(place, end), "exists");
        ExprMap indices = depth_at(place);
        for (int point = 0; point < point_turns_; point++, slot++) {
            for (int i = 0; const schedule::Axis& axis : points_.axes)
                indices[axis.index] = indices_({thread, point, i++});
            Expr valid = exists;
            if (operand_.is_left && product_.contraction.has_ragged_depth())
                valid = valid & substitute(is_inside(product_.contraction.depth[0]), indices);
            const Expr value = substitute(only_where(operand_.value, valid), indices);
            if (!operand_.is_async) {
                // Tensor cores multiply the places past the end too.
                const bool may_stay = !needs_zeros_ || value->mask;
                b_.store(values_({thread, slot}),
                         may_stay ? value : select(valid, value, integer(value.type(), 0)));
                continue;
            }
            Exprs arguments{thread, slot, position(stage, point_of(thread, point), place_of(thread, turn)),
                            valid};
            arguments.insert(arguments.end(), value->operands.begin(), value->operands.end());
            b_.emit(Library{
                Name("copy_async"), arguments, {tile_.name, values_.name, places_.name, value->name}});
        }
    }
}

void Staged::deposit(Expr thread, Expr stage) {
    if (operand_.is_async) {
        b_.emit(Library{Name("wait_for_copies"), {thread}, {tile_.name, values_.name, places_.name}});
        return;
    }
    for (int slot = 0; slot < point_turns_ * place_turns_; slot++) {
        b_.store(at(stage, point_of(thread, slot % point_turns_), place_of(thread, slot / point_turns_)),
                 values_({thread, slot}));
    }
}

}  // namespace thalweg::gpu
