#include "schedule/contractions/plan.h"

#include <algorithm>

namespace thalweg::schedule {
namespace {

constexpr int most_streamed_strips = 4;
constexpr int parts_per_thread = 8;
// Tasks for each thread, where they do not come out even.
constexpr int tasks_in_batch = 3;
constexpr int tasks_in_triangle = 4;

// Adds blocks until there are about a multiple of `wanted`. Square ones read the least, but each block of
// rows packs the columns again, so columns are cut first.
Exprs spread(Builder& b, const Exprs& least, Expr wanted, Expr vectors, Expr strips,
             const Blocking& blocking) {
    const auto real = [](Expr count) { return cast(Scalar::F64, count); };
    const Expr aspect = real(vectors * blocking.lanes * 2) / real(strips * blocking.tile_rows);
    const Expr square = cast(Scalar::I64, apply(Op::Sqrt, {aspect * real(wanted)}));
    const Expr across = b.let(max(least[0], min(min(square, wanted), vectors)), "across");
    const Expr down = b.let(max(least[1], min(quotient(wanted, across), strips)), "down");
    const Expr tasks = b.let(quotient_up(across * down, wanted) * wanted, "tasks");
    const Expr wider = b.let(min(quotient(tasks, down), vectors), "across");
    return {wider, b.let(min(quotient(tasks, wider), strips), "down")};
}

}  // namespace

Expr quotient(Expr dividend, Expr divisor) {
    return as_integer(divisor) ? dividend / divisor : apply(Op::Quot, {dividend, divisor});
}

Expr quotient_up(Expr dividend, Expr divisor) {
    return quotient(dividend + (divisor - 1), divisor);
}

Extents Extents::of(const Contraction& contraction, int lanes, const Facts& facts) {
    Extents result{.is_filled = lt(0, contraction.row.extent())};
    const auto box = [&](const Axis& axis) {
        const Span span = hull(axis, contraction.row.index, contraction.row.span);
        const Axis whole{axis.index, {facts.simplify(span.begin), facts.simplify(span.end)}};
        result.is_filled = result.is_filled & lt(0, whole.extent());
        return whole;
    };
    const auto count = [&](const Axes& axes) {
        Expr all = 1;
        for (const Axis& axis : axes) all = all * box(axis).extent();
        return all;
    };
    result.batch = count(contraction.batch);
    result.groups = count(contraction.groups);
    result.depth = count(contraction.depth);
    const Axis columns = box(contraction.column);
    result.columns = columns.span;
    result.vectors = quotient_up(columns.extent(), lanes);
    return result;
}

Plan emit_plan(Builder& b, const Contraction& contraction, const Extents& extents, const Blocking& blocking,
               bool may_stream) {
    Plan plan;
    const Expr depth = b.let(extents.depth, "depth");
    const Expr vectors = b.let(extents.vectors, "vectors");
    const Expr strips =
        b.let(extents.groups * quotient_up(contraction.row.extent(), blocking.tile_rows), "strips");
    plan.streams =
        b.let(boolean(may_stream) & le(strips, most_streamed_strips) & le(blocking.tile_vectors, vectors),
              "streams");

    // A streamed block is shallow and wide, so that memory is read in a few long runs.
    const int64_t streamed_depth = std::min<int64_t>(blocking.block_depth, 2 * blocking.tile_rows);
    const int64_t streamed_vectors =
        std::max(blocking.block_vectors,
                 blocking.block_vectors * blocking.block_depth / (streamed_depth + (2 * blocking.tile_rows)));
    const Expr even_depth = quotient_up(depth, quotient_up(depth, blocking.block_depth));
    plan.block_depth = b.let(select(plan.streams, streamed_depth, even_depth), "block_depth");

    const Exprs least{b.let(select(plan.streams, quotient_up(vectors, streamed_vectors),
                                   quotient_up(vectors, blocking.block_vectors)),
                            "across"),
                      b.let(quotient_up(strips, blocking.block_strips), "down")};
    const Exprs cuts{b.declare_register(Scalar::I64, "across"), b.declare_register(Scalar::I64, "down"),
                     b.declare_register(Scalar::I64, "parts")};
    b.emit(Tasklet{cuts, {least[0], least[1], 1}});
    const Expr batch = b.let(extents.batch, "batch");
    const Expr steps = batch * strips * blocking.tile_rows * vectors * depth;
    const Expr worth = b.let(quotient(steps, blocking.thread_steps), "worth");
    b.branch(le(2, worth), [&] {
        const Expr threads = b.let(min(worth, blocking.threads), "threads");
        const Expr each = contraction.has_ragged_columns() && blocking.threads > 1
                              ? Expr(tasks_in_triangle)
                              : select(eq(batch, 1), 1, tasks_in_batch);
        const Exprs blocks =
            spread(b, least, b.let(quotient_up(threads * each, batch), "wanted"), vectors, strips, blocking);
        b.emit(Tasklet{
            cuts, {blocks[0], blocks[1], min(batch * blocks[0] * blocks[1], threads * parts_per_thread)}});
    });
    plan.column_blocks = b.let(cuts[0], "across");
    plan.row_blocks = b.let(cuts[1], "down");
    plan.parts = b.let(cuts[2], "parts");
    plan.tasks = b.let(batch * plan.column_blocks * plan.row_blocks, "tasks");
    plan.most_vectors = b.let(quotient_up(vectors, plan.column_blocks), "most_vectors");
    plan.most_strips = b.let(quotient_up(strips, plan.row_blocks), "most_strips");
    return plan;
}

}  // namespace thalweg::schedule
