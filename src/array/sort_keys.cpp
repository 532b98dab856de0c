#include "array/sort_keys.h"

#include <algorithm>

#include "array/ufuncs.h"

namespace thalweg::array {
namespace {

Scalar key_type(Scalar type) {
    if (size_of(type) == 8) return Scalar::U64;
    return size_of(type) == 4 ? Scalar::U32 : Scalar::U16;
}

Expr top_bit(Scalar key) {
    return integer(key, static_cast<int64_t>(uint64_t{1} << (8 * size_of(key) - 1)));
}

// Negative NaNs would come first. Taking away their number wraps them around to the end.
Expr negative_nans(Scalar key) {
    return integer(key, (int64_t{1} << (key == Scalar::U64 ? 52 : key == Scalar::U32 ? 23 : 10)) - 1);
}

}  // namespace

Expr to_key(Expr element) {
    const Scalar type = element.scalar();
    const Scalar key = key_type(type);
    if (type == Scalar::Bool || is_unsigned(type)) return cast(key, element);
    if (!is_float(type)) return apply(Op::Xor, {cast(key, element), top_bit(key)});
    const Expr bits = apply(Op::Bitcast, {element}, key);
    return select(lt(bits, top_bit(key)), bits | top_bit(key), ~bits) - negative_nans(key);
}

Expr to_shared_key(Expr element) {
    if (!is_float(element.scalar())) return to_key(element);
    const Expr zero = number(element.type(), 0);
    return select(on_elements("isnan", {element}), integer(key_type(element.scalar()), -1),
                  select(on_elements("equal", {element, zero}), to_key(zero), to_key(element)));
}

Expr from_key(Expr value, Scalar type) {
    const Scalar key = value.scalar();
    if (type == Scalar::Bool || is_unsigned(type)) return cast(type, value);
    if (!is_float(type)) return cast(type, apply(Op::Xor, {value, top_bit(key)}));
    const Expr bits = value + negative_nans(key);
    return apply(Op::Bitcast, {select(lt(bits, top_bit(key)), ~bits, bits & ~top_bit(key))}, type);
}

Name matrix_of(Context& context, const Array& dense, const Exprs& outer, Expr length) {
    const Exprs shape{context.index(product(outer)), length};
    const Container view{context.names.fresh("rows"), dense.type(), shape, {length, 1}, Space::Heap};
    context.emit(View{view, dense.memory.name, 0});
    return view.name;
}

Rows rows_of(Context& context, const Array& array, const Axes& axes, Expr (*key)(Expr)) {
    Order order = row_major(array.rank());
    std::ranges::stable_partition(order, [&](int axis) { return !axes[axis]; });
    Rows rows{generate(context, array.shape, order, [&](const Exprs& at) { return key(array(at)); }),
              kept(array.shape, axes), context.index(reduced_count(array, axes))};
    rows.matrix = matrix_of(context, rows.keys, rows.outer, rows.length);
    return rows;
}

}  // namespace thalweg::array
