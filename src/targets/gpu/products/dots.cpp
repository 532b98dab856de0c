// Some threads of a block take turns along the depth of each element, and one of them adds up their totals.
// The host sets how many, so that one kernel serves a matrix times a vector, from either side, a few very
// long sums, and many short ones.
#include "targets/gpu/products/dots.h"

#include <algorithm>

#include "analysis/nests.h"
#include "targets/gpu/kernel.h"

namespace thalweg::gpu {
namespace {

// This many threads side by side read whole lines.
constexpr int coalesced = 32;
// The steps that a thread must have to be worth a lane, and worth a layer.
constexpr int steps_for_lane = 4;
constexpr int steps_for_layer = 32;

Expr count_points(const Product& product) {
    return product.members.count() * product.rows.count() * product.columns.count();
}

Expr count_places(const Joined& depth) {
    Expr count = 1;
    for (const schedule::Axis& axis : depth.axes) count = count * max(axis.extent(), 0);
    return count;
}

// Binds the indices of the point with this number. If it is an element, `body` gets its place in the box.
void at_point(Builder& b, const Product& product, Expr number,
              const std::function<void(const Exprs&)>& body) {
    const Block code = b.collect([&] {
        const Exprs at =
            unflatten(b, number, {product.members.count(), product.rows.count(), product.columns.count()});
        product.members.bind(b, at[0]);
        b.append(product.contraction.views);
        product.rows.bind(b, at[1]);
        product.columns.bind(b, at[2]);
        const schedule::Axis& column = product.contraction.column;
        if (product.contraction.has_ragged_columns()) {
            b.branch(is_inside(column), [&] { body(at); });
        } else {
            body(at);
        }
    });
    b.branch(lt(number, count_points(product)), [&] { b.append(clone(code, b.names)); });
}

// The total of the places first, first + distance, and so on, in runs that are short enough to stay accurate.
Expr sum_places(Builder& b, const schedule::Contraction& contraction, Expr first, Expr distance) {
    const Joined depth{contraction.depth};
    const auto fresh_total = [&] {
        const Expr total = b.declare_register(contraction.total.type(), "total");
        b.store(total, contraction.combiner->identity[0]);
        return total;
    };
    const Expr turns = b.let(quotient(count_places(depth) - first + (distance - 1), distance), "turns");
    const Expr total = fresh_total();
    const auto sum_run = [&](Expr start) {
        const Expr part = fresh_total();
        b.loop(start, min(start + longest_chain, turns), [&](Expr turn) {
            depth.bind(b, b.let(first + (turn * distance), "place"));
            b.update(part, contraction.term, contraction.combiner);
        });
        b.update(total, part, contraction.combiner);
    };
    b.loop(0, turns, sum_run, Level::Serial, longest_chain);
    return total;
}

}  // namespace

Dots Dots::of(Builder& b, const Plan& plan, const Product& product, const Tiling& tiling) {
    const auto lies_so = [&](bool is_left) {
        return boolean(std::ranges::any_of(tiling.operands, [&](const Operand& operand) {
            return operand.is_left == is_left && operand.runs_along_depth;
        }));
    };
    const Expr along = b.let(
        select(le(product.columns.count(), product.rows.count()), lies_so(true), lies_so(false)), "along");
    const Expr points = b.let(count_points(product), "points");
    const Expr depth = b.let(count_places(product.depth), "depth");
    const Expr filling = b.let(Expr(plan.filling_blocks * plan.block) / points, "filling");
    const Expr most =
        min(select(along, plan.block, Expr(plan.block) / min(points, coalesced)), depth / steps_for_lane);
    const Expr lanes = b.let(max(min(max(filling, select(along, coalesced, 1)), most), 1), "lanes");
    return {along, lanes, product.count_layers(min(filling, depth / steps_for_layer) / lanes, depth / lanes)};
}

void emit_dots(Builder& b, const Plan& plan, const Product& product, const Dots& dots, const Layers& layers) {
    const Expr elements = b.let(Expr(plan.block) / dots.lanes, "elements");
    const Exprs grid{layers.count, b.let(ceiling_quotient(count_points(product), elements), "blocks")};
    emit_kernel(b, plan, grid[0] * grid[1], plan.block, [&](Team& team) {
        const Exprs block = unflatten(b, team.block, grid);
        const Container parts = team.shared(product.type(), {plan.block}, "parts");
        team.each([&](Expr t) {
            const Exprs own =
                unflatten(b, t, {plan.block, b.let(select(dots.runs_along_depth, dots.lanes, elements))});
            const Expr lane = b.let(select(dots.runs_along_depth, own[1], own[0]), "lane");
            const Expr element = b.let(select(dots.runs_along_depth, own[0], own[1]), "element");
            const auto sum = [&](const Exprs& /*at*/) {
                const Expr first = b.let((block[0] * dots.lanes) + lane, "first");
                b.store(parts({(lane * elements) + element}),
                        sum_places(b, product.contraction, first, layers.count * dots.lanes));
            };
            b.branch(lt(lane, dots.lanes) & lt(element, elements),
                     [&] { at_point(b, product, b.let((block[1] * elements) + element, "point"), sum); });
        });
        team.each([&](Expr t) {
            const auto finish = [&](const Exprs& at) {
                const Expr total = product.combine_all(
                    b, dots.lanes, [&](Expr lane) { return parts({(lane * elements) + t}); });
                product.deliver(b, total, layers, {block[0], at[0], at[1], at[2]});
            };
            b.branch(lt(t, elements),
                     [&] { at_point(b, product, b.let((block[1] * elements) + t, "point"), finish); });
        });
    });
}

}  // namespace thalweg::gpu
