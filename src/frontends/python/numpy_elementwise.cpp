// NumPy's functions that act like ufuncs, and its products.
#include <algorithm>
#include <cmath>
#include <limits>
#include <numbers>

#include "array/elementwise.h"
#include "array/formulas.h"
#include "array/products.h"
#include "array/reshape.h"
#include "array/ufunc_formulas.h"
#include "frontends/python/join.h"
#include "frontends/python/operators.h"
#include "frontends/python/shared_arguments.h"
#include "ir/complex.h"

namespace thalweg::python {
namespace {

using Call = const Invocation&;
using formulas::like;

Value where(Call call) {
    Translator& translator = call.translator;
    if (!call.has("x") && !call.has("y"))
        return call_builtin(translator, "numpy.nonzero", {call["condition"]});
    const Operands operands{call.operand("condition"), call.operand("x"), call.operand("y")};
    const Scalar type = common_type({operands[1], operands[2]});
    for (const Operand& value : {operands[1], operands[2]}) {
        if (is_weak(value) && translator.host.where_checks_integers())
            adopt(translator, std::get<Number>(value), type);
    }
    return as_array(translator, map_as(translator, operands, {Scalar::Bool, type, type},
                                       [](const Exprs& x) { return select(x[0], x[1], x[2]); }));
}

// A Python int that the array's type cannot pass is no limit at all.
Operand limit_for(Call call, std::string_view name, Op toward, Scalar type) {
    Operand limit = call.operand(name);
    if (!is_weak(limit) || type_of(limit) != Scalar::I64 || !is_integer(type) ||
        (type == Scalar::U64 && toward == Op::Min))
        return limit;
    return Number{apply(toward, {std::get<Number>(limit).value,
                                 cast(Scalar::I64, combiner_of(toward, type)->identity[0])}),
                  true};
}

// Of a value and its two limits.
Expr clipped(const Exprs& x) {
    if (!is_complex(x[0].scalar()))
        return on_elements("minimum", {x[2], on_elements("maximum", {x[1], x[0]})});
    const auto before = [](Expr a, Expr b) {
        return select(eq(real(a), real(b)), lt(imag(a), imag(b)), lt(real(a), real(b)));
    };
    const Expr raised = select(formulas::is_nan(x[0]) | before(x[1], x[0]), x[0], x[1]);
    return select(formulas::is_nan(raised) | before(raised, x[2]), raised, x[2]);
}

Value clip(Call call) {
    const Array source = call.array("a");
    const char* low = call.has("a_min") ? "a_min" : "min";
    const char* high = call.has("a_max") ? "a_max" : "max";
    Operands operands{source};
    if (call.has(low)) operands.push_back(limit_for(call, low, Op::Max, source.type()));
    if (call.has(high)) operands.push_back(limit_for(call, high, Op::Min, source.type()));
    if (operands.size() < 3) {
        const char* name = operands.size() == 1 ? "positive" : call.has(low) ? "maximum" : "minimum";
        return forward(call, name, Values(operands.begin(), operands.end()),
                       {"out", "where", "dtype", "casting"});
    }
    const Scalar type = common_type(operands);
    if (call.dtype().value_or(type) != type) call.translator.unsupported("np.clip with this 'dtype'");
    for (const Operand& operand : operands) {
        if (const auto* number = std::get_if<Number>(&operand)) adopt(call.translator, *number, type);
    }
    if (casting_of(call) < Casting::SameKind) call.translator.unsupported("np.clip with this 'casting'");
    return deliver(call, "clip", map_as(call.translator, operands, {type, type, type}, clipped));
}

// By repeated products, which is how NumPy rounds it.
double power_of_ten(int64_t exponent) {
    double result = 1;
    for (; exponent > 0 && std::isfinite(result); exponent--) result *= 10;
    return result;
}

Expr rounded(Expr x, int64_t decimals) {
    if (is_complex(x.scalar())) return make_complex(rounded(real(x), decimals), rounded(imag(x), decimals));
    if (decimals == 0) return on_elements("rint", {x});
    if (is_integer(x.scalar())) return cast(x.scalar(), rounded(cast(Scalar::F64, x), decimals));
    const Expr scale = like(x, power_of_ten(decimals > 0 ? decimals : -std::max<int64_t>(decimals, -400)));
    const Expr whole = on_elements("rint", {on_elements(decimals > 0 ? "multiply" : "divide", {x, scale})});
    return on_elements(decimals > 0 ? "divide" : "multiply", {whole, scale});
}

Value round_array(Call call) {
    Translator& translator = call.translator;
    const Array source = call.array("a");
    const Scalar type = source.type();
    const int64_t decimals = call.constant("decimals");
    if (type == Scalar::Bool && decimals != 0) translator.unsupported("np.round of bools to some decimals");
    if (is_integer(type) && decimals >= 0)
        return call.deliver_exactly(collapse(translator, copy(translator, source)));
    if (decimals == 0 && !is_complex(type)) return call.deliver_exactly(call.ufunc("rint", {source}));
    Array result = map(translator, {source}, [&](const Exprs& x) { return rounded(x[0], decimals); });
    // NumPy allocates a real result itself, and knows only the two usual orders.
    const Order columns = column_major(source.rank());
    if (result.order != row_major(source.rank()) && !is_complex(type) &&
        !(source.order == columns && translator.assume(is_dense(source, columns))))
        result = copy(translator, result, type, row_major(source.rank()));
    return call.deliver_exactly(collapse(translator, result));
}

Value angle(Call call) {
    const Array source = call.array("z");
    const Operand radians = is_complex(source.type())
                                ? call.ufunc("arctan2", {part(call.translator, source, true),
                                                         part(call.translator, source, false)})
                                : call.ufunc("arctan2", {Number{0, true}, source});
    return call.flag("deg") ? call.ufunc("multiply", {radians, literal(180 / std::numbers::pi)}) : radians;
}

Value conjugate(Call call) {
    if (is_complex(type_of(call.operand("a")))) {
        const auto* number = call["a"].as<Number>();
        return number != nullptr ? Number{formulas::conjugate(number->value), number->weak}
                                 : Value(call.ufunc("conjugate", {call.array("a")}));
    }
    return get_attribute(call.translator, call["a"], "real");
}

Value cardinal_sine(Call call) {
    const Operand angle = call.ufunc("multiply", {literal(std::numbers::pi), call.array("x")});
    return map_as(call.translator, {angle}, {type_of(angle)}, [](const Exprs& x) {
        return select(cast(Scalar::Bool, x[0]), on_elements("divide", {on_elements("sin", x), x[0]}),
                      like(x[0], 1));
    });
}

Value bessel(Call call) {
    const Array source = call.array("x");
    if (is_complex(source.type())) call.translator.fail("TypeError", "i0 not supported for complex values");
    if (is_half(source.type())) call.translator.unsupported("np.i0 of float16");
    const Scalar type = is_float(source.type()) ? source.type() : Scalar::F64;
    return map(call.translator, {source},
               [&](const Exprs& x) { return formulas::bessel_i0(cast(type, x[0])); });
}

Value is_signed_infinity(Call call) {
    const Array source = call.array("x");
    if (is_complex(source.type()))
        call.translator.fail("TypeError", "the sign of a complex number is ambiguous");
    const double infinity = std::numeric_limits<double>::infinity();
    return deliver(
        call, "logical_and",
        call.ufunc("equal", {source, literal(call.name == "numpy.isposinf" ? infinity : -infinity)}));
}

Value has_imaginary_part(Call call) {
    const bool is_real = call.name == "numpy.isreal";
    if (call["x"].is<Number>() && call["x"].as<Number>()->weak && is_real)
        return python_number(~cast(Scalar::Bool, imag(call.number("x").as(Scalar::C128))));
    const Array source = call.array("x");
    const Array result =
        generate(call.translator, source.shape, is_real || is_complex(source.type()) ? source.order : Order{},
                 [&](const Exprs& at) {
                     const Expr has_one =
                         is_complex(source.type()) ? cast(Scalar::Bool, imag(source(at))) : boolean(false);
                     return is_real ? ~has_one : has_one;
                 });
    return collapse(call.translator, result);
}

Value real_if_close(Call call) {
    Translator& translator = call.translator;
    Array source = call.array("a");
    if (!is_complex(source.type())) return source;
    const Scalar type = real_part(source.type());
    const Number given = call.has("tol") ? call.number("tol") : literal(100);
    if (!given.weak && type != Scalar::F64) translator.unsupported("np.real_if_close with this 'tol'");
    const Expr epsilon = number(type, type == Scalar::F32 ? 0x1p-23 : 0x1p-52);
    const Expr tolerance =
        given.as(type) * select(lt(literal(1).value, given.as(Scalar::F64)), epsilon, like(epsilon, 1));
    const Operand sizes = call.ufunc("absolute", {part(translator, source, true)});
    return conditional(
        translator, truth(translator, call.numpy("all", {call.ufunc("less", {sizes, Number{tolerance}})})),
        [&] { return part(translator, source, false); }, [&] { return source; });
}

Value made_finite(Call call) {
    Translator& translator = call.translator;
    const Array source = call.array("x");
    const Scalar type = real_part(source.type());
    const bool is_in_place = !call.flag("copy", true) && call["x"].is<Array>();
    if (!is_float(type)) return collapse(translator, is_in_place ? source : copy(translator, source));
    const double largest = type == Scalar::F16   ? 65504
                           : type == Scalar::F32 ? std::numeric_limits<float>::max()
                                                 : std::numeric_limits<double>::max();
    const auto stand_in = [&](std::string_view parameter, double usual) {
        return call.has(parameter) ? translator.let(to_element(translator, call.number(parameter), type))
                                   : number(type, usual);
    };
    const Exprs values{stand_in("nan", 0), stand_in("posinf", largest), stand_in("neginf", -largest)};
    const auto finite = [&](Expr x) {
        const Expr unbounded = select(on_elements("less", {x, like(x, 0)}), values[2], values[1]);
        return select(on_elements("isnan", {x}), values[0], select(on_elements("isinf", {x}), unbounded, x));
    };
    const Array result = map(translator, {source}, [&](const Exprs& x) {
        return is_complex(source.type()) ? make_complex(finite(real(x[0])), finite(imag(x[0])))
                                         : finite(x[0]);
    });
    if (is_in_place) assign(translator, source, result);
    return collapse(translator, is_in_place ? source : result);
}

Value dot_product(Call call) {
    Translator& translator = call.translator;
    Array left = call.array("a");
    Array right = call.array("b");
    if (call.name == "numpy.vdot") {
        left = ravel(translator,
                     is_complex(left.type()) ? std::get<Array>(call.ufunc("conjugate", {left})) : left);
        right = ravel(translator, right);
    }
    if (left.rank() == 0 || right.rank() == 0) {
        const Operand scaled = call.ufunc("multiply", {left, right});
        const auto* matrix = std::get_if<Array>(&scaled);
        // What BLAS scales comes out in rows.
        const bool is_turned = matrix != nullptr && matrix->order == column_major(2) &&
                               kind_of(matrix->type()) > 1 && !is_half(matrix->type());
        return is_turned ? copy(translator, *matrix, matrix->type(), row_major(2)) : scaled;
    }
    if (call.name == "numpy.inner" && right.rank() > 1)
        right = *get_attribute(translator, right, "mT").as<Array>();
    return collapse(translator, dot(translator, left, right, promote(left.type(), right.type())));
}

Value dot_into(Call call) {
    const auto* out = call["out"].as<Array>();
    if (out != nullptr &&
        (out->rank() == 0 || !call.translator.insist(is_dense(*out, row_major(out->rank())))))
        call.translator.unsupported("np.dot with an 'out' of this layout");
    return call.deliver_exactly(dot_product(call));
}

Value matrix_product(Call call) {
    const Array left = call.array("x1");
    return deliver(
        call, "matmul",
        to_operand(call.translator, binary_operator(call.translator, "matmul", left, call.array("x2"))));
}

Operand match_nans(Call call, const Operand& matches, const Operand& x, const Operand& y) {
    if (!call.flag("equal_nan")) return matches;
    return call.ufunc(
        "bitwise_or",
        {matches, call.ufunc("bitwise_and", {call.ufunc("isnan", {x}), call.ufunc("isnan", {y})})});
}

Value all_of(Call call, const Operand& flags) {
    return python_number(truth(call.translator, call.numpy("all", {flags})));
}

Value is_close(Call call) {
    // Python's operators keep Python's numbers weak.
    const auto on = [&](std::string_view name, const Operand& a, const Operand& b) {
        return to_operand(call.translator, binary_operator(call.translator, name, a, b));
    };
    const auto size = [&](const Operand& a) {
        return to_operand(call.translator, unary_operator(call.translator, "absolute", a));
    };
    const auto tolerance = [&](std::string_view name, double usual) {
        return call.given.contains(name) ? call.operand(name) : literal(usual);
    };
    const Operand x = call.operand("a");
    const Operand given = call.operand("b");
    const Operand y = kind_of(type_of(given)) > 1 ? given : on("multiply", given, literal(1));
    const Operand slack =
        on("add", tolerance("atol", 1e-8), on("multiply", tolerance("rtol", 1e-5), size(y)));
    const Operand is_near = call.ufunc("less_equal", {size(on("subtract", x, y)), slack});
    const Operand close = call.ufunc(
        "bitwise_or", {call.ufunc("bitwise_and", {is_near, call.ufunc("isfinite", {y})}), on("equal", x, y)});
    const Operand matches = match_nans(call, close, x, y);
    return call.name == "numpy.isclose" ? matches : all_of(call, matches);
}

Value are_equal(Call call) {
    const Array left = call.array("a1");
    const Array right = call.array("a2");
    Expr suit = have_one_shape(left, right);
    if (call.name == "numpy.array_equiv") {
        suit = boolean(true);
        for (int from_end = 1; from_end <= std::min(left.rank(), right.rank()); from_end++) {
            const Expr a = left.shape[left.rank() - from_end];
            const Expr b = right.shape[right.rank() - from_end];
            suit = suit & (eq(a, b) | eq(a, 1) | eq(b, 1));
        }
    }
    return conditional(
        call.translator, call.translator.choose(suit, boolean(true), boolean(false)),
        [&] { return all_of(call, match_nans(call, call.ufunc("equal", {left, right}), left, right)); },
        [] { return python_number(boolean(false)); });
}

}  // namespace

Definitions numpy_elementwise() {
    return {
        {"numpy.where", "condition x? y?", where},
        {"numpy.clip ndarray.clip", "a a_min? a_max? out? * min? max? where? dtype? casting?", clip},
        {"numpy.round numpy.around ndarray.round number.round", "a decimals? out?", round_array},
        {"numpy.isclose numpy.allclose", "a b rtol? atol? equal_nan?", is_close},
        {"numpy.array_equal", "a1 a2 equal_nan?", are_equal},
        {"numpy.array_equiv", "a1 a2", are_equal},
        {"numpy.nan_to_num", "x copy? nan? posinf? neginf?", made_finite},
        {"numpy.isposinf numpy.isneginf", "x out?", is_signed_infinity},
        {"numpy.iscomplex numpy.isreal", "x", has_imaginary_part},
        {"numpy.real_if_close", "a tol?", real_if_close},
        {"numpy.fix", "x out?", [](Call call) { return forward(call, "trunc", {call["x"]}, {"out"}); }},
        {"numpy.i0", "x", bessel},
        {"numpy.angle", "z deg?", angle},
        {"ndarray.conj ndarray.conjugate number.conj number.conjugate", "a", conjugate},
        {"numpy.sinc", "x", cardinal_sine},
        {"numpy.dot ndarray.dot", "a b out?", dot_into},
        {"numpy.vdot numpy.inner", "a b", dot_product},
        {"numpy.matmul", "x1 x2 out?", matrix_product},
        {"numpy.outer", "a b out?",
         [](Call call) {
             const auto flat = [&](const Array& array) {
                 return array.rank() == 1 ? array : ravel(call.translator, array);
             };
             const Array left = flat(call.array("a"));
             return forward(call, "multiply.outer", {left, flat(call.array("b"))}, {"out"});
         }},
    };
}

}  // namespace thalweg::python
