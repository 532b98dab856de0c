// np.linalg on square matrices and stacks of them. As in NumPy, the work is done in double precision
// whatever the types. These raise LinAlgError.
#pragma once

#include "array/array.h"

namespace thalweg::array {

// Reads one triangle alone.
Array cholesky(Context& context, const Array& matrices, bool upper);
// `sides` is one vector, or matrices that broadcast against the others.
Array solve(Context& context, const Array& matrices, const Array& sides);
Array invert(Context& context, const Array& matrices);

Array determinant(Context& context, const Array& matrices);
// Its sign, and the logarithm of its magnitude.
std::pair<Array, Array> log_determinant(Context& context, const Array& matrices);

}  // namespace thalweg::array
