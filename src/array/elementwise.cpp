#include "array/elementwise.h"

#include <algorithm>

#include "array/views.h"

namespace thalweg::array {
namespace {

// Whether every operand that moves along both axes has `first` as the slower; nothing if none does.
std::optional<bool> is_slower(const std::vector<Array>& operands, int first, int second) {
    std::optional<bool> slower;
    for (const Array& operand : operands) {
        if (!operand.varies_along(first) || !operand.varies_along(second)) continue;
        slower = slower != false &&
                 std::ranges::find(operand.order, first) < std::ranges::find(operand.order, second);
    }
    return slower;
}

}  // namespace

Array generate(Context& context, const Exprs& shape, const Order& order, const Formula& element) {
    Container result{context.names.fresh("t"), {}, shape, dense_strides(shape, order), Space::Heap};
    const auto store = [&](const Exprs& indices) {
        const Expr value = element(indices);
        result.type = value.type();
        if (result.type == Scalar::Bool) context.masks.formulas[result.name] = {result(indices), value};
        context.b.store(result(indices), value);
    };
    const Block maps = context.b.collect([&] { context.b.maps(shape, store, order); });
    context.emit(Declare{result});
    context.b.append(maps);
    return Array::of(result, order);
}

// An insertion sort from the fastest axis outward, which passes over axes that no operand orders.
Order common_order(const std::vector<Array>& operands, int rank) {
    Order order = row_major(rank);
    for (int moving = rank - 2; moving >= 0; moving--) {
        int place = moving;
        for (int next = moving + 1; next < rank; next++) {
            const std::optional<bool> passes = is_slower(operands, order[next], order[moving]);
            if (passes == false) break;
            if (passes) place = next;
        }
        std::rotate(order.begin() + moving, order.begin() + moving + 1, order.begin() + place + 1);
    }
    return order;
}

Array map(Context& context, const std::vector<Array>& operands, const Formula& formula) {
    std::vector<Exprs> shapes;
    shapes.reserve(operands.size());
    for (const Array& operand : operands) shapes.push_back(operand.shape);
    const Exprs shape = broadcast_shapes(context, shapes);
    std::vector<Array> inputs = operands;
    for (Array& input : inputs) input = stretch(context, input, shape);
    return generate(context, shape, common_order(inputs, static_cast<int>(shape.size())),
                    [&](const Exprs& indices) {
                        Exprs elements;
                        for (const Array& input : inputs) elements.push_back(input(indices));
                        return formula(elements);
                    });
}

Array copy(Context& context, const Array& array, Scalar type, const Order& order) {
    return generate(context, array.shape, order,
                    [&](const Exprs& indices) { return cast(type, array(indices)); });
}

void prepare_write(Context& context, const Array& target) {
    if (target.writability == Writability::ReadOnly)
        context.fail("ValueError", "assignment destination is read-only");
    if (target.writability == Writability::SelfOverlapping)
        context.unsupported("a write to an array whose elements share memory");
    context.masks = {};
}

Array assignable(Context& context, const Array& source, const Array& target, const Exprs& shape) {
    Array result = source;
    while (result.shape.size() > shape.size()) {
        context.check(eq(result.shape[0], 1), "ValueError",
                      "could not broadcast input array into one with fewer axes");
        result = pick(result, 0, 0);
    }
    if (context.may_overlap(result.memory.name, target.memory.name)) result = copy(context, result);
    return broadcast_to(context, result, shape);
}

void fill(Context& context, const Array& target, Expr value) {
    prepare_write(context, target);
    const Expr element = context.let(cast(target.type(), value));
    context.b.maps(
        target.shape, [&](const Exprs& indices) { context.b.store(target(indices), element); }, target.order);
}

void assign(Context& context, const Array& target, const Array& source) {
    prepare_write(context, target);
    if (source.memory == target.memory && source.subscripts == target.subscripts &&
        source.shape == target.shape)
        return;
    const Array values = assignable(context, source, target, target.shape);
    const auto store = [&](const Exprs& indices) {
        context.b.store(target(indices), cast(target.type(), values(indices)));
    };
    context.b.maps(target.shape, store, target.order);
}

}  // namespace thalweg::array
