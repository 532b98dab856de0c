// Decompositions of matrices and stacks of them. The signs and order of their vectors are LAPACK's choice, so
// they run the very loops that np.linalg runs. These raise LinAlgError.
#pragma once

#include "frontends/python/functions.h"

namespace thalweg::python {

struct Eigensystem {
    Array values;
    std::optional<Array> vectors;
};

// Reads one triangle alone.
Eigensystem hermitian_eigensystem(Translator& translator, const Array& matrices, bool upper,
                                  bool with_vectors);
// Always complex.
Eigensystem eigensystem(Translator& translator, const Array& matrices, bool with_vectors);
// What `use` makes of it, or of its real parts if the matrices and all the values are real.
Value real_if_possible(Translator& translator, const Array& matrices, const Eigensystem& system,
                       const std::function<Value(const Eigensystem&)>& use);

struct SingularSystem {
    Array left;
    Array values;
    Array right;
};

Array singular_values(Translator& translator, const Array& matrices);
SingularSystem singular_system(Translator& translator, const Array& matrices, bool full);

// The triangle R with Householder's reflectors below it, and their scales, in double precision.
struct Reflectors {
    Array packed;
    Array scales;
};

Reflectors reflectors_of(Translator& translator, const Array& matrices);
// R, which has as many rows as the matrices if `complete`.
Array triangular_factor(Translator& translator, const Reflectors& reflectors, bool complete);
// Q, which is square if `complete`.
Array orthogonal_factor(Translator& translator, const Reflectors& reflectors, bool complete);

struct LeastSquares {
    Array solution;
    Array residuals;  // empty unless there are more rows than columns, and the rank is full
    Expr rank;        // an i32
    Array singular_values;
};

// `sides` is a vector or a matrix. Singular values up to `cutoff` times the largest count as zero.
LeastSquares least_squares(Translator& translator, const Array& matrix, const Array& sides, Expr cutoff);

// In double precision, and NaN where a matrix is singular.
Array inverse_or_nan(Translator& translator, const Array& matrices);

}  // namespace thalweg::python
