// Other ways of looking at an array's elements.
#pragma once

#include "array/array.h"

namespace thalweg::array {

// Python's slice. A null bound or step is the default.
struct Slice {
    Expr start;
    Expr stop;
    Expr step;

    bool operator==(const Slice&) const = default;
};

// How many of start, start + step, ... come before stop. The step is not 0.
Expr count_steps(Context& context, Expr start, Expr stop, Expr step);
// A position counted from either end, as one from the start. Raises IndexError.
Expr checked_position(Context& context, Expr position, Expr extent, int axis);

// `count` elements along the axis from `start`, all in range.
Array narrow(const Array& array, int axis, Expr start, Expr count, Expr step = 1);
Array slice(Context& context, const Array& array, int axis, const Slice& bounds);
// Fixes the axis at a position in range, and drops it.
Array pick(const Array& array, int axis, Expr position);
Array insert_axis(const Array& array, int axis);
// With axes of one element in front, up to this many in all.
Array with_rank(Array array, int64_t rank);
// np.atleast_3d.
Array with_depth(const Array& array);
// The result's axis i is the array's axes[i].
Array transpose(const Array& array, const Order& axes);
inline Array swapped(const Array& matrix) {
    return transpose(matrix, {1, 0});
}
Array flip(const Array& array, int axis);
// The diagonal of two axes, as a new last axis.
Array diagonal(Context& context, const Array& array, Expr offset, int first, int second);
// The real or imaginary parts of a complex array.
Array part(Context& context, const Array& array, bool imaginary);
// The same memory as another type: one of the same size, or the parts of a complex one.
Array reinterpret(Context& context, const Array& array, Scalar type);

// Raises `error` if the shapes do not broadcast together.
Exprs broadcast_shapes(Context& context, const std::vector<Exprs>& shapes, const char* error = "ValueError");
// For a shape that the array is known to broadcast to.
Array stretch(Context& context, const Array& array, const Exprs& shape);
// Raises ValueError if it does not.
Array broadcast_to(Context& context, const Array& array, const Exprs& shape);

}  // namespace thalweg::array
