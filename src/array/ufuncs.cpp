#include "array/ufuncs.h"

#include <algorithm>

#include "array/elementwise.h"
#include "array/formulas.h"
#include "array/reduce.h"
#include "array/views.h"

namespace thalweg::array {
namespace {

using Rule = Ufunc::Rule;

constexpr const char* negative_power = "Integers to negative integer powers are not allowed.";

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

// 16-bit floats are computed in f32 and rounded back.
Expr evaluate(const decltype(Ufunc::formula)& formula, Exprs x, bool fused) {
    const Scalar type = x[0].scalar();
    if (!is_half(type)) return formula(x, fused);
    for (Expr& each : x) each = each.scalar() == type ? cast(Scalar::F32, each) : each;
    const Expr result = formula(x, fused);
    return result.scalar() == Scalar::F32 ? cast(type, result) : result;
}

Expr evaluate(const Ufunc& ufunc, const Exprs& x, bool fused) {
    return ufunc.takes_halves ? ufunc.formula(x, fused) : evaluate(ufunc.formula, x, fused);
}

[[noreturn]] void refuse_types(Context& context, const Ufunc& ufunc, const char* error = "TypeError") {
    context.fail(error, "ufunc '" + std::string(ufunc.name) + "' not supported for the input types");
}

Scalar scaled_type(Context& context, const Ufunc& ufunc, const Operands& operands) {
    const Scalar exponent = type_of(operands[1]);
    if (kind_of(exponent) > 1 || exponent == Scalar::U64) refuse_types(context, ufunc);
    if (is_weak(operands[1])) adopt(context, std::get<Number>(operands[1]), Scalar::I32);
    const Scalar type = type_of(operands[0]);
    if (kind_of(type) > 1) return type;
    const bool is_literal_narrow = is_weak(operands[0]) && !is_weak(operands[1]) && exponent != Scalar::Bool;
    return is_literal_narrow ? Scalar::F16 : promote(type, Scalar::F16);
}

// `dtype=` names the result's type, which for most ufuncs is the operands' too.
Scalar chosen_type(Context& context, const Ufunc& ufunc, const Operands& operands,
                   const UfuncOptions& options) {
    const std::string what = "np." + std::string(ufunc.name) + " with this 'dtype' and 'casting'";
    const Operands models(operands.size(), Number{number(options.dtype.value_or(Scalar::Bool), 0)});
    const bool is_free = options.dtype && ufunc.rule != Rule::Scaling && ufunc.rule != Rule::Comparison &&
                         ufunc.rule != Rule::Logical && !ufunc.name.starts_with("is");
    const Scalar type = working_type(context, ufunc, is_free ? models : operands);
    if (options.dtype && (ufunc.second || result_type(ufunc, type) != *options.dtype))
        context.unsupported(what);
    for (const Operand& operand : operands) {
        const bool suits = is_weak(operand) ? options.casting == Casting::Unsafe ||
                                                  (options.casting != Casting::No &&
                                                   kind_of(type_of(operand)) <= kind_of(type))
                                            : can_cast(type_of(operand), type, options.casting);
        if (!suits && ufunc.rule != Rule::Logical) context.unsupported(what);
    }
    return type;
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
    context.check(~any_negative | eq(product(shape), 0), "ValueError", negative_power);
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

bool can_cast(Scalar from, Scalar to, Casting casting) {
    switch (casting) {
        case Casting::No: return from == to;
        case Casting::Safe: return promote(from, to) == to;
        case Casting::SameKind: return is_same_kind_cast(from, to);
        case Casting::Unsafe: break;
    }
    return true;
}

Scalar working_type(Context& context, const Ufunc& ufunc, const Operands& operands) {
    const Scalar common = common_type(operands);
    const std::string name(ufunc.name);
    if (ufunc.rule == Rule::Integer && !is_integer(common)) refuse_types(context, ufunc, "UFuncNoLoopError");
    const bool needs_integers = ufunc.rule == Rule::Bitwise || ufunc.rule == Rule::Shift;
    if ((is_complex(common) && ufunc.on_complex == Ufunc::OnComplex::Raises) ||
        (needs_integers && kind_of(common) > 1)) {
        refuse_types(context, ufunc);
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
        case Rule::Scaling: return scaled_type(context, ufunc, operands);
        case Rule::Double: return promote(common, Scalar::F64);
        case Rule::Division: return kind_of(common) > 1 ? common : Scalar::F64;
        case Rule::Logical: return Scalar::Bool;
        default: return common;
    }
}

Scalar result_type(const Ufunc& ufunc, Scalar working) {
    if (ufunc.procedure != nullptr || ufunc.rule == Rule::Scaling) return working;
    return evaluate(ufunc, Exprs(ufunc.arity, variable(Name("x"), working)), false).scalar();
}

Expr apply_to_elements(Builder& b, const Ufunc& ufunc, const Exprs& x, bool fused) {
    if (ufunc.procedure != nullptr) return ufunc.procedure(b, x[0], x[1]);
    if (ufunc.name == "power" && is_signed(x[1].scalar()))
        b.emit(Check{le(formulas::like(x[1], 0), x[1]), Name("ValueError"), negative_power, {}});
    return evaluate(ufunc, x, fused);
}

Expr on_elements(std::string_view name, const Exprs& x) {
    return evaluate(*find_ufunc(name), x, false);
}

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
    return apply_ufunc(context, *ufunc, operands, {.fused = fused});
}

Operand apply_ufunc(Context& context, const Ufunc& ufunc, const Operands& operands,
                    const UfuncOptions& options) {
    const bool is_usual = !options.dtype && options.casting >= Casting::SameKind;
    const Scalar type =
        is_usual ? working_type(context, ufunc, operands) : chosen_type(context, ufunc, operands, options);
    if (ufunc.rule == Rule::Comparison) {
        if (const auto exact = compare_integers(context, ufunc, operands, type)) return *exact;
    }
    for (const Operand& operand : operands) {
        if (const auto* number = std::get_if<Number>(&operand)) adopt(context, *number, type);
    }
    if (ufunc.name == "power" && is_integer(type)) {
        if (promote(type_of(operands[1]), type) != type && !is_weak(operands[1]))
            context.unsupported("np.power with a 'dtype' that may not hold the exponent");
        check_exponents(context, operands);
    }
    if (ufunc.name == "power" && is_float(type) && std::holds_alternative<Array>(operands[0])) {
        if (const auto* exponent = std::get_if<Number>(&operands[1]))
            return power_of_one_exponent(context, operands[0], *exponent, type);
    }
    std::vector types(operands.size(), type);
    if (ufunc.rule == Rule::Scaling) types[1] = Scalar::I64;
    return map_as(context, operands, types, [&](const Exprs& x) {
        if (ufunc.procedure != nullptr) return ufunc.procedure(context.b, x[0], x[1]);
        return options.gives_second ? evaluate(ufunc.second, x, options.fused)
                                    : evaluate(ufunc, x, options.fused);
    });
}

void store_result(Context& context, std::string_view name, const Operand& result, const Array& out,
                  Casting casting, const std::optional<Operand>& mask) {
    constexpr std::array rules{"no", "safe", "same_kind"};
    prepare_write(context, out);
    if (!can_cast(type_of(result), out.type(), casting)) {
        context.fail("UFuncCastingError",
                     "Cannot cast ufunc '" + std::string(name) + "' output from dtype('" +
                         dtype_name(type_of(result)) + "') to dtype('" + dtype_name(out.type()) +
                         "') with casting rule '" + rules[static_cast<int>(casting)] + "'");
    }
    const Operand stored = mask
                               ? map_as(context, {*mask, result, out}, {Scalar::Bool, out.type(), out.type()},
                                        [](const Exprs& x) { return select(x[0], x[1], x[2]); })
                               : result;
    if (const auto* number = std::get_if<Number>(&stored)) {
        fill(context, out, number->value);
        return;
    }
    const auto& array = std::get<Array>(stored);
    if (array.rank() > out.rank())
        context.fail("ValueError", "non-broadcastable output operand doesn't match the broadcast shape");
    assign(context, out, array);
}

}  // namespace thalweg::array
