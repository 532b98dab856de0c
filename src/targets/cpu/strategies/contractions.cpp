// Matrix products and whatever has their shape: convolutions, distances, min-plus products.
//
// A tile of the result fills the vector registers, a strip of the row operands half of the first cache, and a
// block of the column operands half of the second. A nest that does more with its totals than to store them
// first has them computed apart.
#include <algorithm>

#include "analysis/nests.h"
#include "schedule/contractions/arithmetic.h"
#include "schedule/contractions/search.h"
#include "schedule/primitives.h"
#include "targets/cpu/strategies/strategies.h"

namespace thalweg::cpu {
namespace {

using schedule::Arithmetic;
using schedule::Contraction;
using schedule::Draft;
using schedule::is_deep;
using schedule::need;
using schedule::separable;
using schedule::Site;

constexpr int widest_tile = 3;
// Sums in longer blocks would be less accurate than a BLAS's.
constexpr int64_t deepest_block = 384;
// All threads together keep about this much in sums, unless that leaves each less than its own cache.
constexpr int64_t sums_bytes = 8 << 20;
// Setting up blocks costs about this fraction of what waking the threads does.
constexpr int64_t setups_per_waking = 32;

struct Tile {
    int rows = 1;
    int vectors = 1;
};

// The most totals that fit beside the operands. A tile of one vector must still keep the units busy, so
// height comes before width.
Tile choose_tile(const Arithmetic& arithmetic, const Machine& machine) {
    const auto parts = static_cast<int>(arithmetic.totals.size());
    const int in_flight = machine.vector_units * machine.arithmetic_latency;
    const int operations = arithmetic.cost() / parts;
    const int spare = machine.vector_registers - static_cast<int>(arithmetic.row_operands.size()) -
                      std::min(operations - 1, 2);
    // A long step hides the loads by itself, and takes longer to compile.
    const int widest = operations > 2 ? 2 : widest_tile;
    Tile best;
    for (int vectors = 1; vectors <= widest; vectors++) {
        const int left = spare - (vectors * static_cast<int>(arithmetic.column_operands.size()));
        const int rows = std::min({left / (vectors * parts), in_flight, 16});
        if (rows * vectors > best.rows * best.vectors) best = {rows, vectors};
    }
    return best;
}

// Inside a map that has the threads, more tasks would only pack more.
Expr threads_at(const Site& site, const Machine& machine) {
    const auto takes_threads = [&](const Stmt& stmt) {
        const auto* loop = stmt.as<Loop>();
        return loop != nullptr && loop->is_map() &&
               site.around.facts.range(loop->end - loop->begin).high >= 8;
    };
    return std::ranges::any_of(site.enclosing, takes_threads) ? 1 : threads_on(machine);
}

Exprs arguments_for(const Site& site, const Machine& machine) {
    const Contraction contraction = schedule::look_for_contraction(site).contraction;
    NameSource names = site.names;
    const Arithmetic arithmetic = Arithmetic::of(contraction, machine.fma, names);
    const Tile tile = choose_tile(arithmetic, machine);
    const int lanes = machine.vector_bytes / arithmetic.widest_bytes();
    const auto bytes_of = [](const Exprs& values) {
        int64_t bytes = 0;
        for (const Expr value : values) bytes += size_of(value.scalar());
        return bytes;
    };
    const auto [first, second, third] = machine.cache_bytes;
    const int64_t depth =
        std::clamp<int64_t>(first / 2 / (tile.rows * bytes_of(arithmetic.row_operands)), 1, deepest_block);
    const int64_t tile_bytes = depth * tile.vectors * lanes * bytes_of(arithmetic.column_operands);
    const int64_t vectors = std::clamp<int64_t>(second / 2 / tile_bytes, 1, 1024) * tile.vectors;
    const Expr kept = min(max(sums_bytes / threads_on(machine), second), 2 * second);
    const Expr strips = max(kept / (tile.rows * vectors * lanes * bytes_of(arithmetic.totals)), 1);
    // Operands move between the cores too, so two threads break even at about 5/3 of the usual work.
    const int64_t thread_steps =
        5 * machine.thread_cycles * machine.vector_units / (6 * std::max(arithmetic.cost(), 1));
    return {lanes,
            tile.rows,
            tile.vectors,
            depth,
            vectors,
            strips,
            threads_at(site, machine),
            machine.thread_cycles / setups_per_waking,
            std::max<int64_t>(thread_steps, 1),
            machine.fma ? 1 : 0};
}

// These return the loops that have what is left of the nest.
Exprs contract(Draft& draft, Expr name, const Machine& machine) {
    Exprs arguments;
    draft.inspect(name, [&](const Site& site) { arguments = arguments_for(site, machine); });
    arguments.insert(arguments.begin(), name);
    const Exprs made = draft.apply("contract", arguments);
    draft.settle(made[0]);
    draft.settle(made[1]);
    return {made.begin() + 2, made.end()};
}

// Tall blocks of rows pack the columns less often. Past some tens of strips, it is better to stay in the
// cache.
Expr block_height(const Loop& rows, Expr bytes_per_row, const Machine& machine) {
    constexpr int most_strips = 32;
    const int64_t strip = int64_t{machine.vector_units} * machine.arithmetic_latency;
    Expr height = max(min(Expr(2 * machine.cache_bytes[1]) / max(bytes_per_row, 1), most_strips * strip), 1);
    if (!rows.is_map() || machine.threads == 1) return height;
    const Expr last = rows.end - rows.begin - 1;
    const Expr threads = threads_on(machine);
    const Expr blocks = (max(last / (height * threads), 0) + 1) * threads;
    return min(height, max(((last / (blocks * strip)) + 1) * strip, 2 * strip));
}

// Where the rows must run in order, each thread takes some columns through all of them, and so keeps its
// totals.
void share_columns(Draft& draft, const Nest& nest, const Machine& machine) {
    need(machine.threads > 1 && nest.loops.size() > 1 && !nest.loop(0).is_map() && nest.loop(1).is_map(),
         "its columns are no map");
    const Expr rows = nest.loop(0).end - nest.loop(0).begin;
    const Loop& columns = nest.loop(1);
    need(!contains(columns.end - columns.begin, nest.loop(0).index) &&
             !contains(columns.begin, nest.loop(0).index),
         "its columns vary");
    const int64_t line = machine.cache_line_bytes / size_of(Scalar::F32);
    const Expr even = (((columns.end - columns.begin - 1) / (line * threads_on(machine))) + 1) * line;
    // The depth is taken to be like the rows.
    const Expr side = min(max(rows, 1), machine.thread_cycles);
    const Expr worthwhile = Expr(machine.thread_cycles * machine.vector_units * line) / (side * side);
    const Expr blocks = draft.apply("split", {columns.index, max(max(even, worthwhile), line)})[0];
    draft.apply("interchange", {nest.loop(0).index, blocks});
    draft.apply("map", {blocks});
}

Exprs contract_apart(Draft& draft, Expr name, const Machine& machine) {
    schedule::Separable totals = separable(draft, name);
    const Nest nest = Nest::of(draft.find(name));
    if (draft.attempt("", [&] { share_columns(draft, nest, machine); })) totals = separable(draft, name);
    const Loop& rows = nest.loop(0);
    const Expr height = block_height(rows, totals.columns * totals.element_bytes, machine);
    const auto take_out = [&](int by_columns) {
        contract(draft, draft.apply("precompute", {name, height, by_columns})[1], machine);
    };
    const auto with_rows_in_lanes = [&] {
        take_out(1);
        draft.apply("vectorise", {name});
        draft.settle(name);
    };
    if (totals.reduces_rows && rows.is_map() && draft.attempt("", with_rows_in_lanes)) return {};
    take_out(0);
    return {name};
}

// Whether something accumulates two loops further in.
bool has_deep_sum(const Block& block, int loops = 2) {
    return std::ranges::any_of(block, [&](const Stmt& stmt) {
        if (const auto* loop = stmt.as<Loop>()) return has_deep_sum(loop->body, loops - 1);
        const auto* sum = stmt.as<Tasklet>();
        return loops <= 0 && sum != nullptr && (sum->combiner || contains(sum->values[0], sum->targets[0]));
    });
}

// Each iteration computes a row operand of its own, as one layer of a network does for the next.
Exprs contract_expanded(Draft& draft, Expr name, const Machine& machine) {
    const Stmt stmt = draft.find(name);
    need(stmt.as<Loop>() != nullptr, "it is not a loop");
    const Loop& rows = *stmt.as<Loop>();
    Exprs own;
    Expr bytes = 0;
    for (const Stmt& part : rows.body) {
        if (part.as<Declare>() == nullptr) continue;
        own.push_back(schedule::name_of(part));
        bytes = bytes + (product(bound_container(part)->shape) * size_of(bound_container(part)->type.scalar));
    }
    const Effects effects = effects_of(stmt);
    need(!own.empty() && has_deep_sum(rows.body) &&
             !contains(bytes, [&](Expr part) { return effects.locals.contains(part); }),
         "it computes no operand of a fixed size");
    draft.apply("split", {name, block_height(rows, bytes, machine)});
    for (const Expr container : own) draft.apply("expand", {name, container});
    return contract(draft, name, machine);
}

// Whether it is a map whose iterations update the same elements.
bool shares_totals(const Stmt& stmt, Surroundings& around) {
    const auto* map = stmt.as<Loop>();
    if (map == nullptr || !map->is_map()) return false;
    const Effects effects = schedule::with_updates_as_writes(effects_of(stmt));
    return why_not_commute(effects, effects, around, {{map->index, map->index}}).has_value();
}

}  // namespace

bool schedule_contraction(Draft& draft, Expr loop, const Machine& machine) {
    std::vector<schedule::Way> ways;
    for (const auto way : {contract, contract_apart, contract_expanded})
        ways.emplace_back([&, way](Expr name) { return way(draft, name, machine); });
    return schedule::take_contractions(draft, loop, ways,
                                       "computed as a matrix product, in tiles that stay in registers");
}

void contractions(Draft& draft, const Machine& machine) {
    const Stmt stmt = draft.stmt();
    const Expr name = schedule::name_of(stmt);
    if (schedule_contraction(draft, name, machine) || !is_deep(stmt, 4) ||
        !shares_totals(stmt, draft.around()))
        return;
    // A product that is written in tiles has a loop over the tiles of the depth, which must run in order.
    draft.attempt("", [&] {
        draft.apply("serialise", {name});
        const std::vector<Stmt> loops = Nest::of(stmt).loops;
        const auto contracts = [&](const Stmt& inner) {
            return schedule_contraction(draft, schedule::name_of(inner), machine);
        };
        need(std::any_of(loops.begin() + 1, loops.end(), contracts), "it has no product");
    });
}

}  // namespace thalweg::cpu
