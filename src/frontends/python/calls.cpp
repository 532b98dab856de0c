#include "frontends/python/calls.h"

#include <algorithm>

#include "analysis/effects.h"
#include "frontends/python/dicts.h"
#include "frontends/python/frame.h"
#include "frontends/python/objects.h"
#include "frontends/python/protocols.h"
#include "frontends/python/recursion.h"
#include "frontends/python/shared_lists.h"

namespace thalweg::python {
namespace {

constexpr size_t max_call_depth = 32;

// Whether the builtin's definition knows of lists that are objects. The others get their contents.
bool takes_objects(std::string_view name) {
    return std::ranges::any_of(
        std::initializer_list<std::string_view>{"builtins.", "list.", "tuple.", "dict.", "set.", "str.",
                                                "object.", "namedtuple.", "functools.", "itertools.",
                                                "operator.", "copy.", "dataclasses.", "map()"},
        [&](std::string_view prefix) { return name.starts_with(prefix); });
}

// For those that run over their arguments, and see no difference between a set's order and another.
void prepare_iterables(Translator& translator, const std::string& name, Values& arguments) {
    static const std::set<std::string> unordered{"builtins.min", "builtins.max", "builtins.any",
                                                 "builtins.all", "builtins.sorted"};
    static const std::set<std::string> lazy{"builtins.zip", "builtins.enumerate", "builtins.reversed",
                                            "builtins.map", "builtins.filter"};
    if (lazy.contains(name)) {
        for (Value& each : arguments) each = iterable_of(translator, each);
    } else if (unordered.contains(name) && arguments.size() == 1 &&
               has_form(translator, arguments[0], Form::Set)) {
        arguments[0] = iterate_dict(translator, arguments[0], "keys");
    } else if ((unordered.contains(name) && arguments.size() == 1) ||
               ((name == "builtins.sum" || name == "builtins.tuple") && !arguments.empty())) {
        arguments[0] = all_items(translator, arguments[0]);
    }
}

Value call_library(Translator& translator, const Value& callee, Arguments arguments) {
    const std::string name = callee.is<Builtin>() ? callee.as<Builtin>()->name : "";
    // Those that take any keywords get them as a dict, after their first arguments.
    static const std::set<std::string> gatherers{"functools.partial", "str.method()", "dataclasses.replace",
                                                 "namedtuple._replace"};
    if (gatherers.contains(name)) {
        const Object keywords = dict_of_keywords(translator, std::exchange(arguments.keywords, {}));
        arguments.positional.insert(arguments.positional.begin(), keywords);
    } else if ((name == "builtins.dict" || name == "dict.update") && !arguments.keywords.empty()) {
        const Keywords keywords = std::exchange(arguments.keywords, {});
        const Value result = call_builtin(translator, callee, arguments);
        for (const auto& [key, value] : keywords)
            set_entry(translator, name == "dict.update" ? callee.as<Builtin>()->bound[0] : result, key,
                      value);
        return result;
    }
    if (takes_objects(name)) {
        prepare_iterables(translator, name, arguments.positional);
    } else {
        for (Value& each : arguments.positional) each = opened(translator, each);
        for (auto& keyword : arguments.keywords) keyword.second = opened(translator, keyword.second);
    }
    return call_builtin(translator, callee, arguments);
}

Value call_one(Translator& translator, const Value& callee, const Arguments& arguments) {
    if (const Values* bound = members_of(callee, method_name)) {
        Arguments all = arguments;
        all.positional.insert(all.positional.begin(), bound->begin() + 1, bound->end());
        return call(translator, (*bound)[0], all);
    }
    const auto* object = callee.as<Object>();
    if (members_of(callee, closure_name) != nullptr ||
        (object != nullptr && object->kind <= Object::Kind::Closure)) {
        const bool recurses = std::ranges::count(translator.world->calls, callee, &Activation::callee) > 0;
        return recurses ? call_again(translator, callee, arguments)
                        : call_in_place(translator, callee, arguments);
    }
    if (object == nullptr) return call_library(translator, callee, arguments);
    if (object->kind == Object::Kind::Class) return construct(translator, *object, arguments);
    if (object->kind == Object::Kind::Instance) return call_instance(translator, callee, arguments);
    if (object->kind != Object::Kind::ExceptionClass || !arguments.keywords.empty())
        translator.unsupported("a call of " + describe(callee));
    Builtin exception{exception_name, {callee}};
    for (const Value& each : arguments.positional) exception.bound.push_back(opened(translator, each));
    return exception;
}

}  // namespace

bool is_function(const Value& value) {
    if (const auto* object = value.as<Object>())
        return object->kind <= Object::Kind::Closure || object->kind == Object::Kind::ExceptionClass;
    const auto* builtin = value.as<Builtin>();
    return builtin != nullptr && (builtin->name == closure_name || builtin->name == method_name ||
                                  (builtin->name.starts_with("numpy.") && is_defined(builtin->name) &&
                                   !builtin->name.ends_with(')')));
}

Value call(Translator& translator, const Value& callee, const Arguments& arguments) {
    return for_each_type(translator, callee,
                         [&](const Value& each) { return call_one(translator, each, arguments); });
}

Value call_in_place(Translator& translator, const Value& callee, const Arguments& arguments) {
    World& world = *translator.world;
    if (world.calls.size() >= max_call_depth) translator.unsupported("calls nested more than 32 deep");
    const Location caller = translator.b.location;
    const Pushed entry(world.calls, {callee, arguments, caller});
    const Values* bound = members_of(callee, closure_name);
    const Object& function = *(bound != nullptr ? (*bound)[0] : callee).as<Object>();
    Value result;
    if (function.kind == Object::Kind::Closure) {
        const Closure closure = world.closures[function.id];
        if (closure.is_lost) translator.unsupported("a nested function that outlives the one around it");
        const Values captured = bound != nullptr ? Values(bound->begin() + 1, bound->end()) : Values{};
        result = Frame(translator, closure, function, captured).run(arguments);
    } else {
        result = Frame(translator, function).run(arguments);
    }
    translator.b.location = caller;
    return result;
}

Value call_without_writes(Translator& translator, const Value& callee, const Value& argument) {
    const Heap before = translator.world->heap;
    const size_t first_young = translator.world->instances.size();
    Value result;
    const Context::Arm arm = translator.collect([&] {
        result = call(translator, callee, {{argument}, {}});
        // An item of a comprehension is for NumPy, or else a number.
        if (!callee.is<Builtin>() || is_function(callee)) result = opened(translator, result);
    });
    const auto is_array_write = [](const Memlet& memlet) { return memlet.writes(); };
    const auto is_changed = [&](const auto& entry) {
        return (entry.first < first_young || translator.world->instances[entry.first].is_given()) &&
               *entry.second != fields_in(before, entry.first);
    };
    if (std::ranges::any_of(effects_of(arm.block).memlets, is_array_write) ||
        std::ranges::any_of(translator.world->heap, is_changed))
        translator.unsupported("a comprehension that changes an array or an object");
    translator.splice(arm.block);
    if (!arm.falls_through) throw Unreachable();
    return result;
}

}  // namespace thalweg::python
