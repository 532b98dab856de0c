// Stencils: tiles across the steps of a time loop, and sliding windows for the stages of a pipeline.
#include "schedule/stencils.h"

#include <algorithm>

#include "analysis/lifetimes.h"
#include "analysis/linear.h"
#include "analysis/nests.h"
#include "targets/cpu/strategies/recurrences.h"
#include "targets/cpu/work.h"
#include "targets/maps.h"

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
constexpr size_t longest_pass = 24;
// Each attempt looks through the whole block, so this keeps the time for long programs linear.
constexpr size_t longest_block = 256;
// Enough to make the work of finding a stage's rows small.
constexpr int64_t rows_in_front = 4;
constexpr int64_t fewest_rows_in_block = 8;
// Pairs of rows triple a stage's code.
constexpr size_t most_paired_stages = 3;

// Whether one loop nest reads an array at neighbouring rows, or two use it at different ones.
bool has_neighbours(const Effects& effects, const std::function<bool(Name)>& counts) {
    std::unordered_map<Name, Exprs> first_offsets;
    for (const Memlet& memlet : effects.memlets) {
        const Enclosure* loop = memlet.enclosure.get();
        while (loop != nullptr && loop->condition) loop = loop->outer.get();
        if (!memlet.element || loop == nullptr || !loop->index || !counts(memlet.container)) continue;
        Exprs offsets = memlet.element->operands;
        for (Expr& offset : offsets) {
            const Linear subscript = Linear::of(interior_subscript(offset));
            if (subscript.terms.size() == 1 && subscript.terms[0].atom.is(ExprKind::Variable))
                offset = subscript.offset;
        }
        if (first_offsets.try_emplace(memlet.container, offsets).first->second != offsets) return true;
    }
    return false;
}

bool is_serial(const Stmt& stmt) {
    return stmt.as<While>() != nullptr || (stmt.as<Loop>() != nullptr && !stmt.as<Loop>()->is_map());
}

bool is_repeated(const Site& site) {
    return std::ranges::any_of(site.enclosing, is_serial);
}

bool has_long_rows(const Sweeps& sweeps) {
    return std::ranges::any_of(sweeps.stages, [](const Stage& stage) {
        return stage.index && has_loop(stage.stmt.as<Loop>()->body);
    });
}

// The memory that the stages walk through for each row.
Expr bytes_per_row(const Sweeps& sweeps, const Aliases& aliases, const Effects& all) {
    std::unordered_set<Expr> seen;
    Linear total;
    for (const Stage& stage : sweeps.stages) {
        const Effects effects = stage.index ? effects_of(stage.stmt) : Effects();
        for (const Memlet& memlet : effects.memlets) {
            if (!contains(memlet.element, stage.index)) continue;
            // A subscript that stays fixed picks one layer, such as a field or a moment of a history.
            Exprs layer = memlet.element->operands;
            Expr bytes = size_of(memlet.element.scalar());
            for (size_t axis = 0; axis < layer.size(); axis++) {
                if (is_invariant(layer[axis], effects)) continue;
                if (!contains(layer[axis], stage.index))
                    bytes = bytes * aliases.container(memlet.container).shape[axis];
                layer[axis] = -1;
            }
            if (seen.insert(load(memlet.container, memlet.element.type(), layer)).second &&
                is_invariant(bytes, all))
                total = total.plus(Linear::of(bytes));
        }
    }
    return max(total.expr(), 1);
}

Expr cycles_of(const Sweeps& sweeps, const ExprMap& first_step, const Effects& all, const Machine& machine,
               const Aliases& aliases) {
    Expr work = 0;
    for (const Stage& stage : sweeps.stages) {
        if (!stage.index) continue;
        const Expr own = substitute(estimate_work(stage.stmt, machine, aliases).amount, first_step);
        need(is_invariant(own, all), "the size of a step is not known ahead");
        work = work + own;
    }
    return min(work / work_per_cycle(machine), max_extent);
}

// For one of several passes that a loop repeats over one grid. If some had threads and others none, the rows
// would travel between the caches, so it is the grid that decides, unless the work is very large.
Expr bands_in_turn(const Sweeps& sweeps, Expr cycles, const Machine& machine, const Aliases& aliases) {
    const auto is_deep = [](const Stage& stage) {
        return stage.index && has_loop(stage.stmt.as<Loop>()->body);
    };
    const auto deep = std::ranges::find_if(sweeps.stages, is_deep);
    const Container& grid =
        aliases.container((deep != sweeps.stages.end() ? *deep : sweeps.stages[0]).reaches[0].container);
    const int64_t least = std::max<int64_t>(machine.cache_bytes[0] * 2 / 3 / size_of(grid.type.scalar), 1);
    return max(
        min(max(product(grid.shape) / least, cycles / (4 * machine.thread_cycles)), threads_on(machine)), 1);
}

// Whether running two rows of the stage at once saves a good part of its loads.
bool gains_from_pairs(const Stage& stage, const Machine& machine) {
    const Nest nest = Nest::of(stage.stmt);
    if (!stage.index || nest.loops.size() < 2 || nest.body.size() != 1 || stage.accumulates) return false;
    const auto* tasklet = nest.body[0].as<Tasklet>();
    if (tasklet == nullptr || total_cost(nest.body) > machine.vector_registers) return false;
    // Neighbours along the vectors come from one load.
    const Expr inner = nest.loop(nest.loops.size() - 1).index;
    std::array<std::unordered_set<Expr>, 2> loaded;
    for (const Expr element : loads_of(tasklet->values[0])) {
        const Expr row = map_operands(element, [&](Expr at) { return contains(at, inner) ? inner : at; });
        loaded[0].insert(canonical_load(row));
        loaded[1].insert(canonical_load(row));
        loaded[1].insert(canonical_load(substitute(row, {{stage.index, stage.index + 1}})));
    }
    return loaded[1].size() * 5 <= loaded[0].size() * 8;
}

Exprs rows_to_pair(const Sweeps& sweeps, const Machine& machine) {
    Exprs loops;
    for (const Stage& stage : sweeps.stages) {
        if (gains_from_pairs(stage, machine)) loops.push_back(stage.index);
    }
    return loops.size() <= most_paired_stages ? loops : Exprs();
}

void pair_rows(Draft& draft, const Exprs& loops) {
    for (const Expr loop : loops) draft.attempt("", [&] { draft.apply("unroll_and_jam", {loop, 2}); });
}

struct TileSizes {
    Expr bands;
    Expr steps;
    Expr rows;
    Expr has_enough_rows;  // for the threads that the work could use
    Exprs paired;
};

// A front stays in the first cache from one step to the next. All the rows that its steps trail stay in
// the second, or in this thread's share of the third if the second holds too few.
TileSizes choose_tiles(const Site& site, const Machine& machine) {
    const auto [scratch, sweeps, cone] = schedule::examine_time_loop(site);
    need(cone.spread() > 0, "its rows are independent of each other");
    const Loop loop = site.loop();
    const Effects all = effects_of(site.stmt());
    const Expr row = bytes_per_row(sweeps, site.around.aliases, all);
    const Expr cycles = cycles_of(sweeps, {{loop.index, loop.begin}}, all, machine, site.around.aliases);
    const int64_t slope = std::max<int64_t>(cone.above.slope, 1);

    const Expr rows = has_long_rows(sweeps) ? max((machine.cache_bytes[0] * 3 / 8 / row - 1) * 2, 4)
                                            : max(machine.cache_bytes[0] / 2 / row, 4);
    const Expr threads = threads_on(machine);
    const auto steps_in = [&](Expr bytes) { return (bytes / row - rows) / slope; };
    const Expr near = steps_in(machine.cache_bytes[1] * 5 / 8);
    const Expr far = steps_in(machine.cache_bytes[2] / 2 / max(threads, 2));
    const Expr steps = min(max(select(le(4, near * slope), near, min(far, (16 / slope) + 1)), 1), most_steps);

    const Expr together = min(min(steps, loop.end - loop.begin), (sweeps.height / (2 * cone.spread())) + 1);
    Expr wanted = max(min(cycles * together / std::max<int64_t>(machine.thread_cycles / 2, 1), threads), 1);
    if (is_repeated(site) && has_long_rows(sweeps))
        wanted = min(wanted, bands_in_turn(sweeps, cycles * together, machine, site.around.aliases));
    const int64_t narrowest = std::max<int64_t>(cone.first_width(), 1);
    const bool is_flat = !has_long_rows(sweeps) || machine.threads <= few_threads;
    const Expr has_enough_rows = le(threads, few_threads) | le(wanted * narrowest, sweeps.height * 2);
    return {wanted, steps, rows, is_flat ? boolean(true) : site.around.facts.simplify(has_enough_rows),
            rows_to_pair(sweeps, machine)};
}

void tile_steps(Draft& draft, const Machine& machine) {
    Expr index = draft.site().loop().index;
    const bool swaps = has<Hold>({draft.stmt()});
    if (has<Check>({draft.stmt()})) draft.settle(draft.apply("check_ahead", {index})[0]);
    if (swaps) {
        const Exprs loops = draft.apply("unroll_swaps", {index});
        std::ranges::for_each(loops, [&](Expr loop) { draft.settle(loop); });
        index = loops[0];
    }
    TileSizes sizes;
    draft.inspect(index, [&](const Site& site) { sizes = choose_tiles(site, machine); });
    // A few long rows are better shared out along another axis.
    draft.only_if(index, sizes.has_enough_rows);
    const Exprs loops = draft.apply("tile_in_time", {index, sizes.bands, sizes.steps, sizes.rows});
    pair_rows(draft, sizes.paired);
    walk({draft.find(loops[0])}, [&](const Stmt& stmt) { delay_stores_of(draft, stmt, machine); });
    draft.attempt("", [&] { draft.apply("parallelise", {loops[1]}); });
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
            mentions.back() - site.position > longest_pipeline ||
            !site.around.aliases.is_private(declare->container.name))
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
    for (size_t position = site.position; position <= last; position++)
        effects.append(effects_of(site.block[position]));
    return effects;
}

// Many threads may find too few bands, and then the lowering is free to look inside them.
void settle_bands(Draft& draft, Expr band, const Machine& machine) {
    if (machine.threads <= few_threads && !draft.site().around.is_in_map())
        draft.attempt("", [&] { draft.apply("parallelise", {band}); });
    draft.settle(band);
}

void slide_to(Draft& draft, size_t last, const Effects& all, const Machine& machine) {
    const Site& site = draft.site();
    const schedule::Pipeline pipeline = schedule::examine_pipeline(site, last);
    int64_t overlap = 0;
    for (const Interval& halo : pipeline.halos) overlap = std::max(overlap, halo.high - halo.low);
    need(overlap > 0, "no stage reads neighbouring rows of a temporary");
    Exprs arguments{schedule::name_of(site.stmt()), schedule::name_of(site.block[last])};
    const Expr height = pipeline.sweeps.height;
    const Expr most = height / (overlap * fewest_rows_per_overlap);
    if (has_long_rows(pipeline.sweeps)) {
        const Expr each_round = threads_on(machine) * (overlap * rows_per_overlap);
        const Expr bands = max((height + (each_round - 1)) / each_round, 1) * threads_on(machine);
        arguments.push_back(min(bands, most));
        arguments.emplace_back(1);
    } else {
        need(!site.around.is_in_map(), "its temporaries are single rows already");
        const Expr row = bytes_per_row(pipeline.sweeps, site.around.aliases, all);
        arguments.push_back(min((height / max(machine.cache_bytes[0] / 2 / row, 1)) + 1, most));
    }
    settle_bands(draft, draft.apply("slide", arguments)[0], machine);
}

// The last of the loops from the site on that can share one pass because they keep to their own rows.
std::optional<size_t> end_of_pass(const Site& site) {
    std::optional<size_t> last;
    const size_t end = std::min(site.block.size(), site.position + longest_pass);
    for (size_t position = site.position + 1; position < end; position++) {
        const Stmt& stmt = site.block[position];
        if (!has_loop({stmt})) continue;
        if (plain_map(stmt) == nullptr || has_statement({stmt}, is_serial)) break;
        try {
            const schedule::Pipeline pipeline = schedule::examine_pipeline(site, position);
            if (!pipeline.temporaries.empty()) break;
            if (std::ranges::count_if(pipeline.sweeps.stages,
                                      [](const Stage& stage) { return static_cast<bool>(stage.index); }) > 1)
                last = position;
        } catch (const schedule::Refusal&) {
            break;
        }
    }
    return last;
}

}  // namespace

void tile_time_loops(Draft& draft, const Machine& machine) {
    const Stmt stmt = draft.stmt();
    const auto* loop = stmt.as<Loop>();
    if (loop == nullptr || loop->is_map() || as_integer(trip_count(*loop)).value_or(2) < 2) return;
    // Inside a map, the grids are many and small.
    const auto is_map = [](const Stmt& other) { return plain_map(other) != nullptr; };
    if (draft.site().around.is_in_map() || !has_statement(loop->body, is_map)) return;
    if (std::ranges::any_of(loop->body, is_serial)) return;
    const Effects step = effects_of(loop->body);
    const auto is_small = [&](Name name) {
        return as_integer(product(draft.around().aliases.container(name).shape)).value_or(max_extent) <
               machine.cache_bytes[0] / 8;
    };
    const auto is_grid = [&](Name name) { return draft.around().disturbs(step, name) && !is_small(name); };
    if (!has<Hold>(loop->body) && !has_neighbours(step, is_grid)) return;
    // Such loops are seldom stencils, so a refusal would only distract.
    const bool is_silent =
        has<Hold>(loop->body) || std::ranges::any_of(step.memlets, [&](const Memlet& memlet) {
            return memlet.writes() && memlet.element && contains(memlet.element, loop->index);
        });
    const std::string outcome = "tiled across its steps";
    if (draft.attempt(is_silent ? "" : outcome, [&] { tile_steps(draft, machine); }) && is_silent)
        draft.remark(stmt->location, outcome);
}

void slide_windows(Draft& draft, const Machine& machine) {
    const Stmt stmt = draft.stmt();
    const auto* declare = stmt.as<Declare>();
    if (declare == nullptr || declare->container.space != Space::Heap || declare->container.shape.empty() ||
        draft.site().block.size() > longest_block)
        return;
    if (as_integer(product(declare->container.shape)).value_or(max_extent) < machine.cache_bytes[0] / 8)
        return;
    const std::vector<size_t> ends = pipeline_ends(draft.site());
    for (const size_t last : ends) {
        const Effects all = effects_up_to(draft.site(), last);
        if (!has_neighbours(all, [&](Name name) { return all.bound.contains(name); })) return;
        if (!draft.attempt("", [&] { slide_to(draft, last, all, machine); })) continue;
        draft.remark(stmt->location, "kept as a sliding window, in one pass with its readers");
        return;
    }
}

// Besides the pass over memory, this saves a barrier for each loop, and keeps a row with one thread: a short
// loop left to the first thread would fetch the others' rows.
void share_passes(Draft& draft, const Machine& machine) {
    const Stmt first = draft.stmt();
    const Site& site = draft.site();
    if (plain_map(first) == nullptr || site.around.is_in_map() || !is_repeated(site) ||
        has_statement({first}, is_serial) || site.block.size() > longest_block)
        return;
    const auto is_any = [](Name) { return true; };
    const size_t end = std::min(site.block.size(), site.position + longest_pass) - 1;
    if (!has_neighbours(effects_up_to(site, end), is_any)) return;
    draft.attempt("", [&] {
        const std::optional<size_t> last = end_of_pass(site);
        need(last && has_neighbours(effects_up_to(site, *last), is_any), "no stencil follows");
        const Sweeps sweeps = schedule::examine_pipeline(site, *last).sweeps;
        need(has_long_rows(sweeps) && as_integer(sweeps.height).value_or(max_extent) > 4 * rows_in_front,
             "its rows are short or few");
        const Aliases& aliases = site.around.aliases;
        const Expr cycles = cycles_of(sweeps, {}, effects_up_to(site, *last), machine, aliases);
        const Expr bands = bands_in_turn(sweeps, cycles, machine, aliases);
        const Exprs band = draft.apply(
            "slide", {schedule::name_of(first), schedule::name_of(site.block[*last]), bands, rows_in_front});
        settle_bands(draft, band[0], machine);
        draft.remark(first->location, "shares one pass over the rows with the loops after it");
    });
}

// A volume's stencil comes back to each plane a few times, so it takes a part of the planes that stays
// cached.
void block_planes(Draft& draft, const Machine& machine) {
    const Nest nest = Nest::of(draft.stmt());
    const auto is_map = [](const Stmt& loop) { return plain_map(loop) != nullptr; };
    if (nest.loops.size() < 3 || !std::ranges::all_of(nest.loops, is_map) || has_loop(nest.body) ||
        draft.site().around.is_in_map())
        return;
    const Effects effects = effects_of(draft.stmt());
    const Expr plane = nest.loop(0).index;
    std::unordered_map<Name, std::unordered_set<Expr>> planes;
    int64_t bytes = 0;
    bool returns = false;
    for (const Memlet& memlet : effects.memlets) {
        if (!memlet.element) return;
        for (const Expr subscript : memlet.element->operands) {
            if (!contains(subscript, plane) || !planes[memlet.container].insert(subscript).second) continue;
            bytes += size_of(memlet.element.scalar());
            returns = returns || planes[memlet.container].size() > 2;
        }
    }
    Expr row = bytes;
    for (size_t depth = 2; depth < nest.loops.size(); depth++) row = row * trip_count(nest.loop(depth));
    const Expr count = trip_count(nest.loop(1));
    if (!returns || !is_invariant(row * count, effects)) return;
    const Expr most = max(machine.cache_bytes[1] / 3 / max(row, 1), fewest_rows_in_block);
    const Expr blocks = max((count + most - 1) / most, 1);
    const Expr size = max(min((count + blocks - 1) / blocks, max_extent), 1);
    if (draft.around().facts.proves(le(count, most))) return;
    draft.attempt("its planes are taken in parts that fit the cache", [&] {
        const Expr part = draft.apply("split", {nest.loop(1).index, size})[0];
        draft.apply("interchange", {plane, part});
    });
}

}  // namespace thalweg::cpu
