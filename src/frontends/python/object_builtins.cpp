// The functions of Python and its standard library that ask about objects, or make and copy them.
#include <algorithm>

#include "frontends/python/calls.h"
#include "frontends/python/dicts.h"
#include "frontends/python/failures.h"
#include "frontends/python/objects.h"
#include "frontends/python/protocols.h"
#include "frontends/python/shared_lists.h"

namespace thalweg::python {
namespace {

using Call = const Invocation&;

const std::string& name_of(Call call) {
    if (!call["name"].is<std::string>()) call.translator.unsupported("an attribute whose name is computed");
    return *call["name"].as<std::string>();
}

Value get_attribute_or(Call call) {
    if (!call.given.contains("default")) return read_attribute(call.translator, call["x"], name_of(call));
    return or_else(call.translator, find_attribute(call.translator, call["x"], name_of(call)),
                   [&] { return call["default"]; });
}

Value is_callable(Call call) {
    if (is_function(call["x"])) return python_number(boolean(true));
    const Value type = type_of_value(call.translator, call["x"]);
    return call.translator.host.ask(call.translator, "type_has", {type, std::string("__call__")});
}

Value new_object(Translator& translator, const Value& type) {
    const auto* own = type.as<Object>();
    if (own == nullptr || own->kind != Object::Kind::Class)
        translator.unsupported("making " + describe(type));
    translator.host.ask(translator, "construction", {type});
    return make_instance(
        translator, {.form = Form::Object, .type = *own, .description = "a " + own->description + " object"});
}

Value make_partial(Call call) {
    Translator& translator = call.translator;
    const Object type =
        *translator.host.ask(translator, "class_named", {std::string("functools"), std::string("partial")})
             .as<Object>();
    Object made = make_instance(translator, {.form = Form::Object, .type = type, .description = "a partial"});
    set_field(translator, made, std::string("func"), call["function"]);
    set_field(translator, made, std::string("args"), call["rest"]);
    set_field(translator, made, std::string("keywords"), call["keywords"]);
    return made;
}

Values names_of_fields(Translator& translator, const Value& object) {
    const std::optional<Object> type = class_of(translator, object);
    if (!type) translator.unsupported("the fields of " + describe(object));
    return items_or_self(translator.host.ask(translator, "fields_of", {*type}));
}

Keywords fields_by_name(Translator& translator, const Value& object) {
    Keywords fields;
    for (const Value& name : names_of_fields(translator, object))
        fields.emplace_back(*name.as<std::string>(),
                            read_attribute(translator, object, *name.as<std::string>()));
    return fields;
}

Value replace_fields(Call call) {
    Translator& translator = call.translator;
    Keywords fields = fields_by_name(translator, call["self"]);
    for (const auto& [name, value] : keywords_of(translator, call["keywords"])) {
        const auto place = std::ranges::find(fields, name, &Keywords::value_type::first);
        if (place == fields.end()) translator.unsupported("replacing '" + name + "', which is not a field");
        place->second = value;
    }
    if (!call["self"].is<Tuple>())
        return python::call(translator, *class_of(translator, call["self"]), {{}, fields});
    Tuple result = *call["self"].as<Tuple>();
    for (size_t i = 0; i < fields.size(); i++) result.items[i] = fields[i].second;
    return result;
}

Value copy_of(Call call) {
    Translator& translator = call.translator;
    const Value& x = call["x"];
    if (x.is<Number>() || x.is<None>() || x.is<std::string>()) return x;
    if (x.is<Array>())
        return call_builtin(translator, Builtin{"numpy.copy", {}}, {{x}, {{"order", std::string("K")}}});
    const bool is_list = is_bare_list(x) || has_form(translator, x, Form::List);
    const auto is_mutable = [](const Value& part) {
        return part.is<Array>() || part.is<Object>() || is_bare_list(part);
    };
    const auto is_flat = [&] {
        const Value items = contents(translator, x);
        return is_grown(items) ||
               (items.is<Tuple>() && !holds_any(Tuple{items.as<Tuple>()->items}, is_mutable));
    };
    if (is_list && (call.name == "copy.copy" || is_flat())) return listed(translator, x);
    if (has_form(translator, x, Form::Dict) && call.name == "copy.copy")
        return call_builtin(translator, "dict.copy", {x});
    translator.unsupported(std::string(call.name) + " of " + describe(x));
}

}  // namespace

Definitions object_builtins() {
    return {
        {"builtins.isinstance", "x type",
         [](Call call) {
             const Value type = type_of_value(call.translator, call["x"]);
             return python_number(boolean(is_subclass(call.translator, type, call["type"])));
         }},
        {"builtins.issubclass", "x type",
         [](Call call) {
             return python_number(boolean(is_subclass(call.translator, call["x"], call["type"])));
         }},
        {"builtins.type", "x", [](Call call) { return type_of_value(call.translator, call["x"]); }},
        {"builtins.callable", "x", is_callable},
        {"builtins.hasattr", "x name",
         [](Call call) {
             const bool is_object = call["x"].is<Object>() || class_of(call.translator, call["x"]);
             if (is_object)
                 return python_number(is_bound(find_attribute(call.translator, call["x"], name_of(call))));
             return call.translator.host.ask(call.translator, "type_has",
                                             {type_of_value(call.translator, call["x"]), name_of(call)});
         }},
        {"builtins.getattr", "x name default?", get_attribute_or},
        {"builtins.setattr", "x name value",
         [](Call call) {
             write_attribute(call.translator, call["x"], name_of(call), call["value"]);
             return Value();
         }},
        {"builtins.super", "type x",
         [](Call call) { return make_super(call.translator, call["type"], call["x"]); }},
        {"object.__setattr__", "x name value",
         [](Call call) {
             store_attribute(call.translator, call["x"], name_of(call), call["value"]);
             return Value();
         }},
        {"object.__new__", "type", [](Call call) { return new_object(call.translator, call["type"]); }},
        {"object.__init__", "x", [](Call) { return Value(); }},
        {"tuple.__new__", "type items",
         [](Call call) {
             const auto count = std::ssize(
                 items_or_self(call.translator.host.ask(call.translator, "fields_of", {call["type"]})));
             return Tuple{unpack(call.translator, call["items"], count), false,
                          call["type"].as<Object>()->id};
         }},
        {"namedtuple._replace", "self keywords", replace_fields},
        {"dataclasses.replace", "keywords self", replace_fields},
        {"namedtuple._asdict", "self",
         [](Call call) {
             return dict_of_keywords(call.translator, fields_by_name(call.translator, call["self"]));
         }},
        {"functools.partial", "keywords function *rest", make_partial},
        // Nothing that is compiled reads what it would copy.
        {"functools.wraps", "wrapped", [](Call) { return Builtin{"functools.wraps()", {}}; }},
        {"functools.wraps()", "wrapper", [](Call call) { return call["wrapper"]; }},
        {"copy.copy copy.deepcopy", "x", copy_of},
    };
}

}  // namespace thalweg::python
