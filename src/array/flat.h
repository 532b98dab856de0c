// An array's elements by their row-major position, whatever its strides.
#pragma once

#include "array/array.h"

namespace thalweg::array {

// An element by its position, as a load or a place.
using Elements = std::function<Expr(Expr)>;

// The indices of a position that is in range.
Exprs unravel(Expr position, const Exprs& shape);
Elements flat_elements(Context& context, const Array& array);
// The first `count` elements of a vector that starts over when it ends. It is empty only if that is 0.
Elements cycled(Context& context, const Array& vector, Expr count);

// Fills a vector with another, as often as it takes. An empty one changes nothing.
void assign_cyclically(Context& context, const Array& target, const Array& vector);
// Stores the values, cyclically, at the positions in turn. One out of range raises IndexError when its
// turn comes.
void put_flat(Context& context, const Array& target, const Array& positions, const Array& values);

}  // namespace thalweg::array
