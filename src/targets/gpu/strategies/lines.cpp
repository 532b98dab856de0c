// A serial loop around maps takes a launch for each step. Where each element needs only its own earlier
// steps, as in a sweep, a recursive filter or an ordered sum, one launch with a thread for each line does the
// same:
//
//     for k { map i { p[k, i] = f(p[k - 1, i]) } }    =>    map i { for k { p[k, i] = f(p[k - 1, i]) } }
#include <algorithm>

#include "targets/gpu/strategies/strategies.h"
#include "targets/maps.h"

namespace thalweg::gpu {
namespace {

using schedule::Draft;
using schedule::name_of;
using schedule::need;

// Joins the maps in the loop, and swaps the loop with the result, which it returns.
Expr swap_with_maps(Draft& draft, Expr loop) {
    const Block body = draft.find(loop).as<Loop>()->body;
    const Loop* first = nullptr;
    for (const Stmt& stmt : body) {
        if (stmt.as<Let>() != nullptr) continue;
        const Loop* map = plain_map(stmt);
        need(map != nullptr, "a step is not all maps");
        need(!contains(map->begin, loop) && !contains(map->end, loop), "its maps differ between steps");
        if (first == nullptr) {
            first = map;
        } else {
            need(map->begin == first->begin && map->end == first->end, "its maps differ in range");
            draft.apply("fuse", {first->index, map->index});
        }
    }
    if (first == nullptr) throw schedule::Refusal{"it has no map"};
    draft.apply("interchange", {loop, first->index});
    const Stmt lines = draft.find(first->index);
    need(lines.as<Loop>()->is_map(), "its lines meet");
    const auto is_shared = [&](const Memlet& memlet) {
        return is_reduction(memlet) && (!memlet.element || !contains(memlet.element, first->index));
    };
    need(std::ranges::none_of(effects_of(lines).memlets, is_shared), "its lines share a sum");
    return first->index;
}

}  // namespace

Expr bring_maps_out_of(Draft& draft, Expr loop) {
    const Stmt stmt = draft.find(loop);
    if (serial_loop(stmt) == nullptr || !has_map({stmt})) return loop;
    for (const Stmt& inner : stmt.as<Loop>()->body) {
        if (serial_loop(inner) != nullptr) bring_maps_out_of(draft, name_of(inner));
    }
    Expr outermost;
    // A map that stayed inside would be left to one block, however few the lines are.
    const bool is_swapped = draft.attempt("", [&] {
        outermost = swap_with_maps(draft, loop);
        while (has_map(draft.find(loop).as<Loop>()->body)) swap_with_maps(draft, loop);
    });
    if (!is_swapped) return loop;
    draft.remark(stmt->location, "each thread runs all the steps of its own line");
    return outermost;
}

void bring_maps_out(Draft& draft, const Plan& /*plan*/) {
    if (serial_loop(draft.stmt()) != nullptr) bring_maps_out_of(draft, name_of(draft.stmt()));
}

}  // namespace thalweg::gpu
