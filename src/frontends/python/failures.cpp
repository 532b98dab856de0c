#include "frontends/python/failures.h"

#include <algorithm>

#include "frontends/python/protocols.h"
#include "frontends/python/strings.h"

namespace thalweg::python {
namespace {

Value file_of(const Location& location) {
    return std::string(location.file.text());
}

// As a Check, if its details can hold all that the exception is made of.
bool raise_by_check(Translator& translator, const Value& exception) {
    Exprs details;
    const std::optional<Output> output = detail_output(translator, exception, details);
    if (!output) return false;
    translator.raises.push_back(*output);
    std::string placeholders;
    for (size_t i = 0; i < details.size(); i++) placeholders += "{} ";
    const Name kind("raise " + std::to_string(translator.raises.size() - 1));
    translator.b.emit(Check{boolean(false), kind, placeholders, details});
    return true;
}

// It is given when the call ends, as often as it was reached.
Value warn(const Invocation& call) {
    Translator& translator = call.translator;
    World& world = *translator.world;
    if (!world.handlers.empty() || world.ignores_warnings > 0 || !world.routines.empty())
        translator.unsupported("warnings.warn inside 'try', catch_warnings() or a recursion");
    const Value category = call.has("category") ? call["category"] : Value();
    if (world.loop_start && !is_constant(call["message"]))
        translator.unsupported("warnings.warn in a loop, with a message that is computed");
    // Counted from the frame that called the compiled function, if it is not among those translated.
    const int64_t level = std::max<int64_t>(call.constant("stacklevel", 1), 1);
    const int64_t depth = std::ssize(world.calls);
    const Location place =
        level == 1 || level > depth ? translator.b.location : world.calls[depth - level + 1].caller;
    const Value site =
        Tuple{{file_of(place), python_number(place.line), python_number(std::max<int64_t>(level - depth, 0)),
               category, python_number(translator.b.location.line),
               is_constant(call["message"]) ? call["message"] : Value()}};
    const Object pending = handle_of(translator, *world.warnings);
    const Value before = or_else(translator, field(translator, pending, site),
                                 [] { return Tuple{{python_number(0), None{}}}; });
    if (!is_constant(call["message"]) && !field(translator, pending, site).is<Unbound>())
        translator.unsupported("warnings.warn that may be reached twice, with a message that is computed");
    const Expr count = before.as<Tuple>()->items[0].as<Number>()->value;
    set_field(translator, pending, site, Tuple{{python_number(count + 1), call["message"]}});
    return None{};
}

Value filter_warnings(const Invocation& call) {
    if (call.translator.world->ignores_warnings == 0 || !(call["action"] == Value(std::string("ignore"))))
        call.translator.unsupported(std::string(call.name) +
                                    " other than to ignore some in catch_warnings()");
    return None{};
}

}  // namespace

Value exception_of(Translator& translator, const Failure& failure) {
    if (!failure.check) return failure.exception;
    Builtin made{exception_name,
                 {result_helper(translator, "failed_check"), std::string(failure.check->error.text()),
                  failure.check->message}};
    for (const Expr detail : failure.check->details) made.bound.push_back(python_number(detail));
    return made;
}

Value class_of_exception(Translator& translator, const Value& exception) {
    const Values& parts = *members_of(exception, exception_name);
    if (parts[0].as<Object>()->kind == Object::Kind::ExceptionClass) return parts[0];
    if (parts[1].is<std::string>()) return translator.host.ask(translator, "class_of_check", {parts[1]});
    return class_of_exception(translator, parts[1]);  // one with a cause
}

bool is_subclass(Translator& translator, const Value& type, const Value& bases) {
    if (!is_constant(bases)) translator.unsupported(describe(bases) + " as a class");
    return translator.host.ask(translator, "is_subclass", {type, bases}) == python_number(boolean(true));
}

void propagate(Translator& translator, const Failure& failure) {
    World& world = *translator.world;
    const Replaced restored(world.handlers, world.handlers);
    while (!world.handlers.empty()) {
        const auto handler = world.handlers.back();
        world.handlers.pop_back();
        handler(failure);
    }
    translator.b.location = failure.location;
    if (!has_changes(translator)) {
        if (failure.check) {
            translator.b.emit(
                Check{boolean(false), failure.check->error, failure.check->message, failure.check->details});
        }
        if (failure.check || raise_by_check(translator, failure.exception)) throw Unreachable();
    }
    if (!world.routines.empty()) translator.unsupported("this exception in a recursive function");
    world.leave(Builtin{deferred_name,
                        {result_helper(translator, "throw"), exception_of(translator, failure),
                         file_of(failure.location), python_number(failure.location.line)}});
    throw Unreachable();
}

void raise_exception(Translator& translator, const Value& exception, const Value& cause) {
    const Location location = translator.b.location;
    for_each_type(translator, exception, [&](Value each) -> Value {
        if (each.is<Object>() && each.as<Object>()->kind == Object::Kind::ExceptionClass)
            each = Builtin{exception_name, {each}};
        if (members_of(each, exception_name) == nullptr) translator.unsupported("raising " + describe(each));
        if (!cause.is<Unbound>())
            each = Builtin{exception_name, {result_helper(translator, "caused"), each, cause}};
        propagate(translator, {{}, each, location});
    });
    throw Unreachable();
}

bool divert(Translator& translator, const Check& check) {
    World& world = *translator.world;
    // CPython would not fail here, so no handler may think that it did.
    if (check.error == Name(unrepresentable) || (world.handlers.empty() && !has_changes(translator)))
        return false;
    const Location location = translator.b.location;
    Context::Arm arm;
    {
        const Replaced restored(world.heap, world.heap);
        const Replaced masks(translator.masks, {});
        arm = translator.collect([&] { propagate(translator, {check, {}, location}); }, ~check.condition);
    }
    translator.b.location = location;
    if (arm.block.size() == 1 && arm.block[0].as<Check>() != nullptr &&
        arm.block[0].as<Check>()->error == check.error && arm.block[0].as<Check>()->message == check.message)
        return false;
    translator.emit(Branch{~check.condition, arm.block, {}, {}});
    if (!check.condition->loads && !is_false(check.condition)) translator.facts.assume(check.condition);
    return true;
}

Value without_raising(Translator& translator, const std::string& error, const Producer& body) {
    const Pushed<std::function<void(const Failure&)>> guard(
        translator.world->handlers, [&](const Failure& failure) {
            const Value type = class_of_exception(translator, exception_of(translator, failure));
            if (is_subclass(translator, type, library_object(translator, "builtins", error)))
                translator.unsupported("an attribute that may raise " + error);
        });
    return body();
}

Definitions warning_functions() {
    return {
        {"warnings.warn", "message category? stacklevel?", warn},
        {"warnings.catch_warnings", "",
         [](const Invocation&) { return Builtin{"warnings.catch_warnings()", {}}; }},
        {"warnings.simplefilter", "action category?", filter_warnings},
        {"warnings.filterwarnings", "action message? category? module?", filter_warnings},
    };
}

}  // namespace thalweg::python
