#include "frontends/python/dicts.h"

#include <algorithm>

#include "frontends/python/failures.h"
#include "frontends/python/objects.h"
#include "frontends/python/operators.h"
#include "frontends/python/protocols.h"
#include "frontends/python/shared_lists.h"
#include "frontends/python/tables.h"

namespace thalweg::python {
namespace {

[[noreturn]] void become_table(Translator& translator, const Object& dict) {
    Instance& instance = *instance_of(translator, dict);
    if (instance.input) {
        instance.is_table = true;
    } else {
        translator.world->lessons.tables.insert(instance.site);
    }
    throw Restart();
}

// Of one that is not a table.
Fields entries(Translator& translator, const Object& dict) {
    const Instance instance = *instance_of(translator, dict);
    if (!instance.input || translator.world->heap.contains(dict.id)) {
        Fields fields = fields_in(translator.world->heap, dict.id);
        for (auto& entry : fields) entry.second = narrowed(translator, entry.second);
        std::erase_if(fields, [](const auto& entry) { return entry.second.template is<Unbound>(); });
        return fields;
    }
    const bool is_set = instance.form == Form::Set;
    const Value keys = given_items(translator, *instance.input, Part::Keys, dict.description);
    if (!keys.is<Tuple>()) become_table(translator, dict);
    const Values values =
        unpack(translator, is_set ? keys : given_items(translator, *instance.input, Part::Items, "a dict"),
               std::ssize(keys.as<Tuple>()->items));
    Fields fields;
    for (const Value& key : keys.as<Tuple>()->items)
        fields.emplace_back(key, is_set ? Value() : values[fields.size()]);
    return fields;
}

bool is_table(Translator& translator, const Value& dict) {
    return instance_of(translator, dict)->is_table;
}

// Unbound if it is missing.
Value find_entry(Translator& translator, const Value& dict, const Value& key) {
    const Object& object = *dict.as<Object>();
    return for_each_case(translator, {key}, [&](const Values& x) -> Value {
        if (is_table(translator, dict)) return find_in_table(translator, object, x[0]);
        const Instance& instance = *instance_of(translator, dict);
        // Reading one entry spares the call a look at the others.
        if (instance.input && !instance.is_changed && instance.form == Form::Dict && x[0].is<std::string>())
            return translator.host.part(translator, *instance.input, Part::Entry, *x[0].as<std::string>())
                .value_or(Unbound{});
        const Fields fields = entries(translator, object);
        const bool are_numbers = std::ranges::all_of(fields, [](const auto& entry) {
            return entry.second.template is<Number>() || entry.second.template is<None>();
        });
        const std::function<Value(size_t)> from = [&](size_t i) -> Value {
            if (i == fields.size()) return Unbound{};
            Expr is_it = is_same_key(translator, x[0], fields[i].first);
            if (!are_numbers) is_it = translator.choose(is_it, boolean(true), boolean(false));
            return conditional(
                translator, is_it, [&] { return fields[i].second; }, [&] { return from(i + 1); });
        };
        return from(0);
    });
}

void set_one(Translator& translator, const Object& dict, const Value& key, const Value& value) {
    Fields fields = entries(translator, dict);
    is_same_key(translator, key, key);  // refuses what cannot be a key
    auto place = fields.begin();
    for (; place != fields.end(); ++place) {
        const Expr is_it = is_same_key(translator, key, place->first);
        if (is_true(is_it)) break;
        if (!is_false(is_it)) become_table(translator, dict);
    }
    const auto varies = [](const Value& part) { return part.is<Number>() && !is_constant(part); };
    if (place == fields.end() && holds_any(key, varies)) become_table(translator, dict);
    const bool may_add = place == fields.end() || !translator.facts.proves(is_bound(place->second));
    prepare_change(translator, dict, may_add || value.is<Unbound>());
    if (value.is<Unbound>()) {
        if (place != fields.end()) fields.erase(place);
        set_fields(translator, dict, fields);
        return;
    }
    if (may_add && place != fields.end() && place + 1 != fields.end() &&
        has_form(translator, dict, Form::Dict)) {
        if (key.is<Number>()) become_table(translator, dict);
        translator.unsupported("a dict whose order of keys depends on the path taken");
    }
    set_fields(translator, dict, fields);
    set_field(translator, dict, place != fields.end() ? place->first : key, value);
}

[[noreturn]] void raise_key_error(Translator& translator, const Value& key) {
    raise_exception(translator,
                    Builtin{exception_name, {library_object(translator, "builtins", "KeyError"), key}});
}

Value item_of_dict(const Invocation& call) {
    Translator& translator = call.translator;
    const std::string& what = *call["what"].as<std::string>();
    const Object& dict = *call["self"].as<Object>();
    const bool is_hashed = is_table(translator, dict);
    Value key = is_hashed ? table_key(translator, dict, call["at"]) : call["at"];
    if (what == "keys") return key;
    const Value value =
        is_hashed ? table_value(translator, dict, call["at"]) : entry_of(translator, dict, key);
    return what == "values" ? value : Tuple{{key, value}};
}

Value pop_entry(const Invocation& call) {
    Translator& translator = call.translator;
    const Value value =
        or_else(translator, find_entry(translator, call["self"], call["key"]), [&]() -> Value {
            if (!call.given.contains("default") && call.name != "set.discard")
                raise_key_error(translator, call["key"]);
            return call["default"];
        });
    set_entry(translator, call["self"], call["key"], Unbound{});
    return value;
}

Value set_default(const Invocation& call) {
    return or_else(call.translator, find_entry(call.translator, call["self"], call["key"]), [&] {
        set_entry(call.translator, call["self"], call["key"], call["default"]);
        return call["default"];
    });
}

Value copy_of(Translator& translator, Form form, const Value& source) {
    Object made = make_dict(translator, form);
    if (!source.is<None>()) update_dict(translator, made, source);
    return made;
}

Value clear(const Invocation& call) {
    const Object& dict = *call["self"].as<Object>();
    prepare_change(call.translator, dict, true);
    is_table(call.translator, dict) ? clear_table(call.translator, dict)
                                    : set_fields(call.translator, dict, {});
    return None{};
}

}  // namespace

Expr is_same_key(Translator& translator, const Value& a, const Value& b) {
    for (const Value& key : {a, b}) {
        const bool is_hashable =
            has_form(translator, key, Form::Object)
                ? translator.host.ask(translator, "is_key_by_identity",
                                      {instance_of(translator, key)->type}) == python_number(boolean(true))
                : key.is<Number>() || key.is<Tuple>() || is_constant(key);
        if (is_bare_list(key) || !is_hashable) translator.unsupported(describe(key) + " as a key");
    }
    if (a.is<Number>() && b.is<Number>()) return are_equal_keys(translator, *a.as<Number>(), *b.as<Number>());
    if (!a.is<Tuple>() || !b.is<Tuple>()) return boolean(a == b);
    const Values& left = a.as<Tuple>()->items;
    const Values& right = b.as<Tuple>()->items;
    Expr same = boolean(left.size() == right.size());
    for (size_t i = 0; i < left.size() && !is_false(same); i++)
        same = same & is_same_key(translator, left[i], right[i]);
    return same;
}

Object make_dict(Translator& translator, Form form) {
    const Node* site = translator.world->site;
    const Object dict =
        make_instance(translator, {.form = form,
                                   .description = form == Form::Set ? "a set" : "a dict",
                                   .site = site,
                                   .is_table = translator.world->lessons.tables.contains(site)});
    if (is_table(translator, dict)) clear_table(translator, dict);
    return dict;
}

Object dict_of_keywords(Translator& translator, const Keywords& keywords) {
    const Object dict = make_dict(translator);
    for (const auto& [name, value] : keywords) set_entry(translator, dict, name, value);
    return dict;
}

Keywords keywords_of(Translator& translator, const Value& dict) {
    if (!has_form(translator, dict, Form::Dict) || is_table(translator, dict))
        translator.unsupported("** on " + describe(dict));
    Keywords keywords;
    for (const auto& [key, value] : entries(translator, *dict.as<Object>())) {
        if (!key.is<std::string>() || !is_true(is_bound(value)))
            translator.unsupported("** on a dict whose keys are not known strings");
        keywords.emplace_back(*key.as<std::string>(), value);
    }
    return keywords;
}

void load_dict(Translator& translator, const Object& dict) {
    const Instance instance = *instance_of(translator, dict);
    if (!instance.is_table) {
        set_fields(translator, dict, entries(translator, dict));
        return;
    }
    const Value keys = given_items(translator, *instance.input, Part::Keys, dict.description);
    Values sources{keys};
    if (instance.form == Form::Dict)
        sources.push_back(given_items(translator, *instance.input, Part::Items, "a dict"));
    begin_life(translator, dict.id);
    clear_table(translator, dict);
    const Items pairs = items_of(translator, Iterator{Iterator::Kind::Zip, sources});
    fold_items(translator, pairs, 0, None{}, [&](const Value&, const Value& pair) {
        const Values& x = pair.as<Tuple>()->items;
        put_in_table(translator, dict, x[0], x.size() > 1 ? x[1] : Value());
        return Value();
    });
}

Expr has_key(Translator& translator, const Value& dict, const Value& key) {
    if (!is_table(translator, dict)) return is_bound(find_entry(translator, dict, key));
    return truth(translator, for_each_case(translator, {key}, [&](const Values& x) {
                     return python_number(is_in_table(translator, *dict.as<Object>(), x[0]));
                 }));
}

Value entry_of(Translator& translator, const Value& dict, const Value& key) {
    return or_else(translator, find_entry(translator, dict, key),
                   [&]() -> Value { raise_key_error(translator, key); });
}

void set_entry(Translator& translator, const Value& dict, const Value& key, const Value& value) {
    for_each_case(translator, {key}, [&](const Values& x) {
        if (is_table(translator, dict)) {
            // A loop over it may assign only to keys that are there, which put_in_table() checks.
            prepare_change(translator, *dict.as<Object>(), value.is<Unbound>());
            put_in_table(translator, *dict.as<Object>(), x[0], value);
        } else {
            set_one(translator, *dict.as<Object>(), x[0], value);
        }
        return Value();
    });
}

void update_dict(Translator& translator, const Value& dict, const Value& source) {
    const bool is_set = has_form(translator, dict, Form::Set);
    for_each_type(translator, source, [&](const Value& from) {
        const bool is_like = has_form(translator, from, is_set ? Form::Set : Form::Dict);
        const Value items =
            is_like ? iterate_dict(translator, from, is_set ? "keys" : "items") : all_items(translator, from);
        return for_each_type(translator, items, [&](const Value& each) {
            return fold_items(
                translator, items_of(translator, each), 0, None{}, [&](const Value&, const Value& item) {
                    const Values pair =
                        is_set ? Values{item, None{}} : unpack(translator, contents(translator, item), 2);
                    set_entry(translator, dict, pair[0], pair[1]);
                    return Value();
                });
        });
    });
}

Value count_keys(Translator& translator, const Value& dict) {
    if (is_table(translator, dict)) return python_number(table_size(translator, *dict.as<Object>()));
    Expr count = 0;
    for (const auto& entry : entries(translator, *dict.as<Object>()))
        count = count + cast(Scalar::I64, is_bound(entry.second));
    return python_number(count);
}

Value iterate_dict(Translator& translator, const Value& dict, const std::string& what) {
    const auto over = [&](const Value& source) { return mapped(source, "dict.item()", {dict, what}); };
    if (is_table(translator, dict)) {
        const Value positions = table_positions(translator, *dict.as<Object>());
        return positions.is<Choice>() ? map_parts(positions, over) : over(positions);
    }
    Tuple keys;
    for (const auto& [key, value] : entries(translator, *dict.as<Object>())) {
        if (!is_true(is_bound(value))) {
            if (key.is<Number>()) become_table(translator, *dict.as<Object>());
            translator.unsupported("a loop over a dict whose keys depend on the path taken");
        }
        keys.items.push_back(key);
    }
    return over(keys);
}

std::pair<Value, Value> entries_of(Translator& translator, const Value& dict) {
    if (is_table(translator, dict)) return table_entries(translator, *dict.as<Object>());
    Tuple keys;
    Tuple values;
    for (const auto& [key, value] : entries(translator, *dict.as<Object>())) {
        keys.items.push_back(key);
        values.items.push_back(value);
    }
    return {keys, values};
}

Definitions dict_methods() {
    using Call = const Invocation&;
    return {
        {"dict.keys dict.values dict.items", "self",
         [](Call call) { return Builtin{view_name, {call["self"], std::string(call.name.substr(5))}}; }},
        {"dict.item()", "self what at", item_of_dict},
        {"dict.get", "self key default?",
         [](Call call) {
             return or_else(call.translator, find_entry(call.translator, call["self"], call["key"]),
                            [&] { return call["default"]; });
         }},
        {"dict.pop", "self key default?", pop_entry},
        {"set.remove set.discard", "self key", pop_entry},
        {"dict.setdefault", "self key default?", set_default},
        {"set.add", "self key", set_default},
        {"dict.clear set.clear", "self", clear},
        {"dict.copy", "self", [](Call call) { return copy_of(call.translator, Form::Dict, call["self"]); }},
        {"set.copy builtins.set", "self?",
         [](Call call) { return copy_of(call.translator, Form::Set, call["self"]); }},
        {"dict.update set.update", "self other?",
         [](Call call) {
             if (call.given.contains("other")) update_dict(call.translator, call["self"], call["other"]);
             return Value();
         }},
        {"builtins.dict", "other?",
         [](Call call) { return copy_of(call.translator, Form::Dict, call["other"]); }},
    };
}

}  // namespace thalweg::python
