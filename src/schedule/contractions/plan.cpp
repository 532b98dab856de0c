#include "schedule/contractions/plan.h"

#include <algorithm>

#include "analysis/nests.h"

namespace thalweg::schedule {
namespace {

// Packing pays for more strips than these, if the operands come from memory, or from the second cache.
constexpr int most_streamed_strips = 4;
constexpr int most_near_strips = 16;
constexpr int shallow_widening = 2;
// A depth of this many times the result's side is cut for the threads, rather than the result.
constexpr int deep = 4;
// Each block of rows packs the columns anew, which costs this much more if they lie along the depth.
constexpr int cost_of_turning = 4;
constexpr int steps_to_finish = 8;
constexpr int parts_per_thread = 8;
// Tasks for each thread, where they do not come out even.
constexpr int tasks_in_batch = 3;
constexpr int tasks_in_triangle = 4;

// Adds blocks until there are about a multiple of `wanted`. Square ones read the least. In a tie rows are
// cut, as the loops before and after will cut them. Rows of ragged depth differ in work, so there columns
// come first.
Exprs spread(Builder& b, const Exprs& least, Expr wanted, const Plan& plan, bool is_ragged, bool is_turned,
             const Blocking& blocking) {
    const Expr vectors = plan.vectors;
    const Expr strips = plan.strips;
    const Expr most_across = plan.has_pairs ? vectors / 2 : vectors;
    const auto real = [](Expr count) { return cast(Scalar::F64, count); };
    const Expr aspect = real(vectors * blocking.lanes * (is_turned ? cost_of_turning : 1)) /
                        real(strips * blocking.tile_rows);
    const Expr square = is_ragged ? wanted : cast(Scalar::I64, apply(Op::Sqrt, {aspect * real(wanted)}));
    const Expr across = b.let(max(least[0], min(min(square, wanted), most_across)), "across");
    const Expr down = b.let(max(least[1], min(quotient(wanted, across), strips)), "down");
    const Expr tasks = b.let(quotient_up(across * down, wanted) * wanted, "tasks");
    const Expr wider = b.let(min(quotient(tasks, down), most_across), "across");
    return {wider, b.let(min(quotient(tasks, wider), strips), "down")};
}

// Returns the most vectors in a block. One that streams from afar is shallow and wide, so that memory is read
// in a few long runs. One with little depth is wider too, so that the result is written so.
Expr size_blocks(Builder& b, Plan& plan, Expr depth, const Blocking& blocking, bool may_stream) {
    // The depth is chosen so that a strip of row operands fills half of the nearest cache, and the width so
    // that a block fills half of the next.
    const Expr size = b.let(depth * plan.vectors, "size");
    const Expr fits_first = le(size, 3 * blocking.block_depth * blocking.tile_rows / (2 * blocking.lanes));
    const Expr is_small =
        b.let(le(size, blocking.block_depth * blocking.block_vectors / 2) & le(plan.strips, most_near_strips),
              "small");
    const Expr is_near = b.let(fits_first | is_small, "near");
    const Expr is_wide = le(blocking.tile_vectors, plan.vectors);
    plan.streams = b.let(
        boolean(may_stream) & (is_small | (is_wide & (is_near | le(plan.strips, most_streamed_strips)))),
        "streams");
    plan.is_far = b.let(plan.streams & ~is_near, "far");
    const int64_t far_depth = std::min<int64_t>(blocking.block_depth, int64_t{2} * blocking.tile_rows);
    const int64_t far_widening = std::max<int64_t>(blocking.block_depth / (2 * far_depth), 1);
    const Expr even_depth = quotient_up(depth, quotient_up(depth, blocking.block_depth));
    plan.block_depth = b.let(select(plan.is_far, far_depth, even_depth), "block_depth");
    const Expr widening = select(le(depth, blocking.block_depth / shallow_widening), shallow_widening, 1);
    return select(plan.is_far, far_widening, widening) * blocking.block_vectors;
}

Expr is_deep(const Plan& plan, Expr depth, Expr batch, const Blocking& blocking) {
    return le(max(plan.strips * blocking.tile_rows, plan.vectors * blocking.lanes) * batch * deep, depth);
}

// The sums of all layers take no more room than those of two blocks.
Expr count_layers(Builder& b, const Plan& plan, Expr depth, Expr batch, Expr threads,
                  const Blocking& blocking) {
    const Expr takers = select(is_deep(plan, depth, batch, blocking), threads, 1);
    const Expr chains = select(plan.is_far, quotient_up(depth, plan.block_depth * longest_chain), 1);
    const Expr room =
        quotient(2 * blocking.block_strips * blocking.block_vectors, batch * plan.strips * plan.vectors);
    return b.let(
        max(min(quotient_up(chains, takers) * takers, min(room, quotient(depth, deep * blocking.tile_rows))),
            1),
        "layers");
}

}  // namespace

// The bound spares the C compiler a branch for 0 and -1 at each division.
Expr quotient(Expr dividend, Expr divisor) {
    return as_integer(divisor) ? dividend / divisor : apply(Op::Quot, {dividend, max(divisor, 1)});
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
               bool may_stream, bool is_turned, bool may_layer) {
    Plan plan;
    const Expr depth = plan.depth = b.let(extents.depth, "depth");
    const Expr batch = b.let(extents.batch, "batch");
    plan.vectors = b.let(extents.vectors, "vectors");
    plan.strips = b.let(extents.groups * quotient_up(contraction.row.extent(), blocking.tile_rows), "strips");
    const Expr widest = size_blocks(b, plan, depth, blocking, may_stream);
    const Exprs least{b.let(quotient_up(plan.vectors, widest), "across"),
                      b.let(quotient_up(plan.strips, blocking.block_strips), "down")};

    // Where the extents are constants, the code for cases that cannot arise is left out.
    may_layer = may_layer && !is_false(is_deep(plan, depth, batch, blocking) | plan.is_far);
    plan.has_pairs =
        is_true(le(2, plan.vectors)) && blocking.block_vectors >= 3 && !contraction.has_ragged_columns();

    Exprs cuts;
    for (const char* name : {"across", "down", "layers", "parts"})
        cuts.push_back(b.declare_register(Scalar::I64, name));
    b.emit(Tasklet{cuts, {least[0], least[1], 1, 1}});
    int finish = steps_to_finish;
    for (const Expr value : contraction.values) finish += cost_of(value);
    const Expr steps =
        b.let(batch * plan.strips * blocking.tile_rows * plan.vectors * (depth + finish), "steps");
    b.branch(le(2 * blocking.thread_steps, steps), [&] {
        const Expr threads = b.let(min(quotient(steps, blocking.thread_steps), blocking.threads), "threads");
        const Expr layers = may_layer ? count_layers(b, plan, depth, batch, threads, blocking) : 1;
        const Expr members = b.let(batch * layers, "members");
        const Expr each = contraction.has_ragged_columns() ? Expr(tasks_in_triangle)
                                                           : select(eq(members, 1), 1, tasks_in_batch);
        const Expr is_even = eq(quotient(members, threads) * threads, members);
        const Expr wanted = b.let(select(is_even, 1, quotient_up(threads * each, members)), "wanted");
        const Exprs blocks =
            spread(b, least, wanted, plan, contraction.has_ragged_depth(), is_turned, blocking);
        b.emit(Tasklet{cuts, {blocks[0], blocks[1], layers, threads * parts_per_thread}});
    });
    plan.column_blocks = b.let(cuts[0], "across");
    plan.row_blocks = b.let(cuts[1], "down");
    plan.layers = may_layer ? b.let(cuts[2], "layers") : 1;
    plan.parts = b.let(cuts[3], "parts");
    plan.tasks = b.let(batch * plan.column_blocks * plan.row_blocks, "tasks");
    plan.most_vectors = b.let(quotient_up(plan.vectors, plan.column_blocks), "most_vectors");
    plan.most_strips = b.let(quotient_up(plan.strips, plan.row_blocks), "most_strips");
    return plan;
}

}  // namespace thalweg::schedule
