// A loop that steps every element of some arrays on its own runs inside their maps, in registers:
//
//     for t { map i { if abs(z[i]) < 2.0 { z[i] = z[i] * z[i] + c[i] } } }
//         =>  map i { r = z[i]; for t { if ~(abs(r) < 2.0) { exit }; r = r * r + c[i] }; z[i] = r }
//
// Memory is walked once rather than at each step, and an element that has stopped changing costs nothing
// more. A step that reads a new array, as in s[i] *= noise[t, i], is left alone: it would walk down columns.
#include <algorithm>

#include "targets/cpu/strategies/strategies.h"
#include "targets/maps.h"

namespace thalweg::cpu {
namespace {

// What the loop computes once a step is then computed once for each group of vectors.
constexpr int costliest_repeat = 12;
constexpr size_t most_arrays = 12;

// The maps from the last loop of the block inward, if only definitions stand between them.
std::vector<const Loop*> maps_in(const Block& body) {
    std::vector<const Loop*> maps;
    for (const Block* block = &body; has_loop(*block); block = &maps.back()->body) {
        const auto loop = std::ranges::find_if(*block, [](const Stmt& stmt) { return has_loop({stmt}); });
        if (plain_map(*loop) == nullptr || has_loop({loop + 1, block->end()})) return {};
        maps.push_back(loop->as<Loop>());
    }
    return maps;
}

bool is_pointwise(const Loop& steps, const std::vector<const Loop*>& maps) {
    const Effects effects = effects_of(maps.back()->body);
    std::unordered_set<Name> written;
    for (const Memlet& memlet : effects.memlets) {
        if (!memlet.element) return false;
        const auto uses = [&](const Loop* map) { return contains(memlet.element, map->index); };
        if (uses(maps.back()) && uses(&steps)) return false;
        if (memlet.writes() && !std::ranges::all_of(maps, uses)) return false;
        if (memlet.writes()) written.insert(memlet.container);
    }
    const auto is_fixed = [&](const Loop* map) {
        return !contains(map->begin, steps.index) && !contains(map->end, steps.index);
    };
    return !written.empty() && written.size() <= most_arrays && !effects.may_leave() &&
           std::ranges::all_of(maps, is_fixed);
}

}  // namespace

void step_in_registers(schedule::Draft& draft, const Machine& /*machine*/) {
    const Stmt stmt = draft.stmt();
    const auto* steps = stmt.as<Loop>();
    if (steps == nullptr || steps->is_map()) return;
    const std::vector<const Loop*> maps = maps_in(steps->body);
    if (maps.empty() || !is_pointwise(*steps, maps) ||
        total_cost(steps->body) - total_cost(maps.back()->body) > costliest_repeat) {
        return;
    }
    const bool moved = draft.attempt("", [&] {
        if (has<Hold>(steps->body)) draft.apply("update_in_place", {steps->index});
        for (const Loop* map : maps) draft.apply("interchange", {steps->index, map->index});
        schedule::need(draft.find(maps.back()->index).as<Loop>()->is_map(),
                       "the elements depend on each other");
        draft.apply("keep_in_registers", {steps->index});
    });
    if (!moved) return;
    const bool stops = draft.attempt("", [&] { draft.apply("stop_when_settled", {steps->index}); });
    draft.remark(stmt->location, stops ? "each element takes its steps in registers, until it stops changing"
                                       : "each element takes all its steps in registers");
    draft.settle(maps[0]->index);
}

// Once a map has the lanes, a serial loop in it that uses `force[i, 0]` would gather and scatter that in
// every turn. If it uses nothing else of the iteration's own, it needs no other help.
void total_in_registers(schedule::Draft& draft, const Machine& /*machine*/) {
    const Stmt stmt = draft.stmt();
    const Loop* map = plain_map(stmt);
    if (map == nullptr) return;
    Exprs loops;
    for (const Stmt& part : map->body) {
        const auto* loop = part.as<Loop>();
        if (!has_loop({part}) ||
            (plain_map(part) != nullptr && as_integer(trip_count(*loop)).value_or(max_extent) <= 3))
            continue;
        if (loop == nullptr || loop->is_map() || has_loop(loop->body)) return;
        const Effects effects = effects_of(part);
        for (const Memlet& memlet : effects.memlets) {
            if (!memlet.element) return;
            if (!contains(memlet.element, map->index)) continue;
            const auto is_fixed = [&](Expr subscript) { return is_invariant(subscript, effects); };
            if (!std::ranges::all_of(memlet.element->operands, is_fixed)) return;
            if (std::ranges::count(loops, loop->index) == 0) loops.push_back(loop->index);
        }
    }
    const auto keep = [&] {
        for (const Expr loop : loops) draft.apply("keep_in_registers", {loop});
    };
    if (!loops.empty() && draft.attempt("", keep)) draft.settle(map->index);
}

}  // namespace thalweg::cpu
