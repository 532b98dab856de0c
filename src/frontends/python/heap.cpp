#include "frontends/python/heap.h"

#include <algorithm>

namespace thalweg::python {
namespace {

// Null if it has none. `V` is Value or const Value.
template <class V>
auto* parts_of(V& value) {
    auto* iterator = std::get_if<Iterator>(&value);
    if (auto* choice = std::get_if<Choice>(&value)) return &choice->cases;
    if (auto* tuple = std::get_if<Tuple>(&value)) return &tuple->items;
    if (auto* builtin = std::get_if<Builtin>(&value)) return &builtin->bound;
    return iterator != nullptr ? &iterator->sources : nullptr;
}

Value flattened(const Choice& choice) {
    Choice flat;
    for (size_t i = 0; i < choice.cases.size(); i++) {
        const Choice inner = as_choice(choice.cases[i]);
        for (size_t j = 0; j < inner.cases.size(); j++) {
            flat.conditions.push_back(choice.conditions[i] & inner.conditions[j]);
            flat.cases.push_back(inner.cases[j]);
        }
    }
    return flat;
}

}  // namespace

bool is_bare_list(const Value& value) {
    return is_grown(value) || (value.is<Tuple>() && value.as<Tuple>()->is_list);
}

const Values* members_of(const Value& value, std::string_view name) {
    const auto* builtin = value.as<Builtin>();
    return builtin != nullptr && builtin->name == name ? &builtin->bound : nullptr;
}

bool holds_any(const Value& value, const std::function<bool(const Value&)>& predicate) {
    const Values* parts = parts_of(value);
    const auto inside = [&](const Value& part) { return holds_any(part, predicate); };
    return predicate(value) || (parts != nullptr && std::ranges::any_of(*parts, inside));
}

Value map_parts(const Value& value, const std::function<Value(const Value&)>& change) {
    Value result = value;
    if (Values* parts = parts_of(result)) {
        for (Value& part : *parts) part = change(part);
    }
    return result.is<Choice>() ? flattened(*result.as<Choice>()) : result;
}

Expr is_bound(const Value& value) {
    const auto* choice = value.as<Choice>();
    Expr bound = boolean(!value.is<Unbound>());
    for (size_t i = 0; choice != nullptr && i < choice->cases.size(); i++) {
        if (choice->cases[i].is<Unbound>()) bound = bound & ~choice->conditions[i];
    }
    return bound;
}

Value or_else(Translator& translator, const Value& value, const Producer& missing) {
    const auto present = [&]() -> Value {
        Choice rest;
        const Choice all = as_choice(value);
        for (size_t i = 0; i < all.cases.size(); i++) {
            if (all.cases[i].is<Unbound>()) continue;
            rest.conditions.push_back(all.conditions[i]);
            rest.cases.push_back(all.cases[i]);
        }
        if (rest.cases.empty()) throw Unreachable();
        return rest.cases.size() == 1 ? rest.cases[0] : narrowed(translator, rest);
    };
    return conditional(translator, is_bound(value), present, missing);
}

Value named(Translator& translator, const Value& value, const std::string& hint) {
    for (const Value& each : as_choice(value).cases) {
        if (each.is<Iterator>()) translator.unsupported("an iterator that is kept");
    }
    Value result = value;
    const auto name = [&](Expr& expr) {
        const bool is_index = expr.type() == Scalar::I64 && !expr.is(Op::Cast);
        expr = is_index ? translator.index(expr) : translator.let(expr, hint);
    };
    if (auto* number = std::get_if<Number>(&result); number != nullptr && number->casts.empty())
        name(number->value);
    if (const auto* array = result.as<Array>();
        array != nullptr && translator.is_temporary(array->memory.name)) {
        translator.renamed.try_emplace(array->memory.name, translator.names.fresh(hint));
    }
    if (auto* tuple = std::get_if<Tuple>(&result)) {
        for (Value& item : tuple->items) item = named(translator, item, hint);
    }
    return result;
}

Value library_object(Translator& translator, const std::string& module, const std::string& name) {
    return translator.host.ask(translator, "named", {module, name});
}

Value result_helper(Translator& translator, const std::string& name) {
    return library_object(translator, "thalweg._results", name);
}

Instance* instance_of(Translator& translator, const Value& value) {
    const auto* object = value.as<Object>();
    if (object == nullptr || object->kind != Object::Kind::Instance) return nullptr;
    return &translator.world->instances[object->id];
}

bool has_form(Translator& translator, const Value& value, Form form) {
    const Instance* instance = instance_of(translator, value);
    return instance != nullptr && instance->form == form;
}

Object handle_of(Translator& translator, size_t id) {
    return {Object::Kind::Instance, id, translator.world->instances[id].description};
}

void begin_life(Translator& translator, size_t id) {
    World& world = *translator.world;
    world.heap[id] = std::make_shared<Fields>();
    if (world.instances[id].form != Form::List && !world.instances[id].is_table) return;
    const Name label = world.slot_labels[id] = translator.names.fresh("lists");
    translator.b.emit(Sequence{}, label);
    translator.patches[label] = {};
}

Object make_instance(Translator& translator, const Instance& instance) {
    std::vector<Instance>& instances = translator.world->instances;
    instances.push_back(instance);
    begin_life(translator, instances.size() - 1);
    return handle_of(translator, instances.size() - 1);
}

Object given_instance(Translator& translator, const Instance& instance) {
    std::vector<Instance>& instances = translator.world->instances;
    const auto is_it = [&](const Instance& each) {
        return instance.input ? each.input == instance.input
                              : each.form == Form::Scope && each.type.id == instance.type.id;
    };
    const size_t id = std::ranges::find_if(instances, is_it) - instances.begin();
    if (id == instances.size()) instances.push_back(instance);
    return handle_of(translator, id);
}

const Fields& fields_in(const Heap& heap, size_t id) {
    static const Fields none;
    const auto found = heap.find(id);
    return found != heap.end() ? *found->second : none;
}

Value field_in(Translator& translator, const Heap& heap, size_t id, const Value& key) {
    for (const auto& [name, value] : fields_in(heap, id)) {
        if (name == key) return value;
    }
    const Instance& instance = translator.world->instances[id];
    if (instance.form == Form::Object && instance.input) {
        return translator.host.part(translator, *instance.input, Part::Attribute, *key.as<std::string>())
            .value_or(Unbound{});
    }
    const auto first = std::ranges::find(instance.initial, key, &Fields::value_type::first);
    return instance.form == Form::Scope && first != instance.initial.end() ? first->second : Unbound{};
}

Value field(Translator& translator, const Object& object, const Value& key) {
    return narrowed(translator, field_in(translator, translator.world->heap, object.id, key));
}

void set_fields(Translator& translator, const Object& object, Fields fields) {
    translator.world->heap[object.id] = std::make_shared<Fields>(std::move(fields));
}

void set_field(Translator& translator, const Object& object, const Value& key, const Value& value) {
    const Instance& instance = translator.world->instances[object.id];
    // The caller must get the very list that other names have.
    if (instance.is_given() && instance.form != Form::List && !instance.is_table &&
        !translator.world->lessons.shares_lists && holds_any(value, is_bare_list))
        share_lists(translator, "");
    const Value kept = named(translator, value, key.is<std::string>() ? *key.as<std::string>() : "item");
    Fields fields = fields_in(translator.world->heap, object.id);
    const auto found = std::ranges::find(fields, key, &Fields::value_type::first);
    (found != fields.end() ? *found : fields.emplace_back(key, Value())).second = kept;
    set_fields(translator, object, std::move(fields));
}

Slots slots_of(Translator& translator, const Object& object, const std::string& key) {
    return {[&translator, id = object.id, key](const std::string& part, Scalar type, Expr) {
        const auto [found, is_new] = translator.world->slots.try_emplace({id, key + " " + part});
        Container& slot = found->second;
        if (!is_new) return slot;
        slot = {translator.names.fresh(key), type, {}, {}, Space::Slot};
        Block& declarations = translator.patches[translator.world->slot_labels.at(id)];
        declarations.push_back(translator.b.collect([&] { translator.b.emit(Declare{slot}); })[0]);
        return slot;
    }};
}

Value list_field(Translator& translator, const Object& object, const std::string& key) {
    return unparked(translator, field(translator, object, key), slots_of(translator, object, key));
}

void set_list_field(Translator& translator, const Object& object, const std::string& key, const Value& list,
                    const Value& before) {
    set_field(translator, object, key, parked(translator, list, slots_of(translator, object, key), before));
}

void prepare_change(Translator& translator, const Object& object, bool resizes) {
    Instance& instance = translator.world->instances[object.id];
    if (resizes && std::ranges::count(translator.world->iterated, object.id) > 0)
        translator.unsupported("a change to the size of " + object.description + " in a loop over it");
    if (!instance.input || instance.is_changed) return;
    instance.is_changed = true;
    throw Restart();
}

bool has_changes(Translator& translator) {
    const World& world = *translator.world;
    return std::ranges::any_of(world.heap, [&](const auto& entry) {
        const Instance& instance = world.instances[entry.first];
        return (instance.is_given() && (instance.is_changed || !instance.is_table)) ||
               (entry.first == world.warnings && !entry.second->empty());
    });
}

void share_lists(Translator& translator, const std::string& what) {
    if (std::exchange(translator.world->lessons.shares_lists, true)) translator.unsupported(what);
    throw Restart();
}

}  // namespace thalweg::python
