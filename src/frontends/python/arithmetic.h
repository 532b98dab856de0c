// Python's own bool, int, float and complex. They raise where NumPy's numbers would wrap or give
// an infinity, and an int never wraps: past 64 bits the call ends as `unrepresentable`.
#pragma once

#include "frontends/python/translator.h"

namespace thalweg::python {

// Operations go by the names of their ufuncs: "add", "less", "negative", "absolute".
Value python_unary(Translator& translator, std::string_view name, const Number& x);
Value python_binary(Translator& translator, std::string_view name, const Number& a, const Number& b);

}  // namespace thalweg::python
