// A kernel has one way to share out its threads, so the parts of a loop that want different ways are parted:
//
//     for i {                                        map i { for j { t[i] = t[i] + a[i, j] * x[j] } }
//         for j { t[i] = t[i] + a[i, j] * x[j] }  =>  map j { for i { y[j] = y[j] + a[i, j] * t[i] } }
//         map j { y[j] = y[j] + a[i, j] * t[i] }
//     }
#include <algorithm>

#include "analysis/bounds.h"
#include "targets/cpu/strategies/algebra.h"
#include "targets/gpu/strategies/strategies.h"
#include "targets/maps.h"

namespace thalweg::gpu {
namespace {

using schedule::Draft;
using schedule::name_of;
using schedule::need;

constexpr size_t most_statements = 100;

Block body_of(const Draft& draft, Expr loop) {
    return draft.find(loop).as<Loop>()->body;
}

bool is_definition(const Stmt& stmt) {
    return stmt.as<Let>() != nullptr || bound_container(stmt) != nullptr;
}

// Whether each extent is within a different one of the container's.
bool fits_in(const Exprs& shape, const Container& container, const Facts& facts) {
    Exprs room = container.shape;
    return std::ranges::all_of(shape, [&](Expr extent) {
        const auto axis =
            std::ranges::find_if(room, [&](Expr size) { return facts.proves(le(extent, size)); });
        if (axis == room.end()) return false;
        room.erase(axis);
        return true;
    });
}

// Parts the loop around the statements that belong apart, where that is allowed. Returns the parts in order.
Exprs part_at(Draft& draft, Expr loop, const std::function<bool(const Stmt&)>& is_apart) {
    const Block body = body_of(draft, loop);
    Exprs parts{loop};
    for (size_t last = 0, next = 1; next < body.size(); next++) {
        // Definitions go with what follows them.
        if (!is_definition(body[next - 1])) last = next - 1;
        if (is_definition(body[last]) || is_definition(body[next]) || body[next].as<Release>() != nullptr)
            continue;
        if (!is_apart(body[last]) && !is_apart(body[next])) continue;
        draft.attempt("", [&] {
            parts.push_back(part_last(draft, parts.back(), static_cast<ptrdiff_t>(body.size() - last - 1)));
        });
    }
    return parts;
}

// Makes maps of what it can, inner loops first. Returns the loops that stand in this one's place.
Exprs part_serial(Draft& draft, Expr loop, bool is_inner) {
    if (!is_inner) {
        for (const Stmt& inner : body_of(draft, loop)) {
            if (serial_loop(inner) != nullptr) part_serial(draft, name_of(inner), true);
        }
    }
    Exprs parts;
    const auto steps = [&] {
        parts = part_at(draft, loop, [](const Stmt& /*stmt*/) { return true; });
        need(parts.size() > 1, "it is of one piece");
        bool gains = false;
        for (Expr& part : parts) {
            if (!draft.attempt("", [&] { draft.apply("map", {part}); }))
                part = bring_maps_out_of(draft, part);
            const Stmt found = draft.find(part);
            gains = gains || (plain_map(found) != nullptr && (is_inner || has_loop(plain_map(found)->body)));
        }
        need(gains, "no nest becomes a map");
    };
    return draft.attempt("", steps) ? parts : Exprs{loop};
}

// Whether it adds into an array that all iterations of the map over `rows` share, as y += a[i, :] * t does.
bool sums_down_columns(const Stmt& stmt, Expr rows) {
    const Effects effects = effects_of(stmt);
    return std::ranges::any_of(effects.memlets, [&](const Memlet& memlet) {
        if (!is_reduction(memlet) || !memlet.element || memlet.element->operands.empty()) return false;
        const auto is_indirect = [](Expr subscript) { return subscript->loads; };
        return !contains(memlet.element, rows) && std::ranges::none_of(memlet.element->operands, is_indirect);
    });
}

// Finds the statements of a map that would be better off in a kernel of their own.
class Mixture {
public:
    Mixture(Draft& draft, const Plan& plan, const Loop& map) : draft_(draft), plan_(plan), map_(map) {}

    bool is_apart(const Stmt& stmt) const {
        if (!is_long_map(stmt)) return false;
        const auto is_other_loop = [&](const Stmt& other) { return other != stmt && other.as<Loop>(); };
        const auto is_line = [&](const Stmt& other) {
            return serial_loop(other) && is_long(*serial_loop(other)) && !has_map({other});
        };
        const bool is_heavy =
            has_loop(stmt.as<Loop>()->body) && std::ranges::any_of(map_.body, is_other_loop);
        const bool is_total = std::ranges::any_of(effects_of(stmt).memlets, is_reduction);
        return sums_down_columns(stmt, map_.index) || std::ranges::any_of(map_.body, is_line) ||
               (is_heavy && !is_total);
    }

    // Whether the outer map's neighbours lie side by side, and this one's do not.
    bool walks_columns(const Stmt& stmt) const {
        if (!is_long_map(stmt) || has_loop(stmt.as<Loop>()->body)) return false;
        const Effects body = effects_of(stmt.as<Loop>()->body);
        return scatter_penalty(body, map_.index, draft_.around()) <
               scatter_penalty(body, name_of(stmt), draft_.around());
    }

private:
    bool is_long_map(const Stmt& stmt) const {
        return plain_map(stmt) != nullptr && is_long(*plain_map(stmt));
    }

    bool is_long(const Loop& loop) const {
        return largest_value(trip_count(loop), draft_.around().facts) >= plan_.small_block;
    }

    Draft& draft_;
    const Plan& plan_;
    const Loop& map_;
};

// An inner map that sums both along the rows and down the columns becomes two.
void part_directions(Draft& draft, const Stmt& inner, Expr rows) {
    const auto sums_along = [&](const Stmt& stmt) {
        return std::ranges::any_of(effects_of(stmt).memlets, [&](const Memlet& memlet) {
            return is_reduction(memlet) && memlet.element && !contains(memlet.element, name_of(inner));
        });
    };
    if (!sums_down_columns(inner, rows) || !sums_along(inner)) return;
    part_at(draft, name_of(inner), [&](const Stmt& stmt) { return sums_down_columns(stmt, rows); });
}

// Returns the parts. A map around one that was parted is parted at the same places.
Exprs part_map(Draft& draft, const Plan& plan, Expr loop) {
    std::unordered_set<Expr> parted;
    for (const Stmt& inner : body_of(draft, loop)) {
        if (plain_map(inner) == nullptr) continue;
        if (!has_loop(plain_map(inner)->body)) {
            part_directions(draft, inner, loop);
        } else if (const Exprs parts = part_map(draft, plan, name_of(inner)); parts.size() > 1) {
            parted.insert(parts.begin(), parts.end());
        }
    }
    const Loop map = *draft.find(loop).as<Loop>();
    const Mixture mixture(draft, plan, map);
    return part_at(draft, loop, [&](const Stmt& stmt) {
        return parted.contains(name_of(stmt)) || mixture.is_apart(stmt);
    });
}

// With few columns, a thread for each leaves the device idle, and a block for each reads it crosswise. In a
// loop of steps the launches would cost more than that.
void part_few_columns(Draft& draft, const Plan& plan, const Loop& map) {
    const Mixture mixture(draft, plan, map);
    const auto walks_columns = [&](const Stmt& stmt) { return mixture.walks_columns(stmt); };
    if (draft.around().loops || std::ranges::none_of(map.body, walks_columns)) return;
    const Location location = draft.stmt()->location;
    const Expr is_few =
        draft.around().facts.simplify(lt(trip_count(map), plan.filling_blocks * plan.small_block));
    const auto steps = [&] {
        need(!is_false(is_few), "the columns are many");
        draft.only_if(map.index, is_few);
        need(part_at(draft, map.index, walks_columns).size() > 1, "it is of one piece");
    };
    if (draft.attempt("", steps)) draft.remark(location, "with few columns, each pass over them is a kernel");
}

}  // namespace

Expr part_last(Draft& draft, Expr loop, ptrdiff_t count) {
    const Effects effects = effects_of(draft.find(loop));
    const auto front = [&] { return std::ssize(body_of(draft, loop)) - count; };
    while (cpu::expand_shared(draft, loop, front())) {
        draft.inspect(draft.steps().back().results[0], [&](const schedule::Site& site) {
            const auto has_room = [&](const Memlet& memlet) {
                return fits_in(bound_container(site.stmt())->shape,
                               site.around.aliases.container(memlet.container), site.around.facts);
            };
            need(std::ranges::any_of(effects.memlets, has_room), "it would take too much memory");
        });
    }
    return draft.apply("distribute", {loop, front()})[0];
}

void part_serial_nests(Draft& draft, const Plan& /*plan*/) {
    const Stmt stmt = draft.stmt();
    const Loop* loop = serial_loop(stmt);
    if (loop == nullptr || !has<Loop>(loop->body) || draft.around().is_in_map() ||
        count_statements({stmt}) > most_statements)
        return;
    const auto steps = [&] { need(part_serial(draft, loop->index, false).size() > 1, "it is of one piece"); };
    if (draft.attempt("", steps)) draft.remark(stmt->location, "parted into nests that can run in parallel");
}

void part_mixed_maps(Draft& draft, const Plan& plan) {
    const Stmt stmt = draft.stmt();
    const Loop* map = plain_map(stmt);
    if (map == nullptr || draft.around().is_in_map() || count_statements({stmt}) > most_statements) return;
    const auto steps = [&] { need(part_map(draft, plan, map->index).size() > 1, "it is of one piece"); };
    if (draft.attempt("", steps)) {
        draft.remark(stmt->location, "parted into kernels that each share out the threads in their own way");
    } else {
        part_few_columns(draft, plan, *map);
    }
}

// The loops inside a chain, such as the paths of a simulation whose results are added in order, run ahead of
// it.
void run_work_ahead(Draft& draft, const Plan& plan) {
    const Stmt stmt = draft.stmt();
    const Loop* loop = serial_loop(stmt);
    const auto is_array = [](const Stmt& part) {
        return bound_container(part) != nullptr && bound_container(part)->space != Space::Register;
    };
    if (loop == nullptr || draft.around().is_in_map() || has_statement(loop->body, is_array) ||
        !has<Loop>(loop->body) || has_map(loop->body))
        return;
    // Less than this is done sooner than its result is copied.
    constexpr int least_cycles = 64;
    const auto steps = [&] {
        const Exprs made =
            draft.apply("run_ahead", {loop->index, plan.filling_blocks * plan.block, least_cycles});
        need(has_loop(body_of(draft, made[1])), "its loops are part of the chain");
        draft.settle(made[0]);
    };
    if (draft.attempt("", steps))
        draft.remark(stmt->location, "the work that no other iteration affects runs ahead, in parallel");
}

}  // namespace thalweg::gpu
