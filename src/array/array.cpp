#include "array/array.h"

#include <algorithm>
#include <numeric>

#include "analysis/linear.h"

namespace thalweg::array {

Array Array::of(const Container& container, Order order) {
    Array array{container, {}, container.shape, std::move(order)};
    if (array.order.empty()) array.order = row_major(array.rank());
    for (int axis = 0; axis < array.rank(); axis++) array.subscripts.push_back({0, 1, axis});
    return array;
}

Expr Array::operator()(const Exprs& indices) const {
    Exprs position;
    position.reserve(subscripts.size());
    for (const Subscript& each : subscripts) {
        position.push_back(each.axis < 0 ? each.offset : indices[each.axis] * each.step + each.offset);
    }
    return memory(std::move(position));
}

Exprs Array::strides() const {
    Exprs result(shape.size(), 0);
    for (size_t i = 0; i < subscripts.size(); i++) {
        const int axis = subscripts[i].axis;
        if (axis >= 0)
            result[axis] = Linear::of(result[axis] + subscripts[i].step * memory.strides[i]).expr();
    }
    return result;
}

bool Array::varies_along(int axis) const {
    return shape[axis] != Expr(1) &&
           std::ranges::find(subscripts, axis, &Subscript::axis) != subscripts.end();
}

Order row_major(int rank) {
    Order order(rank);
    std::iota(order.begin(), order.end(), 0);
    return order;
}

Order column_major(int rank) {
    Order order = row_major(rank);
    std::ranges::reverse(order);
    return order;
}

Order order_like(const Array& array) {
    // An axis along which it is broadcast has the smallest stride of all.
    Order order = array.order;
    std::ranges::stable_partition(
        order, [&](int axis) { return array.varies_along(axis) || array.shape[axis] == Expr(1); });
    return order;
}

int normalise_axis(Context& context, int64_t axis, int rank) {
    if (axis < -rank || axis >= rank) {
        context.fail("AxisError", "axis {} is out of bounds for array of dimension {}", {axis, rank});
    }
    return static_cast<int>(axis < 0 ? axis + rank : axis);
}

std::string describe_shape(const Exprs& shape, Exprs& details) {
    if (details.size() + shape.size() > Check::max_details) return "(...)";
    std::string text = "(";
    for (size_t axis = 0; axis < shape.size(); axis++) {
        text += axis == 0 ? "{}" : ",{}";
        details.push_back(shape[axis]);
    }
    return text + (shape.size() == 1 ? ",)" : ")");
}

Array allocate(Context& context, Scalar type, const Exprs& shape, const Order& order) {
    const Container container{context.names.fresh("t"), type, shape, dense_strides(shape, order),
                              Space::Heap};
    context.emit(Declare{container});
    return Array::of(container, order);
}

Container as_container(Context& context, const Array& array) {
    const Array whole = Array::of(array.memory);
    if (array.subscripts == whole.subscripts && array.shape == whole.shape) return array.memory;
    Expr offset = 0;
    for (size_t i = 0; i < array.subscripts.size(); i++)
        offset = offset + array.subscripts[i].offset * array.memory.strides[i];
    Container view{context.names.fresh(array.memory.name.text()), array.type(), array.shape, array.strides(),
                   Space::Heap};
    context.emit(View{view, array.memory.name, offset});
    return view;
}

Array view_of_slot(Context& context, const Container& slot, const Exprs& shape, const Exprs& strides,
                   const Order& order) {
    const Container view{context.names.fresh(slot.name.text()), slot.type, shape, strides, Space::Heap};
    context.emit(View{view, slot.name, 0});
    return Array::of(view, order);
}

Expr is_dense(const Array& array, const Order& order) {
    const Exprs actual = array.strides();
    const Exprs wanted = dense_strides(array.shape, order);
    Expr dense = boolean(true);
    for (int axis = 0; axis < array.rank(); axis++) {
        dense = dense & (eq(Linear::of(actual[axis] - wanted[axis]).expr(), 0) | eq(array.shape[axis], 1));
    }
    return dense | eq(array.size(), 0);
}

}  // namespace thalweg::array
