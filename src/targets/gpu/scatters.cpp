// A loop that stores at places read from data is serial only because the last store to an element must win.
// Each element can find its last iteration first:
//
//                                          map i { last[p[i]] &= 0 }
//     for i in 0..n { a[p[i]] = x[i] }  =>  map i { last[p[i]] max= i }
//                                          map i { if last[p[i]] == i { a[p[i]] = x[i] } }
//
// Only the elements of `last` that the loop reaches are touched, so a few stores into a vast array stay
// cheap.
#include <algorithm>

#include "schedule/diagonals.h"
#include "targets/gpu/passes.h"
#include "targets/gpu/scans/straight.h"
#include "targets/maps.h"

namespace thalweg::gpu {
namespace {

// The nest's only write, if that is a store to an array that the nest does not read.
std::optional<Memlet> sole_store(const Effects& effects, const Aliases& aliases) {
    const auto writes = [](const Memlet& memlet) { return memlet.writes(); };
    if (std::ranges::count_if(effects.memlets, writes) != 1) return std::nullopt;
    const Memlet& store = *std::ranges::find_if(effects.memlets, writes);
    const auto overlaps = [&](const Memlet& other) {
        return aliases.may_overlap(other.container, store.container);
    };
    if (store.access != Access::Write || store.element->operands.empty() || store.element->mask ||
        store.stmt.as<Tasklet>()->targets.size() > 1 || std::ranges::count_if(effects.memlets, overlaps) > 1)
        return std::nullopt;
    return store;
}

Block as_maps(const Stmt& stmt, Lowering& lowering, const Plan& plan) {
    Nest nest = Nest::of(stmt);
    if (nest.loops.empty() || nest.loop(0).is_map() || !schedule::is_straight(nest.body)) return {stmt};
    const Effects effects = effects_of(stmt);
    const std::optional<Memlet> store = sole_store(effects, lowering.around.aliases);
    const auto is_data = [&](Expr part) {
        return part.is(ExprKind::Load) || (effects.locals.contains(part) &&
                                           std::ranges::count(nest.loops, part, schedule::name_of) == 0);
    };
    const auto is_indirect = [&](Expr subscript) { return contains(subscript, is_data); };
    if (!store || std::ranges::none_of(store->element->operands, is_indirect)) return {stmt};
    Expr number = 0;
    Expr count = 1;
    for (Stmt& each : nest.loops) {
        const Loop loop = *each.as<Loop>();
        if (loop.step != 1 || !is_invariant(loop.end - loop.begin, effects)) return {stmt};
        number = (number * trip_count(loop)) + (loop.index - loop.begin);
        count = count * trip_count(loop);
        each = each.with(with_range(loop, loop.begin, loop.end, Level::Map));
    }
    if (lowering.around.facts.proves(lt(count, plan.small_block))) return {stmt};

    Builder b(lowering.names, stmt->location);
    const Container last =
        b.declare(Scalar::I64, lowering.around.aliases.container(store->container).shape, {}, "last");
    const Expr winner = last(store->stmt.as<Tasklet>()->targets[0]->operands);
    const auto pass = [&](const Builder::Body& in_place_of_store) {
        Nest copy = nest;
        copy.body = without_dead_code(rewrite(nest.body, [&](const Stmt& part) {
            return part == store->stmt ? b.collect(in_place_of_store) : Block{part};
        }));
        b.append(clone(copy.build(), b.names));
    };
    pass([&] { b.update(winner, 0, combiner_of(Op::And, Scalar::I64)); });
    pass([&] { b.update(winner, number, combiner_of(Op::Max, Scalar::I64)); });
    pass([&] { b.branch(eq(winner, number), [&] { b.append({store->stmt}); }); });
    withdraw_not_parallel(lowering.context, stmt->location);
    lowering.context.remark(stmt->location,
                            "each element finds the last store to it, so all run in parallel");
    return {stmt.with(Sequence{b.finish()})};
}

}  // namespace

Block form_scatters(Lowering& lowering, const Plan& plan, const Block& body) {
    return lowering.around.scan(body, [&](const Stmt& stmt) {
        if (stmt.as<Loop>() != nullptr && stmt.as<Loop>()->is_map()) return Block{stmt};
        Block maps = as_maps(stmt, lowering, plan);
        if (maps[0] != stmt) return maps;
        return Block{lowering.around.descend(
            stmt, [&](const Block& inner) { return form_scatters(lowering, plan, inner); })};
    });
}

}  // namespace thalweg::gpu
