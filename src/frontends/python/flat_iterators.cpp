#include "frontends/python/flat_iterators.h"

#include "array/elementwise.h"
#include "array/flat.h"
#include "array/reshape.h"
#include "frontends/python/conversions.h"

namespace thalweg::python {
namespace {

// What the key picks among the positions: one, a slice, or an array of them.
Index index_of(Translator& translator, const Array& array, const Value& key) {
    if (key.is<Ellipsis>()) return Slice{};
    const Array line = Array::of({Name("positions"), Scalar::I64, {array.size()}, {1}});
    const Indices indices =
        key.is<Tuple>() && !key.as<Tuple>()->is_list ? Indices{} : to_indices(translator, line, key);
    if (indices.size() != 1 || std::holds_alternative<NewAxis>(indices[0]))
        translator.unsupported("this index of .flat");
    const auto* listed = std::get_if<Array>(indices.data());
    if (listed == nullptr || is_integer(listed->type())) return indices[0];
    if (!key.is<Array>() || listed->type() != Scalar::Bool ||
        !translator.insist(have_one_shape(*listed, line)))
        translator.unsupported("this index of .flat");
    return nonzero(translator, *listed)[0];
}

// The positions as a view, of which only the subscripts mean anything.
Array sliced_positions(Translator& translator, const Array& array, const Slice& bounds) {
    const Container line{Name("positions"), Scalar::I64, {translator.index(array.size())}, {1}};
    return slice(translator, Array::of(line), 0, bounds);
}

}  // namespace

const Array* flat_source(const Value& value) {
    const auto* iterator = value.as<Iterator>();
    const bool is_flat =
        iterator != nullptr && iterator->kind == Iterator::Kind::Flat && iterator->sources.size() == 1;
    return is_flat ? iterator->sources[0].as<Array>() : nullptr;
}

std::optional<Items> flat_items(Translator& translator, const Value& value) {
    if (const auto* column = value.as<Builtin>(); column != nullptr && column->name == positions_along_axis) {
        const Exprs shape = to_integers(translator, column->bound[0]);
        const int64_t axis = to_constant(translator, column->bound[1], "an axis");
        Expr count = 1;
        for (const Expr extent : shape) {
            translator.check(~apply(Op::MulOverflows, {count, extent}), unrepresentable,
                             "np.ndindex is too long");
            count = count * extent;
        }
        return Items{translator.index(count), [&translator, shape, axis](Expr position) {
                         const Expr index = translator.let(unravel(position, shape)[axis], "i");
                         translator.facts.assume(le(0, index) & lt(index, shape[axis]));
                         return python_number(index);
                     }};
    }
    const auto* iterator = value.as<Iterator>();
    if (iterator == nullptr || iterator->kind != Iterator::Kind::Flat) return std::nullopt;
    const Array array = *iterator->sources[0].as<Array>();
    const bool gives_numbers = iterator->sources.size() == 1;
    const bool is_line = array.rank() > 1 && translator.assume(is_dense(array, row_major(array.rank())));
    const Array source = is_line ? ravel(translator, array) : array;
    return Items{translator.index(array.size()),
                 [&translator, source, gives_numbers](Expr position) -> Value {
                     Array element = source;
                     for (const Expr index : unravel(position, source.shape))
                         element = pick(element, 0, index);
                     element.is_view = true;
                     return gives_numbers ? Value(collapse(translator, element)) : Value(element);
                 }};
}

Value get_flat(Translator& translator, const Array& array, const Value& key) {
    const Index index = index_of(translator, array, key);
    if (const auto* listed = std::get_if<Array>(&index)) {
        const Array values = subscript(translator, ravel(translator, array), {*listed});
        return collapse(translator, copy(translator, values, values.type(), row_major(values.rank())));
    }
    const Elements element = flat_elements(translator, array);
    if (const auto* position = std::get_if<Expr>(&index))
        return Number{translator.let(element(checked_position(translator, *position, array.size(), 0)))};
    const Array chosen = sliced_positions(translator, array, std::get<Slice>(index));
    return generate(translator, chosen.shape, {},
                    [&](const Exprs& at) { return element(chosen(at).operand(0)); });
}

void set_flat(Translator& translator, const Array& array, const Value& key, const Value& value) {
    prepare_write(translator, array);
    const Index index = index_of(translator, array, key);
    if (const auto* position = std::get_if<Expr>(&index)) {
        const Expr inside = checked_position(translator, *position, array.size(), 0);
        store_number(translator, flat_elements(translator, array)(inside), value);
        return;
    }
    const Array values = value.is<Array>() ? *value.as<Array>() : to_array(translator, value, array.type());
    if (const auto* listed = std::get_if<Array>(&index)) {
        put_flat(translator, array, *listed, values);
    } else if (array.rank() == 1 || translator.assume(is_dense(array, row_major(array.rank())))) {
        const Array line =
            array.rank() == 1 ? array : restride(translator, array, {translator.index(array.size())}, {1});
        assign_cyclically(translator, slice(translator, line, 0, std::get<Slice>(index)), values);
    } else {
        const Array chosen = sliced_positions(translator, array, std::get<Slice>(index));
        const auto position_at = [&](const Exprs& at) { return chosen(at).operand(0); };
        put_flat(translator, array, generate(translator, chosen.shape, {}, position_at), values);
    }
}

}  // namespace thalweg::python
