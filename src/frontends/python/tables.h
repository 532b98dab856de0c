// A dict or set whose keys are numbers, or tuples of them, that are known only at run time.
//
// It is laid out as CPython's dict is: lists of hashes, keys and values in the order of insertion, and an
// index into them with open addressing. The keys here are not Choices.
#pragma once

#include "frontends/python/heap.h"

namespace thalweg::python {

// Whether the numbers are equal, and so hash alike. Unlike `==` it never rounds one to the other's type.
Expr are_equal_keys(Translator& translator, const Number& a, const Number& b);

void clear_table(Translator& translator, const Object& table);
Expr table_size(Translator& translator, const Object& table);
Expr is_in_table(Translator& translator, const Object& table, const Value& key);
// Unbound if it is missing.
Value find_in_table(Translator& translator, const Object& table, const Value& key);
// An Unbound value removes the key, if it is there.
void put_in_table(Translator& translator, const Object& table, const Value& key, const Value& value);

// The positions of its entries, in order, for a loop.
Value table_positions(Translator& translator, const Object& table);
Value table_key(Translator& translator, const Object& table, const Value& position);
Value table_value(Translator& translator, const Object& table, const Value& position);
// A list of its keys, and one of its values.
std::pair<Value, Value> table_entries(Translator& translator, const Object& table);

}  // namespace thalweg::python
