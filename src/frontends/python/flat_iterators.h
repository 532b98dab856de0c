// `array.flat`, which is an Iterator of the kind Flat, and NumPy's other iterators.
#pragma once

#include "frontends/python/subscripts.h"

namespace thalweg::python {

// The name of a Builtin that stands for one member of each index of np.ndindex. The shape and the axis are
// bound.
constexpr const char* positions_along_axis = "np.ndindex";

// The array whose `.flat` the value is, or else null.
const Array* flat_source(const Value& value);
// Nothing if the value is none of these iterators.
std::optional<Items> flat_items(Translator& translator, const Value& value);
// Neither takes a Choice.
Value get_flat(Translator& translator, const Array& array, const Value& key);
void set_flat(Translator& translator, const Array& array, const Value& key, const Value& value);

}  // namespace thalweg::python
