// Runs innermost maps on vectors, and keeps what any map accumulates in registers:
//
//     map i < n { s[0] += x[i] }    =>    whole vectors:  p0 += x[i : i + 8]; p1 += x[i + 8 : i + 16] ...
//                                         the rest:       p0 += x[i : i + 8] under a mask
//                                         s[0] += the lanes of p0, p1 ...
//
// A map stays scalar when moving lanes one by one would cost what vector arithmetic saves.
#include <fmt/core.h>

#include <algorithm>
#include <bit>

#include "codegen/prelude.h"
#include "targets/cpu/maps.h"
#include "targets/cpu/passes.h"
#include "targets/cpu/widen.h"

namespace thalweg::cpu {
namespace {

// A pairwise sum adds this many terms in a row, in each lane of each partial sum.
constexpr int64_t longest_chain = 64;
// What waiting for the previous update adds to a scalar iteration.
constexpr int chain_latency = 3;
// The cost of work that hides that wait.
constexpr int hiding_cost = 24;
// From this cost on, a mask costs too little to be worth compiling the body twice.
constexpr int long_body = 40;
constexpr int fewest_iterations = 3;

enum class Tail : uint8_t { Masked, Scalar, AlwaysMasked };

struct Plan {
    std::string obstacle;
    int lanes = 1;
    int copies = 1;  // of the body in the main loop, each with partial results of its own
    Tail tail = Tail::Masked;
};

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
    Vectoriser(Lowering& lowering, const Stmt& stmt)
        : lowering_(lowering),
          stmt_(stmt),
          b_(lowering.names, stmt->location),
          loop_(*stmt.as<Loop>()),
          effects_(effects_of(stmt)),
          accumulators_(find_accumulators(effects_, lowering.around.aliases)) {}

    Block run(bool innermost) {
        if (innermost) {
            plan_ = plan();
            lowering_.context.remark(stmt_->location, plan_.lanes > 1
                                                          ? fmt::format("vectorised, {} lanes", plan_.lanes)
                                                          : "not vectorised: " + plan_.obstacle);
        }
        const int64_t block = longest_chain * plan_.lanes * plan_.copies;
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

    std::vector<Exprs> declare_partials(int lanes) {
        std::vector<Exprs> partials;
        for (const Accumulator& accumulator : accumulators_)
            partials.push_back(declare_identity(b_, *accumulator.combiner, lanes));
        return partials;
    }

    WidenReport emit_body(int lanes, Expr first, Expr active, const std::vector<Exprs>& partials) {
        return widen(b_, {lowering_.machine, lowering_.around.aliases, loop_, accumulators_, lanes, first,
                          active, partials});
    }

    WidenReport try_lanes(int lanes) {
        WidenReport report;
        b_.collect([&] { report = emit_body(lanes, loop_.begin, {}, declare_partials(lanes)); });
        return report;
    }

    Plan plan() {
        const Machine& machine = lowering_.machine;
        if (lowering_.around.facts.range(trip_count(loop_)).high < fewest_iterations)
            return {"it is too short"};
        const WidenReport survey = try_lanes(2);
        if (!survey.obstacle.empty()) return {survey.obstacle};
        const int lanes = machine.vector_bytes / survey.widest_bytes;
        const WidenReport report = try_lanes(lanes);
        const int chains = static_cast<int>(accumulators_.size());
        const int scalar_cost =
            total_cost(loop_.body) + (chains > 0 || has_loop(loop_.body) ? chain_latency : 0);
        // Vector code must be clearly ahead, since it takes longer to compile.
        if (report.cost * 6 >= scalar_cost * lanes * 5)
            return {"its lanes would be moved or computed one by one"};

        Plan plan{"", lanes};
        if (chains > 0 && !has_loop(loop_.body)) {
            const int waiting = hiding_cost + (chain_latency * report.chain_cost);
            const int wanted = std::min(waiting / std::max(report.cost, 1), 4 / chains);
            plan.copies = static_cast<int>(std::bit_floor(static_cast<unsigned>(std::max(wanted, 1))));
        }
        if (report.masks_by_lane) {
            // An element must get the same value wherever it lies, so vector math keeps its vectors.
            if (!report.calls_vector_math) plan.tail = Tail::Scalar;
        } else if (machine.smallest_masked_element == 1 &&
                   (report.cost >= long_body || report.calls_vector_math)) {
            plan.tail = Tail::AlwaysMasked;
        }
        return plan;
    }

    Expr lanes_below(Expr first, Expr end) {
        const int lanes = plan_.lanes;
        const Scalar narrow = codegen::integer_of_size(lowering_.machine.vector_bytes / lanes);
        const Expr positions = cast(narrow, apply(Op::Ramp, {0, 1}, {Scalar::I64, lanes}));
        const Expr left = narrow == Scalar::I64 ? end - first : cast(narrow, min(end - first, lanes));
        return b_.let(lt(positions, broadcast(left, lanes)), "active");
    }

    void emit_whole_vectors(Expr begin, Expr end, const std::vector<Exprs>& partials) {
        std::vector<std::vector<Exprs>> sets{partials};
        while (std::ssize(sets) < plan_.copies) sets.push_back(declare_partials(plan_.lanes));
        const auto body = [&](Expr index) {
            for (int copy = 0; copy < plan_.copies; copy++)
                emit_body(plan_.lanes, index + (copy * plan_.lanes), {}, sets[copy]);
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
        const int lanes = plan_.lanes;
        if (lanes == 1) {
            emit_scalar(begin, end);
            return;
        }
        const Expr count = lowering_.around.facts.simplify(max(end - begin, 0));
        const Expr whole = plan_.tail == Tail::AlwaysMasked ? 0 : count & Expr(-lanes * plan_.copies);
        const Expr rest = b_.let(begin + whole, "rest");
        const auto vectors = [&] {
            const std::vector<Exprs> partials = declare_partials(lanes);
            if (whole != Expr(0))
                b_.branch(lt(begin, rest), [&] { emit_whole_vectors(begin, rest, partials); });
            const auto masked = [&](Expr first) {
                emit_body(lanes, first, lanes_below(first, end), partials);
            };
            if (plan_.tail == Tail::Masked && plan_.copies == 1) {
                b_.branch(lt(rest, end), [&] { masked(rest); });
            } else if (plan_.tail != Tail::Scalar) {
                b_.loop(rest, end, masked, Level::Serial, lanes);
            }
            for (size_t i = 0; i < accumulators_.size(); i++)
                merge(b_, accumulators_[i], fold_lanes(*accumulators_[i].combiner, partials[i]));
        };
        if (plan_.tail != Tail::Scalar) {
            vectors();
            return;
        }
        b_.branch(lt(begin, rest), vectors);
        emit_scalar(rest, end);
    }

    Lowering& lowering_;
    const Stmt& stmt_;
    Builder b_;
    Loop loop_;
    Effects effects_;
    std::vector<Accumulator> accumulators_;
    Plan plan_;
};

}  // namespace

Block vectorise_maps(Lowering& lowering, const Block& body) {
    const auto lower = [&](const Block& inner) { return vectorise_maps(lowering, inner); };
    return lowering.around.scan(body, [&](const Stmt& stmt) {
        if (const auto* loop = stmt.as<Loop>(); loop != nullptr && loop->level == Level::Vector)
            return Vectoriser(lowering, map_blocks(stmt, in_order)).run(true);
        const Stmt inside_done = lowering.around.descend(stmt, lower);
        const Loop* map = plain_map(stmt);
        return map == nullptr ? Block{inside_done}
                              : Vectoriser(lowering, inside_done).run(!has_statement(map->body, is_map));
    });
}

}  // namespace thalweg::cpu
