#include "array/ranges.h"

#include "array/elementwise.h"
#include "array/formulas.h"
#include "array/ufuncs.h"
#include "array/views.h"

namespace thalweg::array {
namespace {

using formulas::like;

Expr count_float_steps(Context& context, const Number& start, const Number& stop, const Number& step) {
    const Number distance = std::get<Number>(apply_ufunc(context, "subtract", {stop, start}));
    const bool is_literal = start.weak && stop.weak;
    const Number ratio =
        std::get<Number>(apply_ufunc(context, "divide", {Number{distance.value, is_literal}, step}));
    if (is_literal && step.weak)
        context.check(step.as(Scalar::Bool), "ZeroDivisionError", "float division by zero");
    const Expr steps = context.let(apply(Op::Ceil, {ratio.as(Scalar::F64)}));
    context.check(le(apply(Op::Abs, {steps}), like(steps, 0x1p62)), "ValueError",
                  "arange: cannot compute length");
    // A ratio that underflows to +0 still has its first element.
    const Expr underflows =
        eq(steps, like(steps, 0)) & ~formulas::sign_bit(steps) & distance.as(Scalar::Bool);
    return context.let(max(cast(Scalar::I64, steps), cast(Scalar::I64, underflows)), "count");
}

}  // namespace

Array arange(Context& context, const Number& start, const Number& stop, const Number& step,
             std::optional<Scalar> dtype) {
    const Scalar common = promote(promote(Scalar::I64, start.type()), promote(stop.type(), step.type()));
    const Scalar type = dtype.value_or(common);
    if (is_complex(common) || is_complex(type) || is_half(type) || type == Scalar::Bool) {
        context.unsupported("np.arange of " + dtype_name(is_complex(common) ? common : type));
    }
    Expr count;
    if (is_integer(common)) {
        context.check(ne(step.as(common), 0), "ZeroDivisionError", "division by zero");
        context.check(~apply(Op::SubOverflows, {stop.as(common), start.as(common)}), "ValueError",
                      "Maximum allowed size exceeded");
        count = count_steps(context, start.as(common), stop.as(common), step.as(common));
    } else {
        count = count_float_steps(context, start, stop, step);
    }
    const Expr first = context.let(start.as(type));
    const Number next = std::get<Number>(apply_ufunc(context, "add", {start, step}));
    if (is_integer(common) && is_integer(type)) {
        context.check((fits(start.value, type) | le(count, 0)) & (fits(next.value, type) | le(count, 1)),
                      "OverflowError", "Python integer out of bounds for " + dtype_name(type));
    }
    const Expr second = context.let(next.as(type));
    const Expr gap = context.let(context.facts.simplify(second - first));
    return generate(context, {count}, {}, [&](const Exprs& at) {
        const Expr value = first + cast(type, at[0]) * gap;
        return is_integer(type) ? value : select(eq(at[0], 0), first, select(eq(at[0], 1), second, value));
    });
}

Array linspace(Context& context, const Number& start, const Number& stop, Expr count, bool endpoint,
               std::optional<Scalar> dtype) {
    const Scalar common = common_type({start, stop});
    const Scalar type = kind_of(common) > 1 ? common : Scalar::F64;
    if (type != Scalar::F32 && type != Scalar::F64) context.unsupported("np.linspace of " + dtype_name(type));
    context.check(le(0, count), "ValueError", "Number of samples, {}, must be non-negative.", {count});
    const Expr first = context.let(start.as(type));
    const Expr last = context.let(stop.as(type));
    const Expr gaps = context.let(cast(type, max(endpoint ? count - 1 : count, 1)));
    const Expr step = context.let((last - first) / gaps);
    return generate(context, {count}, {}, [&](const Exprs& at) {
        const Expr position = cast(type, at[0]);
        Expr value =
            select(eq(step, like(step, 0)), position / gaps * (last - first), position * step) + first;
        if (endpoint) value = select(eq(at[0], count - 1) & lt(1, count), last, value);
        const Scalar wanted = dtype.value_or(type);
        return cast(wanted, is_integer(wanted) ? apply(Op::Floor, {value}) : value);
    });
}

}  // namespace thalweg::array
