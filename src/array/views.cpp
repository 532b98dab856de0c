#include "array/views.h"

#include <algorithm>
#include <utility>

#include "analysis/linear.h"
#include "array/number.h"

namespace thalweg::array {
namespace {

Array view_of(Array array) {
    array.is_view = true;
    return array;
}

// Every index along the axis reaches the element that index 0 does.
void detach(Array& array, int axis) {
    for (Array::Subscript& subscript : array.subscripts) {
        if (subscript.axis == axis) subscript = {subscript.offset, 1, -1};
    }
}

template <class F>
void renumber(Array& array, const F& change) {
    for (Array::Subscript& subscript : array.subscripts) {
        if (subscript.axis >= 0) subscript.axis = change(subscript.axis);
    }
    for (int& axis : array.order) axis = change(axis);
}

// A slice's bound, counted from the start and clamped to [low, high].
Expr clamp_bound(Context& context, Expr bound, Expr extent, Expr low, Expr high) {
    const std::optional<bool> from_start = context.decide(le(0, bound));
    if (!from_start) return context.index(min(max(select(lt(bound, 0), bound + extent, bound), low), high));
    if (*from_start) return context.assume(le(bound, high)) ? bound : context.index(min(bound, high));
    return context.index(context.assume(le(low, bound + extent)) ? bound + extent : max(bound + extent, low));
}

Array slice_toward(Context& context, const Array& array, int axis, const Slice& bounds, Expr forward) {
    const Expr extent = array.shape[axis];
    const Expr low = select(forward, 0, -1);
    const Expr high = extent + low;
    const auto resolve = [&](Expr bound, Expr usual) {
        return bound ? clamp_bound(context, bound, extent, low, high) : context.index(usual);
    };
    const Expr start = resolve(bounds.start, select(forward, low, high));
    const Expr stop = resolve(bounds.stop, select(forward, high, low));
    return narrow(array, axis, start, count_steps(context, start, stop, bounds.step), bounds.step);
}

Expr broadcast_extents(Context& context, Expr a, Expr b, const std::function<void(Expr)>& check) {
    if (a == Expr(1)) return b;
    if (b == Expr(1) || context.facts.equal(b, 1)) return a;
    if (context.facts.equal(a, 1)) return b;
    if (context.assume(eq(a, b))) return b.is(ExprKind::Constant) ? b : a;
    if (context.assume(eq(b, 1))) return a;
    if (context.assume(eq(a, 1))) return b;
    check(eq(a, b) | eq(a, 1) | eq(b, 1));
    return context.index(select(eq(a, 1), b, a));
}

}  // namespace

Expr count_steps(Context& context, Expr start, Expr stop, Expr step) {
    const Expr forward = context.choose(lt(0, step), boolean(true), boolean(false));
    const Expr distance = context.index(select(forward, stop - start, start - stop));
    const Expr stride = context.index(select(forward, step, -step));
    const Expr ahead = context.assume(le(0, distance)) ? distance : max(distance, 0);
    // Adding stride - 1 first could overflow.
    return context.index(stride == Expr(1) ? ahead : (ahead - 1) / stride + 1);
}

Expr checked_position(Context& context, Expr position, Expr extent, int axis) {
    const std::optional<bool> from_start = context.decide(le(0, position));
    const std::string message =
        "index {} is out of bounds for axis " + std::to_string(axis) + " with size {}";
    Expr inside = boolean(true);
    if (from_start != true) inside = le(-extent, position);
    if (from_start != false) inside = inside & lt(position, extent);
    context.check(inside, "IndexError", message, {position, extent});
    return context.index(
        select(from_start ? boolean(*from_start) : le(0, position), position, position + extent));
}

Array narrow(const Array& array, int axis, Expr start, Expr count, Expr step) {
    Array result = view_of(array);
    result.shape[axis] = count;
    for (Array::Subscript& subscript : result.subscripts) {
        if (subscript.axis != axis) continue;
        subscript.offset = Linear::of(subscript.offset + subscript.step * start).expr();
        subscript.step = subscript.step * step;
    }
    return result;
}

Array slice(Context& context, const Array& array, int axis, const Slice& bounds) {
    if (bounds == Slice{}) return view_of(array);
    Expr step = bounds.step ? bounds.step : 1;
    context.check(ne(step, 0), "ValueError", "slice step cannot be zero");
    // An argument such as `stride=1` would otherwise make every access strided.
    if (std::ranges::count(context.function.scalars, step) > 0 && context.assume(eq(step, 1))) step = 1;
    // A longer step picks the same single element, and could overflow a stride.
    if (!context.assume(le(-max_extent, step) & le(step, max_extent))) {
        step = context.index(min(max(step, -max_extent), max_extent));
    }
    const Expr forward = context.choose(lt(0, step), boolean(true), boolean(false));
    return slice_toward(context, array, axis, {bounds.start, bounds.stop, step}, forward);
}

Array pick(const Array& array, int axis, Expr position) {
    Array result = narrow(array, axis, position, 1);
    detach(result, axis);
    result.shape.erase(result.shape.begin() + axis);
    std::erase(result.order, axis);
    renumber(result, [&](int other) { return other > axis ? other - 1 : other; });
    return result;
}

Array insert_axis(const Array& array, int axis) {
    Array result = view_of(array);
    renumber(result, [&](int other) { return other >= axis ? other + 1 : other; });
    result.shape.insert(result.shape.begin() + axis, 1);
    result.order.insert(result.order.begin() + axis, axis);
    return result;
}

Array with_rank(Array array, int64_t rank) {
    while (array.rank() < rank) array = insert_axis(array, 0);
    return array;
}

Array with_depth(const Array& array) {
    return array.rank() < 3 ? insert_axis(with_rank(array, 2), 2) : array;
}

Array transpose(const Array& array, const Order& axes) {
    Array result = view_of(array);
    for (int axis = 0; axis < array.rank(); axis++) result.shape[axis] = array.shape[axes[axis]];
    renumber(result, [&](int old) { return static_cast<int>(std::ranges::find(axes, old) - axes.begin()); });
    return result;
}

Array flip(const Array& array, int axis) {
    return narrow(array, axis, array.shape[axis] - 1, array.shape[axis], -1);
}

Array diagonal(Context& context, const Array& array, Expr offset, int first, int second) {
    const Expr row = context.index(max(-offset, 0));
    const Expr column = context.index(max(offset, 0));
    const Expr count = context.index(max(min(array.shape[first] - row, array.shape[second] - column), 0));
    Array result = insert_axis(narrow(narrow(array, first, row, count), second, column, count), array.rank());
    result.shape.back() = count;
    for (Array::Subscript& subscript : result.subscripts) {
        if (subscript.axis == first || subscript.axis == second) subscript.axis = array.rank();
    }
    return pick(pick(result, std::max(first, second), 0), std::min(first, second), 0);
}

Array part(Context& context, const Array& array, bool imaginary) {
    Array result = view_of(array);
    result.memory.name = context.names.fresh(array.memory.name.text());
    result.memory.type = real_part(array.type());
    for (Expr& stride : result.memory.strides) stride = stride * 2;
    context.emit(View{result.memory, array.memory.name, imaginary ? 1 : 0});
    return result;
}

Array reinterpret(Context& context, const Array& array, Scalar type) {
    Array result = view_of(array);
    if (type == array.type()) return result;
    const auto is_plain = [](Scalar each) { return each != Scalar::Bool && !is_complex(each); };
    const bool is_split = type == real_part(array.type()) && array.rank() > 0;
    if (!is_split && !(is_plain(type) && is_plain(array.type()) && size_of(type) == size_of(array.type())))
        context.unsupported("a view of " + dtype_name(array.type()) + " as " + dtype_name(type));
    if (!is_split) {
        result.memory.name = context.names.fresh(array.memory.name.text());
        result.memory.type = type;
        context.emit(View{result.memory, array.memory.name, 0});
        return result;
    }
    Container parts = as_container(context, array);
    context.check(eq(parts.strides.back(), 1) | eq(parts.shape.back(), 1) | eq(array.size(), 0), "ValueError",
                  "To change to a dtype of a different size, the last axis must be contiguous");
    const Name root = std::exchange(parts.name, context.names.fresh(parts.name.text()));
    parts.type = type;
    for (Expr& stride : parts.strides) stride = stride * 2;
    parts.shape.back() = context.index(parts.shape.back() * 2);
    parts.strides.back() = 1;
    context.emit(View{parts, root, 0});
    Order order = array.order;
    std::ranges::stable_partition(order, [&](int axis) { return axis != array.rank() - 1; });
    result = view_of(Array::of(parts, order));
    result.writability = array.writability;
    return result;
}

Exprs broadcast_shapes(Context& context, const std::vector<Exprs>& shapes, const char* error) {
    const auto check = [&](Expr compatible) {
        std::string message = "operands could not be broadcast together with shapes";
        Exprs details;
        for (const Exprs& shape : shapes) message += " " + describe_shape(shape, details);
        context.check(compatible, error, message, details);
    };
    Exprs result;
    for (const Exprs& shape : shapes) {
        if (shape.size() > result.size()) result.insert(result.begin(), shape.size() - result.size(), 1);
        const size_t lead = result.size() - shape.size();
        for (size_t axis = 0; axis < shape.size(); axis++) {
            result[lead + axis] = broadcast_extents(context, result[lead + axis], shape[axis], check);
        }
    }
    return result;
}

Array stretch(Context& context, const Array& array, const Exprs& shape) {
    Array result = array;
    while (result.shape.size() < shape.size()) result = insert_axis(result, 0);
    for (int axis = 0; axis < result.rank(); axis++) {
        const Expr extent = result.shape[axis];
        if (context.facts.equal(extent, 1)) {
            detach(result, axis);
        } else if (!context.facts.equal(extent, shape[axis])) {
            result = narrow(result, axis, 0, extent, context.index(cast(Scalar::I64, ne(extent, 1))));
        }
    }
    result.shape = shape;
    return result;
}

Array broadcast_to(Context& context, const Array& array, const Exprs& shape) {
    Exprs details;
    std::string message =
        "could not broadcast input array from shape " + describe_shape(array.shape, details);
    message += " into shape " + describe_shape(shape, details);
    if (array.shape.size() > shape.size()) context.fail("ValueError", message, details);
    for (int axis = 0; axis < array.rank(); axis++) {
        const Expr extent = array.shape[axis];
        const Expr wanted = shape[shape.size() - array.rank() + axis];
        if (context.facts.equal(extent, 1) || context.assume(eq(extent, wanted)) ||
            context.assume(eq(extent, 1)))
            continue;
        context.check(eq(extent, wanted) | eq(extent, 1), "ValueError", message, details);
    }
    return stretch(context, array, shape);
}

}  // namespace thalweg::array
