// NumPy's ufuncs, the functions that act like them, and its products.
#include <algorithm>
#include <cmath>
#include <numbers>

#include "array/elementwise.h"
#include "array/formulas.h"
#include "array/products.h"
#include "array/reshape.h"
#include "array/ufuncs.h"
#include "frontends/python/functions.h"
#include "frontends/python/operators.h"
#include "frontends/python/subscripts.h"
#include "ir/complex.h"

namespace thalweg::python {
namespace {

using Call = const Invocation&;

// `where=` leaves the other elements of `out` as they are.
Operand masked(Call call, const Operand& result, const Array& out) {
    const Operand mask = call.operand("where");
    const Scalar type = out.type();
    if (type_of(mask) != Scalar::Bool || !is_same_kind_cast(type_of(result), type))
        call.translator.unsupported(std::string(call.name) + " with 'where' and these types");
    return map_as(call.translator, {mask, result, out}, {Scalar::Bool, type, type},
                  [](const Exprs& x) { return select(x[0], x[1], x[2]); });
}

// The result, or the `out` argument once it holds the result.
Value deliver(Call call, std::string_view name, const Operand& result) {
    // A power of integers may raise an error for an element that is left out.
    if (call.given.contains("where") &&
        (!call.has("out") || (name == "power" && is_integer(type_of(result)))))
        call.translator.unsupported(std::string(call.name) + " with 'where' here");
    if (!call.has("out")) return result;
    const Values outs = items_or_self(call["out"]);
    if (outs.size() != 1 || !outs[0].is<Array>())
        call.translator.unsupported(describe(call["out"]) + " as 'out'");
    const Array& out = *outs[0].as<Array>();
    store_result(call.translator, name, call.given.contains("where") ? masked(call, result, out) : result,
                 out);
    return out;
}

Value outer(Call call, std::string_view name, const Array& left, const Array& right) {
    Array rows = left;
    for (int axis = 0; axis < right.rank(); axis++) rows = insert_axis(rows, rows.rank());
    return call.ufunc(name, {rows, right});
}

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

Value clip(Call call) {
    const Array source = call.array("a");
    const char* low = call.has("a_min") ? "a_min" : "min";
    const char* high = call.has("a_max") ? "a_max" : "max";
    Operands operands{source};
    if (call.has(low)) operands.push_back(limit_for(call, low, Op::Max, source.type()));
    if (call.has(high)) operands.push_back(limit_for(call, high, Op::Min, source.type()));
    if (operands.size() < 3) {
        const char* name = operands.size() == 1 ? "positive" : call.has(low) ? "maximum" : "minimum";
        return deliver(call, name, call.ufunc(name, operands));
    }
    const Scalar type = common_type(operands);
    if (is_complex(type)) call.translator.unsupported("np.clip of complex numbers");
    for (const Operand& operand : operands) {
        if (const auto* number = std::get_if<Number>(&operand)) adopt(call.translator, *number, type);
    }
    return deliver(
        call, "clip", map_as(call.translator, operands, {type, type, type}, [&](Exprs x) {
            for (Expr& each : x) each = cast(is_half(type) ? Scalar::F32 : type, each);
            return cast(type, formulas::extended(Op::Min, {x[2], formulas::extended(Op::Max, {x[1], x[0]})}));
        }));
}

Value round_array(Call call) {
    const Array source = call.array("a");
    const int64_t decimals = call.constant("decimals");
    if (is_integer(source.type()) && decimals >= 0)
        return collapse(call.translator, copy(call.translator, source));
    if (decimals == 0) return call.ufunc("rint", {source});
    if (!is_float(source.type()) || std::abs(decimals) > 22)
        call.translator.unsupported("np.round of this type to this many decimals");
    const Number scale{number(Scalar::F64, std::pow(10.0, std::abs(decimals))), true};
    const Operand whole =
        call.ufunc("rint", {call.ufunc(decimals > 0 ? "multiply" : "divide", {source, scale})});
    return call.ufunc(decimals > 0 ? "divide" : "multiply", {whole, scale});
}

Value angle(Call call) {
    const Array source = call.array("z");
    if (!is_complex(source.type())) return call.ufunc("arctan2", {Number{0, true}, source});
    return call.ufunc("arctan2", {part(call.translator, source, true), part(call.translator, source, false)});
}

Value conjugate(Call call) {
    if (is_complex(type_of(call.operand("a")))) {
        const auto* number = call["a"].as<Number>();
        return number != nullptr ? Number{formulas::conjugate(number->value), number->weak}
                                 : Value(call.ufunc("conjugate", {call.array("a")}));
    }
    return get_attribute(call.translator, call["a"], "real");
}

Array with_ends(Call call, const Array& source) {
    const int axis = call.axis(source.rank(), "axis", -1);
    Exprs layer = source.shape;
    layer[axis] = 1;
    std::vector<Array> parts;
    for (const std::string_view name : {"prepend", "a", "append"}) {
        if (!call.given.contains(name)) continue;
        const Array part = name == "a" ? source : call.array(name);
        parts.push_back(part.rank() == 0 ? stretch(call.translator, part, layer) : part);
    }
    if (parts.size() == 1) return source;
    return concatenate(call.translator, parts, axis, common_type(Operands(parts.begin(), parts.end())));
}

Value cardinal_sine(Call call) {
    const Array source = call.real_array("x");
    const Operand angle =
        call.ufunc("multiply", {Number{number(Scalar::F64, std::numbers::pi), true}, source});
    return map_as(call.translator, {angle}, {type_of(angle)}, [](const Exprs& x) {
        return select(cast(Scalar::Bool, x[0]), apply(Op::Sin, x) / x[0], formulas::like(x[0], 1));
    });
}

Value differences(Call call) {
    constexpr int64_t max_order = 16;
    Array result = call.array("a");
    const int64_t order = call.constant("n", 1);
    if (order < 0 || order > max_order || result.rank() == 0)
        call.translator.unsupported("np.diff of this order or shape");
    if (order > 0) result = with_ends(call, result);
    for (int64_t round = 0; round < order; round++) {
        const int axis = call.axis(result.rank(), "axis", -1);
        const Operands ends{slice(call.translator, result, axis, {1, {}, {}}),
                            slice(call.translator, result, axis, {{}, -1, {}})};
        result = std::get<Array>(call.ufunc(result.type() == Scalar::Bool ? "not_equal" : "subtract", ends));
    }
    return result;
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
    if (left.rank() == 0 || right.rank() == 0) return call.ufunc("multiply", {left, right});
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

// `dtype=` names the type that the operands are cast to and the result has.
Operand computed_in(Call call, const Ufunc& row, Operands operands) {
    const Scalar type = *call.dtype();
    for (Operand& operand : operands) {
        const bool is_castable = is_weak(operand) ? kind_of(type_of(operand)) <= kind_of(type)
                                                  : is_same_kind_cast(type_of(operand), type);
        if (!is_castable) call.translator.unsupported(std::string(call.name) + " with this 'dtype'");
        if (!is_weak(operand))
            operand = map_as(call.translator, {operand}, {type}, [](const Exprs& x) { return x[0]; });
    }
    Operand result = call.ufunc(row.name, operands);
    if (type_of(result) != type || type == Scalar::Bool)
        call.translator.unsupported(std::string(call.name) + " with this 'dtype'");
    return result;
}

Value is_close(Call call) {
    const auto tolerance = [&](std::string_view name, double usual) {
        return call.has(name) ? call.operand(name) : Number{number(Scalar::F64, usual), true};
    };
    const Operand x = call.operand("a");
    const Operand given = call.operand("b");
    const Operand y = kind_of(type_of(given)) > 1
                          ? given
                          : call.ufunc("multiply", {given, Number{number(Scalar::F64, 1), true}});
    if (!std::holds_alternative<Array>(y) && is_weak(given) && type_of(x) != Scalar::F64)
        call.translator.unsupported(std::string(call.name) + " with a Python number");
    const Operand slack =
        call.ufunc("add", {tolerance("atol", 1e-8),
                           call.ufunc("multiply", {tolerance("rtol", 1e-5), call.ufunc("absolute", {y})})});
    const Operand is_near =
        call.ufunc("less_equal", {call.ufunc("absolute", {call.ufunc("subtract", {x, y})}), slack});
    const Operand close = call.ufunc(
        "bitwise_or",
        {call.ufunc("bitwise_and", {is_near, call.ufunc("isfinite", {y})}), call.ufunc("equal", {x, y})});
    if (call.name == "numpy.isclose") return close;
    return python_number(truth(call.translator, call_builtin(call.translator, "numpy.all", {close})));
}

Value divide_with_remainder(Call call) {
    const Operands operands{call.operand("x1"), call.operand("x2")};
    return Tuple{{call.ufunc("floor_divide", operands), call.ufunc("remainder", operands)}};
}

void add_ufunc(Definitions& table, const Ufunc& row) {
    const std::string name = "numpy." + std::string(row.name);
    table.push_back(
        {name, row.arity == 1 ? "x1 out? * dtype? where?" : "x1 x2 out? * dtype? where?", [&row](Call call) {
             Operands operands{call.operand("x1")};
             if (row.arity == 2) operands.push_back(call.operand("x2"));
             if (call.has("dtype")) return deliver(call, row.name, computed_in(call, row, operands));
             return deliver(call, row.name, call.ufunc(row.name, operands));
         }});
    if (row.arity != 2) return;
    table.push_back({name + ".outer", "a b", [&row](Call call) {
                         const Array left = call.array("a");
                         return outer(call, row.name, left, call.array("b"));
                     }});
}

}  // namespace

Definitions numpy_elementwise() {
    Definitions table{
        {"numpy.where", "condition x? y?", where},
        {"numpy.clip ndarray.clip", "a a_min? a_max? out? * min? max?", clip},
        {"numpy.round numpy.around ndarray.round number.round", "a decimals?", round_array},
        {"numpy.isclose numpy.allclose", "a b rtol? atol?", is_close},
        {"numpy.divmod", "x1 x2", divide_with_remainder},
        {"numpy.angle", "z", angle},
        {"ndarray.conj ndarray.conjugate number.conj number.conjugate", "a", conjugate},
        {"numpy.diff", "a n? axis? prepend? append?", differences},
        {"numpy.sinc", "x", cardinal_sine},
        {"numpy.dot ndarray.dot", "a b out?", dot_into},
        {"numpy.vdot numpy.inner", "a b", dot_product},
        {"numpy.matmul", "x1 x2 out?", matrix_product},
        {"numpy.outer", "a b",
         [](Call call) {
             const auto flat = [&](const Array& array) {
                 return array.rank() == 1 ? array : ravel(call.translator, array);
             };
             const Array left = flat(call.array("a"));
             return outer(call, "multiply", left, flat(call.array("b")));
         }},
    };
    for (const Ufunc& row : all_ufuncs()) add_ufunc(table, row);
    return table;
}

}  // namespace thalweg::python
