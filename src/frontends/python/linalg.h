// What the tables of linear algebra and polynomials share.
#pragma once

#include "frontends/python/functions.h"

namespace thalweg::python {

// The parts of numpy_linalg().
Definitions numpy_products();
Definitions numpy_norms();
Definitions numpy_polynomials();
Definitions numpy_series();
Definitions scipy_linalg();

// np.linalg.norm over two axes, as an array.
Array matrix_norm(const Invocation& call, const Array& source, const Value& order, int rows, int columns);
// The greatest along the axes, or zero.
Array largest_size(Translator& translator, const Array& sizes, const std::vector<int>& axes);
// Whether the formula holds for some element.
Expr any_element(Translator& translator, const Array& array, const std::function<Expr(Expr)>& condition);
Expr are_finite(Translator& translator, const Array& array);
bool numpy_is_at_least(Translator& translator, int major, int minor);
// The distance from 1 to the next number of a float or complex type.
double epsilon_of(Scalar type);
// A string argument.
std::string option(const Invocation& call, std::string_view parameter, const std::string& usual);

// Likewise for polynomials. A number becomes one coefficient.
Array coefficients_of(const Invocation& call, const Value& value);
// How many elements come before the first for which the formula holds; all of them if there is none.
Expr count_until(Translator& translator, const Array& vector, const std::function<Expr(Expr)>& condition);
Expr is_nonzero(Expr x);
// The vector with zeros around it.
Array with_zeros(Translator& translator, const Array& vector, Expr before, Expr after);

}  // namespace thalweg::python
