#include "frontends/python/array_arguments.h"

#include <algorithm>

#include "array/reshape.h"

namespace thalweg::python {

std::string word_of(const Invocation& call, std::string_view parameter,
                    std::initializer_list<std::string_view> allowed) {
    if (!call.has(parameter)) return std::string(*allowed.begin());
    const auto* word = call[parameter].as<std::string>();
    if (word == nullptr || std::ranges::find(allowed, *word) == allowed.end())
        call.translator.unsupported(std::string(call.name) + " with this '" + std::string(parameter) + "'");
    return *word;
}

char order_letter(const Invocation& call, char usual, const Array* model) {
    char letter = usual;
    if (call.has("order"))
        letter = static_cast<char>(
            std::toupper(word_of(call, "order", {"C", "F", "A", "K", "c", "f", "a", "k"})[0]));
    if (letter != 'A' || model == nullptr) return letter;
    return call.translator.constant_of(is_only_fortran(*model), "the order 'A' of a layout") != 0 ? 'F' : 'C';
}

Order order_of(const Invocation& call, int rank, char usual, const Array* model) {
    const char letter = order_letter(call, usual, model);
    if (letter == 'C') return row_major(rank);
    if (letter == 'F') return column_major(rank);
    if (model == nullptr) call.translator.unsupported(std::string(call.name) + " with this 'order'");
    return model->rank() == rank ? order_like(*model) : row_major(rank);
}

Expr is_only_fortran(const Array& array) {
    if (std::ranges::is_sorted(array.order) && array.memory.strides == dense_strides(array.memory.shape) &&
        !array.is_view)
        return boolean(false);
    if (array.rank() < 2) return boolean(false);
    return is_dense(array, column_major(array.rank())) & ~is_dense(array, row_major(array.rank()));
}

bool can_cast(const Invocation& call, Scalar from, Scalar to, std::string_view usual) {
    const std::string rule = word_of(call, "casting", {usual, "no", "equiv", "safe", "same_kind", "unsafe"});
    if (rule == "safe") return promote(from, to) == to;
    if (rule == "same_kind") return is_same_kind_cast(from, to);
    return rule == "unsafe" || from == to;
}

void check_cast(const Invocation& call, Scalar from, Scalar to, std::string_view usual) {
    if (can_cast(call, from, to, usual)) return;
    const std::string rule = call.has("casting") ? *call["casting"].as<std::string>() : std::string(usual);
    call.translator.fail("TypeError", "Cannot cast array data from dtype('" + dtype_name(from) +
                                          "') to dtype('" + dtype_name(to) + "') according to the rule '" +
                                          rule + "'");
}

Array along_or_flat(const Invocation& call, std::string_view parameter) {
    const Array source = call.array(parameter);
    if (source.rank() == 0 && call.has("axis"))
        call.translator.unsupported(std::string(call.name) + " of a number along an axis");
    return call.has("axis") || source.rank() == 1 ? source : ravel(call.translator, source);
}

Array target_of(const Invocation& call, std::string_view parameter) {
    if (!call[parameter].is<Array>())
        call.translator.unsupported(std::string(call.name) + " of " + describe(call[parameter]));
    return call.array(parameter);
}

Array positions_of(const Invocation& call, std::string_view parameter) {
    const auto* list = call[parameter].as<Tuple>();
    const bool is_empty = list != nullptr && list->items.empty();
    Array positions =
        to_array(call.translator, call[parameter], is_empty ? std::optional(Scalar::I64) : std::nullopt);
    if (!is_integer(positions.type()))
        call.translator.unsupported(std::string(call.name) + " with positions that are not integers");
    return positions;
}

const Values& rest_of(const Invocation& call) {
    return call["rest"].as<Tuple>()->items;
}

}  // namespace thalweg::python
