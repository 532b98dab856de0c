// Reductions, and the normalisations that are made of them.
#include <algorithm>

#include "array/reduce.h"
#include "array/views.h"
#include "frontends/aten/call.h"

namespace thalweg::aten {
namespace {

using array::Axes;

// No axes at all mean every axis.
Axes axes_of(const Call& call, const Array& self) {
    const Exprs listed = call.numbers("dim");
    Axes axes(self.rank(), listed.empty());
    for (const Expr axis : listed) axes[call.position(axis, self.rank())] = true;
    return axes;
}

// The operand in the result's type, widened.
Array terms_of(const Call& call) {
    const Scalar type = call.result().type;
    return with_rank(call.converted(call.converted(call.tensor("self"), type), widened(type)), 1);
}

Operator folding(const std::string& names, Op op) {
    return {names, [op](const Call& call) {
                const Array terms = terms_of(call);
                return fold(call.context, terms, axes_of(call, terms), op, terms.type());
            }};
}

Array any(const Call& call) {
    Array terms = with_rank(call.converted(call.tensor("self"), Scalar::Bool), 1);
    if (call.has("dim") && call.numbers("dim").empty()) return terms;
    return fold(call.context, terms, axes_of(call, terms), Op::Or, Scalar::Bool);
}

Array mean(const Call& call) {
    const Array terms = terms_of(call);
    return array::mean(call.context, terms, axes_of(call, terms), terms.type());
}

Arrays variance_and_mean(const Call& call) {
    const Array self = with_rank(call.wide("self"), 1);
    const Axes axes = axes_of(call, self);
    const Array centre = array::mean(call.context, self, axes, Scalar::F64);
    const Expr correction = call.has("correction") ? call.number("correction") : 1;
    return {variance(call.context, self, axes, restore_axes(centre, axes), self.type(), correction), centre};
}

Operator extremes(const std::string& names, Op op, bool with_values) {
    return {names, [=](const Call& call) {
                const Array self = with_rank(call.wide("self"), 1);
                const Axes axes = axes_of(call, self);
                const Array positions = position_of(call.context, self, axes, op);
                return with_values ? Arrays{fold(call.context, self, axes, op, self.type()), positions}
                                   : Arrays{positions};
            }};
}

// PyTorch keeps a running total of floats in f64.
Operator running(const std::string& names, Op op) {
    return {names, [op](const Call& call) {
                const Array terms = terms_of(call);
                return accumulate(call.context, terms, call.axis(terms.rank()), op,
                                  is_float(terms.type()) ? Scalar::F64 : terms.type());
            }};
}

// Arrays that `define` makes in a kernel of its own. Its operands are then read from memory, however many
// times it passes over them, and every use of it on the same shapes shares one kernel.
Arrays in_own_kernel(const Call& call, const Arrays& models, const std::function<Arrays()>& define) {
    Arrays results;
    for (const Array& model : models)
        results.push_back(allocate(call.context, model.type(), model.shape, model.order));
    call.context.bundle([&] {
        const Arrays values = define();
        for (size_t i = 0; i < results.size(); i++) assign(call.context, results[i], values[i]);
    });
    return results;
}

Array softmax(const Call& call, bool is_logarithm) {
    const Array self = with_rank(call.wide("self"), 1);
    const Axes axes = axes_of(call, self);
    array::Context& context = call.context;
    const auto folded = [&](const Array& terms, Op op, const array::Formula& then) {
        return restore_axes(map(context, {fold(context, terms, axes, op, self.type())}, then), axes);
    };
    return in_own_kernel(call, {self}, [&] {
        const Array highest = folded(self, Op::Max, [](const Exprs& x) { return x[0]; });
        const Array powers =
            map(context, {self, highest}, [](const Exprs& x) { return apply(Op::Exp, {x[0] - x[1]}); });
        if (is_logarithm) {
            const Array logarithms =
                folded(powers, Op::Add, [](const Exprs& x) { return apply(Op::Log, x); });
            return Arrays{
                map(context, {self, highest, logarithms}, [](const Exprs& x) { return x[0] - x[1] - x[2]; })};
        }
        const Array factors =
            folded(powers, Op::Add, [](const Exprs& x) { return number(x[0].type(), 1) / x[0]; });
        return Arrays{map(context, {powers, factors}, [](const Exprs& x) { return x[0] * x[1]; })};
    })[0];
}

Expr reciprocal_deviation(const Call& call, Expr variance) {
    const Scalar type = variance.scalar();
    return number(type, 1) / apply(Op::Sqrt, {variance + cast(type, call.number("eps"))});
}

// An optional weight or bias, in the shape and type of its use.
Array or_else(const Call& call, const std::string& name, double usual, const Exprs& shape, Scalar type) {
    if (call.has(name)) return call.reshaped(call.converted(call.tensor(name), type), shape);
    return call.map({}, shape, [&](const Exprs& /*none*/) { return number(type, usual); });
}

Arrays layer_norm(const Call& call) {
    array::Context& context = call.context;
    const Array input = call.wide("input");
    const Scalar type = input.type();
    const auto inner = input.shape.end() - std::ssize(call.numbers("normalized_shape"));
    const Expr length = context.facts.simplify(product({inner, input.shape.end()}));
    const Array rows =
        call.reshaped(input, {context.facts.simplify(product({input.shape.begin(), inner})), length});
    const Array weight = or_else(call, "weight", 1, {length}, type);
    const Array bias = or_else(call, "bias", 0, {length}, type);
    const Array column = pick(rows, 1, 0);
    return in_own_kernel(call, {rows, column, column}, [&] {
        const Axes along{false, true};
        const Array means = array::mean(context, rows, along, type);
        const Array centres = restore_axes(means, along);
        const Array scales = map(context, {variance(context, rows, along, centres, type, {})},
                                 [&](const Exprs& x) { return reciprocal_deviation(call, x[0]); });
        const Array result = map(context, {rows, centres, restore_axes(scales, along), weight, bias},
                                 [](const Exprs& x) { return ((x[0] - x[1]) * x[2] * x[3]) + x[4]; });
        return Arrays{result, means, scales};
    });
}

// Two numbers for each channel, which a convolution's epilogue then applies.
Array batch_norm(const Call& call) {
    const Array& input = call.tensor("input");
    const Scalar type = widened(input.type());
    Exprs shape(input.shape.size(), 1);
    shape[1] = input.shape[1];
    const auto channels = [&](const std::string& name, double usual) {
        return or_else(call, name, usual, shape, type);
    };
    const Array scales = call.map({channels("weight", 1), channels("running_var", 1)}, shape,
                                  [&](const Exprs& x) { return x[0] * reciprocal_deviation(call, x[1]); });
    const Array shifts = call.map({channels("bias", 0), channels("running_mean", 0), scales}, shape,
                                  [](const Exprs& x) { return x[0] - (x[1] * x[2]); });
    return call.map({input, scales, shifts}, input.shape,
                    [&](const Exprs& x) { return (convert(type, x[0]) * x[1]) + x[2]; });
}

}  // namespace

Operators reduction_operators() {
    return {
        folding("sum.dim_IntList", Op::Add),
        folding("prod prod.dim_int", Op::Mul),
        folding("amax max", Op::Max),
        folding("amin min", Op::Min),
        {"any any.dim any.dims", any},
        {"mean mean.dim", mean},
        {"var.correction var_mean.correction", variance_and_mean},
        extremes("argmax", Op::Max, false),
        extremes("argmin", Op::Min, false),
        extremes("max.dim", Op::Max, true),
        extremes("min.dim", Op::Min, true),
        running("cumsum", Op::Add),
        running("cumprod", Op::Mul),
        {"_softmax", [](const Call& call) { return softmax(call, false); }},
        {"_log_softmax", [](const Call& call) { return softmax(call, true); }},
        {"native_layer_norm", layer_norm},
        {"_native_batch_norm_legit_no_training", batch_norm},
    };
}

}  // namespace thalweg::aten
