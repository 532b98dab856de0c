// contract(loop or matmul, lanes, tile rows, tile vectors, block depth, block vectors, block strips,
//          threads, least steps, steps for a thread, whether the machine fuses) -> blocked, plain, others...
//
// Computes a contraction in blocks when it is large, and element by element when it is small. Unless its
// source lets the steps be regrouped, each element takes them in the same order and with the same rounding.
#include <algorithm>
#include <bit>

#include "analysis/nests.h"
#include "schedule/contractions/blocks.h"
#include "schedule/contractions/normal_form.h"
#include "schedule/primitives.h"

namespace thalweg::schedule {
namespace {

// With no more depth, it costs less to load the operands for each element than to keep sums in memory.
constexpr int shallow = 4;
// With fewer rows or columns, vectors do better along the depth.
constexpr int narrow = 3;

Blocking blocking_from(const Exprs& arguments, const Facts& facts) {
    constexpr int64_t large = 1 << 24;
    const auto small = [&](size_t position, int low, int high, std::string_view what) {
        return static_cast<int>(constant_between(arguments[position], low, high, what));
    };
    const auto count = [&](size_t position, int64_t most, const std::string& what) {
        need_modest(arguments[position], facts, what);
        need(facts.proves(le(1, arguments[position]) & le(arguments[position], most)),
             what + " must lie between 1 and " + std::to_string(most));
        return arguments[position];
    };
    const Blocking blocking{small(0, 2, 64, "the number of lanes"),
                            small(1, 1, 16, "the tile's height"),
                            small(2, 1, 8, "the tile's width"),
                            constant_between(arguments[3], 1, 1 << 12, "the block's depth"),
                            constant_between(arguments[4], 1, 1 << 16, "the block's width"),
                            count(5, large, "the block's height"),
                            count(6, 1 << 12, "the number of threads"),
                            constant_between(arguments[7], 0, large, "the least work"),
                            constant_between(arguments[8], 1, large, "the work for a thread"),
                            small(9, 0, 1, "whether to fuse") == 1};
    need(std::has_single_bit(static_cast<unsigned>(blocking.lanes)),
         "the number of lanes must be a power of two");
    return blocking;
}

Expr is_worth_blocks(const Contraction& contraction, const Extents& extents, const Blocking& blocking,
                     bool runs_along_columns) {
    const Expr rows = extents.groups * contraction.row.extent();
    const Expr columns = extents.columns.end - extents.columns.begin;
    const Expr steps = rows * (runs_along_columns ? extents.vectors : columns) * extents.depth;
    Expr worth = extents.is_filled & le(blocking.least_steps, steps);
    if (runs_along_columns) return worth & lt(shallow, extents.depth);
    if (contraction.is_pairwise) worth = worth & le(extents.depth, blocking.block_depth * longest_chain);
    return contraction.combiner ? worth & le(narrow, rows) & le(narrow, columns) : worth;
}

// Each lane takes the steps of one element, in order.
void emit_along_columns(Builder& b, const Contraction& contraction, const Arithmetic& arithmetic) {
    ExprMap held;
    Exprs registers;
    for (size_t part = 0; part < arithmetic.totals.size(); part++) {
        registers.push_back(b.declare_register(arithmetic.totals[part].type(), "total"));
        b.store(held[arithmetic.totals[part]] = registers.back(), arithmetic.initial[part]);
    }
    Exprs steps = arithmetic.steps;
    for (Expr& step : steps) step = substitute(step, held);
    emit_loops(b, contraction.depth, Level::Serial, [&] { b.emit(Tasklet{registers, steps}); });
    Accumulation element = contraction;
    element.substitute({{contraction.total, substitute(arithmetic.result, held)}});
    b.emit(Tasklet{element.targets, element.values});
}

// One vector at a time: the depth is short, and several in flight would mostly be idle.
void emit_row(Builder& b, const Contraction& contraction, const Arithmetic& arithmetic, int lanes) {
    const Axis& column = contraction.column;
    b.map(quotient_up(column.extent(), lanes), [&](Expr vector) {
        const Expr first = column.span.begin + (vector * lanes);
        const auto emit_lane = [&](Expr lane) {
            b.emit(Let{column.index, first + lane});
            emit_along_columns(b, contraction, arithmetic);
        };
        b.loop(0, min(column.span.end - first, lanes), emit_lane, Level::Vector);
    });
}

}  // namespace

Exprs contract(Site& site, const Exprs& arguments) {
    Blocking blocking = blocking_from(arguments, site.around.facts);
    const auto has_lanes = [](const Stmt& stmt) {
        return stmt.as<Loop>() && stmt.as<Loop>()->level == Level::Vector;
    };
    need(std::ranges::none_of(site.enclosing, has_lanes), "a loop around it is vectorised");
    const Match match = match_contraction(site);
    const Contraction& contraction = match.contraction;
    if (contraction.is_pairwise) blocking.block_depth = std::min(blocking.block_depth, longest_chain);
    const Arithmetic arithmetic = Arithmetic::of(contraction, blocking.fuses, site.names);
    const Extents extents = Extents::of(contraction, blocking.lanes, site.around.facts);
    const bool runs_along_columns =
        !contraction.is_pairwise && has_contiguous_columns(contraction, site.around.aliases);

    Builder b(site.names, site.stmt()->location);
    const Block blocked = site.copy(
        b.collect([&] { emit_blocks(b, contraction, arithmetic, extents, blocking, site.around.aliases); }));
    const auto emit_plain_row = [&] {
        if (runs_along_columns) {
            emit_row(b, contraction, arithmetic, blocking.lanes);
        } else {
            emit_loops(b, {contraction.column}, Level::Map, [&] { contraction.emit(b); });
        }
    };
    const Block plain = site.copy(b.collect([&] { emit_each_row(b, contraction, emit_plain_row); }));
    b.append(match.before);
    b.emit(Branch{is_worth_blocks(contraction, extents, blocking, runs_along_columns), blocked, plain});
    b.append(match.after);
    site.replace(b.finish(), match.count);
    return first_loops({blocked, plain, match.before, match.after});
}

}  // namespace thalweg::schedule
