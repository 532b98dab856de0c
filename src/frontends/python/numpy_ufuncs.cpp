// NumPy's ufuncs and their methods, but for reduce() and accumulate(), which are with the reductions.
#include "frontends/python/shared_arguments.h"
#include "frontends/python/subscripts.h"

namespace thalweg::python {
namespace {

using Call = const Invocation&;

// With two results, `out` is a pair, or they follow the operands one by one.
Values outs_of(Call call) {
    if (!call["out"].is<Tuple>()) return {call["out"], call["out2"]};
    const Values outs = items_or_self(call["out"]);
    if (outs.size() != 2 || call.has("out2"))
        call.translator.fail("ValueError", "The 'out' tuple must have exactly one entry per ufunc output");
    return outs;
}

Value apply_call(Call call, const Ufunc& row, Operands operands) {
    Translator& translator = call.translator;
    const std::optional<Operand> mask = mask_of(call);
    // An exponent that is left out raises no error.
    if (mask && row.name == "power" && is_integer(common_type(operands))) {
        const Scalar type = common_type(operands);
        if (const auto* exponent = std::get_if<Number>(&operands[1])) adopt(translator, *exponent, type);
        operands[1] = map_as(translator, {*mask, operands[1]}, {Scalar::Bool, type},
                             [&](const Exprs& x) { return select(x[0], x[1], integer(type, 0)); });
    }
    UfuncOptions options{translator.fused_complex, call.dtype(), casting_of(call)};
    const Operand first = apply_ufunc(translator, row, operands, options);
    if (!row.second) return deliver(call, row.name, first);
    options.gives_second = true;
    const Operand second = apply_ufunc(translator, row, operands, options);
    const Values outs = outs_of(call);
    const auto suits = [&](const Value& out, const Operand& result) {
        const auto* array = out.as<Array>();
        return array == nullptr ? out.is<None>()
                                : array->writability == Writability::Writable &&
                                      can_cast(type_of(result), array->type(), options.casting);
    };
    if (!suits(outs[0], first) || !suits(outs[1], second))
        translator.unsupported(std::string(call.name) + " with this 'out'");
    // Each `out` has a say in the shape of both results, and is checked before either is written.
    Operands all{first, second};
    for (const Value& out : outs) {
        if (out.is<Array>()) all.emplace_back(*out.as<Array>());
    }
    std::vector<Scalar> types;
    for (const Operand& each : all) types.push_back(type_of(each));
    const auto spread = [&](size_t which) {
        return all.size() == 2 ? all[which]
                               : map_as(translator, all, types, [&](const Exprs& x) { return x[which]; });
    };
    const Operands results{spread(0), spread(1)};
    return Tuple{
        {deliver(call, row.name, results[0], outs[0]), deliver(call, row.name, results[1], outs[1])}};
}

Value apply_to_pairs(Call call, const Ufunc& row) {
    Array rows = call.array("a");
    const Array columns = call.array("b");
    for (int axis = 0; axis < columns.rank(); axis++) rows = insert_axis(rows, rows.rank());
    return apply_call(call, row, {rows, columns});
}

Value apply_at(Call call, const Ufunc& row) {
    Translator& translator = call.translator;
    if (!call["a"].is<Array>()) translator.unsupported(std::string(call.name) + " on " + describe(call["a"]));
    const Array target = call.array("a");
    const Array values = row.arity == 2 ? call.array("b") : as_array(translator, Number{boolean(false)});
    const Scalar type =
        working_type(translator, row, row.arity == 2 ? Operands{target, values} : Operands{target});
    const bool is_inexact = row.rule == Ufunc::Rule::Comparison && is_integer(target.type()) &&
                            is_integer(values.type()) && !is_integer(type);
    if (is_inexact || (is_complex(type) && !is_complex(target.type())))
        translator.unsupported(std::string(call.name) + " on these types");
    const auto change = [&](Expr old, Expr value) {
        Exprs x{cast(type, old), cast(row.rule == Ufunc::Rule::Scaling ? Scalar::I64 : type, value)};
        x.resize(row.arity);
        return apply_to_elements(translator.b, row, x);
    };
    update_subscript(translator, target, to_indices(translator, target, call["indices"]), values, change);
    return None{};
}

}  // namespace

Definitions numpy_ufuncs() {
    Definitions table;
    for (const Ufunc& row : all_ufuncs()) {
        const std::string name = "numpy." + std::string(row.name);
        const std::string outs = row.second ? "out? out2?" : "out?";
        const std::string options = " dtype? where? casting? order? subok?";
        table.push_back(
            {name, (row.arity == 1 ? "x1 " : "x1 x2 ") + outs + " *" + options, [&row](Call call) {
                 Operands operands{call.operand("x1")};
                 if (row.arity == 2) operands.push_back(call.operand("x2"));
                 return apply_call(call, row, operands);
             }});
        if (row.arity == 2)
            table.push_back({name + ".outer", "a b * out?" + options,
                             [&row](Call call) { return apply_to_pairs(call, row); }});
        if (!row.second)
            table.push_back({name + ".at", row.arity == 1 ? "a indices" : "a indices b",
                             [&row](Call call) { return apply_at(call, row); }});
    }
    return table;
}

}  // namespace thalweg::python
