// Python's operators on any values. They go by the names of their ufuncs, and "matmul".
#pragma once

#include "frontends/python/translator.h"

namespace thalweg::python {

Value unary_operator(Translator& translator, std::string_view name, const Value& value);
Value binary_operator(Translator& translator, std::string_view name, const Value& left, const Value& right);
// `left op= right`: an array is changed and returned.
Value in_place_operator(Translator& translator, std::string_view name, const Value& left, const Value& right);
// `is`, where one side is None, a Python bool or a type.
Expr is_same_object(Translator& translator, const Value& left, const Value& right);
// `in`, on a tuple or list.
Expr is_member(Translator& translator, const Value& item, const Value& sequence);

}  // namespace thalweg::python
