// Subscripting with NumPy's rules: positions, slices, new axes, index arrays and masks.
#pragma once

#include <variant>

#include "array/views.h"

namespace thalweg::array {

struct NewAxis {
    bool operator==(const NewAxis&) const = default;
};

struct Ellipsis {
    bool operator==(const Ellipsis&) const = default;
};

// An Expr is one i64 position.
using Index = std::variant<Expr, Slice, NewAxis, Ellipsis, Array>;
using Indices = std::vector<Index>;

// Whether there is an array among them, so that reading copies.
bool is_advanced(const Indices& indices);
// Whether they name one element, and not an array of it.
bool is_element(const Array& array, const Indices& indices);

// A view, or a copy if the indices are advanced. Raises IndexError.
Array subscript(Context& context, const Array& array, const Indices& indices);
// Where an element is named twice, the later value stays.
void assign_subscript(Context& context, const Array& array, const Indices& indices, const Array& source);

// ufunc.at(): each element becomes `change` of itself and its value, once for each time it is named.
void update_subscript(Context& context, const Array& array, const Indices& indices, const Array& source,
                      const std::function<Expr(Expr, Expr)>& change);

// For each axis, the positions of the true elements in row-major order.
std::vector<Array> nonzero(Context& context, const Array& mask);

}  // namespace thalweg::array
