// Sends through shared memory what a map reads across the order in which it writes, so that neighbouring
// threads are neighbours in memory on both sides.
//
//     map i { map j { b[i, j] = f(a[j, i]) } }    =>    for each square { tile[j, i] = a[j, i], i by thread
//                                                                         b[i, j] = f(tile[j, i]), j by
//                                                                         thread }
#include <algorithm>

#include "analysis/nests.h"
#include "targets/gpu/exact_math.h"
#include "targets/gpu/kernel.h"
#include "targets/gpu/products/products.h"
#include "targets/gpu/products/tiling.h"

namespace thalweg::gpu {
namespace {

constexpr int widest_side = 32;
// A square's shared memory then stays within what any device has.
constexpr int most_turned_bytes = 16;

struct Transpose {
    Elementwise nest;
    const Loop* written = nullptr;  // along which the target lies
    const Loop* read = nullptr;
    Exprs turned;  // the elements that lie along `read`
};

const Loop* loop_along(Expr element, const Elementwise& nest, const Aliases& aliases) {
    const auto found = std::ranges::find_if(
        nest.loops, [&](const Loop* loop) { return lies_along(element, {{loop->index, {}}}, aliases); });
    return found == nest.loops.end() ? nullptr : *found;
}

std::optional<Transpose> find_transpose(const Stmt& stmt, const Aliases& aliases) {
    const std::optional<Elementwise> nest = Elementwise::of(stmt);
    const auto is_plain = [](const Loop* loop) { return loop->level == Level::Map; };
    const auto is_odd = [](Expr part) { return part->mask || part.type().lanes > 1; };
    if (!nest || nest->loops.size() < 2 || !std::ranges::all_of(nest->loops, is_plain) ||
        contains(nest->value, is_odd) || contains(nest->target, is_odd) || loads_of(nest->target).size() > 1)
        return std::nullopt;
    Transpose found{*nest, loop_along(nest->target, *nest, aliases)};
    int bytes = 0;
    for (const Expr element : loads_of(nest->value)) {
        if (found.written == nullptr || loads_of(element).size() > 1 ||
            !contains(element, found.written->index))
            continue;
        const Loop* along = loop_along(element, *nest, aliases);
        if (along == nullptr || along == found.written || (found.read != nullptr && along != found.read))
            continue;
        found.read = along;
        found.turned.push_back(element);
        bytes += size_of(element.scalar());
    }
    return bytes > 0 && bytes <= most_turned_bytes ? std::optional(found) : std::nullopt;
}

int side_for(const Plan& plan) {
    return std::min(widest_side, plan.block / 2);
}

void emit_square(Team& team, const Transpose& transpose, const Exprs& grid) {
    Builder& b = team.b;
    const int side = side_for(team.plan);
    const int lines = team.threads / side;
    ExprMap corner;
    for (size_t i = 0; const Expr at : unflatten(b, team.block, grid)) {
        const Loop* loop = transpose.nest.loops[i++];
        corner[loop->index] =
            loop == transpose.written || loop == transpose.read ? b.let(at * side, "corner") : at;
    }
    // The body gets the indices, and the places in the square along `first` and along `second`.
    const auto sweep = [&](const Loop& first, const Loop& second, const auto& body) {
        team.each([&](Expr t) {
            b.loop(0, side / lines, [&](Expr turn) {
                const Exprs place{b.let(t % side, "x"), b.let((t / side) + (turn * lines), "y")};
                ExprMap at = corner;
                at[first.index] = at[first.index] + place[0];
                at[second.index] = at[second.index] + place[1];
                b.branch(lt(at[first.index], first.end) & lt(at[second.index], second.end),
                         [&] { body(at, place[0], place[1]); });
            });
        });
    };
    // The extra column puts the elements of each column in different banks.
    std::vector<Container> tiles;
    for (const Expr element : transpose.turned)
        tiles.push_back(team.shared(element.scalar(), {side, side + 1}, "tile"));
    sweep(*transpose.read, *transpose.written, [&](const ExprMap& at, Expr x, Expr y) {
        for (size_t i = 0; i < tiles.size(); i++)
            b.store(tiles[i]({y, x}), substitute(transpose.turned[i], at));
    });
    sweep(*transpose.written, *transpose.read, [&](ExprMap at, Expr x, Expr y) {
        const Expr target = substitute(transpose.nest.target, at);
        for (size_t i = 0; i < tiles.size(); i++) at[transpose.turned[i]] = tiles[i]({x, y});
        b.store(target, substitute(transpose.nest.value, at));
    });
}

Block turn(Lowering& lowering, const Plan& plan, const Stmt& stmt, const Transpose& transpose) {
    const int side = side_for(plan);
    Expr suits = le(side / 2, transpose.written->end) & le(side / 2, transpose.read->end);
    Expr elements = 1;
    Exprs grid;
    for (const Loop* loop : transpose.nest.loops) {
        const bool is_cut = loop == transpose.written || loop == transpose.read;
        grid.push_back(is_cut ? ceiling_quotient(loop->end, side) : max(loop->end, 0));
        elements = elements * loop->end;
    }
    suits = lowering.around.facts.simplify(suits & le(plan.launch_operations, elements));
    if (is_false(suits)) return {stmt};
    Builder b(lowering.names, stmt->location);
    Block kernel = b.collect([&] {
        emit_kernel(b, plan, product(grid), plan.block,
                    [&](Team& team) { emit_square(team, transpose, grid); });
    });
    lowering.context.remark(stmt->location, "transposed by squares in shared memory");
    if (is_true(suits)) return kernel;
    b.emit(Branch{suits, kernel, {stmt}});
    return b.finish();
}

}  // namespace

Block form_transposes(Lowering& lowering, const Plan& plan, const Block& body) {
    return lowering.around.scan(body, [&](const Stmt& stmt) -> Block {
        if (const auto* loop = stmt.as<Loop>(); loop != nullptr && loop->is_map()) {
            if (lowering.machine.exactmath && has_expr({stmt}, is_elementary)) return {stmt};
            const std::optional<Transpose> transpose = find_transpose(stmt, lowering.around.aliases);
            return transpose ? turn(lowering, plan, stmt, *transpose) : Block{stmt};
        }
        return {lowering.around.descend(
            stmt, [&](const Block& inner) { return form_transposes(lowering, plan, inner); })};
    });
}

}  // namespace thalweg::gpu
