// Strings. What is done to constants is done now, by CPython. One that is formatted from computed values is
// made when it goes back to CPython, as a result or a message, and can do nothing else.
#pragma once

#include "frontends/python/functions.h"
#include "frontends/python/heap.h"

namespace thalweg::python {

// What the function of thalweg._results with this name makes of the arguments.
Value make_string(Translator& translator, const std::string& helper, const Values& arguments);
// `stem` is such as "add", "eq" or "contains". Nothing if neither operand is a string.
std::optional<Value> string_operator(Translator& translator, const std::string& stem, const Value& left,
                                     const Value& right);
Value string_item(Translator& translator, const Value& text, const Value& key);

Definitions string_functions();

}  // namespace thalweg::python
