// The `math` module. It works on Python floats, and raises where NumPy would give NaN or infinity.
#include "frontends/python/math_functions.h"

#include <algorithm>
#include <numbers>

#include "array/formulas.h"
#include "frontends/python/foreign.h"
#include "runtime/python_math.h"

namespace thalweg::python {
namespace {

using formulas::like;
using Call = const Invocation&;

Expr argument(Call call, std::string_view name = "x") {
    return to_float(call.translator, call[name]);
}

// Where a function has a value; NaN always passes.
enum class Defined : uint8_t {
    Anywhere,
    MayOverflow,
    Finite,
    Positive,
    NotNegative,
    AboveMinusOne,
    Unit,
    OpenUnit,
    FromOne
};

Expr is_outside(Defined where, Expr x) {
    switch (where) {
        case Defined::Finite: return formulas::is_infinite(x);
        case Defined::Positive: return le(x, like(x, 0));
        case Defined::NotNegative: return lt(x, like(x, 0));
        case Defined::AboveMinusOne: return le(x, like(x, -1));
        case Defined::Unit: return lt(like(x, 1), apply(Op::Abs, {x}));
        case Defined::OpenUnit: return le(like(x, 1), apply(Op::Abs, {x}));
        case Defined::FromOne: return lt(x, like(x, 1));
        default: return boolean(false);
    }
}

Expr evaluate(Translator& translator, Op op, Defined where, Expr x) {
    check_domain(translator, is_outside(where, x));
    return where == Defined::MayOverflow
               ? without_overflow(translator, apply(op, {x}), formulas::is_finite(x))
               : apply(op, {x});
}

Value logarithm(Call call) {
    const Expr natural = evaluate(call.translator, Op::Log, Defined::Positive, argument(call));
    if (!call.given.contains("base")) return python_number(natural);
    const Expr divisor = evaluate(call.translator, Op::Log, Defined::Positive, argument(call, "base"));
    call.translator.check(cast(Scalar::Bool, divisor), "ZeroDivisionError", "float division by zero");
    return python_number(natural / divisor);
}

Value power(Call call) {
    const Expr x = argument(call);
    const Expr y = argument(call, "y");
    const Expr are_finite = formulas::is_finite(x) & formulas::is_finite(y);
    const Expr is_pole = eq(x, like(x, 0)) & lt(y, like(y, 0));
    check_domain(call.translator,
                 are_finite & (is_pole | (lt(x, like(x, 0)) & ne(y, apply(Op::Floor, {y})))));
    return python_number(without_overflow(call.translator, formulas::power(x, y), are_finite));
}

// fmod leaves what truncation does, and remainder what rounding to the nearest, or else the even, does.
Value remainder(Call call) {
    const Expr x = argument(call);
    const Expr y = argument(call, "y");
    check_domain(call.translator, (formulas::is_infinite(x) | eq(y, like(y, 0))) & eq(x, x) & eq(y, y));
    if (call.name == "math.fmod") return python_number(apply(Op::Rem, {x, y}));
    const Expr size = apply(Op::Abs, {x});
    const Expr divisor = apply(Op::Abs, {y});
    const Expr below = call.translator.let(apply(Op::Rem, {size, divisor}));
    const Expr above = divisor - below;
    const Expr is_odd = ne(apply(Op::Rem, {size, divisor + divisor}), below);
    const Expr nearest = select(lt(above, below) | (eq(above, below) & is_odd), -above, below);
    return python_number(nearest * apply(Op::CopySign, {like(x, 1), x}));
}

Value round_to_int(Call call, Op op) {
    const Number number = call.number("x");
    // Of NumPy's numbers only float64, which is a Python float, has a __trunc__.
    if (op == Op::Trunc && !number.weak && number.type() != Scalar::F64)
        call.translator.unsupported("math.trunc of a NumPy number other than float64");
    const bool is_whole = number.weak && kind_of(number.type()) <= 1;
    return python_number(
        to_python_int(call.translator, is_whole ? number : Number{apply(op, {argument(call)}), true}));
}

Value are_close(Call call) {
    const Expr x = argument(call, "a");
    const Expr y = argument(call, "b");
    const Expr is_near =
        is_within_tolerance(call, apply(Op::Abs, {x}), apply(Op::Abs, {y}), apply(Op::Abs, {y - x}));
    return python_number(eq(x, y) | (formulas::is_finite(x) & formulas::is_finite(y) & is_near));
}

Value gamma(Call call) {
    Translator& translator = call.translator;
    const bool is_logarithm = call.name == "math.lgamma";
    const Expr x = translator.let(argument(call));
    const Expr is_pole = le(x, like(x, 0)) & eq(x, apply(Op::Floor, {x}));
    check_domain(translator, is_logarithm ? is_pole & formulas::is_finite(x) : is_pole);
    const Expr address = is_logarithm ? address_of(translator, "log_gamma", runtime::log_gamma)
                                      : address_of(translator, "gamma", runtime::gamma);
    const Expr value = call_foreign(translator, {address, {x}, Scalar::F64});
    return python_number(without_overflow(translator, value, formulas::is_finite(x)));
}

constexpr int64_t fraction_bits = 52;
constexpr int64_t exponent_bias = 1023;

Expr bits_of(Expr x) {
    return apply(Op::Bitcast, {x}, Scalar::I64);
}

Expr float_with(Expr bits) {
    return apply(Op::Bitcast, {bits}, Scalar::F64);
}

Value fraction_and_exponent(Call call) {
    constexpr int64_t field = 2047;
    const Expr x = call.translator.let(argument(call));
    const Expr is_subnormal = lt(apply(Op::Abs, {x}), like(x, 0x1p-1022));
    const Expr bits = bits_of(select(is_subnormal, x * like(x, 0x1p64), x));
    const Expr fraction =
        float_with((bits & ~(field << fraction_bits)) | ((exponent_bias - 1) << fraction_bits));
    const Expr exponent =
        (apply(Op::Shr, {bits, fraction_bits}) & field) - (exponent_bias - 1) - select(is_subnormal, 64, 0);
    const Expr is_plain = formulas::is_finite(x) & ne(x, like(x, 0));
    return Tuple{
        {python_number(select(is_plain, fraction, x)), python_number(select(is_plain, exponent, 0))}};
}

// A large exponent is applied in steps, of which only the last can round.
Value scaled(Call call) {
    const Expr x = call.translator.let(argument(call));
    const Number given = call.number("i");
    if (!given.weak || kind_of(given.type()) > 1)
        call.translator.fail("TypeError", "Expected an int as second argument to ldexp.");
    const auto power_of_two = [](Expr n) {
        return float_with(apply(Op::Shl, {n + exponent_bias, fraction_bits}));
    };
    Expr value = x;
    Expr left = given.as(Scalar::I64);
    for (int i = 0; i < 2; i++) {
        const Expr step = select(lt(exponent_bias, left), exponent_bias,
                                 select(lt(left, 1 - exponent_bias), 2 + fraction_bits - exponent_bias, 0));
        value = value * power_of_two(step);
        left = call.translator.let(left - step);
    }
    value = value * power_of_two(min(max(left, 1 - exponent_bias), exponent_bias));
    return python_number(without_overflow(call.translator, value, formulas::is_finite(x)));
}

Value fraction_and_whole(Call call) {
    const Expr x = argument(call);
    const Expr whole = apply(Op::Trunc, {x});
    const Expr fraction = select(formulas::is_infinite(x), like(x, 0), x - whole);
    return Tuple{{python_number(apply(Op::CopySign, {fraction, x})), python_number(whole)}};
}

Expr last_place(Expr x) {
    const Expr size = apply(Op::Abs, {x});
    const Expr next = float_with(bits_of(size) + 1);
    const Expr gap = select(formulas::is_infinite(next), like(x, 0x1p971), next - size);
    return select(formulas::is_finite(x), gap, size);
}

Value fused_multiply_add(Call call) {
    const Exprs x{argument(call), argument(call, "y"), argument(call, "z")};
    const auto all = [&](Expr (*test)(Expr)) { return test(x[0]) & test(x[1]) & test(x[2]); };
    const Expr value = call.translator.let(apply(Op::Fma, x));
    check_domain(call.translator, formulas::is_nan(value) & all([](Expr each) { return eq(each, each); }));
    return python_number(without_overflow(call.translator, value, all(formulas::is_finite)));
}

}  // namespace

Expr to_float(Translator& translator, const Value& value) {
    return to_element(translator, to_number(translator, value), Scalar::F64);
}

void check_domain(Translator& translator, Expr outside) {
    translator.check(~outside, "ValueError", "math domain error");
}

Expr without_overflow(Translator& translator, Expr value, Expr are_finite) {
    const Expr result = translator.let(value);
    translator.check(~(formulas::is_infinite(result) & are_finite), "OverflowError", "math range error");
    return result;
}

Expr is_within_tolerance(Call call, Expr first, Expr second, Expr gap) {
    const Expr relative = call.given.contains("rel_tol") ? argument(call, "rel_tol") : like(gap, 1e-9);
    const Expr absolute = call.given.contains("abs_tol") ? argument(call, "abs_tol") : like(gap, 0);
    call.translator.check(~(lt(relative, like(gap, 0)) | lt(absolute, like(gap, 0))), "ValueError",
                          "tolerances must be non-negative");
    return le(gap, relative * second) | le(gap, relative * first) | le(gap, absolute);
}

Definitions math_functions() {
    using enum Defined;
    const auto simply = [](Expr (*formula)(Expr)) {
        return [formula](Call call) { return python_number(formula(argument(call))); };
    };
    Definitions table{
        {"math.log", "x base?", logarithm},
        {"math.isclose", "a b * rel_tol? abs_tol?", are_close},
        {"math.pow", "x y", power},
        {"math.fmod math.remainder", "x y", remainder},
        {"math.gamma math.lgamma", "x", gamma},
        {"math.frexp", "x", fraction_and_exponent},
        {"math.ldexp", "x i", scaled},
        {"math.modf", "x", fraction_and_whole},
        {"math.ulp", "x", simply(last_place)},
        {"math.fma", "x y z", fused_multiply_add},
        {"math.isnan", "x", simply(formulas::is_nan)},
        {"math.isinf", "x", simply(formulas::is_infinite)},
        {"math.isfinite", "x", simply(formulas::is_finite)},
        {"math.fabs", "x", simply([](Expr x) { return apply(Op::Abs, {x}); })},
        {"math.radians", "x", simply([](Expr x) { return x * like(x, std::numbers::pi / 180); })},
        {"math.degrees", "x", simply([](Expr x) { return x * like(x, 180 / std::numbers::pi); })},
    };
    const auto name_of = [](Op op) { return "math." + std::string(info(op).name); };
    const std::initializer_list<std::pair<Op, Defined>> unary{
        {Op::Sqrt, NotNegative},  {Op::Cbrt, Anywhere},  {Op::Exp, MayOverflow},  {Op::Exp2, MayOverflow},
        {Op::Expm1, MayOverflow}, {Op::Log2, Positive},  {Op::Log10, Positive},   {Op::Log1p, AboveMinusOne},
        {Op::Sin, Finite},        {Op::Cos, Finite},     {Op::Tan, Finite},       {Op::Asin, Unit},
        {Op::Acos, Unit},         {Op::Atan, Anywhere},  {Op::Sinh, MayOverflow}, {Op::Cosh, MayOverflow},
        {Op::Tanh, Anywhere},     {Op::Asinh, Anywhere}, {Op::Acosh, FromOne},    {Op::Atanh, OpenUnit},
        {Op::Erf, Anywhere},      {Op::Erfc, Anywhere}};
    for (const auto& row : unary) {
        table.push_back({name_of(row.first), "x", [row](Call call) {
                             return python_number(
                                 evaluate(call.translator, row.first, row.second, argument(call)));
                         }});
    }
    for (const Op op : {Op::Atan2, Op::NextAfter, Op::CopySign}) {
        table.push_back({name_of(op), "x y", [op](Call call) {
                             return python_number(apply(op, {argument(call), argument(call, "y")}));
                         }});
    }
    for (const Op op : {Op::Floor, Op::Ceil, Op::Trunc})
        table.push_back({name_of(op), "x", [op](Call call) { return round_to_int(call, op); }});
    for (const auto part : {math_integers, math_sums, cmath_functions})
        std::ranges::move(part(), std::back_inserter(table));
    return table;
}

}  // namespace thalweg::python
