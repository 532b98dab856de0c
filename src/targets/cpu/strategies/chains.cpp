// Single loops that are serial for a reason that can be got round.
#include <algorithm>

#include "analysis/bounds.h"
#include "analysis/linear.h"
#include "schedule/diagonals.h"
#include "targets/cpu/strategies/recurrences.h"
#include "targets/maps.h"

namespace thalweg::cpu {
namespace {

using schedule::Draft;
using schedule::need;

// Calls `visitor` with the subscripts of a write and a read of one array, on each axis where the write's
// moves by one with the loop and they differ.
void for_each_meeting(const Loop& loop, const std::function<void(Expr, Expr, int64_t)>& visitor) {
    const Effects effects = effects_of(loop.body);
    for (const Memlet& write : effects.memlets) {
        for (const Memlet& read : effects.memlets) {
            if (!write.writes() || read.writes() || write.container != read.container || !write.element ||
                !read.element)
                continue;
            for (size_t axis = 0; axis < write.element->operands.size(); axis++) {
                const Expr written = write.element.operand(axis);
                const Expr other = read.element.operand(axis);
                if (written == other || written.type() != other.type() ||
                    !is_invariant(written - other, effects))
                    continue;
                const Expr step = slope(written, loop.index);
                if (step == Expr(1) || step == Expr(-1)) visitor(written, other, step == Expr(1) ? 1 : -1);
            }
        }
    }
}

// The one iteration that writes what all the others read, or null.
Expr pivot_of(const Loop& loop) {
    Exprs pivots;
    for_each_meeting(loop, [&](Expr written, Expr read, int64_t direction) {
        const Expr pivot = Linear::of((read - substitute(written, {{loop.index, 0}})) * direction).expr();
        if (!contains(read, loop.index) && std::ranges::count(pivots, pivot) == 0) pivots.push_back(pivot);
    });
    return pivots.size() == 1 ? pivots[0] : Expr();
}

void cut_around_pivot(Draft& draft, const Stmt& stmt) {
    const Loop& loop = *stmt.as<Loop>();
    const Expr pivot = pivot_of(loop);
    need(static_cast<bool>(pivot), "it has no pivot");
    // One that was read from data, such as the nearest node in Dijkstra's algorithm.
    if (!is_modest(pivot, draft.around().facts) && draft.stmt() == stmt)
        draft.settle(draft.apply("specialise", {loop.index, le(0, pivot) & lt(pivot, max_extent)})[0]);
    const Expr middle = draft.apply("cut", {loop.index, pivot})[0];
    for (const Expr part : {loop.index, middle, draft.apply("cut", {middle, pivot + 1})[0]}) {
        if (part != middle) draft.apply("map", {part});
        const Stmt found = draft.find(part);
        for (const Stmt& inner : found.as<Loop>()->body) {
            if (inner.as<Loop>() != nullptr && !inner.as<Loop>()->is_map())
                draft.attempt("", [&] { cut_around_pivot(draft, inner); });
        }
    }
}

bool is_serial(const Stmt& stmt) {
    return stmt.as<Loop>() != nullptr && !stmt.as<Loop>()->is_map();
}

}  // namespace

// for i { for j { d[i, j] = min(d[i, j], d[i, k] + d[k, j]) } } is a map on either side of k.
void cut_around_pivots(Draft& draft, const Machine& /*machine*/) {
    const Stmt stmt = draft.stmt();
    constexpr size_t largest_body = 20;
    if (!is_serial(stmt) || count_statements({stmt}) > largest_body || !pivot_of(*stmt.as<Loop>())) return;
    if (draft.attempt("", [&] { cut_around_pivot(draft, stmt); }))
        draft.remark(stmt->location, "run as a map on either side of its pivot");
}

// for j { v[j] = f(v[j - d]) } is a map, d iterations at a time.
void run_in_batches(Draft& draft, const Machine& machine) {
    const Stmt stmt = draft.stmt();
    if (!is_serial(stmt) || !schedule::is_straight(stmt.as<Loop>()->body)) return;
    const Loop& loop = *stmt.as<Loop>();
    const Facts& facts = draft.around().facts;
    Expr distance;
    for_each_meeting(loop, [&](Expr written, Expr read, int64_t direction) {
        const Expr own = Linear::of((written - read) * direction).expr();
        if (facts.range(own).high > 0) distance = distance ? min(distance, own) : own;
    });
    if (!distance || contains(distance, loop.index)) return;
    // A shorter batch would wait for its own stores.
    const int64_t shortest = int64_t{2} * lanes_for(loop.body, machine);
    const Expr worth = facts.simplify(le(shortest, distance));
    if (is_false(worth)) return;
    draft.attempt("", [&] {
        draft.only_if(loop.index, worth);
        draft.apply("split", {loop.index, min(distance, shortest * shortest)});
        draft.apply("map", {loop.index});
    });
}

// In a red-black sweep, a vector's loads overlap the lanes that the last one stored, and would wait for them
// to reach the cache.
void delay_stores_of(Draft& draft, const Stmt& stmt, const Machine& machine) {
    const Loop* map = plain_map(stmt);
    if (map == nullptr || !schedule::is_straight(map->body)) return;
    const Effects effects = effects_of(map->body);
    const auto write = std::ranges::find_if(effects.memlets, &Memlet::writes);
    if (write == effects.memlets.end() || !write->element) return;
    const Container& array = draft.around().aliases.container(write->container);
    if (stride_along(write->element, array, map->index) != Expr(1)) return;
    std::unordered_set<Expr> distances;
    for (const Memlet& read : effects.memlets) {
        if (read.container != array.name || !read.element) continue;
        Expr distance = 0;
        for (size_t axis = 0; axis < array.strides.size(); axis++)
            distance = distance +
                       ((read.element.operand(axis) - write->element.operand(axis)) * array.strides[axis]);
        distances.insert(Linear::of(distance).expr());
    }
    if (!distances.contains(-1) || !distances.contains(1)) return;
    draft.attempt("", [&] {
        constexpr int64_t vectors = 32;
        const Expr pieces = draft.apply("split", {map->index, vectors * lanes_for(map->body, machine)})[0];
        draft.apply("store_later", {map->index});
        draft.settle(pieces);
    });
}

void delay_stores(Draft& draft, const Machine& machine) {
    delay_stores_of(draft, draft.stmt(), machine);
}

// Checksums and shift registers, written a bit at a time.
void tabulate_bit_loops(Draft& draft, const Machine& machine) {
    const Stmt stmt = draft.stmt();
    if (!is_serial(stmt)) return;
    const Loop& loop = *stmt.as<Loop>();
    const auto is_fixed_loop = [](const Stmt& part) {
        return is_serial(part) && as_integer(trip_count(*part.as<Loop>())).value_or(0) >= 4;
    };
    if (std::ranges::none_of(loop.body, is_fixed_loop)) return;
    int bytes = 0;
    for (const Memlet& memlet : effects_of(stmt).memlets) {
        if (!memlet.element || !is_integer(memlet.element.scalar()) ||
            (memlet.writes() && !memlet.element->operands.empty()))
            return;
        if (contains(memlet.element, loop.index)) bytes = std::max(bytes, size_of(memlet.element.scalar()));
    }
    // The tables for a word of input fit the nearest cache, and cost about as much as this many plain steps.
    const int64_t break_even = std::min<int64_t>(512, machine.cache_bytes[0] / 32);
    draft.attempt("run from tables, as it is linear in its bits", [&] {
        const Expr worth = draft.around().facts.simplify(le(break_even, loop.end - loop.begin));
        need(!is_false(worth), "it is short");
        draft.only_if(loop.index, worth);
        draft.apply("tabulate_bits", {loop.index, size_of(Scalar::I64) / std::max(bytes, 1)});
    });
}

}  // namespace thalweg::cpu
