// Loops that are serial only in a small part: sums of costly terms, of simulated paths or of solutions, and
// recurrences with a costly input. The rest runs ahead on vectors and threads.
//
// A loop inside a map is left alone, since the map has the lanes and the threads.
#include "schedule/ahead.h"

#include <algorithm>

#include "analysis/loop_depth.h"
#include "targets/cpu/strategies/strategies.h"
#include "targets/maps.h"

namespace thalweg::cpu {
namespace {

using schedule::Draft;
using schedule::Halves;
using schedule::need;

// Cheaper work hides behind the wait for the chain.
constexpr int costly = 20;
// What the iterations in flight may add to the memory that one needs.
constexpr int64_t spare_bytes = 4 << 20;
constexpr int64_t iterations_per_thread = 4;
// With this much work for each element of an array, storing the array costs little.
constexpr int64_t steps_per_element = 8;

// A factorisation or a product is three loops deep.
int depth_of(const Block& block) {
    return loop_depth(block, [](const Library& library) { return library.node == Name("nonzero") ? 0 : 3; });
}

// As a float, which cannot overflow.
Expr bytes_declared(const Block& block, const Effects& loop) {
    Expr total = number(Scalar::F64, 0);
    walk(block, [&](const Stmt& stmt) {
        const auto* declare = stmt.as<Declare>();
        if (declare == nullptr || declare->container.space != Space::Heap) return;
        Expr bytes = number(Scalar::F64, size_of(declare->container.type.scalar));
        for (const Expr extent : declare->container.shape) {
            need(is_invariant(extent, loop), "the size of its scratch varies");
            bytes = bytes * cast(Scalar::F64, extent);
        }
        total = total + bytes;
    });
    return total;
}

// Of those whose length is known before the loop with these effects, such as one that fills a histogram.
Expr longest_serial_loop(const Block& block, const Effects& around) {
    Expr longest = 0;
    for (const Stmt& stmt : block) {
        const auto* loop = stmt.as<Loop>();
        if (loop != nullptr && !loop->is_map() && is_invariant(trip_count(*loop), around))
            longest = max(longest, trip_count(*loop));
    }
    return longest;
}

struct Plan {
    Expr batch;
    Expr worth = boolean(true);
};

Plan plan_for(const Draft& draft, const Halves& halves, const Machine& machine) {
    const Loop loop = draft.site().loop();
    need(depth_of(halves.head) >= depth_of(halves.tail), "most of its work must keep its order");
    const auto does_more_than_check = [](const Stmt& stmt) {
        return stmt.as<Check>() == nullptr && own_cost(stmt) >= costly / 2;
    };
    need(has_loop(halves.head) || has_statement(halves.head, does_more_than_check), "its checks cost little");
    const Expr trips = loop.end - loop.begin;
    const int lanes = machine.vector_bytes / size_of(Scalar::F64);
    const int64_t numbers = std::max<int64_t>(std::ssize(halves.passed), 1) * size_of(Scalar::F64);
    const int64_t fitting = std::clamp<int64_t>(machine.cache_bytes[0] / 2 / numbers / lanes, 1, 512) * lanes;
    if (!has_loop(halves.head)) return {fitting, draft.around().loops ? le(lanes, trips) : boolean(true)};

    const Expr threads = threads_on(machine);
    Plan plan{max(fitting, threads * (iterations_per_thread * lanes))};
    const auto is_parallel = [](const Stmt& stmt) {
        return stmt.as<Library>() != nullptr || (stmt.as<Loop>() != nullptr && stmt.as<Loop>()->is_map());
    };
    const bool has_arrays = has_statement(halves.head, is_parallel);
    need(!has_arrays || machine.threads > 1, "it uses the vectors already");
    // Otherwise the threads do better inside each iteration.
    const Effects effects = effects_of(draft.stmt());
    const Expr others = cast(Scalar::F64, max(threads - 1, 1));
    const Expr spare = number(Scalar::F64, spare_bytes);
    plan.worth = le(bytes_declared(halves.head, effects) * others, spare);
    if (has_arrays) plan.worth = plan.worth & lt(1, threads) & le(threads * iterations_per_thread, trips);

    // Each thread takes as many iterations as its cache holds the arrays of.
    Expr each = fitting;
    for (const Stmt& stmt : halves.passed) {
        const auto* array = stmt.as<Declare>();
        if (array == nullptr || array->container.shape.empty()) continue;
        if (depth_of(halves.head) <= std::ssize(array->container.shape)) {
            const Expr steps = longest_serial_loop(halves.head, effects);
            need(steps != Expr(0), "storing its arrays would cost as much as computing them");
            plan.worth = plan.worth & le(product(array->container.shape), steps / steps_per_element);
        }
        Expr held =
            min(machine.cache_bytes[1] / 2, spare_bytes / threads) / size_of(array->container.type.scalar);
        for (const Expr extent : array->container.shape) held = held / max(extent, 1);
        each = min(each, held);
        plan.batch = max(each, 1) * threads;
    }
    return plan;
}

}  // namespace

void run_work_ahead(Draft& draft, const Machine& machine) {
    const Stmt stmt = draft.stmt();
    const auto* loop = stmt.as<Loop>();
    const auto is_map = [](const Stmt& each) {
        return each.as<Loop>() != nullptr && each.as<Loop>()->is_map();
    };
    const auto is_scheduled = [](const Stmt& each) {
        return each.as<Loop>() != nullptr && each.as<Loop>()->level > Level::Map;
    };
    if (loop == nullptr || loop->is_map() || std::ranges::any_of(draft.site().enclosing, is_map) ||
        (!has_loop(loop->body) && total_cost(loop->body) < costly) || has_statement(loop->body, is_scheduled))
        return;
    // A wavefront has the lanes and the threads, and its bounds are slow to analyse.
    const auto is_inside = [&, bound = effects_of(stmt).bound](Expr made) {
        return bound.contains(made->name);
    };
    if (std::ranges::any_of(draft.steps(), [&](const schedule::Step& step) {
            return step.primitive.text() == "wavefront" && std::ranges::any_of(step.results, is_inside);
        }))
        return;
    const auto attempt = [&](int64_t count) {
        return draft.attempt("", [&] {
            NameSource names = draft.site().names;
            const Plan plan =
                plan_for(draft, schedule::halve(stmt, costly, count, draft.around(), names), machine);
            const Expr worth = draft.around().facts.simplify(plan.worth);
            need(!is_false(worth), "it is short");
            if (!is_true(worth)) draft.apply("specialise", {loop->index, worth});
            draft.apply("run_ahead", {loop->index, plan.batch, costly, count});
            draft.remark(stmt->location, "its independent work runs ahead of the part that keeps its order");
        });
    };
    // What follows the last library node may be a choice between arrays, which cannot wait.
    const auto last = std::find_if(loop->body.rbegin(), loop->body.rend(),
                                   [](const Stmt& each) { return each.as<Library>() != nullptr; });
    if (!attempt(std::ssize(loop->body)) && last != loop->body.rend()) attempt(loop->body.rend() - last);
}

}  // namespace thalweg::cpu
