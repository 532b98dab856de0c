// The `math` module. It works on Python floats, and raises where NumPy would give NaN or infinity.
#include <numbers>

#include "array/formulas.h"
#include "frontends/python/functions.h"
#include "frontends/python/operators.h"
#include "frontends/python/subscripts.h"

namespace thalweg::python {
namespace {

using formulas::like;
using Call = const Invocation&;

Expr argument(Call call, std::string_view name = "x") {
    return to_element(call.translator, call.number(name), Scalar::F64);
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

void check_domain(Translator& translator, Expr outside) {
    translator.check(~outside, "ValueError", "math domain error");
}

Expr without_overflow(Translator& translator, Expr value, Expr are_finite) {
    const Expr result = translator.let(value);
    translator.check(~(formulas::is_infinite(result) & are_finite), "OverflowError", "math range error");
    return result;
}

Expr evaluate(Translator& translator, Op op, Defined where, Expr x) {
    check_domain(translator, is_outside(where, x));
    return where == Defined::MayOverflow
               ? without_overflow(translator, apply(op, {x}), formulas::is_finite(x))
               : apply(op, {x});
}

Value logarithm(Call call) {
    const Expr natural = evaluate(call.translator, Op::Log, Defined::Positive, argument(call));
    if (!call.has("base")) return python_number(natural);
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

Value remainder(Call call) {
    const Expr x = argument(call);
    const Expr y = argument(call, "y");
    check_domain(call.translator, (formulas::is_infinite(x) | eq(y, like(y, 0))) & eq(x, x) & eq(y, y));
    return python_number(apply(Op::Rem, {x, y}));
}

Value round_to_int(Call call, Op op) {
    const Number number = call.number("x");
    const bool is_whole = number.weak && kind_of(number.type()) <= 1;
    return python_number(
        to_python_int(call.translator, is_whole ? number : Number{apply(op, {argument(call)}), true}));
}

Value product_of(Call call) {
    return fold_items(
        call.translator, items_of(call.translator, call["x"]), 0, python_number(1),
        [&](const Value& a, const Value& b) { return binary_operator(call.translator, "multiply", a, b); });
}

Value common_divisor(Call call) {
    Translator& translator = call.translator;
    Builder& b = translator.b;
    const Exprs given{call.index("x"), call.index("y")};
    const Exprs pair{b.declare_register(Scalar::I64, "a"), b.declare_register(Scalar::I64, "b")};
    b.emit(Tasklet{pair, given});
    b.emit(While{ne(pair[1], 0), b.collect([&] { b.emit(Tasklet{pair, {pair[1], pair[0] % pair[1]}}); })});
    return unary_operator(translator, "absolute", python_number(translator.let(pair[0])));
}

Value factorial(Call call) {
    constexpr int64_t largest = 20;
    const Expr n = call.index("x");
    call.translator.check(le(0, n), "ValueError", "factorial() not defined for negative values");
    call.translator.check(le(n, largest), unrepresentable, "a Python integer left 64 bits");
    Expr result = 1;
    for (int64_t i = 2; i <= largest; i++) result = result * select(le(i, n), i, 1);
    return python_number(call.translator.let(result));
}

Value are_close(Call call) {
    const Expr x = argument(call, "a");
    const Expr y = argument(call, "b");
    const Expr relative = call.given.contains("rel_tol") ? argument(call, "rel_tol") : like(x, 1e-9);
    const Expr absolute = call.given.contains("abs_tol") ? argument(call, "abs_tol") : like(x, 0);
    call.translator.check(~(lt(relative, like(x, 0)) | lt(absolute, like(x, 0))), "ValueError",
                          "tolerances must be non-negative");
    const Expr gap = apply(Op::Abs, {y - x});
    const Expr is_near =
        le(gap, apply(Op::Abs, {relative * y})) | le(gap, apply(Op::Abs, {relative * x})) | le(gap, absolute);
    return python_number(eq(x, y) | (formulas::is_finite(x) & formulas::is_finite(y) & is_near));
}

// The float root is off by at most one.
Value whole_root(Call call) {
    const Expr x = call.index("x");
    call.translator.check(le(0, x), "ValueError", "isqrt() argument must be nonnegative");
    const Expr root = cast(Scalar::I64, apply(Op::Sqrt, {cast(Scalar::F64, x)}));
    return python_number(call.translator.let(select(lt(x, root * root), root - 1, root)));
}

}  // namespace

Definitions math_functions() {
    using enum Defined;
    const auto simply = [](Expr (*formula)(Expr)) {
        return [formula](Call call) { return python_number(formula(argument(call))); };
    };
    Definitions table{
        {"math.log", "x base?", logarithm},
        {"math.prod", "x", product_of},
        {"math.gcd", "x y", common_divisor},
        {"math.isqrt", "x", whole_root},
        {"math.factorial", "x", factorial},
        {"math.isclose", "a b * rel_tol? abs_tol?", are_close},
        {"math.pow", "x y", power},
        {"math.fmod", "x y", remainder},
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
    for (const Op op : {Op::Atan2, Op::Hypot, Op::CopySign}) {
        table.push_back({name_of(op), "x y", [op](Call call) {
                             return python_number(apply(op, {argument(call), argument(call, "y")}));
                         }});
    }
    for (const Op op : {Op::Floor, Op::Ceil, Op::Trunc})
        table.push_back({name_of(op), "x", [op](Call call) { return round_to_int(call, op); }});
    return table;
}

}  // namespace thalweg::python
