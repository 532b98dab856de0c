// Arguments that many of NumPy's functions on shapes and positions take.
#pragma once

#include "array/elementwise.h"
#include "frontends/python/functions.h"

namespace thalweg::python {

// A string, which must be one of `allowed`. The first is the default.
std::string word_of(const Invocation& call, std::string_view parameter,
                    std::initializer_list<std::string_view> allowed);
// The letter of `order`, as a capital. 'A' becomes 'C' or 'F' if there is a model.
char order_letter(const Invocation& call, char usual, const Array* model = nullptr);
// The memory order that `order` asks for. 'K' keeps that of `model`.
Order order_of(const Invocation& call, int rank, char usual, const Array* model = nullptr);
// Dense in column-major order, and not in row-major order.
Expr is_only_fortran(const Array& array);

// Whether the rule in `casting` allows the cast.
bool can_cast(const Invocation& call, Scalar from, Scalar to, std::string_view usual);
// Raises TypeError if it does not.
void check_cast(const Invocation& call, Scalar from, Scalar to, std::string_view usual);

// Flattened if the call has no `axis`.
Array along_or_flat(const Invocation& call, std::string_view parameter);
// An array that the call changes.
Array target_of(const Invocation& call, std::string_view parameter);
// Integers; an empty list counts as those.
Array positions_of(const Invocation& call, std::string_view parameter);
// The items that a "*rest" gathered.
const Values& rest_of(const Invocation& call);

}  // namespace thalweg::python
