// The `cmath` module: C99's functions, which raise where C would signal.
#include <algorithm>

#include "array/formulas.h"
#include "frontends/python/math_functions.h"
#include "ir/complex.h"

namespace thalweg::python {
namespace {

using namespace formulas;
using Call = const Invocation&;

Expr argument(Call call, std::string_view name = "z") {
    return call.translator.let(to_element(call.translator, call.number(name), Scalar::C128));
}

Expr is_zero(Expr x) {
    return ~cast(Scalar::Bool, x);
}

Expr magnitude(Translator& translator, Expr z) {
    return without_overflow(translator, absolute(z, false), is_finite(z));
}

// Where the function has no value. The circular ones are the hyperbolic ones, turned by a right angle.
Expr is_outside(Op op, Expr z) {
    const bool is_turned = op == Op::Sin || op == Op::Cos || op == Op::Tan || op == Op::Atan;
    const Expr x = is_turned ? imag(z) : real(z);
    const Expr y = is_turned ? real(z) : imag(z);
    switch (op) {
        case Op::Exp: return is_infinite(y) & lt(like(x, -__builtin_inf()), x);
        case Op::Sin:
        case Op::Cos:
        case Op::Sinh:
        case Op::Cosh: return is_infinite(y) & ~is_nan(x);
        case Op::Tan:
        case Op::Tanh: return is_infinite(y) & is_finite(x);
        case Op::Atan:
        case Op::Atanh: return is_zero(y) & eq(apply(Op::Abs, {x}), like(x, 1));
        case Op::Log:
        case Op::Log10: return is_zero(z);
        default: return boolean(false);
    }
}

Expr evaluate(Translator& translator, Op op, Expr z) {
    check_domain(translator, is_outside(op, z));
    const bool may_overflow =
        std::ranges::count(std::array{Op::Exp, Op::Sin, Op::Cos, Op::Sinh, Op::Cosh}, op) > 0;
    const Expr value = op == Op::Exp ? exponential(z) : apply(op, {z});
    return may_overflow ? without_overflow(translator, value, is_finite(z)) : value;
}

// With a base, CPython reports only the base's error.
Value logarithm(Call call) {
    const Expr z = argument(call);
    if (!call.given.contains("base")) return python_number(evaluate(call.translator, Op::Log, z));
    const Expr divisor = call.translator.let(evaluate(call.translator, Op::Log, argument(call, "base")));
    check_domain(call.translator, is_zero(divisor));
    return python_number(divide(call.translator.let(apply(Op::Log, {z})), divisor, false));
}

Value phase(Call call) {
    const Expr z = argument(call);
    return python_number(apply(Op::Atan2, {imag(z), real(z)}));
}

Value rectangular(Call call) {
    const Expr length = to_float(call.translator, call["r"]);
    const Expr angle = to_float(call.translator, call["phi"]);
    check_domain(call.translator, is_infinite(angle) & ~is_zero(length) & ~is_nan(length));
    const Expr zero = like(length, 0);
    const Expr is_lost = ~is_finite(angle);
    const Expr x = select(is_lost & (is_zero(length) | is_infinite(length)), apply(Op::Abs, {length}),
                          length * apply(Op::Cos, {angle}));
    const Expr on_axis = select(is_nan(length), zero, angle * apply(Op::CopySign, {like(length, 1), length}));
    const Expr y = select(is_lost & is_zero(length), zero, length * apply(Op::Sin, {angle}));
    return python_number(make_complex(x, select(is_zero(angle), on_axis, y)));
}

Value are_close(Call call) {
    const Expr a = argument(call, "a");
    const Expr b = argument(call, "b");
    const Expr is_near = is_within_tolerance(call, absolute(a, false), absolute(b, false),
                                             absolute(extended(Op::Sub, {a, b}), false));
    return python_number(extended(Op::Eq, {a, b}) | (is_finite(a) & is_finite(b) & is_near));
}

}  // namespace

Definitions cmath_functions() {
    Definitions table{
        {"cmath.log", "z base?", logarithm},
        {"cmath.phase", "z", phase},
        {"cmath.polar", "z",
         [](Call call) {
             return Tuple{{python_number(magnitude(call.translator, argument(call))), phase(call)}};
         }},
        {"cmath.rect", "r phi", rectangular},
        {"cmath.isclose", "a b * rel_tol? abs_tol?", are_close},
        {"cmath.isnan", "z", [](Call call) { return python_number(is_nan(argument(call))); }},
        {"cmath.isinf", "z", [](Call call) { return python_number(is_infinite(argument(call))); }},
        {"cmath.isfinite", "z", [](Call call) { return python_number(is_finite(argument(call))); }},
    };
    for (const Op op : {Op::Sqrt, Op::Exp, Op::Log10, Op::Sin, Op::Cos, Op::Tan, Op::Asin, Op::Acos, Op::Atan,
                        Op::Sinh, Op::Cosh, Op::Tanh, Op::Asinh, Op::Acosh, Op::Atanh}) {
        table.push_back({"cmath." + std::string(info(op).name), "z", [op](Call call) {
                             return python_number(evaluate(call.translator, op, argument(call)));
                         }});
    }
    return table;
}

}  // namespace thalweg::python
