// Attributes, methods and classes, by CPython's rules.
#pragma once

#include "frontends/python/heap.h"

namespace thalweg::python {

// `object.name`, of any value.
Value read_attribute(Translator& translator, const Value& object, const std::string& name);
// The same, but Unbound where that would raise AttributeError.
Value find_attribute(Translator& translator, const Value& object, const std::string& name);
// An Unbound value deletes it.
void write_attribute(Translator& translator, const Value& object, const std::string& name,
                     const Value& value);
// object.__setattr__, which does not ask the class's own.
void store_attribute(Translator& translator, const Value& object, const std::string& name,
                     const Value& value);

// A global or closure variable of a function, or a module's, if the call has assigned it.
std::optional<Value> assigned_outer_variable(Translator& translator, const Object& owner,
                                             const std::string& name);
void write_outer_variable(Translator& translator, const Object& owner, const std::string& name,
                          const Value& value);

// Of an object that can be looked into, or a named tuple.
std::optional<Object> class_of(Translator& translator, const Value& value);
// type(), of a value that is not a Choice.
Value type_of_value(Translator& translator, const Value& value);
// Such as "__add__", bound to the object. Nothing if it has only the behaviour of `object` or `tuple`.
std::optional<Value> special_method(Translator& translator, const Value& object, const std::string& name);
Value construct(Translator& translator, const Object& type, const Arguments& arguments);
Value call_instance(Translator& translator, const Value& object, const Arguments& arguments);
Value make_super(Translator& translator, const Value& type, const Value& object);

}  // namespace thalweg::python
