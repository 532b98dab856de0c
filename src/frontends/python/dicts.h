// Dicts and sets. One whose keys are constants has a field for each. Once a key is stored that is known only
// at run time, it is a hash table instead: see tables.h. A set is a dict whose values are None.
#pragma once

#include "frontends/python/functions.h"
#include "frontends/python/heap.h"

namespace thalweg::python {

using Keywords = decltype(Arguments::keywords);

// A new, empty one.
Object make_dict(Translator& translator, Form form = Form::Dict);
Object dict_of_keywords(Translator& translator, const Keywords& keywords);
// `**dict`.
Keywords keywords_of(Translator& translator, const Value& dict);
// Puts a given one that the call changes, or that is a table, into the heap.
void load_dict(Translator& translator, const Object& dict);

Expr has_key(Translator& translator, const Value& dict, const Value& key);
// Raises KeyError.
Value entry_of(Translator& translator, const Value& dict, const Value& key);
// An Unbound value removes the key, if it is there.
void set_entry(Translator& translator, const Value& dict, const Value& key, const Value& value);
// dict.update(), or set.update().
void update_dict(Translator& translator, const Value& dict, const Value& source);
Value count_keys(Translator& translator, const Value& dict);
// `what` is "keys", "values" or "items". A set's keys come in the order in which they were added.
Value iterate_dict(Translator& translator, const Value& dict, const std::string& what);
// A list of its keys, and one of its values. Those of keys that may be missing have an Unbound case.
std::pair<Value, Value> entries_of(Translator& translator, const Value& dict);
// Whether a dict takes them for one key. Neither is or holds a Choice.
Expr is_same_key(Translator& translator, const Value& a, const Value& b);

Definitions dict_methods();

}  // namespace thalweg::python
