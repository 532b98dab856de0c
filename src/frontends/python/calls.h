// Calls of anything that can be called.
#pragma once

#include "frontends/python/functions.h"
#include "frontends/python/heap.h"

namespace thalweg::python {

Value call(Translator& translator, const Value& callee, const Arguments& arguments);
// The same with one argument, where a change to an existing array or object is unsupported.
Value call_without_writes(Translator& translator, const Value& callee, const Value& argument);
// Translates the body of a Python function, nested or not, in place.
Value call_in_place(Translator& translator, const Value& callee, const Arguments& arguments);
// Whether it is a function, a method or a class, as opposed to an object that has a __call__.
bool is_function(const Value& value);

Definitions object_builtins();
Definitions iteration_builtins();

}  // namespace thalweg::python
