#include "array/ufuncs.h"

#include <algorithm>

#include "array/elementwise.h"
#include "array/formulas.h"
#include "array/reduce.h"
#include "array/views.h"

namespace thalweg::array {
namespace {

using Rule = Ufunc::Rule;

Scalar inexact_type(const Operands& operands, Scalar common) {
    if (kind_of(common) > 1) return common;
    // Each integer is widened alone: i8 and u8 meet in f16, although i16 would need f32.
    Scalar type = Scalar::F16;
    for (const Operand& operand : operands)
        type = promote(type, is_weak(operand) ? Scalar::Bool : type_of(operand));
    const bool is_literal_wide = std::ranges::all_of(
        operands, [](const Operand& x) { return is_weak(x) || type_of(x) == Scalar::Bool; });
    return is_literal_wide ? promote(type, common) : type;
}

Scalar working_type(Context& context, const Ufunc& ufunc, const Operands& operands) {
    const Scalar common = common_type(operands);
    const std::string name(ufunc.name);
    const bool needs_integers = ufunc.rule == Rule::Bitwise || ufunc.rule == Rule::Shift;
    if (is_complex(common) && ufunc.on_complex == Ufunc::OnComplex::Unsupported)
        context.unsupported("np." + name + " of complex numbers");
    if ((is_complex(common) && ufunc.on_complex == Ufunc::OnComplex::Raises) ||
        (needs_integers && kind_of(common) > 1)) {
        context.fail("TypeError", "ufunc '" + name + "' not supported for the input types");
    }
    switch (ufunc.rule) {
        case Rule::NotBool:
            if (common != Scalar::Bool) return common;
            if (name == "positive")
                context.unsupported("np.positive of bools, which only some NumPy 2 releases take");
            context.fail(name == "sign" ? "UFuncNoLoopError" : "TypeError",
                         "ufunc '" + name + "' does not support booleans");
        case Rule::Numeric:
        case Rule::Shift: return common == Scalar::Bool ? Scalar::I8 : common;
        case Rule::Inexact: return inexact_type(operands, common);
        case Rule::Double: return promote(common, Scalar::F64);
        case Rule::Division: return kind_of(common) > 1 ? common : Scalar::F64;
        case Rule::Logical: return Scalar::Bool;
        default: return common;
    }
}

// 16-bit floats are computed in f32 and rounded back.
Expr evaluate(const Ufunc& ufunc, Exprs x, bool fused) {
    const Scalar type = x[0].scalar();
    if (!is_half(type)) return ufunc.formula(x, fused);
    for (Expr& each : x) each = cast(Scalar::F32, each);
    const Expr result = ufunc.formula(x, fused);
    return result.scalar() == Scalar::F32 ? cast(type, result) : result;
}

// Integers that no one type holds: a literal outside its partner's range, or u64 and a signed type.
std::optional<Operand> compare_integers(Context& context, const Ufunc& ufunc, const Operands& operands,
                                        Scalar common) {
    if (!is_integer(type_of(operands[0])) || !is_integer(type_of(operands[1]))) return std::nullopt;
    const auto is_held = [&](const Operand& x) {
        return !is_weak(x) || context.assume(fits(std::get<Number>(x).value, common));
    };
    if (is_integer(common) && std::ranges::all_of(operands, is_held)) return std::nullopt;
    std::vector<Scalar> types;
    for (const Operand& operand : operands)
        types.push_back(type_of(operand) == Scalar::U64 ? Scalar::U64 : Scalar::I64);
    return map_as(context, operands, types, [&](const Exprs& x) {
        if (types[0] == types[1]) return ufunc.formula(x, false);
        const bool is_first_signed = types[0] == Scalar::I64;
        const Expr if_negative = ufunc.formula(is_first_signed ? Exprs{-1, 0} : Exprs{0, -1}, false);
        return select(lt(x[is_first_signed ? 0 : 1], 0), if_negative,
                      ufunc.formula({cast(Scalar::U64, x[0]), cast(Scalar::U64, x[1])}, false));
    });
}

Exprs shape_of(const Operand& operand) {
    const auto* array = std::get_if<Array>(&operand);
    return array != nullptr ? array->shape : Exprs{};
}

void check_exponents(Context& context, const Operands& operands) {
    if (!is_signed(type_of(operands[1]))) return;
    const Exprs shape = broadcast_shapes(context, {shape_of(operands[0]), shape_of(operands[1])});
    const auto is_negative = [](Expr x) { return lt(x, formulas::like(x, 0)); };
    Expr any_negative;
    if (const auto* array = std::get_if<Array>(&operands[1])) {
        const auto element = [&](const Exprs& indices) { return Exprs{is_negative((*array)(indices))}; };
        any_negative = reduce_all(context, *array, {combiner_of(Op::Or, Scalar::Bool), {}, element})[0];
    } else {
        any_negative = is_negative(std::get<Number>(operands[1]).value);
    }
    context.check(~any_negative | eq(product(shape), 0), "ValueError",
                  "Integers to negative integer powers are not allowed.");
}

// One float exponent for a whole array: NumPy turns 2 into a product and 0.5 into a square root,
// which differ from pow() in rounding and at minus infinity.
Operand power_of_one_exponent(Context& context, const Operand& base, const Number& exponent, Scalar type) {
    const Expr value = exponent.as(Scalar::F64);
    if (context.assume(ne(value, formulas::like(value, 2)) & ne(value, formulas::like(value, 0.5)))) {
        return map_as(context, {base, exponent}, {type, type},
                      [](const Exprs& x) { return evaluate(*find_ufunc("power"), x, false); });
    }
    const Expr is_square = context.choose(eq(value, formulas::like(value, 2)), boolean(true), boolean(false));
    const Expr is_root = context.choose(eq(value, formulas::like(value, 0.5)), boolean(true), boolean(false));
    return map_as(context, {base, exponent}, {type, type}, [&](const Exprs& x) {
        const auto call = [&](std::string_view name, const Exprs& on) {
            return evaluate(*find_ufunc(name), on, false);
        };
        return select(is_square, call("square", {x[0]}),
                      select(is_root, call("sqrt", {x[0]}), call("power", x)));
    });
}

}  // namespace

Operand map_as(Context& context, const Operands& operands, const std::vector<Scalar>& types,
               const std::function<Expr(const Exprs&)>& formula) {
    const auto is_array = [](const Operand& x) { return !shape_of(x).empty(); };
    const bool has_axes = std::ranges::any_of(operands, is_array);
    std::vector<Array> arrays;
    Exprs values(operands.size());
    for (size_t i = 0; i < operands.size(); i++) {
        if (is_array(operands[i])) {
            arrays.push_back(std::get<Array>(operands[i]));
            continue;
        }
        const auto* element = std::get_if<Array>(&operands[i]);
        values[i] =
            std::get<Number>(element != nullptr ? collapse(context, *element) : operands[i]).as(types[i]);
        if (has_axes) values[i] = context.let(values[i]);
    }
    if (!has_axes) return Number{formula(values)};
    return map(context, arrays, [&](const Exprs& elements) {
        size_t next = 0;
        for (size_t i = 0; i < operands.size(); i++) {
            if (is_array(operands[i])) values[i] = cast(types[i], elements[next++]);
        }
        return formula(values);
    });
}

Operand apply_ufunc(Context& context, std::string_view name, const Operands& operands, bool fused) {
    const Ufunc* ufunc = find_ufunc(name);
    require(ufunc != nullptr && ufunc->arity == std::ssize(operands), "no such ufunc");
    const Scalar type = working_type(context, *ufunc, operands);
    if (ufunc->rule == Rule::Comparison) {
        if (const auto exact = compare_integers(context, *ufunc, operands, type)) return *exact;
    }
    for (const Operand& operand : operands) {
        if (const auto* number = std::get_if<Number>(&operand)) adopt(context, *number, type);
    }
    if (name == "power" && is_integer(type)) check_exponents(context, operands);
    if (name == "power" && is_float(type) && std::holds_alternative<Array>(operands[0])) {
        if (const auto* exponent = std::get_if<Number>(&operands[1]))
            return power_of_one_exponent(context, operands[0], *exponent, type);
    }
    return map_as(context, operands, std::vector(operands.size(), type),
                  [&](const Exprs& x) { return evaluate(*ufunc, x, fused); });
}

void store_result(Context& context, std::string_view name, const Operand& result, const Array& out) {
    prepare_write(context, out);
    if (!is_same_kind_cast(type_of(result), out.type())) {
        context.fail("UFuncCastingError", "Cannot cast ufunc '" + std::string(name) +
                                              "' output from dtype('" + dtype_name(type_of(result)) +
                                              "') to dtype('" + dtype_name(out.type()) +
                                              "') with casting rule 'same_kind'");
    }
    if (const auto* number = std::get_if<Number>(&result)) {
        fill(context, out, number->value);
        return;
    }
    const auto& array = std::get<Array>(result);
    if (array.rank() > out.rank())
        context.fail("ValueError", "non-broadcastable output operand doesn't match the broadcast shape");
    assign(context, out, array);
}

}  // namespace thalweg::array
