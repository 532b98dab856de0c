// A Python value as the argument that an operation needs. What does not convert raises as Python
// would where that is certain, and is unsupported otherwise. None of these takes a Choice but truth().
#pragma once

#include "frontends/python/translator.h"

namespace thalweg::python {

// The name of a Builtin that stands for what tobytes() gives, with a vector bound that nothing changes.
constexpr const char* bytes_of_array = "a bytes object";
// Likewise for `array.flags`, with the array bound.
constexpr const char* array_flags = "the flags of an array";

Expr truth(Translator& translator, const Value& value);
// Python's __index__: an i64, or nothing if the value is no integer.
Expr try_index(Translator& translator, const Value& value);
Expr to_index(Translator& translator, const Value& value);
// Values that the program's structure depends on. `what` names them in messages.
int64_t to_constant(Translator& translator, const Value& value, const std::string& what);
bool to_flag(Translator& translator, const Value& value, const std::string& what);

// A number, or the element of an array with no axes.
Number to_number(Translator& translator, const Value& value);
// Python's int() of a real number.
Expr to_python_int(Translator& translator, const Number& number);
// `.item()`: the nearest of Python's own types.
Value to_python_number(Translator& translator, const Number& number);
// What storing the number in an array of `type` stores, with NumPy's checks.
Expr to_element(Translator& translator, const Number& number, Scalar type);
// Stores that at a place. This takes a Choice too.
void store_number(Translator& translator, Expr place, const Value& number);

// Sequences become new arrays; numbers stay numbers.
Operand to_operand(Translator& translator, const Value& value);
// np.asarray.
Array to_array(Translator& translator, const Value& value, std::optional<Scalar> dtype = {});

// The items of a tuple or list, or else the value alone.
Values items_or_self(const Value& value);
// An integer or a sequence of them.
Exprs to_integers(Translator& translator, const Value& value);
// Likewise, and raises ValueError on a negative one.
Exprs to_shape(Translator& translator, const Value& value);
// Nothing for None.
std::optional<Scalar> to_dtype(Translator& translator, const Value& value);

}  // namespace thalweg::python
