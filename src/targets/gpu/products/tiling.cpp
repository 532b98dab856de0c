#include "targets/gpu/products/tiling.h"

#include <algorithm>
#include <bit>

#include "analysis/nests.h"

namespace thalweg::gpu {
namespace {

constexpr int warp_side = 32;  // of the square of totals that a warp has with mma
constexpr int own_columns = 4;
constexpr int words_for_totals = 64;
constexpr int costly_step = 4;
constexpr int usual_depth = 16;
constexpr int widest_load_bytes = 16;
// With that padding, this many lanes along the depth write to banks of their own.
constexpr int turned_run = 8;

// The longer side of the squarest grid of `count`.
int longer_side(int count) {
    return 1 << (std::bit_width(static_cast<unsigned>(count)) / 2);
}

Expr without_widening(Expr factor) {
    return factor.is(Op::Cast) && is_half(factor.operand(0).scalar()) ? factor.operand(0) : factor;
}

void use_mma(Tiling& tiling, const Product& product, const Factors& factors, bool allows_tf32) {
    Exprs sides{without_widening(factors.left), without_widening(factors.right)};
    if (product.type() != Scalar::F32 || sides[0].type() != sides[1].type())
        sides = {factors.left, factors.right};
    const Scalar type = sides[0].scalar();
    if (mma_for(type) == nullptr || (type == Scalar::F32 && !allows_tf32)) return;
    tiling.mma = mma_for(type);
    const int warps = std::max(tiling.threads / mma_lanes, 1);
    tiling.threads = warps * mma_lanes;
    tiling.columns = longer_side(warps) * warp_side;
    tiling.rows = warps / longer_side(warps) * warp_side;
    tiling.depth = 128 / std::max(size_of(type), 4);
    tiling.own_rows = warp_side / 8;
    tiling.own_columns = 2 * warp_side / mma_columns;
    tiling.operands = {{sides[0], true}, {sides[1], false}};
}

void use_plain_steps(Tiling& tiling, const Product& product) {
    const schedule::Arithmetic& arithmetic = product.arithmetic;
    tiling.has_two_levels = arithmetic.restarts &&
                            (product.contraction.is_pairwise || arithmetic.totals[0].type() == Scalar::F32);
    int words = 0;
    for (const Expr total : arithmetic.totals) words += std::max(size_of(total.scalar()) / 4, 1);
    if (tiling.has_two_levels) words *= 2;
    tiling.own_columns = own_columns;
    tiling.own_rows =
        std::min(words_for_totals / (words * own_columns), arithmetic.cost() > costly_step ? 4 : 8);
    tiling.columns = longer_side(tiling.threads) * own_columns;
    tiling.rows = tiling.threads / longer_side(tiling.threads) * tiling.own_rows;
    tiling.depth = usual_depth;
    for (const Expr value : arithmetic.row_operands) tiling.operands.push_back({value, true});
    for (const Expr value : arithmetic.column_operands) tiling.operands.push_back({value, false});
}

// Plain steps read a thread's rows by wide loads, so their points lie side by side. Fragments can be read
// either way round, so they lie as in the source. The padding spreads the lanes over the banks.
void lay_out(Operand& operand, const Tiling& tiling) {
    const int bytes = size_of(operand.value.scalar());
    const bool by_points = tiling.mma != nullptr && operand.runs_along_depth;
    int padding = widest_load_bytes / bytes;
    if (tiling.mma != nullptr) padding = by_points ? 4 * tiling.mma->run : bytes == 8 ? 4 : 8;
    const int pitch = (by_points ? tiling.depth : operand.points) + padding;
    operand.point_stride = by_points ? pitch : 1;
    operand.place_stride = by_points ? 1 : pitch;
    operand.elements = pitch * (by_points ? operand.points : tiling.depth);
    const int along_depth =
        by_points ? tiling.depth
                  : std::max(std::min(turned_run, tiling.depth), tiling.threads / operand.points);
    operand.run = std::min(operand.runs_along_depth ? along_depth : operand.points, tiling.threads);
}

// Two stages must fit, and leave room for another block.
void fit(Tiling& tiling, const Plan& plan) {
    const int least = tiling.mma != nullptr ? tiling.mma->depth() : 1;
    for (;; tiling.depth /= 2) {
        schedule::need(
            tiling.depth >= least && std::min(tiling.rows, tiling.columns) * tiling.depth >= tiling.threads,
            "its operands do not fit in shared memory");
        int64_t bytes = 0;
        for (Operand& operand : tiling.operands) {
            lay_out(operand, tiling);
            bytes += int64_t{2} * operand.elements * size_of(operand.value.scalar());
        }
        if (bytes <= plan.shared_bytes) return;
    }
}

bool may_copy_async(Expr value, const Aliases& aliases) {
    const int bytes = size_of(value.scalar());
    return value.is(ExprKind::Load) && !value->operands.empty() && !is_complex(value.scalar()) &&
           (bytes == 4 || bytes == 8) && aliases.container(value->name).space == Space::Heap;
}

}  // namespace

bool lies_along(Expr value, const Axes& axes, const Aliases& aliases) {
    return std::ranges::any_of(loads_of(value), [&](Expr element) {
        const Container& container = aliases.container(element->name);
        const bool is_known = std::ranges::count(container.strides, Expr(1)) > 0;
        return !element->operands.empty() && std::ranges::any_of(axes, [&](const schedule::Axis& axis) {
            if (!is_known) return contains(element->operands.back(), axis.index);
            const Expr stride = stride_along(element, container, axis.index);
            return stride == Expr(1) || stride == Expr(-1);
        });
    });
}

Tiling Tiling::of(const Product& product, const Plan& plan, const Aliases& aliases, bool allows_tf32) {
    Tiling tiling{.threads = plan.block / 2};
    if (plan.has_tensor_cores && product.factors) use_mma(tiling, product, *product.factors, allows_tf32);
    if (tiling.mma == nullptr) use_plain_steps(tiling, product);
    for (Operand& operand : tiling.operands) {
        const Joined& points = operand.is_left ? product.rows : product.columns;
        operand.points = operand.is_left ? tiling.rows : tiling.columns;
        operand.runs_along_depth = !lies_along(operand.value, {points.axes.back()}, aliases) &&
                                   lies_along(operand.value, product.depth.axes, aliases);
        operand.is_async = plan.has_async_copies && may_copy_async(operand.value, aliases);
    }
    fit(tiling, plan);
    return tiling;
}

Expr Tiling::warp_row(Expr thread) const {
    return thread / (mma_lanes * columns / warp_side) * warp_side;
}

Expr Tiling::warp_column(Expr thread) const {
    return thread / mma_lanes % (columns / warp_side) * warp_side;
}

Expr Tiling::row_of(Expr thread, Expr own) const {
    if (mma != nullptr) return warp_row(thread) + (thread % mma_lanes / 4) + (own * 8);
    return (thread / (columns / own_columns) * own_rows) + own;
}

// Neighbouring threads have neighbouring columns, so that they store the result together.
Expr Tiling::column_of(Expr thread, Expr own) const {
    if (mma != nullptr) return warp_column(thread) + (thread % 4 * 2) + ((own / 2 * mma_columns) + (own % 2));
    return (thread % (columns / own_columns)) + (own * (columns / own_columns));
}

}  // namespace thalweg::gpu
