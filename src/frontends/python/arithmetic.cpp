#include "frontends/python/arithmetic.h"

#include <algorithm>
#include <limits>

#include "array/formulas.h"
#include "array/ufuncs.h"
#include "frontends/python/big_integers.h"
#include "frontends/python/join.h"
#include "ir/complex.h"

namespace thalweg::python {
namespace {

using formulas::like;

constexpr int64_t lowest = std::numeric_limits<int64_t>::min();

Expr formula(std::string_view name, const Exprs& x) {
    return find_ufunc(name)->formula(x, false);
}

void check_fits(Translator& translator, Expr condition) {
    if (is_false(condition)) leave_64_bits(translator);
    translator.check(condition, unrepresentable, "a Python integer left 64 bits");
}

Expr checked(Translator& translator, Op op, Op overflows, Expr a, Expr b) {
    check_fits(translator, ~apply(overflows, {a, b}));
    return apply(op, {a, b});
}

bool is_exact_in_float(Translator& translator, Expr integer) {
    constexpr int64_t limit = int64_t{1} << 53;
    return translator.assume(le(-limit, integer) & le(integer, limit));
}

[[noreturn]] void fail_on_types(Translator& translator, std::string_view name) {
    translator.fail("TypeError", "unsupported operand type(s) for " + std::string(name));
}

Expr inexact_power(Translator& translator, Expr base, Expr exponent) {
    const Expr zero = number(Scalar::F64, 0);
    const bool is_real = !is_complex(base.scalar());
    const Expr is_pole = is_real ? lt(exponent, zero) & formulas::is_finite(exponent)
                                 : lt(real(exponent), zero) | ne(imag(exponent), zero);
    translator.check(cast(Scalar::Bool, base) | ~is_pole, "ZeroDivisionError",
                     "zero cannot be raised to a negative power");
    const Expr are_finite = formulas::is_finite(base) & formulas::is_finite(exponent);
    if (is_real) {
        translator.check(eq(exponent, apply(Op::Floor, {exponent})) | ~(lt(base, zero) & are_finite),
                         unrepresentable, "a negative float to a fractional power is complex");
    }
    const Expr result = translator.let(formulas::power(base, exponent));
    translator.check(~formulas::is_infinite(result) | ~are_finite, "OverflowError",
                     "Numerical result out of range");
    return result;
}

Expr whole_power(Translator& translator, Expr base, Expr exponent) {
    constexpr int64_t most_multiplied_out = 8;
    if (const auto count = as_integer(exponent); count && *count <= most_multiplied_out) {
        Expr result = 1;
        for (int64_t i = 0; i < *count; i++)
            result = checked(translator, Op::Mul, Op::MulOverflows, result, base);
        return result;
    }
    // The float estimate is far closer than the 2^64 by which a wrapped result is off.
    const Expr result = translator.let(apply(Op::Pow, {base, exponent}));
    const Expr estimate =
        apply(Op::Pow, {cast(Scalar::F64, apply(Op::Abs, {base})), cast(Scalar::F64, exponent)});
    const Expr error = apply(Op::Abs, {estimate - apply(Op::Abs, {cast(Scalar::F64, result)})});
    check_fits(translator, lt(error, like(error, 0x1p20)) & (ne(result, lowest) | lt(base, 0)));
    // This follows, but the prover could not tell.
    if (translator.facts.proves(le(0, base))) check_fits(translator, le(0, result));
    return result;
}

Value integer_power(Translator& translator, Expr base, Expr exponent) {
    const Expr is_whole = translator.choose(le(0, exponent), boolean(true), boolean(false));
    return conditional(
        translator, is_whole, [&] { return python_number(whole_power(translator, base, exponent)); },
        [&] {
            return python_number(
                inexact_power(translator, cast(Scalar::F64, base), cast(Scalar::F64, exponent)));
        });
}

Expr on_integers(Translator& translator, std::string_view name, Expr a, Expr b) {
    if (name == "add") return checked(translator, Op::Add, Op::AddOverflows, a, b);
    if (name == "subtract") return checked(translator, Op::Sub, Op::SubOverflows, a, b);
    if (name == "multiply") return checked(translator, Op::Mul, Op::MulOverflows, a, b);
    if (name == "divide" || name == "floor_divide" || name == "remainder") {
        translator.check(ne(b, 0), "ZeroDivisionError",
                         name == "divide" ? "division by zero" : "integer division or modulo by zero");
    }
    if (name == "divide") {
        const bool are_exact = is_exact_in_float(translator, a) && is_exact_in_float(translator, b);
        return are_exact ? cast(Scalar::F64, a) / cast(Scalar::F64, b) : apply(Op::Ratio, {a, b});
    }
    if (name == "floor_divide") check_fits(translator, ne(b, -1) | lt(lowest, a));
    if (name == "left_shift" || name == "right_shift")
        translator.check(le(0, b), "ValueError", "negative shift count");
    if (name == "left_shift") {
        const auto count = as_integer(b);
        if (count && *count < 63)
            return checked(translator, Op::Mul, Op::MulOverflows, a, int64_t{1} << *count);
        check_fits(translator, eq(apply(Op::Shr, {apply(Op::Shl, {a, b}), b}), a));
    }
    return formula(name, {a, b});
}

// An int and a float compare exactly: where the rounded int ties, the float is whole and decides.
Expr compare_exactly(std::string_view name, const Number& a, const Number& b) {
    const bool is_first_whole = a.type() == Scalar::I64;
    const Expr x = (is_first_whole ? b : a).value;
    const Expr if_float_is_larger = formula(name, is_first_whole ? Exprs{0, 1} : Exprs{1, 0});
    const Expr on_tie = select(lt(x, like(x, 0x1p63)), formula(name, {a.as(Scalar::I64), b.as(Scalar::I64)}),
                               if_float_is_larger);
    return select(eq(a.as(Scalar::F64), b.as(Scalar::F64)), on_tie,
                  formula(name, {a.as(Scalar::F64), b.as(Scalar::F64)}));
}

Expr compare(Translator& translator, std::string_view name, const Number& a, const Number& b, Scalar type) {
    if (is_complex(type) && name != "equal" && name != "not_equal") fail_on_types(translator, name);
    const auto is_rounded = [&](const Number& x) {
        return x.type() == Scalar::I64 && !is_exact_in_float(translator, x.value);
    };
    if (type == Scalar::F64 && (is_rounded(a) || is_rounded(b))) return compare_exactly(name, a, b);
    return formula(name, {a.as(type), b.as(type)});
}

}  // namespace

Value python_unary(Translator& translator, std::string_view name, const Number& x) {
    const Expr value = x.as(promote(x.type(), Scalar::I64));
    if (value.scalar() != Scalar::I64 && name == "invert") fail_on_types(translator, name);
    if (value.scalar() == Scalar::I64 && (name == "negative" || name == "absolute"))
        check_fits(translator, lt(lowest, value));
    return python_number(formula(name, {value}));
}

Value python_binary(Translator& translator, std::string_view name, const Number& a, const Number& b) {
    const Ufunc& ufunc = *find_ufunc(name);
    Scalar type = promote(a.type(), b.type());
    if (ufunc.rule == Ufunc::Rule::Comparison) return python_number(compare(translator, name, a, b, type));
    if (type == Scalar::Bool && ufunc.rule != Ufunc::Rule::Bitwise) type = Scalar::I64;
    const Expr x = a.as(type);
    const Expr y = b.as(type);
    if (type == Scalar::I64 && name == "power") return integer_power(translator, x, y);
    if (kind_of(type) <= 1) return python_number(on_integers(translator, name, x, y));
    const bool needs_integers = ufunc.rule == Ufunc::Rule::Bitwise || ufunc.rule == Ufunc::Rule::Shift;
    if (needs_integers || (is_complex(type) && ufunc.on_complex == Ufunc::OnComplex::Raises))
        fail_on_types(translator, name);
    if (name == "power") return python_number(inexact_power(translator, x, y));
    if (name == "divide" || name == "floor_divide" || name == "remainder") {
        const Expr is_nonzero = b.type() == Scalar::I64 ? ne(b.value, 0) : cast(Scalar::Bool, y);
        translator.check(is_nonzero, "ZeroDivisionError",
                         std::string(is_complex(type) ? "complex" : "float") + " division by zero");
    }
    return python_number(name == "divide" ? formulas::divide(x, y, false) : formula(name, {x, y}));
}

}  // namespace thalweg::python
