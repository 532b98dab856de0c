// Copies a matrix into its transpose by square tiles, each turned in registers:
//
//     map i { map j { b[j, i] = a[i, j] } }    =>    load 8 rows of a; zip them three times; store 8 rows of
//     b
//
// The last tile of a row or column overlaps the one before. The rows' bounds may slant, and what whole
// tiles cannot reach is copied element by element.
#include <algorithm>

#include "analysis/bounds.h"
#include "analysis/linear.h"
#include "passes/row_tables.h"
#include "schedule/diagonals.h"
#include "schedule/lanes.h"
#include "targets/cpu/passes.h"
#include "targets/cpu/streams.h"
#include "targets/maps.h"

namespace thalweg::cpu {
namespace {

// A copy that is known to have no more rows is a tile of some other work.
constexpr int64_t tallest_tile = 512;
constexpr int64_t bands_ahead = 1;
// From this many tiles in a band, one more costs less than stores that span two cache lines.
constexpr int64_t fewest_aligned_tiles = 6;

// An element whose neighbours in memory are reached by one index.
struct Side {
    Expr element;
    Expr index;
    int64_t direction = 1;
    Container container;
};

struct Transposition {
    Loop outer;
    Loop inner;
    Side from;
    Side to;
    int lanes = 1;
};

std::optional<Side> side_of(Expr element, const Exprs& indices, const Aliases& aliases) {
    if (!element.is(ExprKind::Load) || element->mask) return std::nullopt;
    if (std::ranges::any_of(element->operands, [](Expr subscript) { return subscript->loads; }))
        return std::nullopt;
    std::optional<Side> found;
    for (const Expr index : indices) {
        const Expr stride = stride_along(element, aliases.container(element->name), index);
        if (!stride || stride == Expr(0)) return std::nullopt;
        if (stride == Expr(1) || stride == Expr(-1))
            found = Side{element, index, stride == Expr(1) ? 1 : -1, aliases.container(element->name)};
    }
    return found;
}

std::optional<Transposition> transposition_of(const Stmt& stmt, Lowering& lowering) {
    const Loop* outer = plain_map(stmt);
    if (outer == nullptr || outer->body.empty() || plain_map(outer->body.back()) == nullptr ||
        !schedule::is_straight(outer->body.back().as<Loop>()->body))
        return std::nullopt;
    const Block body = schedule::with_plain_subscripts(outer->body);
    if (body.size() != 1 || body[0].as<Loop>()->body.size() != 1) return std::nullopt;
    const Loop& inner = *body[0].as<Loop>();
    const auto* copy = inner.body[0].as<Tasklet>();
    if (copy == nullptr || copy->combiner || copy->targets.size() != 1) return std::nullopt;
    const Aliases& aliases = lowering.around.aliases;
    const auto from = side_of(copy->values[0], {outer->index, inner.index}, aliases);
    const auto to = side_of(copy->targets[0], {outer->index, inner.index}, aliases);
    if (!from || !to || from->index == to->index ||
        aliases.may_overlap(from->element->name, to->element->name))
        return std::nullopt;
    const Scalar type = to->element.scalar();
    const int lanes =
        std::min(lowering.machine.vector_bytes / size_of(type), lowering.machine.vector_registers / 2);
    if (type == Scalar::Bool || is_complex(type) || is_half(type) || lanes * size_of(type) < 16)
        return std::nullopt;

    Facts& facts = lowering.around.facts;
    const Facts::Scope scope(facts);
    const auto is_long = [&](const Loop& loop) {
        return is_modest(loop.begin, facts) && is_modest(loop.end, facts) &&
               largest_value(loop.end - loop.begin, facts) >= lanes;
    };
    if (!is_long(*outer)) return std::nullopt;
    facts.enter_loop(outer->index, outer->begin, outer->end);
    if (!is_long(inner) || !least(inner.begin, outer->index, {0, 1}) ||
        !least(inner.end, outer->index, {0, 1}))
        return std::nullopt;
    return Transposition{*outer, inner, *from, *to, lanes};
}

// The tile as a matrix of its own, which keeps the C compiler from tracking an address for each line.
Container view_tile(Builder& b, const Transposition& copy, const Side& along, const Side& across,
                    const ExprMap& corner) {
    const auto first = [&](const Side& side) {
        return corner.at(side.index) + (side.direction > 0 ? 0 : copy.lanes - 1);
    };
    const Expr start =
        substitute(along.element, {{along.index, first(along)}, {across.index, first(across)}});

    const Expr pitch =
        Linear::of(stride_along(along.element, along.container, across.index) * across.direction).expr();
    const Container tile{b.names.fresh("tile"),
                         along.container.type,
                         {copy.lanes, copy.lanes},
                         {pitch, 1},
                         along.container.space};
    b.emit(View{tile, along.container.name, schedule::offset_of(start, along.container)});
    // The hardware does not foresee the jump to the next band of a large array's rows.
    for (int line = 0; line < copy.lanes && across.index == copy.outer.index && !as_integer(pitch); line++)
        b.emit(Library{
            Name("prefetch"), {pitch * (line + (across.direction * bands_ahead * copy.lanes))}, {tile.name}});
    return tile;
}

void emit_tile(Builder& b, const Transposition& copy, const ExprMap& corner) {
    const int lanes = copy.lanes;
    const Container from = view_tile(b, copy, copy.from, copy.to, corner);
    const Container to = view_tile(b, copy, copy.to, copy.from, corner);
    const auto line = [&](const Container& tile, int number) {
        return load(tile.name, {tile.type.scalar, lanes},
                    {number, apply(Op::Ramp, {0, 1}, {Scalar::I64, lanes})});
    };
    Exprs vectors;
    for (int number = 0; number < lanes; number++) vectors.push_back(b.let(line(from, number)));
    vectors = schedule::transposed(b, vectors);
    for (int number = 0; number < lanes; number++) b.store(line(to, number), vectors[number]);
}

// How many columns before `begin` the tiles would have to start for their stores to be aligned.
Expr misalignment(Builder& b, const Transposition& copy, Expr row, const Span& columns) {
    const Side& to = copy.to;
    if (to.index != copy.inner.index || to.container.space != Space::Heap || has_scattered_rows(to.container))
        return 0;
    const Expr pitch = stride_along(to.element, to.container, copy.outer.index);
    const Expr helps =
        eq(pitch % copy.lanes, 0) & le(fewest_aligned_tiles * copy.lanes, columns.end - columns.begin);
    if (is_false(eq(pitch % copy.lanes, 0))) return 0;
    const Expr first = substitute(to.element, {{copy.outer.index, row}, {to.index, columns.begin}});
    const Expr gap = elements_to_boundary(b, first, copy.lanes);
    return b.let(select(helps, (to.direction > 0 ? -gap : gap - 1) % copy.lanes, 0), "early");
}

void emit_band(Builder& b, const Transposition& copy, const Span& rows) {
    const Loop& inner = copy.inner;
    const Expr index = copy.outer.index;
    const Expr begin = b.let(greatest(inner.begin, index, rows), "begin");
    const Expr end = b.let(least(inner.end, index, rows), "end");
    const Expr tiled = b.let(eq(rows.end - rows.begin, copy.lanes) & le(begin + copy.lanes, end), "tiled");
    const auto tile = [&](Expr column) {
        emit_tile(
            b, copy,
            {{index, rows.begin}, {inner.index, b.let(min(max(column, begin), end - copy.lanes), "column")}});
    };
    b.branch(tiled, [&] {
        b.loop(begin - misalignment(b, copy, rows.begin, {begin, end}), end, tile, Level::Serial, copy.lanes);
    });
    const bool slants = contains(inner.begin, index) || contains(inner.end, index);
    const Expr is_ragged =
        slants ? lt(least(inner.begin, index, rows), begin) | lt(end, greatest(inner.end, index, rows))
               : boolean(false);
    const auto edges = [&](Expr row) {
        const auto elements = [&](Expr first, Expr last) {
            b.loop(substitute(first, {{index, row}}), substitute(last, {{index, row}}), [&](Expr column) {
                b.append(substitute(inner.body, {{index, row}, {inner.index, column}}));
            });
        };
        elements(inner.begin, select(tiled, begin, inner.end));
        if (slants) elements(select(tiled, end, inner.end), inner.end);
    };
    b.branch(~tiled | is_ragged, [&] { b.loop(rows.begin, rows.end, edges); });
}

}  // namespace

Block transpose_tiles(Lowering& lowering, const Block& body) {
    return lowering.rewrite(body, [&](const Stmt& stmt) {
        const std::optional<Transposition> copy = transposition_of(stmt, lowering);
        if (!copy) return Block{stmt};
        const Loop& outer = copy->outer;
        Builder b(lowering.names, stmt->location);
        const auto band = [&](Expr row) {
            const Expr first = b.let(max(min(row, outer.end - copy->lanes), outer.begin), "row");
            emit_band(b, *copy, {first, b.let(min(first + copy->lanes, outer.end), "last")});
        };
        // Threads may share a large copy. The bands that overlap belong to one iteration.
        const Expr groups = b.let(max((outer.end - outer.begin) / copy->lanes, 1), "groups");
        const auto group = [&](Expr number) {
            const Expr first = outer.begin + (number * copy->lanes);
            b.loop(first, select(lt(number + 1, groups), first + 1, outer.end), band, Level::Serial,
                   copy->lanes);
        };
        const bool is_small = largest_value(outer.end - outer.begin, lowering.around.facts) <= tallest_tile;
        b.loop(0, groups, group, is_small ? Level::Serial : Level::Map);
        lowering.context.remark(stmt->location, "transposed by tiles in registers");
        return b.finish();
    });
}

}  // namespace thalweg::cpu
