// A map whose every iteration passes over the same data, as in a loop of masked sums, reads that data once.
// Where a test confines each datum to a few iterations, it visits only those. Otherwise data that outgrow the
// caches are taken a tile at a time.
#include <algorithm>

#include "analysis/idling.h"
#include "targets/cpu/strategies/strategies.h"
#include "targets/maps.h"

namespace thalweg::cpu {
namespace {

using schedule::Draft;

// With this many cells of the grid for each bin, few data have two candidates.
constexpr int64_t cells_per_bin = 16;
// What is kept for all iterations together.
constexpr int64_t most_words = 1 << 19;
constexpr int64_t words_per_bin = 32;
constexpr int most_passes = 4;
// Past this cost, a pass does not wait for memory.
constexpr int costliest_tiled_pass = 24;

struct DataPass {
    const Loop* loop;  // the outermost
    Expr length = 1;
    bool is_vector_code = true;
    int64_t bytes = 0;  // read for each datum
    bool has_bins = false;
};

bool has_bins(const Nest& pass) {
    int edges = 0;
    for (const Expr test : conditions_for_work(pass.body)) {
        if (contains(test, pass.loop(0).index))
            edges += test.is(Op::Eq) ? 2 : test.is(Op::Lt) || test.is(Op::Le) ? 1 : 0;
    }
    return edges >= 2;
}

// The first loop in the map that reads the same data in every iteration, and only accumulates.
std::optional<DataPass> first_pass(const Stmt& stmt) {
    const Loop& map = *stmt.as<Loop>();
    const Effects effects = effects_of(stmt);
    for (const Stmt& part : map.body) {
        const auto* loop = part.as<Loop>();
        if (loop == nullptr || !is_invariant(loop->begin, effects) || !is_invariant(loop->end, effects))
            continue;
        const Effects own = effects_of(part);
        DataPass pass{loop};
        std::unordered_set<Expr> data;
        bool is_shared = !own.may_leave();
        for (const Memlet& memlet : own.memlets) {
            if (memlet.element && !contains(memlet.element, loop->index)) continue;
            is_shared =
                is_shared && memlet.element && !memlet.writes() && !contains(memlet.element, [&](Expr name) {
                    return effects.bound.contains(name->name) && !own.bound.contains(name->name);
                });
            if (is_shared && data.insert(memlet.element).second)
                pass.bytes += size_of(memlet.element.scalar());
        }
        if (!is_shared || data.empty()) continue;
        const Nest nest = Nest::of(part);
        for (const Stmt& inner : nest.loops) {
            const Expr count = trip_count(*inner.as<Loop>());
            if (is_invariant(count, effects)) pass.length = pass.length * count;
        }
        pass.is_vector_code = loop->is_map() && !has_loop(nest.body);
        pass.has_bins = has_bins(nest);
        return pass;
    }
    return std::nullopt;
}

// Whether what each iteration keeps for itself stays small when all are kept at once.
Expr fits(const Loop& map, const Facts& facts) {
    Expr words = words_per_bin;
    for (const Stmt& stmt : map.body) {
        if (const auto* declare = stmt.as<Declare>()) words = words + product(declare->container.shape);
    }
    const Effects effects = effects_of(map.body);
    schedule::need(is_invariant(words, effects) && !contains(words, map.index), "its arrays differ in size");
    return facts.simplify(le(trip_count(map), Expr(most_words) / words));
}

// Returns the map that has what came after the pass.
Expr bin_pass(Draft& draft, Expr map, const DataPass& pass, const Machine& machine) {
    const Expr data = pass.loop->index;
    const Expr bins = trip_count(*draft.find(map).as<Loop>());
    const Expr rest = draft.apply("isolate", {map, data})[0];

    // A candidate costs about as much as two vectors of the plain loop.
    draft.apply("bin", {map, cells_per_bin, 3 + (bins / (machine.vector_bytes / 2))});

    draft.settle(data);
    return rest;
}

void bin_passes(Draft& draft, const DataPass& first, const Machine& machine) {
    const Stmt stmt = draft.stmt();
    const Loop& map = *stmt.as<Loop>();

    const int64_t fewest_bins = first.is_vector_code ? machine.vector_bytes / 4 : 3;
    const Facts& facts = draft.around().facts;
    const Expr pays = facts.simplify(le(fewest_bins, trip_count(map)) & fits(map, facts) &
                                     le(machine.cache_bytes[0] / 64, first.length));
    schedule::need(!is_false(pays), "it has few bins or few data");
    if (!is_true(pays)) draft.apply("specialise", {map.index, pays});
    Expr rest = bin_pass(draft, map.index, first, machine);
    for (int count = 1; count < most_passes; count++) {
        const Stmt later = draft.find(rest);
        const auto pass = first_pass(later);
        if (!pass || !pass->has_bins ||
            !draft.attempt("", [&] { rest = bin_pass(draft, rest, *pass, machine); }))
            break;
    }
}

void tile_pass(Draft& draft, const DataPass& pass, const Machine& machine) {
    const Stmt stmt = draft.stmt();
    const Loop& map = *stmt.as<Loop>();
    const Facts& facts = draft.around().facts;
    const Expr pays = facts.simplify(lt(machine.cache_bytes[2] / 2 / pass.bytes, trip_count(*pass.loop)) &
                                     lt(4, trip_count(map)) & fits(map, facts));
    schedule::need(!is_false(pays), "the data stay in the cache");
    if (!is_true(pays)) draft.apply("specialise", {map.index, pays});
    draft.apply("isolate", {map.index, pass.loop->index});
    const int64_t tile = std::max<int64_t>(machine.cache_bytes[1] / 4 / pass.bytes & -64, 16);
    const Expr tiles = draft.apply("split", {pass.loop->index, tile})[0];
    draft.apply("compensate", {map.index, tiles});
    draft.apply("interchange", {map.index, tiles});
}

}  // namespace

void read_data_once(Draft& draft, const Machine& machine) {
    const Stmt stmt = draft.stmt();
    const auto pass = plain_map(stmt) != nullptr ? first_pass(stmt) : std::nullopt;
    if (!pass) return;
    const auto succeeds = [&](const char* outcome, const auto& steps) {
        if (!draft.attempt("", [&] { steps(draft, *pass, machine); })) return false;
        draft.remark(stmt->location, outcome);
        return true;
    };
    if (pass->has_bins && succeeds("the data are read once, and each datum goes to its own bins", bin_passes))
        return;
    // In a nest of maps, each iteration of the outer one has passes of its own, which are rarely that long.
    const auto is_map = [](const Stmt& outer) {
        return outer.as<Loop>() != nullptr && outer.as<Loop>()->is_map();
    };
    if (pass->loop->is_map() && !has_loop(pass->loop->body) &&
        total_cost(pass->loop->body) <= costliest_tiled_pass &&
        std::ranges::none_of(draft.site().enclosing, is_map)) {
        succeeds("data that outgrow the caches are read once, a tile at a time", tile_pass);
    }
}

}  // namespace thalweg::cpu
