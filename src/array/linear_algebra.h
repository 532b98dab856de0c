// np.linalg on square matrices and stacks of them. As in NumPy, the work is done in double precision
// whatever the types. These raise LinAlgError.
#pragma once

#include "array/array.h"

namespace thalweg::array {

void check_matrices(Context& context, const Array& matrices);
void check_square(Context& context, const Array& matrices);
// The type of results: integers give f64. Raises TypeError on 16-bit floats.
Scalar linalg_type(Context& context, const Array& array);
// The extents before the last two.
Exprs batch_of(const Array& matrices);
Expr rows_of(const Array& matrices);
Array swap_last_axes(const Array& matrices);
// The array itself if it has that type.
Array as_type(Context& context, const Array& array, Scalar type);

// Reads one triangle alone.
Array cholesky(Context& context, const Array& matrices, bool upper);
// `sides` is one vector, or matrices that broadcast against the others.
Array solve(Context& context, const Array& matrices, const Array& sides);
Array invert(Context& context, const Array& matrices);

Array determinant(Context& context, const Array& matrices);
// Its sign, and the logarithm of its magnitude.
std::pair<Array, Array> log_determinant(Context& context, const Array& matrices);

}  // namespace thalweg::array
