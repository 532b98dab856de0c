// The arguments that many of NumPy's functions share: `out`, `where`, `casting`, `axis` and `keepdims`.
#pragma once

#include "array/reduce.h"
#include "array/ufuncs.h"
#include "frontends/python/functions.h"

namespace thalweg::python {

// A Python float.
Number literal(double value);
// The position of a string argument among those that compile.
size_t choice_of(const Invocation& call, std::string_view parameter, const std::vector<std::string>& choices,
                 size_t usual = 0);
// Another of NumPy's functions, given those of the call's own arguments that are named too.
Value forward(const Invocation& call, const std::string& function, const Values& arguments,
              std::initializer_list<const char*> keywords);

Casting casting_of(const Invocation& call);
// The bools of `where`, unless it is left out or True.
std::optional<Operand> mask_of(const Invocation& call);
// An elementwise result, or else `out` once it holds the result, under `where`, `casting` and `order`.
Value deliver(const Invocation& call, std::string_view name, const Operand& result, const Value& out);
inline Value deliver(const Invocation& call, std::string_view name, const Operand& result) {
    return deliver(call, name, result, call["out"]);
}

// Null unless there is an `out`, which must be one array.
const Array* out_of(const Invocation& call);
// All of them, unless `axis` names one or several.
Axes reduced_axes(const Invocation& call, int rank);
// The elements of the source that `where` chooses, as for Terms.
Formula chosen_by(const Invocation& call, const Array& source);
// The result, or else `out`, of its very shape, once it holds the result.
Value deliver_whole(const Invocation& call, const Array& result);
// The same for a result without the reduced axes, which `keepdims` puts back.
Value deliver_reduced(const Invocation& call, const Array& result, const Axes& axes);

}  // namespace thalweg::python
