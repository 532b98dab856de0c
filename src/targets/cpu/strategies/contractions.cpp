// Matrix products and whatever has their shape: convolutions, distances, min-plus products.
//
// A tile of the result fills the vector registers, a strip of the row operands half of the first cache, and a
// block of the column operands half of the second. A nest that does more with its totals than to store them
// first has them computed apart.
#include <algorithm>

#include "analysis/nests.h"
#include "schedule/contractions/arithmetic.h"
#include "schedule/contractions/precompute.h"
#include "targets/cpu/strategies/strategies.h"

namespace thalweg::cpu {
namespace {

using schedule::Arithmetic;
using schedule::Contraction;
using schedule::Draft;
using schedule::need;
using schedule::Site;

constexpr int widest_tile = 3;
// Sums in longer blocks would be less accurate than a BLAS's.
constexpr int64_t deepest_block = 384;
// All threads together keep about this much in sums, unless that leaves each less than its own cache.
constexpr int64_t sums_bytes = 8 << 20;
// Setting up blocks costs about this fraction of what waking the threads does.
constexpr int64_t setups_per_waking = 32;
// Loops that are known to be shorter do well enough as they are.
constexpr int64_t short_loop = 5;
constexpr int most_contractions_in_a_nest = 4;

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
int threads_at(const Site& site, const Machine& machine) {
    const auto takes_threads = [&](const Stmt& stmt) {
        const auto* loop = stmt.as<Loop>();
        return loop != nullptr && loop->is_map() &&
               site.around.facts.range(loop->end - loop->begin).high >= 8;
    };
    return std::ranges::any_of(site.enclosing, takes_threads) ? 1 : machine.threads;
}

void need_long_loops(const Contraction& contraction, const Facts& facts) {
    const auto most = [&](const schedule::Axes& axes) {
        double count = 1;
        for (const schedule::Axis& axis : axes)
            count *= static_cast<double>(largest_value(axis.extent(), facts));
        return count;
    };
    need(most(contraction.depth) >= short_loop && most({contraction.column}) >= short_loop &&
             most({contraction.row}) >= short_loop,
         "it is too small");
}

Exprs arguments_for(const Site& site, const Machine& machine) {
    // Looking must not use up names, or a replay would come to different ones.
    NameSource names = site.names;
    const Contraction contraction =
        schedule::match_contraction({site.block, site.position, site.around, names, site.enclosing})
            .contraction;
    if (!has<Library>({site.stmt()})) need_long_loops(contraction, site.around.facts);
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
    const int64_t kept = std::clamp(sums_bytes / machine.threads, second, 2 * second);
    const int64_t strips =
        std::max<int64_t>(kept / (tile.rows * vectors * lanes * bytes_of(arithmetic.totals)), 1);
    const int64_t thread_steps =
        machine.thread_cycles * machine.vector_units / 2 / std::max(arithmetic.cost(), 1);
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

// Returns the loop that has what is left of the nest, or null.
Expr contract(Draft& draft, Expr name, const Machine& machine) {
    Exprs arguments;
    draft.inspect(name, [&](const Site& site) { arguments = arguments_for(site, machine); });
    arguments.insert(arguments.begin(), name);
    const Exprs made = draft.apply("contract", arguments);
    draft.settle(made[0]);
    draft.settle(made[1]);
    return made.size() > 2 ? made[2] : Expr();
}

Expr contract_apart(Draft& draft, Expr name, const Machine& machine) {
    Expr height;
    draft.inspect(name, [&](const Site& site) {
        NameSource names = site.names;
        const schedule::Separable totals =
            schedule::find_separable({site.block, site.position, site.around, names, site.enclosing});
        // Tall blocks pack the columns less often. Past some tens of strips, it is better to stay in the
        // cache.
        const int64_t strip = machine.vector_units * machine.arithmetic_latency;
        const int64_t room = 2 * machine.cache_bytes[1] / totals.element_bytes;
        height = min(Expr(room) / max(totals.columns, 1), 32 * strip);
        if (site.loop().is_map()) {
            const Expr rounds = max((totals.rows - 1) / max(height * machine.threads, 1), 0) + 1;
            height = min(height, max(((totals.rows - 1) / (rounds * machine.threads)) + 1, 2 * strip));
        }
    });
    const Exprs made = draft.apply("precompute", {name, max(height, 1)});
    need(!contract(draft, made[1], machine), "the totals are not all that it computes");
    return name;
}

bool is_deep(const Stmt& stmt, int loops) {
    if (const auto* node = stmt.as<Library>()) return node->node == Name("matmul");
    const auto* loop = stmt.as<Loop>();
    return loop != nullptr && (loops == 1 || std::ranges::any_of(loop->body, [&](const Stmt& inner) {
                                   return is_deep(inner, loops - 1);
                               }));
}

}  // namespace

bool schedule_contraction(Draft& draft, Expr loop, const Machine& machine) {
    int found = 0;
    for (; loop && found < most_contractions_in_a_nest && is_deep(draft.find(loop), 3); found++) {
        const Location location = draft.find(loop)->location;
        if (!draft.attempt("", [&] { loop = contract(draft, loop, machine); }) &&
            !draft.attempt("", [&] { loop = contract_apart(draft, loop, machine); }))
            break;
        draft.remark(location, "computed as a matrix product, in tiles that stay in registers");
    }
    return found > 0;
}

void contractions(Draft& draft, const Machine& machine) {
    schedule_contraction(draft, schedule::name_of(draft.stmt()), machine);
}

}  // namespace thalweg::cpu
