// `try`, `raise`, `assert` and `with`. See failures.h.
#include <algorithm>

#include "frontends/python/failures.h"
#include "frontends/python/frame.h"
#include "frontends/python/protocols.h"

namespace thalweg::python {

// Runs `body` as if control were back at the start of the `try` that is at `depth` in `tries_`.
void Frame::run_outside(size_t depth, const Builder::Body& body) {
    World& world = *translator_.world;
    const Try outer = tries_[depth];
    const auto first = [](auto items, size_t count) {
        items.erase(items.begin() + std::min(count, items.size()), items.end());
        return items;
    };
    const Replaced tries(tries_, first(tries_, depth));
    const Replaced loops(loops_, first(loops_, outer.loops));
    const Replaced handlers(world.handlers, first(world.handlers, outer.handlers));
    const Replaced calls(world.calls, first(world.calls, outer.calls));
    const Replaced iterated(world.iterated, first(world.iterated, outer.iterated));
    const Replaced variables(variables_, variables_);
    body();
}

void Frame::run_finally_blocks(size_t depth) {
    for (size_t i = tries_.size(); i-- > depth;) {
        if (const Node* node = tries_[i].with_finally)
            run_outside(i, [&] { run_block(node->list("finalbody")); });
    }
}

void Frame::run_guarded(const Node* with_finally, const std::function<void(const Failure&)>& handler,
                        const Builder::Body& body) {
    World& world = *translator_.world;
    const size_t depth = tries_.size();
    const Pushed entry(tries_, {with_finally, loops_.size(), world.handlers.size(), world.calls.size(),
                                world.iterated.size()});
    const Pushed<std::function<void(const Failure&)>> guard(
        world.handlers,
        [&, depth](const Failure& failure) { run_outside(depth, [&] { handler(failure); }); });
    body();
}

void Frame::run_except_clauses(const Node& node, const Failure& failure, const Target& done) {
    const Value exception = exception_of(translator_, failure);
    for (const Node& clause : node.list("handlers")) {
        if (clause.has("type") &&
            !is_subclass(translator_, class_of_exception(translator_, exception), evaluate(clause["type"])))
            continue;
        const Pushed handled(translator_.world->being_handled, failure);
        if (clause.has("name")) write(clause["name"].text, exception);
        run_block(clause.list("body"));
        if (clause.has("name")) write(clause["name"].text, Unbound{});
        jump(done, {});
    }
}

// Whatever it assigns is a cell, so its paths need to carry no variables.
void Frame::run_try(const Node& node) {
    for (const Node& clause : node.list("handlers")) {
        const Node& type = clause.has("type") ? clause["type"] : clause;
        for (const Node& each : type.kind == "Tuple" ? type.list("elts") : std::vector{type}) {
            const std::string name = each.kind == "Name" ? each["id"].text : "";
            if (name == "MemoryError" || name == "KeyboardInterrupt" || name.ends_with("Warning"))
                translator_.unsupported("catching " + name);
        }
    }
    const auto without_finally = [&] {
        Join join(translator_);
        const Target done{translator_.names.fresh("caught"), &join, {}, tries_.size()};
        labelled(done.label, join, [&] {
            run_guarded(
                nullptr, [&](const Failure& failure) { run_except_clauses(node, failure, done); },
                [&] { run_block(node.list("body")); });
            run_block(node.list("orelse"));
            join.arrive({});
        });
    };
    if (!node.has("finalbody")) {
        without_finally();
        return;
    }
    run_guarded(&node, [&](const Failure&) { run_block(node.list("finalbody")); }, without_finally);
    run_block(node.list("finalbody"));
}

// Compiled code never reports floating-point errors, so a block that only quietens them is just a block.
void Frame::run_with(const Node& node) {
    int& quiet = translator_.world->ignores_warnings;
    const Replaced restored(quiet, quiet);
    for (const Node& item : node.list("items")) {
        const Value manager = evaluate(item["context_expr"]);
        const bool catches = manager == Builtin{"warnings.catch_warnings()", {}};
        if (!(catches || manager == Builtin{"numpy.errstate()", {}}) || item.has("optional_vars"))
            translator_.unsupported("'with' on " + describe(manager));
        if (catches) quiet++;
    }
    run_block(node.list("body"));
}

void Frame::run_assert(const Node& node) {
    const Expr condition = test(translator_, evaluate(node["test"]));
    conditional(
        translator_, condition, [] { return Value(); },
        [&]() -> Value {
            const Value exception =
                call(translator_, translator_.host.assertion_error(), {evaluate_list(node.list("msg")), {}});
            visit(node);
            raise_exception(translator_, exception);
        });
}

void Frame::run_raise(const Node& node) {
    if (!node.has("exc")) {
        if (translator_.world->being_handled.empty())
            translator_.unsupported("a bare 'raise' outside 'except'");
        propagate(translator_, Failure(translator_.world->being_handled.back()));
    }
    const Value exception = evaluate(node["exc"]);
    const Value cause = node.has("cause") ? evaluate(node["cause"]) : Unbound{};
    visit(node);
    raise_exception(translator_, exception, cause);
}

}  // namespace thalweg::python
