// One row for each ufunc.
#include <algorithm>
#include <limits>
#include <numbers>

#include "array/formulas.h"
#include "array/ufunc_formulas.h"
#include "array/ufuncs.h"
#include "ir/complex.h"

namespace thalweg::array {
namespace {

using enum Ufunc::Rule;
using enum Ufunc::OnComplex;
using formulas::like;
using Body = decltype(Ufunc::formula);

Body plain(Op op) {
    return [op](const Exprs& x, bool) { return apply(op, x); };
}

Body extended(Op op) {
    return [op](const Exprs& x, bool) { return formulas::extended(op, x); };
}

Body elementary(Op op) {
    return [op](const Exprs& x, bool) { return formulas::elementary(op, x[0]); };
}

Body swapped(Op op) {
    return [op](const Exprs& x, bool) { return formulas::extended(op, {x[1], x[0]}); };
}

Body unary(Expr (*formula)(Expr)) {
    return [formula](const Exprs& x, bool) { return formula(x[0]); };
}

Body binary(Expr (*formula)(Expr, Expr)) {
    return [formula](const Exprs& x, bool) { return formula(x[0], x[1]); };
}

// Whole numbers are rounded already.
Body rounding(Op op) {
    return [op](const Exprs& x, bool) {
        if (is_complex(x[0].scalar())) return make_complex(apply(op, {real(x[0])}), apply(op, {imag(x[0])}));
        return is_float(x[0].scalar()) ? apply(op, x) : x[0];
    };
}

Body ignoring_nan(Op op) {
    return [op](const Exprs& x, bool) {
        return select(formulas::is_nan(x[1]), x[0],
                      select(formulas::is_nan(x[0]), x[1], formulas::extended(op, x)));
    };
}

Body scaling(double numerator, double denominator) {
    return [=](const Exprs& x, bool) { return x[0] * (like(x[0], numerator) / like(x[0], denominator)); };
}

Expr heaviside(Expr x, Expr at_zero) {
    return select(lt(like(x, 0), x), like(x, 1),
                  select(lt(x, like(x, 0)), like(x, 0), select(eq(x, like(x, 0)), at_zero, x)));
}

std::vector<Ufunc> make_table() {
    constexpr double lowest = -std::numeric_limits<double>::infinity();
    std::vector<Ufunc> table{
        {"add", 2, Common, Works, extended(Op::Add), Op::Add},
        {"subtract", 2, NotBool, Works, extended(Op::Sub)},
        {"multiply", 2, Common, Works,
         [](const Exprs& x, bool fused) { return formulas::multiply(x[0], x[1], fused); }, Op::Mul},
        {"divide", 2, Division, Works, [](const Exprs& x, bool) { return formulas::divide(x[0], x[1]); }},
        {"floor_divide", 2, Numeric, Raises, binary(formulas::floor_divide)},
        {"remainder", 2, Numeric, Raises, binary(formulas::remainder)},
        {"fmod", 2, Numeric, Raises, plain(Op::Rem)},
        {"power", 2, Numeric, Works, binary(formulas::power)},
        {"float_power", 2, Double, Works, binary(formulas::power)},
        {"negative", 1, NotBool, Works, extended(Op::Neg)},
        {"positive", 1, NotBool, Works, unary([](Expr x) { return x; })},
        {"absolute", 1, Common, Works,
         [](const Exprs& x, bool fused) { return formulas::absolute(x[0], fused); }},
        {"fabs", 1, Inexact, Raises, plain(Op::Abs)},
        {"square", 1, Numeric, Works,
         [](const Exprs& x, bool fused) { return formulas::multiply(x[0], x[0], fused); }},
        {"reciprocal", 1, Numeric, Works, unary(formulas::reciprocal)},
        {"sign", 1, NotBool, Works, unary(formulas::direction)},
        {"conjugate", 1, Numeric, Works, unary(formulas::conjugate)},
        {"minimum", 2, Common, Works, extended(Op::Min), Op::Min},
        {"maximum", 2, Common, Works, extended(Op::Max), Op::Max},
        {"fmin", 2, Common, Works, ignoring_nan(Op::Min), Op::Min},
        {"fmax", 2, Common, Works, ignoring_nan(Op::Max), Op::Max},
        {"bitwise_and", 2, Bitwise, Raises, plain(Op::And), Op::And},
        {"bitwise_or", 2, Bitwise, Raises, plain(Op::Or), Op::Or},
        {"bitwise_xor", 2, Bitwise, Raises, plain(Op::Xor), Op::Xor},
        {"invert", 1, Bitwise, Raises, plain(Op::Not)},
        {"left_shift", 2, Shift, Raises, plain(Op::Shl)},
        {"right_shift", 2, Shift, Raises, plain(Op::Shr)},
        {"logical_and", 2, Logical, Works, plain(Op::And), Op::And},
        {"logical_or", 2, Logical, Works, plain(Op::Or), Op::Or},
        {"logical_xor", 2, Logical, Works, plain(Op::Xor), Op::Xor},
        {"logical_not", 1, Logical, Works, plain(Op::Not)},
        {"equal", 2, Comparison, Works, extended(Op::Eq)},
        {"not_equal", 2, Comparison, Works, extended(Op::Ne)},
        {"less", 2, Comparison, Works, extended(Op::Lt)},
        {"less_equal", 2, Comparison, Works, extended(Op::Le)},
        {"greater", 2, Comparison, Works, swapped(Op::Lt)},
        {"greater_equal", 2, Comparison, Works, swapped(Op::Le)},
        {"isnan", 1, Common, Works, unary(formulas::is_nan)},
        {"isinf", 1, Common, Works, unary(formulas::is_infinite)},
        {"isfinite", 1, Common, Works, unary(formulas::is_finite)},
        {"signbit", 1, Inexact, Raises, unary(formulas::sign_bit)},
        {"floor", 1, Common, Raises, rounding(Op::Floor)},
        {"ceil", 1, Common, Raises, rounding(Op::Ceil)},
        {"trunc", 1, Common, Raises, rounding(Op::Trunc)},
        {"rint", 1, Inexact, Works, rounding(Op::Rint)},
        {"heaviside", 2, Inexact, Raises, binary(heaviside)},
        {"logaddexp", 2, Inexact, Raises, binary(formulas::log_add_exp), {}, lowest},
        {"logaddexp2", 2, Inexact, Raises, binary(formulas::log2_add_exp2), {}, lowest},
        {"hypot", 2, Inexact, Raises, plain(Op::Hypot), {}, 0},
        {"gcd", 2, Integer, Raises, nullptr, {}, 0, nullptr, formulas::common_divisor},
        {"lcm", 2, Integer, Raises, nullptr, {}, {}, nullptr, formulas::common_multiple},
        {"bitwise_count", 1, Shift, Raises, unary(formulas::count_bits)},
        {"ldexp", 2, Scaling, Raises, binary(formulas::scale)},
        {"frexp",
         1,
         Inexact,
         Raises,
         unary(formulas::binary_fraction),
         {},
         {},
         unary(formulas::binary_exponent)},
        {"modf", 1, Inexact, Raises, unary(formulas::fractional_part), {}, {}, plain(Op::Trunc)},
        {"divmod", 2, Numeric, Raises, binary(formulas::floor_divide), {}, {}, binary(formulas::remainder)},
        {"nextafter", 2, Inexact, Raises, binary(formulas::next_after), {}, {}, nullptr, nullptr, true},
        {"spacing", 1, Inexact, Raises, unary(formulas::spacing), {}, {}, nullptr, nullptr, true},
        {"deg2rad", 1, Inexact, Raises, scaling(std::numbers::pi, 180)},
        {"radians", 1, Inexact, Raises, scaling(std::numbers::pi, 180)},
        {"rad2deg", 1, Inexact, Raises, scaling(180, std::numbers::pi)},
        {"degrees", 1, Inexact, Raises, scaling(180, std::numbers::pi)},
        {"exp", 1, Inexact, Works, unary(formulas::exponential)},
        {"exp2", 1, Inexact, Works, elementary(Op::Exp2)},
        {"expm1", 1, Inexact, Works, elementary(Op::Expm1)},
        {"log2", 1, Inexact, Works, elementary(Op::Log2)},
        {"log1p", 1, Inexact, Works, elementary(Op::Log1p)},
    };
    const std::initializer_list<std::pair<std::string_view, Op>> library_functions{
        {"sqrt", Op::Sqrt},     {"cbrt", Op::Cbrt},        {"log", Op::Log},       {"log10", Op::Log10},
        {"sin", Op::Sin},       {"cos", Op::Cos},          {"tan", Op::Tan},       {"arcsin", Op::Asin},
        {"arccos", Op::Acos},   {"arctan", Op::Atan},      {"arctan2", Op::Atan2}, {"sinh", Op::Sinh},
        {"cosh", Op::Cosh},     {"tanh", Op::Tanh},        {"arcsinh", Op::Asinh}, {"arccosh", Op::Acosh},
        {"arctanh", Op::Atanh}, {"copysign", Op::CopySign}};
    for (const auto& [name, op] : library_functions) {
        table.push_back({name, info(op).arity, Inexact,
                         (info(op).domain & Domain::complexes) != 0 ? Works : Raises, plain(op)});
    }
    return table;
}

}  // namespace

const std::vector<Ufunc>& all_ufuncs() {
    static const std::vector<Ufunc> table = make_table();
    return table;
}

const Ufunc* find_ufunc(std::string_view name) {
    const auto found = std::ranges::find(all_ufuncs(), name, &Ufunc::name);
    return found == all_ufuncs().end() ? nullptr : &*found;
}

}  // namespace thalweg::array
