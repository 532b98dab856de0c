// `for` and `while`.
#include <algorithm>

#include "analysis/effects.h"
#include "frontends/python/conversions.h"
#include "frontends/python/frame.h"
#include "frontends/python/protocols.h"
#include "frontends/python/shared_lists.h"

namespace thalweg::python {
namespace {

// The first Choice among what a loop draws its items from.
Value* varying_source(Value& iterable) {
    if (iterable.is<Choice>()) return &iterable;
    auto* iterator = std::get_if<Iterator>(&iterable);
    for (size_t i = 0; iterator != nullptr && i < iterator->sources.size(); i++) {
        if (Value* found = varying_source(iterator->sources[i])) return found;
    }
    return nullptr;
}

}  // namespace

void Frame::jump(const Target& target, const Values& values) {
    run_finally_blocks(target.tries);
    target.join->arrive(values);
    translator_.emit(Exit{target.label});
    throw Unreachable();
}

void Frame::run_loop_statement(const Node& node) {
    const auto run = [&](const Target* after_else) {
        if (node.kind == "For") {
            run_for_each_case(node, iterable_of(translator_, evaluate(node["iter"])), after_else);
            return;
        }
        const auto start = [&](const Target& on_break) {
            const Heap before = translator_.world->heap;
            const Expr condition = test(translator_, evaluate(node["test"]));
            // Mostly the registers still hold what the iteration began with, so leaving needs no stores.
            const bool assigns =
                before != translator_.world->heap || !assigned_variables(node["test"]).empty();
            const Block leave = translator_.b.collect([&] {
                if (assigns && !is_true(condition)) on_break.join->arrive(values_of(on_break.carried));
                translator_.b.emit(Exit{on_break.label});
            });
            if (!is_true(condition)) translator_.emit(Branch{~condition, leave, {}, {}});
            if (is_false(condition)) throw Unreachable();
            translator_.facts.assume(condition);
        };
        run_loop(node, after_else, start, [](Block body) { return While{boolean(true), std::move(body)}; });
    };
    if (!node.has("orelse")) {
        run(nullptr);
        return;
    }
    const Environment before = variables_;
    Join join(translator_, carried_past(node));
    const Target after_else{translator_.names.fresh("break"), &join, carried_past(node), tries_.size()};
    continue_with(before, node, after_else.carried, labelled(after_else.label, join, [&] {
                      run(&after_else);
                      run_block(node.list("orelse"));
                      join.arrive(values_of(after_else.carried));
                  }));
}

// A loop over something whose type varies is one loop for each type.
void Frame::run_for_each_case(const Node& node, Value iterable, const Target* after_else) {
    Value* place = varying_source(iterable);
    if (place == nullptr) {
        run_for(node, iterable, after_else);
        return;
    }
    Choice rest = *place->as<Choice>();
    const Expr condition = rest.conditions.back();
    const Value last = rest.cases.back();
    rest.conditions.pop_back();
    rest.cases.pop_back();
    const auto run_with_source = [&](const Value& source) {
        *place = source;
        run_for_each_case(node, iterable, after_else);
    };
    run_either(
        node, condition, [&] { run_with_source(last); },
        [&] { run_with_source(rest.cases.size() == 1 ? rest.cases[0] : Value(rest)); });
}

void Frame::run_for(const Node& node, const Value& iterable, const Target* after_else) {
    std::vector<size_t> iterated = translator_.world->iterated;
    std::ranges::copy(iterated_objects(iterable), std::back_inserter(iterated));
    const Replaced held(translator_.world->iterated, iterated);
    // A plain range is the loop's own index, so that subscripts read as they were written.
    const auto* range = iterable.as<Range>();
    const bool is_plain = range != nullptr && range->step == Expr(1);
    const Items items = is_plain ? Items{range->stop, python_number} : items_of(translator_, iterable);
    const Expr count = is_plain ? range->stop - range->start : items.count;
    if (items.is_unrolled || is_unrolled(translator_, count)) {
        run_unrolled(node, is_plain ? items_of(translator_, iterable) : items, after_else);
        return;
    }
    const Expr begin = is_plain ? range->start : 0;
    const Node& target = node["target"];
    // If it is read afterwards, its value from before the loop would tie this run of the loop to the last.
    if (is_plain && target.kind == "Name" && carried_past(node).contains(target["id"].text) &&
        translator_.assume(lt(begin, items.count))) {
        assign_to(target, items.at(begin));
    }
    Expr index;
    const auto start_iteration = [&](const Target&) {
        index = variable(translator_.names.fresh(target.kind == "Name" ? target["id"].text : "i"));
        translator_.facts.enter_loop(index, begin, items.count);
        assign_to(target, items.at(index));
    };
    run_loop(node, after_else, start_iteration,
             [&](Block body) { return Loop{index, begin, items.count, std::move(body)}; });
}

void Frame::run_unrolled(const Node& node, const Items& items, const Target* after_else) {
    const int64_t count = translator_.constant_of(items.count, "a loop over a tuple for a number of steps");
    if (count > max_unrolled) translator_.unsupported("a loop over a tuple or list of more than 256 items");
    const Environment before = variables_;
    const Variables carried = carried_past(node);
    Join done(translator_, carried);
    const Target on_break{translator_.names.fresh("break"), &done, carried, tries_.size()};

    const auto iterate = [&](int64_t position) {
        Join next(translator_, carried);
        const Target on_continue{translator_.names.fresh("continue"), &next, carried, tries_.size()};
        const Pushed targets(loops_, {after_else != nullptr ? *after_else : on_break, on_continue});
        continue_with(before, node, carried, labelled(on_continue.label, next, [&] {
                          assign_to(node["target"], items.at(position));
                          run_block(node.list("body"));
                          next.arrive(values_of(carried));
                      }));
    };
    continue_with(before, node, carried, labelled(on_break.label, done, [&] {
                      for (int64_t position = 0; position < count; position++) iterate(position);
                      done.arrive(values_of(carried));
                  }));
}

void Frame::run_loop(const Node& node, const Target* after_else,
                     const std::function<void(const Target&)>& start_iteration,
                     const std::function<StmtContent(Block)>& make_loop) {
    const Environment before = variables_;
    const Variables carried = carried_past(node);
    for (const std::string& name : changed_lists(node)) {
        if (!carried.contains(name) || !variables_.contains(name)) continue;
        const Value ready = ready_to_change(translator_, variables_[name]);
        variables_[name] = parking_.contains(name) ? parked(translator_, ready, slots_of(name)) : ready;
    }
    Join head(translator_, carried);
    const Target on_break{translator_.names.fresh("loop"), &head, carried, tries_.size()};
    const Target on_continue{translator_.names.fresh("continue"), &head, carried, tries_.size()};
    const auto iterate = [&](const Values& values) {
        const Pushed targets(loops_, {after_else != nullptr ? *after_else : on_break, on_continue});
        const Replaced depth(rolled_loops_, rolled_loops_ + 1);
        continue_with(before, node, carried, values);
        start_iteration(on_break);
        run_block(node.list("body"));
        head.arrive(values_of(carried));
    };
    const auto emit_loop = [&](Block body) {
        Builder& b = translator_.b;
        if (leaves(body, on_continue.label))
            body = b.collect([&] { b.emit(Sequence{body}, on_continue.label); });
        const StmtContent loop = make_loop(body);
        b.emit(loop, on_break.label);
        if (std::holds_alternative<While>(loop) && !leaves(body, on_break.label)) throw Unreachable();
    };
    visit(node);
    continue_with(
        before, node, carried,
        head.around_loop(values_of(carried), translator_.rebound_in_loop[&node], iterate, emit_loop));
}

}  // namespace thalweg::python
