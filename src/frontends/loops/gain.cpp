#include "frontends/loops/gain.h"

#include <algorithm>

#include "analysis/linear.h"
#include "analysis/loop_depth.h"
#include "analysis/nests.h"
#include "ir/error.h"
#include "ir/rewrite.h"
#include "targets/extensions.h"

namespace thalweg::c {
namespace {

// The entry's tests take about as long as a thousand operations.
constexpr int64_t work_for_nests = 30'000;
// The C compiler vectorises a single loop too, so only threads gain, and they move its data between caches.
constexpr int64_t work_for_threads = 1'000'000;

// The C library does these as fast as anything.
bool is_bulk(const Loop& loop) {
    const auto runs_along = [&](Expr element) {
        return element.is(ExprKind::Load) && !element->operands.empty() &&
               slope(element->operands.back(), loop.index) == Expr(1);
    };
    return std::ranges::all_of(loop.body, [&](const Stmt& stmt) {
        if (const auto* let = stmt.as<Let>()) return runs_along(let->value);
        const auto* store = stmt.as<Tasklet>();
        return store != nullptr && runs_along(store->targets[0]) && !contains(store->values[0], loop.index);
    });
}

bool repeats(const Stmt& stmt) {
    return stmt.as<While>() != nullptr || (stmt.as<Loop>() != nullptr && !is_bulk(*stmt.as<Loop>()));
}

bool has_nest(const Block& body) {
    return has_statement(body, [](const Stmt& stmt) {
        bool found = false;
        if (repeats(stmt))
            for_each_block(stmt, [&](const Block& inner) { found = has_statement(inner, repeats); });
        return found;
    });
}

// Threads for a loop that only prepares the way for a deeper nest gain nothing.
bool threads_deepest_nest(const Block& lowered) {
    const auto is_threaded = [](const Stmt& stmt) {
        return stmt.as<Loop>() != nullptr && stmt.as<Loop>()->level == Level::Thread;
    };
    int with = 0;
    int without = 0;
    for (const Stmt& stmt : lowered) {
        int& deepest = has_statement({stmt}, is_threaded) ? with : without;
        deepest = std::max(deepest, loop_depth({stmt}));
    }
    return with > without;
}

// Of the deepest nest whose outermost loop has the threads.
int threaded_depth(const Block& block) {
    int deepest = 0;
    for (const Stmt& stmt : block) {
        if (const auto* loop = stmt.as<Loop>(); loop != nullptr && loop->level == Level::Thread)
            deepest = std::max(deepest, loop_depth({stmt}));
        if (stmt.as<Loop>() != nullptr || stmt.as<While>() != nullptr) continue;
        for_each_block(stmt, [&](const Block& inner) { deepest = std::max(deepest, threaded_depth(inner)); });
    }
    return deepest;
}

bool threads_outermost_loop(const Translation& code) {
    const Block& lowered = code.lowered.functions.at(0).body;
    return threaded_depth(lowered) >= loop_depth(lowered);
}

// Clang vectorises such inner loops as well.
bool is_plain(const Function& source, const Translation& code) {
    return code.schedule.find('(') == std::string::npos && !has<Branch>(source.body) &&
           !has<While>(source.body) && source.results.empty();
}

[[noreturn]] void refuse(const Lifted& lifted, const std::string& reason) {
    throw UserError(reason, lifted.function.location);
}

void require_work(const Lifted& lifted, int64_t least) {
    if (Facts(lifted.function).range(lifted.work).high < least) refuse(lifted, "it is too short to gain");
}

}  // namespace

void require_promise(const Lifted& lifted) {
    const Block& body = lifted.function.body;
    if (!has<Loop>(body)) refuse(lifted, "its number of iterations is not known when it starts");
    require_work(lifted, has_nest(body) ? work_for_nests : work_for_threads);
    const auto computes = [](Expr part) { return part.is(ExprKind::Apply) && is_float(part.scalar()); };
    if (!has_nest(body) && !has_expr(body, computes))
        refuse(lifted, "it does too little in each iteration to gain");
}

void require_outer_gain(const Lifted& lifted, const Translation& code) {
    if (!threads_outermost_loop(code) && code.schedule.find("tile_in_time(") == std::string::npos)
        refuse(lifted, "it runs in order, so it gains nothing over the functions that it calls");
}

void charge_steps(Lifted& lifted, const Translation& code) {
    const Block& body = lifted.function.body;
    const auto outer = std::ranges::find_if(body, repeats);
    if (std::ranges::count_if(body, repeats) != 1 || outer->as<Loop>() == nullptr || !has_nest(body) ||
        !is_plain(lifted.function, code) || threads_outermost_loop(code))
        return;
    const Expr steps = Linear::of(outer->as<Loop>()->end - outer->as<Loop>()->begin).expr();
    const auto is_unknown = [&](Expr part) {
        return part.is(ExprKind::Variable) && !contains(lifted.work, part);
    };
    if (!contains(steps, is_unknown)) lifted.work = Linear::of(lifted.work - (steps * work_for_nests)).expr();
}

int64_t least_work(const Lifted& lifted, const Translation& code) {
    const Block& lowered = code.lowered.functions.at(0).body;
    const bool has_threads = threads_deepest_nest(lowered);
    const bool has_vectors = has_expr(lowered, [](Expr part) { return part.type().lanes > 1; });
    const bool is_nest = has_nest(lifted.function.body);
    // Whoever loads a plugin has asked for its code.
    const bool has_plugins_code =
        std::ranges::any_of(code.dispatched, only_plugins_dispatch, &codegen::DispatchedNode::node);

    if (has_threads || has_plugins_code || (is_nest && has_vectors && !is_plain(lifted.function, code)))
        return is_nest ? work_for_nests : work_for_threads;
    const auto is_obstacle = [](const Remark& remark) { return remark.message.starts_with("not "); };
    const auto obstacle = std::ranges::find_if(code.remarks, is_obstacle);
    if (obstacle == code.remarks.end()) refuse(lifted, "there is nothing to gain over Clang's own code");
    const auto adds_up = [](const Stmt& stmt) {
        return stmt.as<Declare>() != nullptr && is_float(bound_container(stmt)->type.scalar);
    };
    const bool may_be_sum = !lifted.function.fastmath && has_statement(lifted.function.body, adds_up);
    throw UserError("it is " + obstacle->message +
                        (may_be_sum ? "; if that is a sum, -ffast-math would let it be regrouped" : ""),
                    obstacle->location);
}

}  // namespace thalweg::c
