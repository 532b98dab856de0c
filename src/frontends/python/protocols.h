// Python's operations on any value. These see to objects, containers and strings, and leave numbers and
// arrays to operators.h, subscripts.h and conversions.h, which know of no Instance.
#pragma once

#include "frontends/python/heap.h"

namespace thalweg::python {

// Calls `use` for each case of a Choice. Unlike for_each_case(), it does not look inside tuples.
Value for_each_type(Translator& translator, const Value& value,
                    const std::function<Value(const Value&)>& use);
// Whether the host can be given the very value: see Host::ask().
bool is_constant(const Value& value);
bool is_string(const Value& value);

// Operators go by the names of their ufuncs.
Value operate(Translator& translator, std::string_view name, const Value& operand);
Value operate(Translator& translator, std::string_view name, const Value& left, const Value& right);
Value operate_in_place(Translator& translator, std::string_view name, const Value& left, const Value& right);
Expr test(Translator& translator, const Value& value);
Expr is_identical(Translator& translator, const Value& left, const Value& right);
Expr is_among(Translator& translator, const Value& item, const Value& container);
Value length_of(Translator& translator, const Value& value);

Value read_item(Translator& translator, const Value& object, const Value& key);
// An Unbound value deletes it.
void write_item(Translator& translator, const Value& object, const Value& key, const Value& value);

// What items_of() can take. Each item is read when its turn comes.
Value iterable_of(Translator& translator, const Value& value);
// The same for a use that changes nothing before it has all the items.
Value all_items(Translator& translator, const Value& value);
// The objects that such a value runs over.
std::vector<size_t> iterated_objects(const Value& iterable);
// An iterator that calls the builtin with `bound` and each item of `source`.
Value mapped(const Value& source, const std::string& builtin, const Values& bound);

// A method of a string, list, dict or set, if the value is one.
std::optional<Value> container_method(Translator& translator, const Value& object, const std::string& name);

}  // namespace thalweg::python
