// Making objects, and reading and writing their fields. See world.h.
#pragma once

#include "frontends/python/join.h"

namespace thalweg::python {

using Form = Instance::Form;

// The names of Builtins that stand for values made of their members.
constexpr const char* closure_name = "a nested function";  // the Closure, then what it has captured
constexpr const char* method_name = "a bound method";      // a callable, then its first arguments
constexpr const char* super_name = "super()";              // the object's class, bases to skip, the object
constexpr const char* view_name = "a view of a dict";      // the dict, then "keys", "values" or "items"
// These are a callable and its arguments. CPython makes the call, if the value ever goes back to it.
constexpr const char* string_name = "a computed string";
constexpr const char* exception_name = "an exception";
constexpr const char* deferred_name = "a deferred call";

// The members of the Builtin with this name, or null.
const Values* members_of(const Value& value, std::string_view name);
// Whether it is a list that is not an Instance.
bool is_bare_list(const Value& value);
// Whether the predicate holds for the value, or for any case, item or member at any depth.
bool holds_any(const Value& value, const std::function<bool(const Value&)>& predicate);
// The value with `change` of each of its own cases, items or members.
Value map_parts(const Value& value, const std::function<Value(const Value&)>& change);
// The value, or where it is Unbound what `missing` gives.
Value or_else(Translator& translator, const Value& value, const Producer& missing);
Expr is_bound(const Value& value);
// Gives computed numbers a name, so that each is worked out once and expressions stay shallow.
Value named(Translator& translator, const Value& value, const std::string& hint);
// `module.name`, which never changes.
Value library_object(Translator& translator, const std::string& module, const std::string& name);
// A function of thalweg._results.
Value result_helper(Translator& translator, const std::string& name);

// Null for any other value. Making another object may move it.
Instance* instance_of(Translator& translator, const Value& value);
bool has_form(Translator& translator, const Value& value, Form form);
Object make_instance(Translator& translator, const Instance& instance);
// The one that has this `input`, or a Scope's `type`, if it is known already.
Object given_instance(Translator& translator, const Instance& instance);
Object handle_of(Translator& translator, size_t id);
// Emits the place where the slots of an object's lists will be declared.
void begin_life(Translator& translator, size_t id);

// Those in `heap`. For an Object or a Scope that was given, these are only the ones that were assigned.
const Fields& fields_in(const Heap& heap, size_t id);
// Unbound if there is none. A list in it is parked.
Value field_in(Translator& translator, const Heap& heap, size_t id, const Value& key);
Value field(Translator& translator, const Object& object, const Value& key);
void set_field(Translator& translator, const Object& object, const Value& key, const Value& value);
void set_fields(Translator& translator, const Object& object, Fields fields);

// The same for a field that holds a list's contents, which stay in slots of the object's own.
Slots slots_of(Translator& translator, const Object& object, const std::string& key);
Value list_field(Translator& translator, const Object& object, const std::string& key);
void set_list_field(Translator& translator, const Object& object, const std::string& key, const Value& list,
                    const Value& before = {});

// Call this before a List, Dict or Set is changed.
void prepare_change(Translator& translator, const Object& object, bool resizes);
// Whether the call has something to write back.
bool has_changes(Translator& translator);
// Translates afresh with every list an Instance. `what` is unsupported if they are already.
[[noreturn]] void share_lists(Translator& translator, const std::string& what);

}  // namespace thalweg::python
