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
        Integer,     // the type they meet in, which must be an integer
        Scaling,     // the first as for Inexact, and the second i64
    };
    enum class OnComplex : uint8_t { Works, Raises };

    std::string_view name;
    int arity;
    Rule rule;
    OnComplex on_complex;
    // `fused` is as in formulas.h.
    std::function<Expr(const Exprs& x, bool fused)> formula;
    // The combiner that its reduce() uses, if it has one.
    std::optional<Op> combiner = std::nullopt;
    // Where its reduce() starts, if it has no combiner but may take elements in any order.
    std::optional<double> identity = std::nullopt;
    // The formula of its second result, if it has two.
    decltype(formula) second = nullptr;
    // In place of a formula, for a function that needs a loop.
    Expr (*procedure)(Builder&, Expr, Expr) = nullptr;
    bool takes_halves = false;  // as they are, and not as f32
};

enum class Casting : uint8_t { No, Safe, SameKind, Unsafe };

struct UfuncOptions {
    bool fused = false;
    std::optional<Scalar> dtype;  // of the result
    Casting casting = Casting::SameKind;
    bool gives_second = false;
};

bool can_cast(Scalar from, Scalar to, Casting casting);

const std::vector<Ufunc>& all_ufuncs();
// Null if there is none.
const Ufunc* find_ufunc(std::string_view name);

// Gives a Number if no operand has an axis. Raises TypeError, ValueError or OverflowError.
Operand apply_ufunc(Context& context, std::string_view name, const Operands& operands, bool fused = false);
Operand apply_ufunc(Context& context, const Ufunc& ufunc, const Operands& operands,
                    const UfuncOptions& options);
// Stores a ufunc's result through `out=`, but only where the bools of `mask` hold.
void store_result(Context& context, std::string_view name, const Operand& result, const Array& out,
                  Casting casting = Casting::SameKind, const std::optional<Operand>& mask = {});

// The type that the operands are cast to. Raises TypeError.
Scalar working_type(Context& context, const Ufunc& ufunc, const Operands& operands);
// The type of the result, for operands that have been cast.
Scalar result_type(const Ufunc& ufunc, Scalar working);
// The ufunc on elements of its working type. It may emit a loop or a check.
Expr apply_to_elements(Builder& b, const Ufunc& ufunc, const Exprs& x, bool fused = false);
// The same for one that needs neither, such as "add".
Expr on_elements(std::string_view name, const Exprs& x);

// The formula on the operands, each cast to its type in `types`. Numbers are not checked to fit.
Operand map_as(Context& context, const Operands& operands, const std::vector<Scalar>& types,
               const std::function<Expr(const Exprs&)>& formula);

}  // namespace thalweg::array
