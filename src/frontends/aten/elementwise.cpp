// Operators that treat each element alone.
#include <algorithm>
#include <numbers>

#include "array/formulas.h"
#include "array/number.h"
#include "array/reduce.h"
#include "array/ufuncs.h"
#include "frontends/aten/call.h"

namespace thalweg::aten {
namespace {

using array::on_elements;
using array::formulas::like;
using Names = std::vector<std::string>;

// The named arguments, each a tensor or a number, as they are. One that is None is null.
Array on_arguments(const Call& call, const Names& names, const array::Formula& formula) {
    Arrays operands;
    for (const std::string& name : names) {
        if (call.is_tensor(name)) operands.push_back(call.tensor(name));
    }
    return call.map(operands, call.result().shape, [&](const Exprs& elements) {
        Exprs x;
        auto next = elements.begin();
        for (const std::string& name : names) {
            if (call.is_tensor(name)) {
                x.push_back(*next++);
            } else {
                x.push_back(call.has(name) ? call.number(name) : Expr());
            }
        }
        return convert(call.result().type, formula(x));
    });
}

// The same in `type`. Beside 16-bit floats, a number keeps the digits of an f32.
Array in_type(const Call& call, const Names& names, Scalar type, const array::Formula& formula) {
    // The second operand of arithmetic wraps.
    for (const std::string& name : names) {
        if (name != "other") call.expect_to_fit(name, type);
    }
    return on_arguments(call, names, [&](Exprs x) {
        for (size_t i = 0; i < x.size(); i++) {
            if (!x[i]) continue;
            const bool is_number = !call.is_tensor(names[i]) || call.tensor(names[i]).rank() == 0;
            x[i] = convert(widened(type), is_number ? x[i] : convert(type, x[i]));
        }
        return formula(x);
    });
}

Operator arithmetic(const std::string& operators, const Names& names, const array::Formula& formula) {
    return {operators, [=](const Call& call) { return in_type(call, names, call.result().type, formula); }};
}

Operator unary(const std::string& operators, const std::function<Expr(Expr)>& formula) {
    return arithmetic(operators, {"self"}, [=](const Exprs& x) { return formula(x[0]); });
}

array::Formula ufunc(const std::string& name) {
    return [name](const Exprs& x) { return on_elements(name, x); };
}

Scalar promote(Scalar a, Scalar b) {
    if (array::kind_of(a) != array::kind_of(b)) return array::kind_of(a) > array::kind_of(b) ? a : b;
    if (!is_float(a)) return array::promote(a, b);
    return a != b && is_half(a) && is_half(b) ? Scalar::F32 : std::max(a, b);
}

// Tensors with axes rank above those without, and those above numbers. A lower rank counts only by its kind.
Scalar common_type(const Call& call) {
    std::array<std::pair<int, Scalar>, 2> ranked;
    for (const int side : {0, 1}) {
        const char* name = side == 0 ? "self" : "other";
        if (call.is_tensor(name)) {
            ranked[side] = {call.tensor(name).rank() > 0 ? 2 : 1, call.tensor(name).type()};
        } else {
            const Scalar type = call.number(name).scalar();
            ranked[side] = {0, type == Scalar::F64 ? call.node.default_float : type};
        }
    }
    const auto [low, high] = std::minmax(ranked[0], ranked[1]);
    if (low.first < high.first && array::kind_of(low.second) <= array::kind_of(high.second))
        return high.second;
    return promote(low.second, high.second);
}

Operator comparison(const std::string& name, const std::string& ufunc_name) {
    return {name + ".Tensor " + name + ".Scalar", [=](const Call& call) {
                const Scalar type = common_type(call);
                return on_arguments(call, {"self", "other"}, [&](const Exprs& x) {
                    return on_elements(ufunc_name, {convert(widened(type), convert(type, x[0])),
                                                    convert(widened(type), convert(type, x[1]))});
                });
            }};
}

// A test of a float, and what it gives for any other type.
Operator float_test(const std::string& name, Expr (*test)(Expr)) {
    return {name, [=](const Call& call) {
                return on_arguments(call, {"self"}, [&](const Exprs& x) {
                    return is_float(x[0].scalar()) ? test(convert(widened(x[0].scalar()), x[0]))
                                                   : boolean(false);
                });
            }};
}

Operator scaled_sum(const std::string& operators, const std::string& name) {
    return arithmetic(operators, {"self", "other", "alpha"}, [=](const Exprs& x) {
        const bool is_plain = x[2] == integer(x[2].type(), 1);
        return on_elements(name, {x[0], is_plain ? x[1] : on_elements("multiply", {x[1], x[2]})});
    });
}

// PyTorch raises an error for an integer divisor of zero.
Array divide_with(const Call& call, const array::Formula& formula) {
    const Scalar type = call.result().type;
    if (!is_float(type)) {
        const auto is_nonzero = [&](Expr divisor) { return ne(convert(type, divisor), integer(type, 0)); };
        const auto all = [&](const Array& divisors) {
            const auto each = [&](const Exprs& at) { return Exprs{is_nonzero(divisors(at))}; };
            return array::reduce_all(call.context, divisors,
                                     {combiner_of(Op::And, Scalar::Bool), {}, each})[0];
        };
        call.context.check(
            call.is_tensor("other") ? all(call.tensor("other")) : is_nonzero(call.number("other")),
            "ZeroDivisionError", "integer division by zero");
    }
    return in_type(call, {"self", "other"}, type, formula);
}

Array divide(const Call& call) {
    if (!call.has("rounding_mode")) return divide_with(call, ufunc("divide"));
    if (call.text("rounding_mode") == "floor") return divide_with(call, ufunc("floor_divide"));
    return divide_with(call, [&](const Exprs& x) {
        if (!is_float(x[0].scalar())) return apply(Op::Quot, x);
        return apply(Op::Trunc, {convert(x[0].scalar(), convert(call.result().type, x[0] / x[1]))});
    });
}

Expr reciprocal_root(Expr x) {
    return like(x, 1) / apply(Op::Sqrt, {x});
}

Array power(const Call& call) {
    const bool is_fixed = !call.is_tensor("exponent");
    if (is_fixed && !is_float(call.result().type) &&
        !call.context.facts.proves(le(0, cast(Scalar::I64, call.number("exponent")))))
        call.context.unsupported("integers to a power that may be negative");
    if (call.result().type == Scalar::Bool) call.context.unsupported("a power of bools");
    return in_type(call, {"self", "exponent"}, call.result().type, [&](const Exprs& x) {
        if (is_float(x[0].scalar())) {
            if (is_fixed && x[1] == like(x[1], 0.5)) return apply(Op::Sqrt, {x[0]});
            if (is_fixed && x[1] == like(x[1], -0.5)) return reciprocal_root(x[0]);
            return array::formulas::power(x[0], x[1]);
        }
        if (!is_signed(x[0].scalar()) || is_fixed) return array::formulas::power(x[0], x[1]);
        // Only 1 and -1 have whole reciprocals.
        const Expr one = integer(x[0].type(), 1);
        return apply(Op::Pow, {x[0], select(eq(x[0], one) | eq(x[0], -one), x[1] & one, x[1])});
    });
}

Expr clamp(const Exprs& x) {
    const Expr raised = x[1] ? on_elements("maximum", {x[0], x[1]}) : x[0];
    return x[2] ? on_elements("minimum", {raised, x[2]}) : raised;
}

Expr sign(Expr x) {
    if (x.scalar() == Scalar::Bool) return x;
    const Expr zero = integer(x.type(), 0);
    return select(lt(zero, x), integer(x.type(), 1), select(lt(x, zero), integer(x.type(), -1), zero));
}

Expr sigmoid(Expr x) {
    return like(x, 1) / (like(x, 1) + apply(Op::Exp, {-x}));
}

// (1 + tanh(y)) / 2 is sigmoid(2 y), which is quicker and does not cancel.
Array gelu(const Call& call) {
    return in_type(call, {"self"}, call.result().type, [&](const Exprs& operands) {
        const Expr x = operands[0];
        if (call.text("approximate") == "none")
            return like(x, 0.5) * x * (like(x, 1) + apply(Op::Erf, {x * like(x, std::numbers::sqrt2 / 2)}));
        const double scale = 2 * std::numbers::sqrt2 * std::numbers::inv_sqrtpi;
        return x * sigmoid(x * (like(x, scale) + like(x, scale * 0.044715) * x * x));
    });
}

Array choose(const Call& call) {
    const Scalar type = call.result().type;
    return on_arguments(call, {"condition", "self", "other"}, [&](const Exprs& x) {
        return select(cast(Scalar::Bool, x[0]), convert(type, x[1]), convert(type, x[2]));
    });
}

Array fill_where(const Call& call) {
    const Scalar type = call.result().type;
    call.expect_to_fit("value", type);
    return on_arguments(call, {"mask", "value", "self"}, [&](const Exprs& x) {
        return select(cast(Scalar::Bool, x[0]), convert(type, x[1]), x[2]);
    });
}

Operator filled_with(const std::string& operators, const std::string& name) {
    return {operators, [=](const Call& call) {
                call.expect_to_fit(name, call.result().type);
                return on_arguments(call, {name}, [](const Exprs& x) { return x[0] ? x[0] : Expr(0); });
            }};
}

Array count_up(const Call& call) {
    const Scalar type = call.result().type;
    const Scalar exact = is_float(type) ? Scalar::F64 : Scalar::I64;
    if (!is_float(type) &&
        (is_float(call.number("start").scalar()) || is_float(call.number("step").scalar())))
        call.context.unsupported("a range of integers with fractional steps");
    return array::generate(call.context, call.result().shape, {0}, [&](const Exprs& at) {
        return convert(
            type, cast(exact, call.number("start")) + cast(exact, at[0]) * cast(exact, call.number("step")));
    });
}

}  // namespace

Operators elementwise_operators() {
    const Names two{"self", "other"};
    Operators table{
        scaled_sum("add.Tensor add.Scalar", "add"),
        scaled_sum("sub.Tensor sub.Scalar", "subtract"),
        arithmetic("mul.Tensor mul.Scalar", two, ufunc("multiply")),
        {"div.Tensor div.Scalar div.Tensor_mode div.Scalar_mode", divide},
        {"remainder.Tensor remainder.Scalar",
         [](const Call& call) { return divide_with(call, ufunc("remainder")); }},
        {"fmod.Tensor fmod.Scalar", [](const Call& call) { return divide_with(call, ufunc("fmod")); }},
        {"pow.Tensor_Scalar pow.Tensor_Tensor pow.Scalar", power},
        arithmetic("atan2", two, ufunc("arctan2")),
        arithmetic("copysign.Tensor copysign.Scalar", two, ufunc("copysign")),
        arithmetic("bitwise_and.Tensor bitwise_and.Scalar", two, ufunc("bitwise_and")),
        arithmetic("bitwise_or.Tensor bitwise_or.Scalar", two, ufunc("bitwise_or")),
        arithmetic("bitwise_xor.Tensor bitwise_xor.Scalar", two, ufunc("bitwise_xor")),
        arithmetic(
            "bitwise_left_shift.Tensor bitwise_left_shift.Tensor_Scalar __lshift__.Tensor __lshift__.Scalar",
            two, ufunc("left_shift")),
        arithmetic("bitwise_right_shift.Tensor bitwise_right_shift.Tensor_Scalar __rshift__.Tensor "
                   "__rshift__.Scalar",
                   two, ufunc("right_shift")),
        arithmetic("prims.fma.default", {"a", "b", "c"},
                   [](const Exprs& x) {
                       return is_float(x[0].scalar())
                                  ? apply(Op::Fma, x)
                                  : on_elements("add", {on_elements("multiply", {x[0], x[1]}), x[2]});
                   }),
        filled_with("prims.convert_element_type.default", "a"),
        arithmetic("bitwise_not logical_not", {"self"}, ufunc("invert")),
        comparison("eq", "equal"),
        comparison("ne", "not_equal"),
        comparison("lt", "less"),
        comparison("le", "less_equal"),
        comparison("gt", "greater"),
        comparison("ge", "greater_equal"),
        float_test("isnan", array::formulas::is_nan),
        float_test("isinf", array::formulas::is_infinite),
        {"where.self", choose},
        {"masked_fill.Scalar", fill_where},
        arithmetic("clamp clamp.Tensor", {"self", "min", "max"}, clamp),
        arithmetic("hardtanh", {"self", "min_val", "max_val"}, clamp),
        unary("relu", [](Expr x) { return max(x, integer(x.type(), 0)); }),
        arithmetic("leaky_relu", {"self", "negative_slope"},
                   [](const Exprs& x) { return select(lt(like(x[0], 0), x[0]), x[0], x[0] * x[1]); }),
        arithmetic("elu", {"self", "alpha", "scale", "input_scale"},
                   [](const Exprs& x) {
                       return select(lt(like(x[0], 0), x[0]), x[0], x[1] * apply(Op::Expm1, {x[0] * x[3]})) *
                              x[2];
                   }),
        {"gelu", gelu},
        unary("sigmoid", sigmoid),
        unary("sign", sign),
        unary("rsqrt", reciprocal_root),
        unary("erf", [](Expr x) { return apply(Op::Erf, {x}); }),
        unary("erfc", [](Expr x) { return apply(Op::Erfc, {x}); }),
        filled_with("full full_like", "fill_value"),
        filled_with("scalar_tensor", "s"),
        filled_with("copy", "src"),
        filled_with("empty.memory_format empty_strided new_empty_strided", ""),
        {"arange.start_step", count_up},
    };
    for (const char* name :
         {"maximum", "minimum", "fmax", "fmin", "hypot", "logical_and", "logical_or", "logical_xor"})
        table.push_back(arithmetic(name, two, ufunc(name)));
    for (const char* name : {"floor", "ceil", "trunc", "reciprocal", "sqrt", "exp", "exp2", "expm1", "log",
                             "log2", "log10", "log1p", "sin", "cos", "tan", "sinh", "cosh", "tanh"})
        table.push_back(arithmetic(name, {"self"}, ufunc(name)));
    for (const std::string name : {"sin", "cos", "tan", "sinh", "cosh", "tanh"})
        table.push_back(arithmetic("a" + name, {"self"}, ufunc("arc" + name)));
    for (const auto& [name, other] : {std::pair{"abs", "absolute"}, {"neg", "negative"}, {"round", "rint"}})
        table.push_back(arithmetic(name, {"self"}, ufunc(other)));
    return table;
}

}  // namespace thalweg::aten
