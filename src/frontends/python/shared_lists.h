// Lists that are objects: those that a call was given, and all of them once one changes under a second name.
// The contents are a Tuple or a grown list, in the field "items".
#pragma once

#include "frontends/python/functions.h"
#include "frontends/python/heap.h"

namespace thalweg::python {

// Each list in the value becomes an object, if lists are shared.
Value boxed(Translator& translator, const Value& value);
// A list's contents as they are now. Any other value stays as it is.
Value contents(Translator& translator, const Value& value);
// The same at any depth, for code that keeps no list.
Value opened(Translator& translator, const Value& value);
// What Host::part() gave for Part::Keys or Part::Items, as a list's contents.
Value given_items(Translator& translator, size_t input, Part part, const std::string& what);
// Puts a given list that the call changes into the heap.
void load_list(Translator& translator, const Object& list);

Value iterate_list(Translator& translator, const Value& list);
// `is_new` tells that an appended array has no other name.
Value call_list_method(Translator& translator, const Value& list, const std::string& method,
                       const Values& arguments, bool is_new = false);
// The list after a method or "__setitem__", and the result, if its length and the positions are known now.
std::optional<std::pair<Value, Value>> after_plain_method(Translator& translator, const Value& list,
                                                          const std::string& method, const Values& arguments);

// list(). Its length is known now only if that of the source is.
Value listed(Translator& translator, const Value& source);
Value filtered(Translator& translator, const Value& source, const Value& predicate);
// The contents of sorted(). `key` may be None.
Value sorted(Translator& translator, const Value& source, const Value& key, bool reverses);
// binary_operator(), and `+` and `*` on lists of any length.
Value sequence_operator(Translator& translator, std::string_view name, const Value& left, const Value& right);
// Whether so many items should be translated one by one.
bool is_unrolled(Translator& translator, Expr count);

Definitions list_methods();

}  // namespace thalweg::python
