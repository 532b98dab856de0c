// Runs innermost maps on vectors, and keeps what any map accumulates in registers:
//
//     map i < n { s[0] += x[i] }    =>    whole vectors:  p0 += x[i : i + 8]; p1 += x[i + 8 : i + 16] ...
//                                         the rest:       p0 += x[i : i + 8] under a mask
//                                         s[0] += the lanes of p0, p1 ...
//
// Around an inner loop, several vectors are in flight, since each turn waits for the one before. A map stays
// scalar when moving lanes one by one would cost what vector arithmetic saves, unless a schedule asked.
#include <fmt/core.h>

#include <algorithm>
#include <bit>

#include "analysis/bounds.h"
#include "analysis/dependences.h"
#include "analysis/nests.h"
#include "codegen/prelude.h"
#include "schedule/diagonals.h"
#include "targets/cpu/alignment.h"
#include "targets/cpu/delegation.h"
#include "targets/cpu/passes.h"
#include "targets/cpu/streams.h"
#include "targets/cpu/widen.h"
#include "targets/maps.h"

namespace thalweg::cpu {
namespace {

// A pairwise sum adds this many terms in a row, in each lane of each partial sum.
constexpr int64_t terms_per_lane = 64;
// The cost of work that hides the wait for an update.
constexpr int hiding_cost = 24;
// From this cost on, a mask costs too little to be worth compiling the body twice.
constexpr int long_body = 96;
// Masked loads take an arithmetic unit, and do not set off the hardware's prefetcher.
constexpr size_t most_masked_memlets = 7;
constexpr int fewest_iterations = 3;
// A turn of an inner loop that costs this much, over all the vectors in flight, keeps the processor busy.
constexpr int busy_turn = 176;
constexpr int most_lanes = 64;
// Shorter rows have too few whole cache lines to stream.
constexpr int fewest_streamed_vectors = 8;
// On shorter rows, the masked head costs what aligning a stencil gains.
constexpr int fewest_aligned_vectors = 48;

enum class Tail : uint8_t { Masked, Scalar, AlwaysMasked };

struct Plan {
    std::string obstacle;
    int lanes = 1;
    int copies = 1;  // of the body in the main loop, each with partial results of its own
    int parts = 1;   // vectors in flight through the inner loops
    Tail tail = Tail::Masked;
    bool is_delegated = false;  // to the C compiler
    bool gains_little = false;
};

// The nest that is being lowered, as far as streams of memory go.
struct Streams {
    bool is_inside = false;
    Effects effects;
    std::unordered_set<Name> outputs;
    JammedInputs inputs;
    Expr any = boolean(false);  // whether some store may have streamed
};

std::string describe(const Plan& plan) {
    if (plan.is_delegated) return "vectorised by the C compiler";
    if (plan.lanes == 1) return "not vectorised: " + plan.obstacle;
    return fmt::format("vectorised, {} lanes{}", plan.lanes,
                       plan.parts > 1 ? fmt::format(", {} vectors in flight", plan.parts) : "");
}

bool is_map(const Stmt& stmt) {
    return stmt.as<Loop>() != nullptr && stmt.as<Loop>()->is_map();
}

// Each lane runs the loops inside a vectorised one in order.
Block in_order(const Block& block) {
    return rewrite(block, [](const Stmt& stmt) {
        const auto* loop = stmt.as<Loop>();
        return Block{is_map(stmt) ? stmt.with(with_range(*loop, loop->begin, loop->end, Level::Serial))
                                  : stmt};
    });
}

class Vectoriser {
public:
    Vectoriser(Lowering& lowering, const Stmt& stmt, Streams& streams)
        : lowering_(lowering),
          streams_(streams),
          stmt_(stmt),
          b_(lowering.names, stmt->location),
          loop_(*stmt.as<Loop>()),
          effects_(effects_of(stmt)),
          accumulators_(find_accumulators(effects_, lowering.around.aliases)) {}

    Block run(bool innermost) {
        if (innermost) {
            plan_ = plan();
            lowering_.context.remark(stmt_->location, describe(plan_));
        }
        const int64_t block = terms_per_lane * plan_.lanes * plan_.copies;
        const bool is_long = lowering_.around.facts.range(trip_count(loop_)).high > block;
        const bool only_searches = (is_long || !innermost) && is_search();
        const std::vector<Accumulator> original = accumulators_;
        std::vector<Accumulator> pairwise;
        for (Accumulator& accumulator : accumulators_) {
            const bool blocked = is_long && accumulator.combiner->pairwise;
            if (blocked || !accumulator.in_registers) accumulator = privatise(b_, accumulator, loop_.body);
            if (blocked) pairwise.push_back(accumulator);
        }
        if (only_searches) {
            emit_search(innermost ? block : 1);
        } else if (pairwise.empty()) {
            emit_range(loop_.begin, loop_.end);
        } else {
            accumulate_pairwise(b_, pairwise, loop_.begin, loop_.end, block,
                                [&](Expr begin, Expr end) { emit_range(begin, end); });
        }
        for (size_t i = 0; i < original.size(); i++) {
            if (original[i].targets != accumulators_[i].targets)
                merge(b_, original[i], accumulators_[i].targets);
        }
        return b_.finish();
    }

private:
    // Whether all that the map does is to find out if any, or all, of some conditions hold.
    bool is_search() const {
        if (accumulators_.size() != 1 || accumulators_[0].targets.size() != 1 || effects_.may_fail)
            return false;
        const Combiner& combiner = *accumulators_[0].combiner;
        const Expr left = combiner.left[0];
        const Expr right = combiner.right[0];
        return left.type() == Scalar::Bool &&
               (combiner.result[0] == (left | right) || combiner.result[0] == (left & right)) &&
               std::ranges::all_of(effects_.memlets, [&](const Memlet& memlet) {
                   return !memlet.writes() || find_update(accumulators_, memlet.stmt).has_value();
               });
    }

    // Stops at the first block that settles the answer.
    void emit_search(int64_t block) {
        const Name search = b_.names.fresh("search");
        const Expr start = variable(b_.names.fresh("start"));
        const Block body = b_.collect([&] {
            b_.branch(ne(accumulators_[0].targets[0], accumulators_[0].combiner->identity[0]),
                      [&] { b_.emit(Exit{search}); });
            emit_range(start, b_.let(start + min(loop_.end - start, block), "stop"));
        });
        b_.emit(Loop{start, loop_.begin, loop_.end, body, Level::Serial, block}, search);
    }

    // `may_halve` lets an accumulator that is wider than what it is given have half the lanes.
    std::vector<Exprs> declare_partials(int lanes, bool may_halve) {
        std::vector<Exprs> partials;
        for (const Accumulator& accumulator : accumulators_) {
            const bool halves = may_halve && !has_loop(loop_.body) && fits_in_half(accumulator);
            partials.push_back(declare_identity(b_, *accumulator.combiner, halves ? lanes / 2 : lanes));
        }
        return partials;
    }

    std::vector<Exprs> declare_partials(int lanes) {
        return declare_partials(lanes, lanes * size_of(Scalar::I64) > lowering_.machine.vector_bytes);
    }

    void merge_partials(const std::vector<Exprs>& partials) {
        for (size_t i = 0; i < accumulators_.size(); i++)
            merge(b_, accumulators_[i], fold_lanes(*accumulators_[i].combiner, partials[i]));
    }

    WidenReport emit_body(int lanes, Expr first, Expr active, const std::vector<Exprs>& partials,
                          int parts = 1) {
        const auto is_readable = [&](Expr element) {
            Surroundings& around = lowering_.around;
            const Facts::Scope scope(around.facts);
            around.facts.enter_loop(loop_.index, loop_.begin, loop_.end);
            return !around.disturbs(streams_.effects, element->name) &&
                   is_in_bounds(element, around.aliases.container(element->name), around.facts);
        };
        return widen(b_, {lowering_.machine, lowering_.around.aliases, loop_, accumulators_, lanes, first,
                          active, partials, parts, is_readable});
    }

    int choose_parts(const WidenReport& report, const Plan& plan, int64_t iterations) const {
        // Lanes that wait for the slowest are wasted, which only a chain of latencies makes up for.
        if (!has_loop(loop_.body) || (report.diverges && !report.recurs)) return 1;
        const int registers = lowering_.machine.vector_registers;
        const int for_values = (registers - 4) / (report.carried_registers + (report.diverges ? 2 : 1));
        // In a walk down a tree, each gather waits for the one before.
        const int for_latency =
            std::max(busy_turn / std::max(report.inner_cost, 1), report.diverges && report.gathers ? 2 : 1);
        const int most = plan.tail == Tail::Scalar ? 2 : report.diverges ? 4 : 8;
        const int64_t parts = std::min<int64_t>(
            std::min({for_values, for_latency, most, most_lanes / plan.lanes}), iterations / plan.lanes);
        return static_cast<int>(std::bit_floor(static_cast<uint64_t>(std::max<int64_t>(parts, 1))));
    }

    // A few iterations get a shorter vector, which needs no mask if they fill it.
    int lanes_for_widest(const WidenReport& report) const {
        const int lanes = lowering_.machine.vector_bytes / report.widest_bytes;
        const int64_t count = as_integer(trip_count(loop_)).value_or(0);
        if (report.calls_vector_math || count < 2 || count >= lanes) return lanes;
        return static_cast<int>(std::bit_ceil(static_cast<uint64_t>(count)));
    }

    Plan plan() {
        const bool is_delegated = lowering_.machine.compiler_vectorises &&
                                  suits_compiler(loop_, effects_, accumulators_, lowering_.around.aliases);
        if (!is_delegated || largest_value(trip_count(loop_), lowering_.around.facts) < fewest_iterations)
            return own_plan();
        // Totals are often taken over small blocks, for which the compiler's vectors are too long.
        const Enclosure* around = lowering_.around.loops.get();
        Plan plan = !accumulators_.empty() && around != nullptr && around->outer != nullptr &&
                            !as_integer(trip_count(loop_))
                        ? own_plan()
                        : Plan();
        plan.is_delegated = true;
        plan.copies = 1;
        return plan;
    }

    Plan own_plan() {
        const Machine& machine = lowering_.machine;
        const int64_t iterations = largest_value(trip_count(loop_), lowering_.around.facts);
        const bool is_asked = loop_.level == Level::Vector;
        if (iterations < (is_asked ? 2 : fewest_iterations)) return {"it is too short"};

        WidenReport report;
        b_.collect([&] { report = emit_body(4, loop_.begin, {}, declare_partials(4, true)); });
        if (!report.obstacle.empty()) return {report.obstacle};
        const int lanes = lanes_for_widest(report);
        b_.collect([&] { report = emit_body(lanes, loop_.begin, {}, declare_partials(lanes)); });
        const int chains = static_cast<int>(accumulators_.size());
        const int scalar_cost = report.scalar_cost + (chains > 0 ? chain_latency : 0);
        // Vector code must be clearly ahead, since it takes longer to compile, and more so if lanes idle.
        if (!is_asked && report.cost * (report.diverges ? 8 : 6) >= scalar_cost * lanes * 5)
            return {"its lanes would be moved or computed one by one"};

        // Scalar turns that need nothing from each other overlap, and their divider keeps up with a few
        // lanes.
        if (!is_asked && report.diverges && !report.recurs && report.divides_integers)
            return {"its lanes would wait for the longest search"};

        Plan plan{"", lanes};
        plan.gains_little = 3 * report.cost > scalar_cost * lanes || (report.gathers && chains > 0);
        if (chains > 0 && !has_loop(loop_.body) && !effects_.may_fail) {
            const int waiting = hiding_cost + (chain_latency * report.chain_cost);
            const int wanted =
                std::min({waiting / std::max(report.cost, 1), 4, machine.vector_registers / 4 / chains});
            plan.copies = static_cast<int>(std::bit_floor(static_cast<unsigned>(std::max(wanted, 1))));
        }
        // Masked loads do not train the processor's prefetcher.
        const bool is_long = report.cost >= long_body && effects_.memlets.size() <= most_masked_memlets;
        if (report.diverges) {
            plan.tail = Tail::AlwaysMasked;
        } else if (report.masks_by_lane) {
            // An element must get the same value wherever it lies, so vector math keeps its vectors.
            if (!report.calls_vector_math) plan.tail = Tail::Scalar;
        } else if (machine.smallest_masked_element == 1 && is_long && !has_loop(loop_.body)) {
            plan.tail = Tail::AlwaysMasked;
        }
        plan.parts = choose_parts(report, plan, iterations);
        return plan;
    }

    Expr lanes_below(Expr first, Expr end, int lanes) {
        const Scalar narrow = codegen::integer_of_size(
            std::min(lowering_.machine.vector_bytes / plan_.lanes, size_of(Scalar::I64)));
        const Expr positions = cast(narrow, apply(Op::Ramp, {0, 1}, {Scalar::I64, lanes}));
        const Expr left = narrow == Scalar::I64 ? end - first : cast(narrow, min(end - first, lanes));
        return b_.let(lt(positions, broadcast(left, lanes)), "active");
    }

    // The end of the whole steps from `begin`.
    Expr after_whole_steps(Expr begin, Expr end, int step) {
        const Expr count = lowering_.around.facts.simplify(max(end - begin, 0));
        if (as_integer(count).value_or(1) % step == 0 && count != Expr(0)) return end;
        return b_.let(begin + (count & Expr(-step)), "rest");
    }

    void emit_in_flight(Expr begin, Expr end, int parts, bool is_masked) {
        const int lanes = plan_.lanes * parts;
        const Block whole = b_.collect([&] {
            const std::vector<Exprs> partials = declare_partials(lanes);
            const auto body = [&](Expr first) {
                const Expr active = is_masked ? lanes_below(first, end, lanes) : Expr();
                emit_body(lanes, first, active, partials, parts);
            };
            b_.loop(begin, end, body, Level::Serial, lanes);
            merge_partials(partials);
        });
        b_.append(parts > 1 ? split_vectors(whole, plan_.lanes, b_.names) : whole);
    }

    // Emits the range if it is a stencil or has stores that may stream. Those need aligned vectors, so
    // there is a masked head as well as a tail, and one copy of the body serves for both. The head then runs
    // out of turn, which only a map allows.
    bool emit_streaming(Expr begin, Expr end) {
        if (!loop_.is_map() || plan_.lanes >= largest_value(trip_count(loop_), lowering_.around.facts))
            return false;
        if (plan_.tail != Tail::Masked || !accumulators_.empty() || has_loop(loop_.body) || effects_.may_fail)
            return false;
        const Expr busiest = busiest_element(loop_, effects_, lowering_);
        if (streams_.outputs.empty() && !busiest) return false;
        const int lanes = plan_.lanes;
        const Expr index = variable(b_.names.fresh("i"));
        const Block body = b_.collect([&] { emit_body(lanes, index, {}, {}); });
        const Expr place = streamable_store(body, streams_.outputs, lowering_);
        const Effects inside = effects_of(body);
        const auto is_inner = [&](Expr part) { return inside.locals.contains(part); };
        const bool streams = place && !contains(place, is_inner);
        if (!streams && !busiest) return false;
        Expr is_large = boolean(false);
        if (streams) is_large = outgrows_cache(place->name, streams_.effects, lowering_);
        if (streams && busiest) is_large = is_large | outgrow_cache_together(effects_, lowering_);
        const Facts& facts = lowering_.around.facts;
        const bool may_align =
            busiest && largest_value(trip_count(loop_), facts) >= fewest_aligned_vectors * lanes;
        if (!may_align && facts.proves(~is_large)) return false;
        streams_.any = streams_.any | is_large;
        const Expr enabled = b_.let(is_large & le(fewest_streamed_vectors * lanes, end - begin), "streams");
        Expr gap = 0;
        if (busiest) {
            gap = elements_to_boundary(b_, substitute(busiest, {{loop_.index, begin}}), lanes);
            gap = select(le(fewest_aligned_vectors * lanes, end - begin), gap, 0);
        }
        if (streams)
            gap = select(enabled, elements_to_boundary(b_, substitute(place, {{index, begin}}), lanes), gap);
        const Expr start = b_.let(begin + gap, "start");
        const Expr rest = after_whole_steps(start, end, lanes);
        b_.emit(Loop{index, start, rest,
                     streams ? stream_stores(body, streams_.outputs, enabled, lowering_) : body,
                     Level::Serial, lanes});
        b_.loop(select(lt(begin, start), 0, 1), select(lt(rest, end), 2, 1), [&](Expr is_tail) {
            const Expr first = b_.let(select(eq(is_tail, 0), begin, rest), "first");
            emit_body(lanes, first, lanes_below(first, select(eq(is_tail, 0), start, end), lanes), {});
        });
        return true;
    }

    void emit_whole_vectors(Expr begin, Expr end, const std::vector<Exprs>& partials) {
        std::vector<std::vector<Exprs>> sets{partials};
        while (std::ssize(sets) < plan_.copies) sets.push_back(declare_partials(plan_.lanes));
        const auto body = [&](Expr index) {
            const Block copies = b_.collect([&] {
                for (int copy = 0; copy < plan_.copies; copy++)
                    emit_body(plan_.lanes, index + (copy * plan_.lanes), {}, sets[copy]);
            });
            b_.append(copies);
            prefetch_rows(b_, copies, loop_.index, streams_.inputs, lowering_);
        };
        b_.loop(begin, end, body, Level::Serial, plan_.lanes * plan_.copies);
        for (size_t half = sets.size() / 2; half > 0; half /= 2) {
            for (size_t set = 0; set < half; set++) {
                for (size_t i = 0; i < accumulators_.size(); i++) {
                    b_.emit(Tasklet{sets[set][i],
                                    combine(*accumulators_[i].combiner, sets[set][i], sets[set + half][i])});
                }
            }
        }
    }

    void emit_scalar(Expr begin, Expr end) {
        b_.append(run_in_order(lowering_, stmt_.with(with_range(loop_, begin, end, Level::Map))));
    }

    void emit_range(Expr begin, Expr end) {
        const auto delegate = [&] { b_.append({stmt_.with(with_range(loop_, begin, end, Level::Vector))}); };
        if (plan_.is_delegated && plan_.lanes == 1) {
            delegate();
        } else if (plan_.is_delegated) {
            b_.branch(
                lt(end - begin, lowering_.machine.vector_bytes),
                [&] { b_.append(clone(b_.collect([&] { emit_vectors(begin, end); }), b_.names)); }, delegate);
        } else if (plan_.lanes == 1) {
            emit_scalar(begin, end);
        } else if (may_be_very_short()) {
            b_.branch(
                is_very_short(end - begin), [&] { emit_copy_as_scalar(begin, end); },
                [&] { emit_vectors(begin, end); });
        } else {
            emit_vectors(begin, end);
        }
    }

    // A row of channels or coordinates is quicker without masks. The C compiler's code would have none, and
    // so C programs get both versions.
    bool may_be_very_short() const {
        const Facts& facts = lowering_.around.facts;
        return lowering_.machine.compiler_vectorises && loop_.level == Level::Map &&
               lowering_.around.loops != nullptr && (plan_.gains_little || !has_loop(loop_.body)) &&
               total_cost(loop_.body) < long_body &&
               facts.range(trip_count(loop_)).low <= fewest_iterations &&
               (largest_value(trip_count(loop_), facts) > most_lanes || follows_stores());
    }

    // Whether a row may load what the one before has just stored.
    bool follows_stores() const {
        const auto is_reloaded = [&](const Memlet& read) {
            return read.access != Access::Write && read.element && contains(read.element, loop_.index) &&
                   effects_.writes(read.container);
        };
        // A loop over chunks of the row does not count.
        const Enclosure* rows = lowering_.around.loops.get();
        if (rows->is_map && contains(lowering_.around.facts.open(loop_.begin), rows->index))
            rows = rows->outer.get();
        return rows != nullptr && !rows->is_map && std::ranges::any_of(effects_.memlets, is_reloaded);
    }

    Expr is_very_short(Expr count) const {
        // A load waits this many scalar iterations for a store under a mask.
        constexpr int64_t stall = 16;
        if (has_loop(loop_.body)) return le(count, plan_.lanes / 2);
        const Expr is_short = le(count, plan_.gains_little ? 2 * plan_.lanes : fewest_iterations);
        return follows_stores() ? is_short | (lt(count, stall) & ne(count % plan_.lanes, 0)) : is_short;
    }

    void emit_copy_as_scalar(Expr begin, Expr end) {
        b_.append(clone({stmt_.with(with_range(loop_, begin, end, Level::Serial))}, b_.names));
    }

    void emit_vectors(Expr begin, Expr end) {
        const int lanes = plan_.lanes;
        if (emit_streaming(begin, end)) return;
        const bool is_all_masked = plan_.tail == Tail::AlwaysMasked;
        if (is_all_masked && plan_.parts > 1) {
            emit_in_flight(begin, end, plan_.parts, true);
            return;
        }
        const int step = lanes * plan_.copies * plan_.parts;
        const Expr rest = is_all_masked ? begin : after_whole_steps(begin, end, step);
        const auto vectors = [&] {
            if (plan_.parts > 1) {
                emit_in_flight(begin, rest, plan_.parts, false);
                if (rest != end && plan_.tail == Tail::Masked)
                    emit_in_flight(rest, end, plan_.parts / 2, true);
                return;
            }
            const std::vector<Exprs> partials = declare_partials(lanes);
            if (!is_all_masked)
                b_.branch(lt(begin, rest), [&] { emit_whole_vectors(begin, rest, partials); });
            const auto masked = [&](Expr first) {
                emit_body(lanes, first, lanes_below(first, end, lanes), partials);
            };
            if (rest != end && plan_.tail == Tail::Masked && step == lanes) {
                b_.branch(lt(rest, end), [&] { masked(rest); });
            } else if (rest != end && plan_.tail != Tail::Scalar) {
                b_.loop(rest, end, masked, Level::Serial, lanes);
            }
            merge_partials(partials);
        };
        if (plan_.tail != Tail::Scalar) {
            vectors();
            return;
        }
        b_.branch(lt(begin, rest), vectors);
        if (rest != end) emit_scalar(rest, end);
    }

    Lowering& lowering_;
    Streams& streams_;
    const Stmt& stmt_;
    Builder b_;
    Loop loop_;
    Effects effects_;
    std::vector<Accumulator> accumulators_;
    Plan plan_;
};

// Whether the maps inside a map are only a few components long, beside a loop that has the real work.
bool is_nearly_innermost(const Stmt& stmt) {
    const auto is_long_map = [](const Stmt& inner) {
        return is_map(inner) &&
               as_integer(trip_count(*inner.as<Loop>())).value_or(max_extent) > fewest_iterations;
    };
    const auto is_serial = [](const Stmt& inner) {
        return inner.as<While>() || (inner.as<Loop>() && !is_map(inner));
    };
    const Loop* map = plain_map(stmt);
    return map != nullptr && has_statement(map->body, is_map) && !has_statement(map->body, is_long_map) &&
           has_statement(map->body, is_serial);
}

// Whether the maps inside a map are only sums around other loops, whose lanes would read nothing side by
// side. Fast-math makes such maps of loops that are better left in order, with the lanes outside.
bool has_only_scattered_sums(const Stmt& stmt, const Aliases& aliases) {
    const auto suits_lanes = [&](const Stmt& inner) {
        if (!is_map(inner)) return false;
        const std::vector<Memlet> memlets = effects_of(inner).memlets;
        const auto is_along = [&](const Memlet& use) {
            return !use.element || (use.writes() && !use.element->operands.empty()) ||
                   stride_along(use.element, aliases.container(use.container), inner.as<Loop>()->index) ==
                       Expr(1);
        };
        return !has_loop(inner.as<Loop>()->body) || std::ranges::any_of(memlets, is_along);
    };
    const Loop* map = plain_map(stmt);
    return map != nullptr && has_statement(map->body, is_map) && !has_statement(map->body, suits_lanes);
}

Block lower(Lowering& lowering, const Block& body, Streams& streams);

Block lower(Lowering& lowering, const Stmt& stmt, Streams& streams) {
    const auto* loop = stmt.as<Loop>();
    if (loop != nullptr &&
        (loop->level == Level::Vector || is_nearly_innermost(stmt) ||
         (lowering.machine.compiler_vectorises && has_only_scattered_sums(stmt, lowering.around.aliases))))
        return Vectoriser(lowering, map_blocks(stmt, in_order), streams).run(true);
    if (loop != nullptr && is_forward_loop(stmt, lowering.around)) {
        // Vectors run in ascending order, which is all that such a loop needs.
        Streams none;
        return Vectoriser(lowering, stmt, none).run(true);
    }
    const Stmt inside_done =
        lowering.around.descend(stmt, [&](const Block& inner) { return lower(lowering, inner, streams); });
    if (plain_map(stmt) == nullptr) return {inside_done};
    Builder b(lowering.names, stmt->location);
    prefetch_column(b, *loop, streams.outputs, lowering);
    b.append(Vectoriser(lowering, inside_done, streams).run(!has_statement(loop->body, is_map)));
    return b.finish();
}

// Whether no loop is around the point but the one over a map's chunks. What a loop writes again and again
// may be tiled to stay in the cache.
bool runs_once(const Surroundings& around) {
    return around.loops == nullptr || (around.loops->is_map && around.loops->outer == nullptr);
}

Block lower(Lowering& lowering, const Block& body, Streams& streams) {
    return lowering.around.scan(body, [&](const Stmt& stmt) {
        if (streams.is_inside || !is_map(stmt) || stmt.as<Loop>()->level == Level::Thread)
            return lower(lowering, stmt, streams);
        Streams own{true, effects_of(stmt)};
        const auto reduces = [](const Stmt& inner) {
            return inner.as<Tasklet>() && inner.as<Tasklet>()->combiner;
        };
        if (has_statement({stmt}, reduces)) own.inputs = inputs_of(own.effects);
        if (runs_once(lowering.around)) own.outputs = outputs_of(own.effects, lowering);
        Builder b(lowering.names, stmt->location);
        b.append(lower(lowering, stmt, own));
        if (!is_false(own.any)) b.branch(own.any, [&] { finish_streams(b); });
        return b.finish();
    });
}

}  // namespace

Block vectorise_maps(Lowering& lowering, const Block& body) {
    Streams none;
    return lower(lowering, body, none);
}

}  // namespace thalweg::cpu
