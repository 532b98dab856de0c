#include "frontends/python/strings.h"

#include <algorithm>

#include "array/elementwise.h"
#include "frontends/python/dicts.h"
#include "frontends/python/objects.h"
#include "frontends/python/protocols.h"
#include "frontends/python/shared_lists.h"

namespace thalweg::python {
namespace {

// As it is now, whatever happens to it before it is formatted.
Value frozen(Translator& translator, const Value& value) {
    if (const auto* array = value.as<Array>()) return copy(translator, *array);
    if (is_grown(value)) return listed(translator, value);
    if (const Values* view = members_of(value, view_name))
        return Builtin{deferred_name,
                       {result_helper(translator, "view_of"), frozen(translator, (*view)[0]), (*view)[1]}};
    if (has_form(translator, value, Form::Dict)) {
        const auto [keys, values] = entries_of(translator, value);
        return Builtin{
            deferred_name,
            {result_helper(translator, "make_dict"), frozen(translator, keys), frozen(translator, values)}};
    }
    if (has_form(translator, value, Form::List)) return frozen(translator, opened(translator, value));
    if (!value.is<Tuple>() && !value.is<Choice>()) return value;
    return map_parts(value, [&](const Value& part) { return frozen(translator, part); });
}

// One of the same type that the host can take.
Value sample(const Value& value) {
    if (value.is<Choice>()) return sample(value.as<Choice>()->cases.back());
    if (value.is<Tuple>()) return map_parts(value, sample);
    if (value.is<Number>() || value.is<Array>() || is_constant(value)) return value;
    return value.is<BigInteger>() ? python_number(1) : Value(std::string("text"));
}

Value call_method(const Invocation& call) {
    Translator& translator = call.translator;
    Tuple names;
    Values arguments{call["self"], call["name"], None{}};
    for (const Value& each : call["rest"].as<Tuple>()->items) {
        const bool is_joined = call["name"] == Value(std::string("join"));
        arguments.push_back(is_joined ? listed(translator, each) : each);
    }
    for (const auto& [name, value] : keywords_of(translator, call["keywords"])) {
        names.items.emplace_back(name);
        arguments.push_back(value);
    }
    arguments[2] = names;
    const Value all = opened(translator, Tuple{arguments});
    if (is_constant(all)) return translator.host.ask(translator, "string_method", all.as<Tuple>()->items);
    if (!(call["name"] == Value(std::string("format")) || call["name"] == Value(std::string("join"))))
        translator.unsupported("this method of a string, on values that are computed");
    return make_string(translator, "string_method", arguments);
}

}  // namespace

Value make_string(Translator& translator, const std::string& helper, const Values& arguments) {
    Builtin text{string_name, {result_helper(translator, helper)}};
    for (const Value& each : arguments) text.bound.push_back(frozen(translator, each));
    const Value samples = sample(Tuple{text.bound});
    // This also refuses a format that would raise.
    Value made = translator.host.ask(translator, "apply", samples.as<Tuple>()->items);
    return is_constant(Tuple{text.bound}) ? made : text;
}

std::optional<Value> string_operator(Translator& translator, const std::string& stem, const Value& left,
                                     const Value& right) {
    if (!is_string(left) && !is_string(right)) return std::nullopt;
    if (stem == "mod" && left.is<std::string>())
        return make_string(translator, "interpolated", {left, right});
    if (stem == "add" && is_string(left) && is_string(right))
        return make_string(translator, "joined", {left, right});
    if (is_constant(left) && is_constant(right))
        return translator.host.ask(translator, "compare", {stem, left, right});
    const auto is_other = [&](const Value& x) {
        return x.is<Number>() || x.is<Tuple>() || is_grown(x) || has_form(translator, x, Form::List) ||
               has_form(translator, x, Form::Dict);
    };
    if ((stem == "eq" || stem == "ne") && (is_other(left) || is_other(right)))
        return python_number(boolean(stem == "ne"));
    return std::nullopt;
}

Value string_item(Translator& translator, const Value& text, const Value& key) {
    const auto known = [&](Expr index) {
        return index ? python_number(translator.constant_of(index, "a position in a string")) : Value();
    };
    const auto* bounds = key.as<Slice>();
    const Value place = bounds != nullptr
                            ? Tuple{{known(bounds->start), known(bounds->stop), known(bounds->step)}}
                            : known(to_index(translator, key));
    return translator.host.ask(translator, "substring", {text, place});
}

Definitions string_functions() {
    using Call = const Invocation&;
    const auto formatted = [](Call call) {
        const std::string conversion =
            call.name == "builtins.format" ? "" : std::string(call.name.substr(9, 1));
        return make_string(call.translator, "formatted",
                           {call["x"], conversion, call.has("spec") ? call["spec"] : std::string()});
    };
    return {
        {"str.method()", "self name keywords *rest", call_method},
        {"builtins.str builtins.repr", "x", formatted},
        {"builtins.format", "x spec?", formatted},
    };
}

}  // namespace thalweg::python
