// Stencils: tiles across the steps of a time loop, and sliding windows for the stages of a pipeline.
#include "schedule/stencils.h"

#include <algorithm>

#include "analysis/lifetimes.h"
#include "analysis/linear.h"
#include "analysis/nests.h"
#include "targets/cpu/maps.h"
#include "targets/cpu/strategies/strategies.h"
#include "targets/cpu/work.h"

namespace thalweg::cpu {
namespace {

using schedule::Draft;
using schedule::need;
using schedule::Site;

// Past this, barriers and the traffic to the outer caches cost nothing any more.
constexpr int64_t most_steps = 128;
// Rows in a band of a pipeline, for each one that neighbouring bands both compute.
constexpr int64_t rows_per_overlap = 32;
constexpr int64_t fewest_rows_per_overlap = 4;
constexpr size_t longest_pipeline = 96;
constexpr size_t most_attempts = 3;

// Whether one loop nest reads an array at neighbouring rows, or two use it at different ones.
bool has_neighbours(const Effects& effects, const std::function<bool(Name)>& counts) {
    std::unordered_map<Name, Exprs> first_offsets;
    for (const Memlet& memlet : effects.memlets) {
        if (!memlet.element || !memlet.enclosure || !memlet.enclosure->index || !counts(memlet.container)) continue;
        Exprs offsets = memlet.element->operands;
        for (Expr& offset : offsets) {
            const Linear subscript = Linear::of(interior_subscript(offset));
            if (subscript.terms.size() == 1 && subscript.terms[0].atom.is(ExprKind::Variable)) offset = subscript.offset;
        }
        if (first_offsets.try_emplace(memlet.container, offsets).first->second != offsets) return true;
    }
    return false;
}

bool has_long_rows(const Sweeps& sweeps) {
    return std::ranges::any_of(sweeps.stages, [](const Stage& stage) {
        return stage.index && has_loop(stage.stmt.as<Loop>()->body);
    });
}

// The memory that the stages walk through for each row.
Expr bytes_per_row(const Sweeps& sweeps, const Aliases& aliases, const Effects& all) {
    std::unordered_set<Name> seen;
    Linear total;
    for (const Stage& stage : sweeps.stages) {
        const Effects effects = stage.index ? effects_of(stage.stmt) : Effects();
        for (const Memlet& memlet : effects.memlets) {
            if (!contains(memlet.element, stage.index) || !seen.insert(memlet.container).second) continue;
            const Container& container = aliases.container(memlet.container);
            Expr bytes = size_of(container.type.scalar);
            for (size_t axis = 0; axis < container.shape.size(); axis++) {
                // An axis that the time indexes is a history, of which a step uses one layer.
                const Expr subscript = memlet.element.operand(axis);
                const bool is_history = is_invariant(subscript, effects) && !is_invariant(subscript, all);
                if (!contains(subscript, stage.index) && !is_history) bytes = bytes * container.shape[axis];
            }
            if (is_invariant(bytes, all)) total = total.plus(Linear::of(bytes));
        }
    }
    return max(total.expr(), 1);
}

Expr cycles_per_step(const Sweeps& sweeps, const Loop& loop, const Effects& all, const Machine& machine,
                     const Aliases& aliases) {
    Expr work = 0;
    for (const Stage& stage : sweeps.stages) {
        if (!stage.index) continue;
        const Expr own = substitute(estimate_work(stage.stmt, machine, aliases).amount, {{loop.index, loop.begin}});
        need(is_invariant(own, all), "the size of a step is not known ahead");
        work = work + own;
    }
    return work / work_per_cycle(machine);
}

struct TileSizes {
    Expr bands;
    Expr steps;
    Expr rows;
    Expr has_enough_rows;  // for the threads that the work could use
};

// A front stays in the first cache from one step to the next. All the rows that its steps trail stay in
// the second, or in this thread's share of the third if the second holds too few.
TileSizes choose_tiles(const Site& site, const Machine& machine) {
    const auto [scratch, sweeps, cone] = schedule::examine_time_loop(site);
    need(cone.spread() > 0, "its rows are independent of each other");
    const Loop loop = site.loop();
    const Effects all = effects_of(site.stmt());
    const Expr row = bytes_per_row(sweeps, site.around.aliases, all);
    const Expr cycles = cycles_per_step(sweeps, loop, all, machine, site.around.aliases);
    const int64_t slope = std::max<int64_t>(cone.above.slope, 1);

    const Expr rows = has_long_rows(sweeps) ? max((machine.cache_bytes[0] * 3 / 8 / row - 1) * 2, 4)
                                            : max(machine.cache_bytes[0] / 2 / row, 4);
    const auto steps_in = [&](int64_t bytes) { return (bytes / row - rows) / slope; };
    const Expr near = steps_in(machine.cache_bytes[1] * 5 / 8);
    const Expr far = steps_in(machine.cache_bytes[2] / 2 / std::max(machine.threads, 2));
    const Expr steps = min(max(select(le(4, near * slope), near, min(far, (16 / slope) + 1)), 1), most_steps);

    const Expr together = min(min(steps, loop.end - loop.begin), (sweeps.height / (2 * cone.spread())) + 1);
    const Expr wanted = max(min(min(cycles, max_extent) * together / std::max<int64_t>(machine.thread_cycles / 2, 1), machine.threads), 1);
    const int64_t narrowest = std::max<int64_t>(cone.first_width(), 1);
    const bool is_flat = !has_long_rows(sweeps) || machine.threads <= 4;
    return {wanted, steps, rows, is_flat ? boolean(true) : le(wanted * narrowest, sweeps.height * 2)};
}

void tile_steps(Draft& draft, const Machine& machine) {
    Expr index = draft.site().loop().index;
    if (has<Hold>({draft.stmt()})) {
        const Exprs loops = draft.apply("unroll_swaps", {index});
        std::ranges::for_each(loops, [&](Expr loop) { draft.settle(loop); });
        index = loops[0];
    }
    TileSizes sizes;
    draft.inspect(index, [&](const Site& site) { sizes = choose_tiles(site, machine); });
    // A few long rows are better shared out along another axis.
    if (!is_true(sizes.has_enough_rows)) draft.settle(draft.apply("specialise", {index, sizes.has_enough_rows})[0]);
    const Exprs loops = draft.apply("tile_in_time", {index, sizes.bands, sizes.steps, sizes.rows});
    if (machine.threads > 1) draft.attempt("", [&] { draft.apply("parallelise", {loops[1]}); });
    draft.settle(loops[0]);
}

// Where the lives of the temporary at the site, and of those that it feeds, end in a loop. The latest first.
std::vector<size_t> pipeline_ends(const Site& site) {
    const auto lifetimes = lifetimes_in(site.block);
    std::vector<size_t> ends;
    size_t reach = site.position;
    for (size_t position = site.position; position <= reach; position++) {
        const auto* declare = site.block[position].as<Declare>();
        if (declare == nullptr || declare->container.shape.empty()) continue;
        const std::vector<size_t>& mentions = lifetimes.at(declare->container.name).mentions;
        if (mentions.size() < 2 || site.block[mentions.back()].as<Loop>() == nullptr ||
            mentions.back() - site.position > longest_pipeline || !site.around.aliases.is_private(declare->container.name))
            continue;
        reach = std::max(reach, mentions.back());
        if (std::ranges::count(ends, mentions.back()) == 0) ends.push_back(mentions.back());
    }
    std::ranges::sort(ends, std::greater());
    if (ends.size() > most_attempts) ends.erase(ends.begin() + most_attempts - 1, ends.end() - 1);
    return ends;
}

Effects effects_up_to(const Site& site, size_t last) {
    Effects effects;
    for (size_t position = site.position; position <= last; position++) effects.append(effects_of(site.block[position]));
    return effects;
}

void slide_to(Draft& draft, size_t last, const Effects& all, const Machine& machine) {
    const Site& site = draft.site();
    const schedule::Pipeline pipeline = schedule::examine_pipeline(site, last);
    int64_t overlap = 0;
    for (const Interval& halo : pipeline.halos) overlap = std::max(overlap, halo.high - halo.low);
    need(overlap > 0, "no stage reads neighbouring rows of a temporary");
    Exprs arguments{schedule::name_of(site.stmt()), schedule::name_of(site.block[last])};
    if (has_long_rows(pipeline.sweeps)) {
        const Expr height = pipeline.sweeps.height;
        const int64_t each_round = overlap * rows_per_overlap * machine.threads;
        const Expr bands = max((height + (each_round - 1)) / each_round, 1) * machine.threads;
        arguments.push_back(max((height + bands - 1) / bands, overlap * fewest_rows_per_overlap));
        arguments.emplace_back(1);
    } else {
        need(!site.around.loops || !site.around.loops->is_map, "its temporaries are single rows already");
        const Expr row = bytes_per_row(pipeline.sweeps, site.around.aliases, all);
        arguments.push_back(max(machine.cache_bytes[0] / 2 / row, overlap * fewest_rows_per_overlap));
    }
    draft.settle(draft.apply("slide", arguments)[0]);
}

}  // namespace

void tile_time_loops(Draft& draft, const Machine& machine) {
    const Stmt stmt = draft.stmt();
    const auto* loop = stmt.as<Loop>();
    if (loop == nullptr || loop->is_map() || as_integer(trip_count(*loop)).value_or(2) < 2) return;
    // Inside a map, the grids are many and small.
    const auto is_map = [](const Stmt& other) { return plain_map(other) != nullptr; };
    if (std::ranges::any_of(draft.site().enclosing, is_map) || !has_statement(loop->body, is_map)) return;
    const auto is_inner_loop = [](const Stmt& other) {
        return other.as<While>() != nullptr || (other.as<Loop>() != nullptr && !other.as<Loop>()->is_map());
    };
    if (std::ranges::any_of(loop->body, is_inner_loop)) return;
    const Effects step = effects_of(loop->body);
    const auto is_small = [&](Name name) {
        return as_integer(product(draft.around().aliases.container(name).shape)).value_or(max_extent) <
               machine.cache_bytes[0] / 8;
    };
    const auto is_grid = [&](Name name) { return draft.around().disturbs(step, name) && !is_small(name); };
    if (!has<Hold>(loop->body) && !has_neighbours(step, is_grid)) return;
    // Such loops are seldom stencils, so a refusal would only distract.
    const bool is_silent = has<Hold>(loop->body) || std::ranges::any_of(step.memlets, [&](const Memlet& memlet) {
        return memlet.writes() && memlet.element && contains(memlet.element, loop->index);
    });
    const std::string outcome = "tiled across its steps";
    const auto steps = [&] { tile_steps(draft, machine); };
    if (draft.attempt(is_silent ? "" : outcome, steps) && is_silent) draft.attempt(outcome, [] {});
}

void slide_windows(Draft& draft, const Machine& machine) {
    const Stmt stmt = draft.stmt();
    const auto* declare = stmt.as<Declare>();
    if (declare == nullptr || declare->container.space != Space::Heap || declare->container.shape.empty()) return;
    if (as_integer(product(declare->container.shape)).value_or(max_extent) < machine.cache_bytes[0] / 8) return;
    const std::vector<size_t> ends = pipeline_ends(draft.site());
    for (const size_t last : ends) {
        const Effects all = effects_up_to(draft.site(), last);
        if (!has_neighbours(all, [&](Name name) { return all.bound.contains(name); })) return;
        const auto steps = [&] {
            draft.attempt("kept as a sliding window, in one pass with its readers", [] {});
            slide_to(draft, last, all, machine);
        };
        if (draft.attempt("", steps)) return;
    }
}

}  // namespace thalweg::cpu
