#include "frontends/python/foreign.h"

#include <algorithm>

#include "array/elementwise.h"
#include "array/ufuncs.h"
#include "frontends/python/conversions.h"
#include "frontends/python/join.h"

namespace thalweg::python {
namespace {

// The arguments of a ufunc.
struct UfuncCall {
    Operands inputs;
    Values outputs;  // each an array or None
    std::vector<Scalar> types;
    std::optional<Operand> mask;
};

UfuncCall read_arguments(Translator& translator, const std::string& name, ForeignHost::Arity arity,
                         const Arguments& arguments) {
    const Values& given = arguments.positional;
    if (given.size() < arity.inputs || given.size() > arity.inputs + arity.outputs)
        translator.fail("TypeError", name + "() was given the wrong number of positional arguments");
    UfuncCall call;
    for (size_t i = 0; i < arity.inputs; i++) call.inputs.push_back(to_operand(translator, given[i]));
    call.outputs.assign(given.begin() + std::ssize(call.inputs), given.end());
    for (const auto& [keyword, value] : arguments.keywords) {
        if (keyword == "out" && call.outputs.empty() && items_or_self(value).size() == arity.outputs) {
            call.outputs = items_or_self(value);
        } else if (keyword == "dtype") {
            if (const auto type = to_dtype(translator, value)) call.types.assign(arity.outputs, *type);
        } else if (keyword == "where") {
            call.mask = to_operand(translator, value);
        } else {
            translator.unsupported(std::string(name).append(" with this '").append(keyword) + "'");
        }
    }
    call.outputs.resize(arity.outputs);
    for (const Value& out : call.outputs) {
        if (!out.is<Array>() && !out.is<None>()) translator.unsupported(describe(out) + " as 'out'");
        if (out.is<None>() != call.outputs[0].is<None>())
            translator.unsupported(name + " with part of 'out'");
    }
    if (call.mask && (call.outputs[0].is<None>() || type_of(*call.mask) != Scalar::Bool))
        translator.unsupported(name + " with 'where' here");
    return call;
}

Value deliver(Translator& translator, const InnerLoop& loop, const UfuncCall& call, size_t position,
              Operand result) {
    const auto* out = call.outputs[position].as<Array>();
    const auto* array = std::get_if<Array>(&result);
    if (out == nullptr) return array != nullptr ? collapse(translator, *array) : result;
    const Scalar type = out->type();
    // Core axes are not broadcast.
    for (int back = 1; back <= std::ssize(loop.core[loop.inputs + position]); back++) {
        translator.check(back <= out->rank()
                             ? eq(out->shape[out->rank() - back], array->shape[array->rank() - back])
                             : boolean(false),
                         "ValueError", loop.name + ": an output operand has a mismatch in a core dimension");
    }
    if (call.mask && is_same_kind_cast(type_of(result), type)) {
        result = map_as(translator, {*call.mask, result, *out}, {Scalar::Bool, type, type},
                        [](const Exprs& x) { return select(x[0], x[1], x[2]); });
    }
    store_result(translator, loop.name, result, *out);
    return *out;
}

Value run_ufunc(Translator& translator, const std::string& name, const UfuncCall& call) {
    if (name.starts_with("scipy.special.") &&
        !translator.insist(translator.host.foreign().ignores_special_errors(translator)))
        translator.unsupported(name + " under a scipy.special.errstate that raises or warns");
    const InnerLoop loop = loop_for(translator, name, call.inputs, call.types);
    if (const auto result = special_formula(translator, name, loop, call.inputs))
        return deliver(translator, loop, call, 0, *result);
    const bool has_core = !std::ranges::all_of(loop.core, &std::vector<int>::empty);
    if (has_core && call.mask) translator.unsupported(name + " with 'where'");
    // A gufunc may round differently where its batch is cut, so the cuts must not depend on timing.
    Expr cost = runtime::cost_unknown;
    if (has_core) {
        cost = 1;
        for (size_t i = 0; i < loop.inputs; i++) {
            const auto* array = std::get_if<Array>(&call.inputs[i]);
            if (array != nullptr && array->shape.size() >= loop.core[i].size())
                cost =
                    cost + product(Exprs(array->shape.end() - std::ssize(loop.core[i]), array->shape.end()));
        }
    }
    Tuple results;
    for (const Array& output : apply_loop(translator, loop, call.inputs, cost).outputs)
        results.items.push_back(deliver(translator, loop, call, results.items.size(), output));
    return results.items.size() == 1 ? results.items[0] : results;
}

}  // namespace

InnerLoop loop_for(Translator& translator, const std::string& ufunc, const Operands& inputs,
                   const std::vector<Scalar>& outputs, bool reports_invalid) {
    LoopRequest request{{}, outputs, reports_invalid};
    for (const Operand& input : inputs)
        request.inputs.push_back(
            {type_of(input), is_weak(input) ? Dtype::Form::PythonClass : Dtype::Form::Descriptor});
    return translator.host.foreign().loop(translator, ufunc, request);
}

Value call_foreign_ufunc(Translator& translator, const std::string& name, const Arguments& arguments) {
    const std::optional<ForeignHost::Arity> arity = translator.host.foreign().arity(name);
    if (!arity) translator.unsupported("a call of " + name);
    Values all = arguments.positional;
    for (const auto& keyword : arguments.keywords) all.push_back(keyword.second);
    return for_each_case(translator, all, [&](const Values& values) {
        Arguments chosen = arguments;
        size_t next = 0;
        for (Value& value : chosen.positional) value = values[next++];
        for (auto& keyword : chosen.keywords) keyword.second = values[next++];
        return run_ufunc(translator, name, read_arguments(translator, name, *arity, chosen));
    });
}

}  // namespace thalweg::python
