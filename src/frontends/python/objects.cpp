#include "frontends/python/objects.h"

#include <algorithm>

#include "frontends/python/calls.h"
#include "frontends/python/dicts.h"
#include "frontends/python/failures.h"
#include "frontends/python/functions.h"
#include "frontends/python/protocols.h"

namespace thalweg::python {
namespace {

bool is_kind(const Value& value, Object::Kind kind) {
    return value.is<Object>() && value.as<Object>()->kind == kind;
}

// What a class, or an attribute of one that is not a Python function, is for. See role() in _classes.py.
std::string role_of(Translator& translator, const Value& value) {
    const Instance* instance = instance_of(translator, value);
    if (instance == nullptr && !value.is<Object>() && !value.is<Builtin>()) return "plain";
    const Value answer = instance != nullptr ? translator.host.ask(translator, "role", {instance->type})
                                             : translator.host.ask(translator, "role_of_callable", {value});
    return *answer.as<std::string>();
}

Value own(Translator& translator, const Value& object, const std::string& name) {
    return field(translator, *object.as<Object>(), name);
}

struct ClassAttribute {
    Value value = Unbound{};
    std::string role = "missing";

    // Whether it wins over the object's own __dict__.
    bool is_data() const {
        return role == "property" || role == "field" || role == "enum field" || role == "data descriptor";
    }
};

ClassAttribute look_up(Translator& translator, const Object& type, const std::string& name, int skipped = 0) {
    const std::optional<Value> found = translator.host.class_attribute(translator, type, name, skipped);
    if (!found) return {};
    return {*found, is_kind(*found, Object::Kind::Function) ? "function" : role_of(translator, *found)};
}

Value call_method(Translator& translator, const Value& object, const std::string& name,
                  const Values& arguments) {
    const std::optional<Value> method = special_method(translator, object, name);
    if (!method) translator.unsupported(name + " of " + describe(object));
    return call(translator, *method, {arguments, {}});
}

// The descriptor protocol. `object` is None where the class itself is asked.
Value bound_to(Translator& translator, const ClassAttribute& found, const std::string& name,
               const Value& object, const Object& type) {
    const std::string& role = found.role;
    if (role == "missing" || role == "plain") return found.value;
    if (role == "function" || (role == "generic" && found.value.is<Builtin>() && name != "__new__"))
        return object.is<None>() ? found.value : Builtin{method_name, {found.value, object}};
    if (role == "generic" && name == "__new__") return found.value;
    if (role == "staticmethod") return own(translator, found.value, "__func__");
    if (role == "classmethod") return Builtin{method_name, {own(translator, found.value, "__func__"), type}};
    if (role.ends_with("descriptor")) return call_method(translator, found.value, "__get__", {object, type});
    if (role == "field" && object.is<Tuple>()) {
        const Values names = items_or_self(translator.host.ask(translator, "fields_of", {type}));
        const auto position = std::ranges::find(names, Value(name));
        if (position != names.end()) return object.as<Tuple>()->items[position - names.begin()];
    }
    if (object.is<None>()) translator.unsupported("the attribute '" + name + "' of " + type.description);
    if (role == "property") return call(translator, own(translator, found.value, "fget"), {{object}, {}});
    if (role == "slot") return Unbound{};
    if (role == "enum field") return own(translator, object, "_" + name + "_");
    if (role != "cached_property" || !object.is<Object>())
        translator.unsupported("the attribute '" + name + "' of " + describe(object));
    const Value value = call(translator, own(translator, found.value, "func"), {{object}, {}});
    set_field(translator, *object.as<Object>(), name, value);
    return value;
}

Value of_object(Translator& translator, const Value& object, const Object& type, const std::string& name) {
    if (name == "__class__") return type;
    if (special_method(translator, object, "__getattribute__"))
        translator.unsupported(describe(object) + ", which has a __getattribute__");
    if (object.is<Tuple>() && (name == "_replace" || name == "_asdict"))
        return Builtin{"namedtuple." + name, {object}};
    const ClassAttribute found = look_up(translator, type, name);
    const auto from_class = [&] { return bound_to(translator, found, name, object, type); };
    const auto ordinary = [&] {
        if (found.is_data() || object.is<Tuple>()) return from_class();
        return or_else(translator, own(translator, object, name), from_class);
    };
    if (object.is<Tuple>() && found.role == "missing")
        translator.unsupported("the attribute '" + name + "' of " + describe(object));
    const std::optional<Value> fallback = special_method(translator, object, "__getattr__");
    if (!fallback) return ordinary();
    return or_else(translator, without_raising(translator, "AttributeError", ordinary),
                   [&] { return call(translator, *fallback, {{name}, {}}); });
}

Value of_class(Translator& translator, const Object& type, const std::string& name) {
    if (const Value members = translator.host.ask(translator, "enum_members", {type}); members.is<Object>()) {
        if (const auto member = translator.host.attribute(translator, *members.as<Object>(), name))
            return *member;
    }
    if (translator.host.ask(translator, "metaclass_has", {type, name}) == python_number(boolean(true)))
        translator.unsupported("the attribute '" + name + "' of " + type.description);
    return bound_to(translator, look_up(translator, type, name), name, None{}, type);
}

// Nothing for a value that get_attribute() knows more of.
std::optional<Value> of_case(Translator& translator, const Value& object, const std::string& name) {
    if (const std::optional<Object> type = class_of(translator, object))
        return of_object(translator, object, *type, name);
    if (const Values* parts = members_of(object, super_name)) {
        const Object& type = *(*parts)[0].as<Object>();
        const int skipped = std::stoi(*(*parts)[1].as<std::string>());
        const Value self = (*parts)[2] == Value(type) ? Value() : (*parts)[2];
        return bound_to(translator, look_up(translator, type, name, skipped), name, self, type);
    }
    if ((name == "__name__" || name == "__qualname__") && is_constant(object))
        return translator.host.ask(translator, "name_of", {object, name});
    if (is_kind(object, Object::Kind::Class)) return of_class(translator, *object.as<Object>(), name);
    if (is_kind(object, Object::Kind::Module))
        return assigned_outer_variable(translator, *object.as<Object>(), name);
    const auto* builtin = object.as<Builtin>();
    if (builtin != nullptr && builtin->name == "builtins.object" && is_defined("object." + name))
        return Builtin{"object." + name, {}};
    if (name == "__class__") return type_of_value(translator, object);
    return container_method(translator, object, name);
}

[[noreturn]] void lacks(Translator& translator, const Value& object, const std::string& name) {
    translator.fail("AttributeError", describe(object) + " has no attribute '" + name + "'");
}

Object scope_of(Translator& translator, const Object& owner, const std::string& name) {
    const Value scope = translator.host.ask(translator, "scope_of", {owner, name});
    return given_instance(translator,
                          {.form = Form::Scope, .type = *scope.as<Object>(), .description = "a scope"});
}

}  // namespace

std::optional<Object> class_of(Translator& translator, const Value& value) {
    if (const auto* tuple = value.as<Tuple>(); tuple != nullptr && tuple->named_class) {
        const Object type{Object::Kind::Class, *tuple->named_class};
        return *translator.host.ask(translator, "same", {type}).as<Object>();
    }
    if (!has_form(translator, value, Form::Object)) return std::nullopt;
    return instance_of(translator, value)->type;
}

Value type_of_value(Translator& translator, const Value& value) {
    const auto builtin = [&](const char* name) { return library_object(translator, "builtins", name); };
    if (const std::optional<Object> type = class_of(translator, value))
        return translator.host.ask(translator, "same", {*type});
    if (const auto* number = value.as<Number>())
        return Dtype{number->type(), number->weak ? Dtype::Form::PythonClass : Dtype::Form::NumpyClass};
    if (const Instance* instance = instance_of(translator, value)) {
        if (instance->input) return translator.host.ask(translator, "same", {instance->type});
        return builtin(instance->form == Form::List ? "list" : instance->form == Form::Dict ? "dict" : "set");
    }
    if (value.is<BigInteger>()) return builtin("int");
    if (const auto* tuple = value.as<Tuple>()) return builtin(tuple->is_list ? "list" : "tuple");
    if (is_grown(value)) return builtin("list");
    if (value.is<Range>() || value.is<Slice>()) return builtin(value.is<Range>() ? "range" : "slice");
    if (members_of(value, string_name) != nullptr) return builtin("str");
    if (members_of(value, exception_name) != nullptr) return class_of_exception(translator, value);
    if (is_kind(value, Object::Kind::Closure) || members_of(value, closure_name) != nullptr)
        return library_object(translator, "types", "FunctionType");
    return translator.host.ask(translator, "type_of", {value});
}

std::optional<Value> special_method(Translator& translator, const Value& object, const std::string& name) {
    const std::optional<Object> type = class_of(translator, object);
    if (!type) return std::nullopt;
    const ClassAttribute found = look_up(translator, *type, name);
    if (found.role == "missing" || found.role == "generic") return std::nullopt;
    return bound_to(translator, found, name, object, *type);
}

Value read_attribute(Translator& translator, const Value& object, const std::string& name) {
    const auto of_one = [&](const Value& each) {
        const std::optional<Value> found = of_case(translator, each, name);
        if (!found) return get_attribute(translator, each, name);
        return or_else(translator, *found, [&]() -> Value { lacks(translator, each, name); });
    };
    return for_each_type(translator, object, of_one);
}

Value find_attribute(Translator& translator, const Value& object, const std::string& name) {
    return for_each_type(translator, object, [&](const Value& each) -> Value {
        if (class_of(translator, each) || is_kind(each, Object::Kind::Class))
            return without_raising(translator, "AttributeError",
                                   [&] { return *of_case(translator, each, name); });
        if (is_kind(each, Object::Kind::Module)) {
            if (const std::optional<Value> found = of_case(translator, each, name)) return *found;
            return translator.host.attribute(translator, *each.as<Object>(), name).value_or(Unbound{});
        }
        const Value has =
            translator.host.ask(translator, "type_has", {type_of_value(translator, each), name});
        return has == python_number(boolean(true)) ? read_attribute(translator, each, name) : Unbound{};
    });
}

void store_attribute(Translator& translator, const Value& object, const std::string& name,
                     const Value& value) {
    if (!has_form(translator, object, Form::Object))
        translator.unsupported("an assignment to an attribute of " + describe(object));
    const Object type = instance_of(translator, object)->type;
    const ClassAttribute found = look_up(translator, type, name);
    const bool deletes = value.is<Unbound>();
    const Values arguments = deletes ? Values{object} : Values{object, value};
    if (found.role == "property") {
        const Value setter = own(translator, found.value, deletes ? "fdel" : "fset");
        if (setter.is<None>()) translator.fail("AttributeError", "property '" + name + "' cannot be changed");
        call(translator, setter, {arguments, {}});
    } else if (found.role == "data descriptor") {
        call_method(translator, found.value, deletes ? "__delete__" : "__set__", arguments);
    } else if (found.is_data() || found.role == "unknown" ||
               translator.host.ask(translator, "can_store", {type, name}) == python_number(boolean(false))) {
        translator.unsupported("an assignment to the attribute '" + name + "' of " + describe(object));
    } else {
        if (deletes)
            or_else(translator, own(translator, object, name),
                    [&]() -> Value { lacks(translator, object, name); });
        set_field(translator, *object.as<Object>(), name, value);
    }
}

void write_attribute(Translator& translator, const Value& object, const std::string& name,
                     const Value& value) {
    for_each_type(translator, object, [&](const Value& each) {
        const bool deletes = value.is<Unbound>();
        if (is_kind(each, Object::Kind::Module) && !deletes) {
            write_outer_variable(translator, *each.as<Object>(), name, value);
        } else if (const auto method =
                       special_method(translator, each, deletes ? "__delattr__" : "__setattr__")) {
            call(translator, *method, {deletes ? Values{name} : Values{name, value}, {}});
        } else {
            store_attribute(translator, each, name, value);
        }
        return Value();
    });
}

std::optional<Value> assigned_outer_variable(Translator& translator, const Object& owner,
                                             const std::string& name) {
    const auto has_it = [&](const auto& entry) {
        return translator.world->instances[entry.first].form == Form::Scope &&
               std::ranges::count(*entry.second, Value(name), &Fields::value_type::first) > 0;
    };
    if (std::ranges::none_of(translator.world->heap, has_it)) return std::nullopt;
    const Object scope = scope_of(translator, owner, name);
    if (std::ranges::count(fields_in(translator.world->heap, scope.id), Value(name),
                           &Fields::value_type::first) == 0)
        return std::nullopt;
    return field(translator, scope, name);
}

void write_outer_variable(Translator& translator, const Object& owner, const std::string& name,
                          const Value& value) {
    const Object scope = scope_of(translator, owner, name);
    const Object place = instance_of(translator, scope)->type;
    if (std::ranges::count(instance_of(translator, scope)->initial, Value(name),
                           &Fields::value_type::first) == 0) {
        const bool is_cell = place.description.find("cell") != std::string::npos;
        const std::optional<Value> first = is_cell ? translator.host.outer_variable(translator, owner, name)
                                                   : translator.host.attribute(translator, place, name);
        instance_of(translator, scope)->initial.emplace_back(name, first.value_or(Unbound{}));
    }
    set_field(translator, scope, name, value);
}

Value construct(Translator& translator, const Object& type, const Arguments& arguments) {
    const Value role = translator.host.ask(translator, "construction", {type});
    const auto with_first = [&](const Value& first) {
        Arguments all = arguments;
        all.positional.insert(all.positional.begin(), first);
        return all;
    };
    const ClassAttribute allocator = look_up(translator, type, "__new__");
    const Value object =
        allocator.role == "generic"
            ? call_builtin(translator, "object.__new__", {type})
            : call(translator, bound_to(translator, allocator, "__new__", None{}, type), with_first(type));
    if (class_of(translator, object) != type)
        translator.unsupported("a class whose __new__ gives " + describe(object));
    if (const std::optional<Value> initialiser = special_method(translator, object, "__init__")) {
        if (!call(translator, *initialiser, arguments).is<None>())
            translator.unsupported("an __init__ that returns something");
    } else if (role == Value(std::string("keywords")) && arguments.positional.empty()) {
        for (const auto& [name, value] : arguments.keywords)
            set_field(translator, *object.as<Object>(), name, value);
    } else if (allocator.role == "generic" && !(arguments.positional.empty() && arguments.keywords.empty())) {
        translator.unsupported("these arguments of " + type.description);
    }
    return object;
}

Value call_instance(Translator& translator, const Value& object, const Arguments& arguments) {
    if (!has_form(translator, object, Form::Object)) translator.unsupported("a call of " + describe(object));
    const std::string role = role_of(translator, object);
    const auto is_a = [&](const char* module, const char* name) {
        return translator.host.ask(translator, "class_named", {std::string(module), std::string(name)}) ==
               Value(instance_of(translator, object)->type);
    };
    Arguments all = arguments;
    if (role == "staticmethod") return call(translator, own(translator, object, "__func__"), arguments);
    if (is_a("types", "MethodType")) {
        all.positional.insert(all.positional.begin(), own(translator, object, "__self__"));
        return call(translator, own(translator, object, "__func__"), all);
    }
    if (is_a("functools", "partial")) {
        all = {items_or_self(own(translator, object, "args")), {}};
        all.positional.insert(all.positional.end(), arguments.positional.begin(), arguments.positional.end());
        all.keywords = keywords_of(translator, own(translator, object, "keywords"));
        for (const auto& keyword : arguments.keywords) {
            const auto same = std::ranges::find(all.keywords, keyword.first, &Keywords::value_type::first);
            (same != all.keywords.end() ? *same : all.keywords.emplace_back()) = keyword;
        }
        return call(translator, own(translator, object, "func"), all);
    }
    const std::optional<Value> method = special_method(translator, object, "__call__");
    if (!method) translator.fail("TypeError", describe(object) + " is not callable");
    return call(translator, *method, arguments);
}

Value make_super(Translator& translator, const Value& type, const Value& object) {
    return for_each_type(translator, object, [&](const Value& each) {
        const std::optional<Object> actual =
            is_kind(each, Object::Kind::Class) ? *each.as<Object>() : class_of(translator, each);
        if (!actual) translator.unsupported("super() for " + describe(each));
        if (!is_subclass(translator, *actual, type))
            translator.fail("TypeError", "super(type, obj): obj must be an instance or subtype of type");
        return Builtin{super_name,
                       {*actual, translator.host.ask(translator, "bases_to_skip", {*actual, type}), each}};
    });
}

}  // namespace thalweg::python
