// NumPy's functions that pick, skip or update some of the elements.
#include <algorithm>
#include <limits>

#include "array/elementwise.h"
#include "array/formulas.h"
#include "array/reshape.h"
#include "array/ufuncs.h"
#include "frontends/python/functions.h"
#include "frontends/python/join.h"
#include "frontends/python/operators.h"
#include "frontends/python/subscripts.h"

namespace thalweg::python {
namespace {

using Call = const Invocation&;
using formulas::like;

constexpr double infinity = std::numeric_limits<double>::infinity();

Definition update_at(const Ufunc& row) {
    return {"numpy." + std::string(row.name) + ".at", "a indices b", [&row](Call call) -> Value {
                Translator& translator = call.translator;
                if (!call["a"].is<Array>())
                    translator.unsupported(std::string(call.name) + " on " + describe(call["a"]));
                const Array target = call.array("a");
                const Array values = call.array("b");
                const Scalar type = promote(target.type(), values.type());
                if (is_half(type) || type == Scalar::Bool || !is_same_kind_cast(type, target.type()))
                    translator.unsupported(std::string(call.name) + " on these types");
                update_subscript(translator, target, to_indices(translator, target, call["indices"]), values,
                                 [&](Expr old, Expr value) {
                                     return row.formula({cast(type, old), cast(type, value)}, false);
                                 });
                return None{};
            }};
}

Value take_along(Call call) {
    Translator& translator = call.translator;
    const bool is_flat = call.given.contains("axis") && !call.has("axis");
    const Array source = is_flat ? ravel(translator, call.array("arr")) : call.array("arr");
    const Array positions = call.array("indices");
    const int along = call.axis(source.rank(), "axis", -1);
    if (!is_integer(positions.type())) translator.fail("IndexError", "`indices` must be an integer array");
    if (positions.rank() != source.rank())
        translator.fail("ValueError", "`indices` and `arr` must have the same number of dimensions");
    Indices indices;
    for (int axis = 0; axis < source.rank(); axis++) {
        Exprs shape(source.rank(), 1);
        shape[axis] = source.shape[axis];
        indices.emplace_back(
            axis == along ? positions
                          : generate(translator, shape, {}, [&](const Exprs& at) { return at[axis]; }));
    }
    return subscript(translator, source, indices);
}

Value first_that_holds(Call call) {
    Translator& translator = call.translator;
    const Values conditions = unpack(translator, call["condlist"]);
    Operands choices;
    for (const Value& each : unpack(translator, call["choicelist"]))
        choices.push_back(to_operand(translator, each));
    if (conditions.empty() || conditions.size() != choices.size())
        translator.fail("ValueError", "list of cases must be same length as list of conditions");
    choices.push_back(call.given.contains("default") ? call.operand("default") : Number{0, true});
    const Scalar type = common_type(choices);
    for (const Operand& choice : choices) {
        if (is_weak(choice) && is_integer(type) &&
            !translator.insist(fits(std::get<Number>(choice).value, type)))
            translator.unsupported("np.select of an integer that its type may not hold");
    }
    Operand result = choices.back();
    for (size_t i = conditions.size(); i-- > 0;) {
        const Operand condition = to_operand(translator, conditions[i]);
        if (type_of(condition) != Scalar::Bool)
            translator.fail("TypeError", "a condition is not a boolean array");
        result = map_as(translator, {condition, choices[i], result}, {Scalar::Bool, type, type},
                        [](const Exprs& x) { return select(x[0], x[1], x[2]); });
    }
    return as_array(translator, result);
}

Array with_nan_as(Call call, const Array& array, double value) {
    return map(call.translator, {array},
               [&](const Exprs& x) { return select(formulas::is_nan(x[0]), like(x[0], value), x[0]); });
}

// The reduction of this name along the call's axes.
Operand reduced(Call call, const std::string& name, const Value& array, bool keeps_axes) {
    return to_operand(call.translator, call_builtin(call.translator, Builtin{"numpy." + name, {}},
                                                    {{array, call["axis"]},
                                                     {{"keepdims", python_number(boolean(keeps_axes))}}}));
}

// Divides in f64, and gives NaN unless the count is positive.
Operand per_count(Call call, const Operand& total, const Operand& count) {
    return map_as(call.translator, {total, count}, {Scalar::F64, Scalar::F64}, [&](const Exprs& x) {
        const Expr nan = like(x[0], std::numeric_limits<double>::quiet_NaN());
        return cast(type_of(total), select(lt(like(x[1], 0), x[1]), x[0] / x[1], nan));
    });
}

Value ignoring_nan(Call call) {
    const std::string name(call.name.substr(std::string_view("numpy.nan").size()));
    const Array source = call.real_array("a");
    const bool keeps = call.flag("keepdims");
    const bool is_spread = name == "var" || name == "std";
    const Number correction = call.has("ddof") ? call.number("ddof") : Number{0, true};
    if (!is_float(source.type()) && is_spread) {
        return call.numpy(name,
                          {source, call["axis"], None{}, None{}, correction, python_number(boolean(keeps))});
    }
    if (!is_float(source.type())) return reduced(call, name, source, keeps);
    if (name == "sum" || name == "prod")
        return reduced(call, name, with_nan_as(call, source, name == "sum" ? 0 : 1), keeps);
    const Operand is_number = call.ufunc("equal", {source, source});
    if (name == "min" || name == "max") {
        const Operand extreme =
            reduced(call, name, with_nan_as(call, source, name == "min" ? infinity : -infinity), keeps);
        return map_as(call.translator, {reduced(call, "any", is_number, keeps), extreme},
                      {Scalar::Bool, source.type()}, [](const Exprs& x) {
                          return select(x[0], x[1], like(x[1], std::numeric_limits<double>::quiet_NaN()));
                      });
    }
    const Operand total = reduced(call, "sum", with_nan_as(call, source, 0), keeps || is_spread);
    const Operand mean = per_count(call, total, reduced(call, "sum", is_number, keeps || is_spread));
    if (!is_spread) return mean;
    const Operand squares =
        map_as(call.translator, {source, mean}, {source.type(), source.type()}, [](const Exprs& x) {
            return select(formulas::is_nan(x[0]), like(x[0], 0), (x[0] - x[1]) * (x[0] - x[1]));
        });
    const Operand freedom = call.ufunc("subtract", {reduced(call, "sum", is_number, keeps), correction});
    const Operand variance = per_count(call, reduced(call, "sum", squares, keeps), freedom);
    return name == "std" ? call.ufunc("sqrt", {variance}) : variance;
}

Value made_finite(Call call) {
    Translator& translator = call.translator;
    const Array source = call.real_array("x");
    const Scalar type = source.type();
    if (!is_float(type)) return collapse(translator, copy(translator, source));
    const double largest =
        type == Scalar::F32 ? std::numeric_limits<float>::max() : std::numeric_limits<double>::max();
    const auto stand_in = [&](std::string_view parameter, double usual) {
        return call.has(parameter) ? translator.let(to_element(translator, call.number(parameter), type))
                                   : number(type, usual);
    };
    const Exprs values{stand_in("nan", 0), stand_in("posinf", largest), stand_in("neginf", -largest)};
    return map_as(translator, {source}, {type}, [&](const Exprs& x) {
        const Expr unbounded = select(lt(x[0], like(x[0], 0)), values[2], values[1]);
        return select(formulas::is_nan(x[0]), values[0],
                      select(formulas::is_infinite(x[0]), unbounded, x[0]));
    });
}

Value subscripts_of(Call call) {
    Translator& translator = call.translator;
    const Exprs shape = to_shape(translator, call["shape"]);
    const Operand rest = to_array(translator, call["indices"]);
    if (!is_signed(type_of(rest)) || shape.empty())
        translator.unsupported("np.unravel_index with these arguments");
    const Operand is_inside = map_as(translator, {rest}, {Scalar::I64},
                                     [&](const Exprs& x) { return le(0, x[0]) & lt(x[0], product(shape)); });
    translator.check(truth(translator, call.numpy("all", {is_inside})), "ValueError",
                     "index is out of bounds for array with size {}", {product(shape)});
    Tuple subscripts;
    const Exprs weights = dense_strides(shape);
    for (size_t axis = 0; axis < shape.size(); axis++) {
        subscripts.items.emplace_back(map_as(translator, {rest}, {Scalar::I64}, [&](const Exprs& x) {
            return x[0] / weights[axis] % shape[axis];
        }));
    }
    return subscripts;
}

Value triangle_positions(Call call) {
    const Value& side = call[call.has("m") ? "m" : "n"];
    const bool is_upper = call.name == "numpy.triu_indices";
    const Expr offset = call.index("k", 0);
    const Exprs shape = to_shape(call.translator, Tuple{{call["n"], side}});
    return call.numpy("nonzero", {generate(call.translator, shape, {}, [&](const Exprs& at) {
                          return is_upper ? le(offset, at[1] - at[0]) : le(at[1] - at[0], offset);
                      })});
}

Value split_evenly(Call call) {
    Translator& translator = call.translator;
    const Array source = call.array("ary");
    const int64_t count = call.constant("indices_or_sections");
    const int64_t given = call.constant("axis");
    if (count < 1 || count > max_unrolled || given < -source.rank() || given >= source.rank())
        translator.unsupported("np.split with these arguments");
    const int axis = call.axis(source.rank());
    translator.check(eq(source.shape[axis] % count, 0), "ValueError",
                     "array split does not result in an equal division");
    const Expr length = translator.index(source.shape[axis] / count);
    Tuple parts{{}, true};
    for (int64_t i = 0; i < count; i++) parts.items.emplace_back(narrow(source, axis, length * i, length));
    return parts;
}

Value are_equal(Call call) {
    Translator& translator = call.translator;
    const Array left = call.array("a1");
    const Array right = call.array("a2");
    const Value shapes = binary_operator(translator, "equal", tuple_of(left.shape), tuple_of(right.shape));
    return conditional(
        translator, truth(translator, shapes),
        [&] {
            return python_number(truth(translator, call.numpy("all", {call.ufunc("equal", {left, right})})));
        },
        [] { return python_number(boolean(false)); });
}

}  // namespace

Definitions numpy_selection() {
    Definitions table{
        {"numpy.take_along_axis", "arr indices axis?", take_along},
        {"numpy.select", "condlist choicelist default?", first_that_holds},
        {"numpy.nansum numpy.nanprod numpy.nanmin numpy.nanmax numpy.nanmean", "a axis? * keepdims?",
         ignoring_nan},
        {"numpy.nanvar numpy.nanstd", "a axis? * ddof? keepdims?", ignoring_nan},
        {"numpy.nan_to_num", "x * nan? posinf? neginf?", made_finite},
        {"numpy.unravel_index", "indices shape", subscripts_of},
        {"numpy.triu_indices numpy.tril_indices", "n k? m?", triangle_positions},
        {"numpy.split", "ary indices_or_sections axis?", split_evenly},
        {"numpy.array_equal", "a1 a2", are_equal},
    };
    for (const char* name : {"add", "subtract", "multiply", "minimum", "maximum"})
        table.push_back(update_at(*find_ufunc(name)));
    return table;
}

}  // namespace thalweg::python
