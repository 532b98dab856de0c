// Orthogonalisations, in which each step makes a vector and takes it out of all the later ones:
//
//     for k { make q[:, k]; map j > k { r = sum(q[:, k] * a[:, j]); a[:, j] -= r * q[:, k] } }
//
// A block of steps runs first on its own panel of columns. Each later strip of columns then takes all those
// steps in a copy that stays in the cache, with a column in each lane. The update of one step and the sum of
// the next are one pass.
#include <algorithm>

#include "analysis/linear.h"
#include "schedule/diagonals.h"
#include "targets/cpu/strategies/algebra.h"
#include "targets/cpu/strategies/recurrences.h"
#include "targets/maps.h"

namespace thalweg::cpu {
namespace {

using schedule::Draft;
using schedule::name_of;
using schedule::need;

Exprs loops_in(const Block& block) {
    Exprs indices;
    for (const Stmt& stmt : block) {
        if (stmt.as<Loop>() != nullptr) indices.push_back(name_of(stmt));
    }
    return indices;
}

// The map over the later vectors, or null.
const Loop* later_vectors(const Loop& steps) {
    const Loop* map = steps.is_map() || steps.body.empty() ? nullptr : plain_map(steps.body.back());
    if (map == nullptr || slope(map->begin, steps.index) != Expr(1) || contains(map->end, steps.index) ||
        loops_in(map->body).size() != 2)
        return nullptr;
    const auto is_flat = [](const Stmt& stmt) {
        return schedule::is_straight(stmt.as<Loop>() != nullptr ? stmt.as<Loop>()->body : Block{stmt});
    };
    return std::ranges::all_of(map->body, is_flat) ? map : nullptr;
}

class PanelBlocker {
public:
    PanelBlocker(Draft& draft, const Loop& steps, const Loop& vectors, const Machine& machine)
        : draft_(draft),
          machine_(machine),
          steps_(steps.index),
          vectors_(vectors.index),
          strip_(int64_t{machine.arithmetic_latency} * lanes_for(vectors.body, machine)) {}

    int64_t strip() const { return strip_; }

    void run() {
        const Expr blocks = draft_.apply("split", {steps_, strip_})[0];
        draft_.apply("cut", {vectors_, loop(steps_).end});
        while (expand_shared(draft_, steps_, std::ssize(loop(steps_).body) - 1)) {
        }
        const Expr steps = draft_.apply("distribute", {steps_, std::ssize(loop(steps_).body) - 1})[0];
        const Expr later = name_of(loop(steps).body.back());
        draft_.apply("interchange", {steps, later});
        need(loop(later).is_map(), "its vectors meet");
        update_later_vectors(steps, later);
        keep_sums_in_registers(vectors_);
        copy_matrices(draft_.apply("split", {steps_, strip_})[0], vectors_, true);

        draft_.apply("vectorise", {vectors_});
        draft_.settle(blocks);
    }

private:
    Loop loop(Expr index) const { return *draft_.find(index).as<Loop>(); }

    // Gives each iteration of `around` a copy of the matrices that the innermost loops walk, if they are
    // written or if they are not. What belongs to the vectors lies side by side, and the rest along the walk.
    void copy_matrices(Expr around, Expr vectors, bool written) {
        const Effects effects = effects_of(loop(around).body);
        std::unordered_set<Name> done;
        for (const Memlet& use : effects.memlets) {
            if (!use.element || use.element->operands.size() != 2 || !use.enclosure ||
                !use.enclosure->index || !contains(use.element, use.enclosure->index) ||
                has_loop(loop(use.enclosure->index).body) || effects.bound.contains(use.container) ||
                effects.writes(use.container) != written || !done.insert(use.container).second)
                continue;
            const auto of_vectors = std::ranges::find_if(effects.memlets, [&](const Memlet& other) {
                return other.container == use.container && other.element && contains(other.element, vectors);
            });
            const bool has_lanes = of_vectors != effects.memlets.end();
            const Expr element = has_lanes ? of_vectors->element : use.element;
            const Expr fastest = has_lanes ? vectors : use.enclosure->index;
            const int axis = contains(element.operand(0), fastest) ? 0 : 1;
            const bool is_near =
                stride_along(element, draft_.around().aliases.container(use.container), fastest) == Expr(1);
            const auto copy = [&] {
                draft_.apply(written ? "buffer" : "pack", {around, variable(use.container), 1 - axis, axis});
            };
            const bool is_copied = (has_lanes || !is_near) && draft_.attempt("", copy);
            need(is_copied || is_near || !has_lanes, "its vectors do not lie side by side");
        }
    }

    void update_later_vectors(Expr steps, Expr vectors) {
        keep_sums_in_registers(steps);
        const Expr strips = draft_.apply("split", {vectors, strip_})[0];
        copy_matrices(strips, vectors, true);
        const Expr each = (max(trip_count(loop(strips)) - 1, 0) / threads_on(machine_)) + 1;
        const Expr shares = draft_.apply("split", {strips, each})[0];
        copy_matrices(shares, vectors, false);
        const Exprs passes = loops_in(loop(steps).body);
        draft_.attempt("", [&] {
            const Block body = loop(steps).body;
            auto second = std::ranges::find(body, passes[1], name_of);
            while ((second - 1)->as<Let>() != nullptr) second--;
            draft_.apply("rotate", {steps, second - body.begin()});
            draft_.apply("fuse", {passes[1], passes[0]});
        });
        draft_.apply("vectorise", {vectors});
        if (machine_.threads > 1 && !draft_.around().is_in_map()) draft_.apply("parallelise", {shares});
        draft_.settle(shares);
    }

    void keep_sums_in_registers(Expr around) {
        for (const Expr pass : loops_in(loop(around).body)) {
            draft_.attempt("", [&] {
                draft_.apply("serialise", {pass});
                draft_.apply("keep_in_registers", {pass});
            });
        }
    }

    Draft& draft_;
    const Machine& machine_;
    Expr steps_;
    Expr vectors_;
    int64_t strip_;
};

}  // namespace

void block_panels(Draft& draft, const Machine& machine) {
    const Stmt stmt = draft.stmt();
    const auto* steps = stmt.as<Loop>();
    const Loop* vectors = steps != nullptr ? later_vectors(*steps) : nullptr;
    if (vectors == nullptr) return;
    PanelBlocker blocker(draft, *steps, *vectors, machine);
    const Expr worth = draft.around().facts.simplify(lt(blocker.strip(), steps->end - steps->begin));
    if (is_false(worth)) return;
    draft.attempt("applied to a panel of vectors at once", [&] {
        draft.only_if(steps->index, worth);
        blocker.run();
    });
}

}  // namespace thalweg::cpu
