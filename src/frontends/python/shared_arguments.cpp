#include "frontends/python/shared_arguments.h"

#include <algorithm>

#include "array/reshape.h"

namespace thalweg::python {
namespace {

using Call = const Invocation&;

Operand in_order(Call call, const Operand& result) {
    const size_t order = call.has("order") ? choice_of(call, "order", {"K", "C", "F"}) : 0;
    const auto* array = std::get_if<Array>(&result);
    if (order == 0 || array == nullptr) return result;
    return copy(call.translator, *array, array->type(),
                order == 1 ? row_major(array->rank()) : column_major(array->rank()));
}

}  // namespace

Number literal(double value) {
    return {number(Scalar::F64, value), true};
}

size_t choice_of(Call call, std::string_view parameter, const std::vector<std::string>& choices,
                 size_t usual) {
    if (!call.given.contains(parameter)) return usual;
    const auto* text = call[parameter].as<std::string>();
    const auto found = text != nullptr ? std::ranges::find(choices, *text) : choices.end();
    if (found == choices.end())
        call.translator.unsupported(std::string(call.name) + " with this '" + std::string(parameter) + "'");
    return found - choices.begin();
}

Value forward(Call call, const std::string& function, const Values& arguments,
              std::initializer_list<const char*> keywords) {
    Arguments all{arguments, {}};
    for (const char* keyword : keywords) {
        if (call.given.contains(keyword)) all.keywords.emplace_back(keyword, call[keyword]);
    }
    return call_builtin(call.translator, Builtin{"numpy." + function, {}}, all);
}

Casting casting_of(Call call) {
    using enum Casting;
    constexpr std::array rules{SameKind, No, No, Safe, Unsafe};
    return rules[choice_of(call, "casting", {"same_kind", "no", "equiv", "safe", "unsafe"})];
}

std::optional<Operand> mask_of(Call call) {
    if (!call.given.contains("where")) return std::nullopt;
    const Operand mask = call.operand("where");
    if (type_of(mask) != Scalar::Bool) call.translator.unsupported("'where' that is not of bool");
    const auto* flag = std::get_if<Number>(&mask);
    return flag != nullptr && is_true(flag->value) ? std::nullopt : std::optional(mask);
}

Value deliver(Call call, std::string_view name, const Operand& result, const Value& out) {
    const std::optional<Operand> mask = mask_of(call);
    const Values places = items_or_self(out);
    if (places.size() == 1 && (places[0].is<None>() || out.is<Ellipsis>())) {
        // What `where` leaves out is unspecified, but it has a say in the shape.
        const Operand whole = mask ? map_as(call.translator, {result, *mask}, {type_of(result), Scalar::Bool},
                                            [](const Exprs& x) { return x[0]; })
                                   : result;
        return out.is<Ellipsis>() ? as_array(call.translator, in_order(call, whole)) : in_order(call, whole);
    }
    if (places.size() != 1 || !places[0].is<Array>())
        call.translator.unsupported(describe(out) + " as 'out'");
    store_result(call.translator, name, result, *places[0].as<Array>(), casting_of(call), mask);
    return places[0];
}

const Array* out_of(Call call) {
    if (!call.has("out")) return nullptr;
    const auto* several = call["out"].as<Tuple>();
    const bool is_wrapped = several != nullptr && several->items.size() == 1 && !several->is_list;
    const auto* out = (is_wrapped ? several->items[0] : call["out"]).as<Array>();
    if (out == nullptr) call.translator.unsupported(describe(call["out"]) + " as 'out'");
    return out;
}

Axes reduced_axes(Call call, int rank) {
    Axes axes(rank, !call.has("axis"));
    for (const int axis : call.has("axis") ? call.axes(rank) : std::vector<int>{}) axes[axis] = true;
    return axes;
}

Formula chosen_by(Call call, const Array& source) {
    const std::optional<Operand> mask = mask_of(call);
    if (!mask) return nullptr;
    return broadcast_to(call.translator, as_array(call.translator, *mask), source.shape);
}

Value deliver_whole(Call call, const Array& result) {
    Translator& translator = call.translator;
    const Array* out = out_of(call);
    if (out == nullptr) return collapse(translator, result);
    // NumPy would cast partial results too.
    if (kind_of(out->type()) < kind_of(result.type()))
        translator.unsupported(std::string(call.name) + " with an 'out' of " + dtype_name(out->type()));
    translator.check(have_one_shape(*out, result), "ValueError", "output array has the wrong shape");
    assign(translator, *out, result);
    return *out;
}

Value deliver_reduced(Call call, const Array& result, const Axes& axes) {
    return deliver_whole(call, call.flag("keepdims") ? restore_axes(result, axes) : result);
}

}  // namespace thalweg::python
