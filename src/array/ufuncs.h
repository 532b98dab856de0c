// NumPy's elementwise functions, with its types and broadcasting.
#pragma once

#include <string_view>

#include "array/number.h"

namespace thalweg::array {

struct Ufunc {
    // How the operands' types decide the type that the formula works in.
    enum class Rule : uint8_t {
        Common,      // the type they meet in
        NotBool,     // likewise, but bools are an error
        Numeric,     // likewise, but bools become i8
        Bitwise,     // likewise, but only bools and integers
        Shift,       // only integers; bools become i8
        Inexact,     // integers become the smallest float that holds them
        Double,      // at least f64
        Division,    // integers become f64
        Comparison,  // the type they meet in, but integers compare exactly
        Logical,     // bool
    };
    enum class OnComplex : uint8_t { Works, Raises, Unsupported };

    std::string_view name;
    int arity;
    Rule rule;
    OnComplex on_complex;
    // `fused` is as in formulas.h.
    std::function<Expr(const Exprs& x, bool fused)> formula;
    // The combiner that its reduce() uses, if it has one.
    std::optional<Op> combiner = std::nullopt;
};

const std::vector<Ufunc>& all_ufuncs();
// Null if there is none.
const Ufunc* find_ufunc(std::string_view name);

// Gives a Number if no operand has an axis. Raises TypeError, ValueError or OverflowError.
Operand apply_ufunc(Context& context, std::string_view name, const Operands& operands, bool fused = false);
// Stores a ufunc's result through `out=`, which allows only casts of the same kind.
void store_result(Context& context, std::string_view name, const Operand& result, const Array& out);

// The formula on the operands, each cast to its type in `types`. Numbers are not checked to fit.
Operand map_as(Context& context, const Operands& operands, const std::vector<Scalar>& types,
               const std::function<Expr(const Exprs&)>& formula);

}  // namespace thalweg::array
