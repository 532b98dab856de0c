// NumPy's functions that see the same elements in another shape or order.
#include <algorithm>

#include "array/elementwise.h"
#include "array/reshape.h"
#include "frontends/python/array_arguments.h"
#include "frontends/python/subscripts.h"

namespace thalweg::python {
namespace {

using Call = const Invocation&;

// A method takes `a.f(2, 3)` as it does `a.f((2, 3))`.
Invocation gathered(Call call, const std::string& parameter) {
    Invocation result = call;
    if (const auto* rest = call["rest"].as<Tuple>(); rest != nullptr && !rest->items.empty()) {
        result.given[parameter] = rest->items.size() == 1 ? rest->items[0] : *rest;
    }
    return result;
}

Value reshape_array(Call call) {
    Translator& translator = call.translator;
    Array source = call.array("a");
    const char letter = order_letter(call, 'C', &source);
    if (letter == 'K') translator.fail("ValueError", "order 'K' is not permitted for reshaping");
    if (call.has("copy") && !call.flag("copy")) translator.unsupported("a reshape that must not copy");
    Exprs shape = to_integers(translator, gathered(call, "shape")["shape"]);
    // Column-major order is row-major order of the transpose.
    if (letter == 'F') {
        source = transpose(source, column_major(source.rank()));
        std::ranges::reverse(shape);
    }
    if (call.has("copy")) source = copy(translator, source, source.type(), row_major(source.rank()));
    const Array result = reshape(translator, source, shape);
    return letter == 'F' ? transpose(result, column_major(result.rank())) : result;
}

Value flatten(Call call) {
    Translator& translator = call.translator;
    Array source = call.array("a");
    const char letter = order_letter(call, 'C', &source);
    if (letter == 'K' && source.rank() > 1 && !translator.insist(is_dense(source, source.order)))
        translator.unsupported("the order 'K' of an array with gaps");
    if (letter != 'C') source = transpose(source, letter == 'F' ? column_major(source.rank()) : source.order);
    if (call.name.ends_with("flatten"))
        source = copy(translator, source, source.type(), row_major(source.rank()));
    return ravel(translator, source);
}

// A range or an array of axes becomes a tuple.
Invocation with_listed(Call call, const std::string& parameter) {
    Invocation result = call;
    if (call.has(parameter) && !call[parameter].is<Number>())
        result.given[parameter] = tuple_of(to_integers(call.translator, call[parameter]));
    return result;
}

Value transpose_array(Call given) {
    const Invocation call = with_listed(gathered(given, "axes"), "axes");
    const Array source = call.array("a");
    if (call.has("axes") && std::ssize(items_or_self(call["axes"])) != source.rank())
        call.translator.fail("ValueError", "axes don't match array");
    if (call["a"].is<Number>() && !call["a"].as<Number>()->weak) return call["a"];
    return transpose(source,
                     call.has("axes") ? call.axes(source.rank(), "axes") : column_major(source.rank()));
}

Value swap_axes(Call call) {
    const Array source = call.array("a");
    Order axes = row_major(source.rank());
    const int first = call.axis(source.rank(), "axis1");
    std::swap(axes[first], axes[call.axis(source.rank(), "axis2")]);
    return transpose(source, axes);
}

Value transpose_matrices(Call call) {
    if (call.array("x").rank() < 2)
        call.translator.fail("ValueError", "Input array must be at least 2-dimensional");
    return call.numpy("swapaxes", {call["x"], python_number(-1), python_number(-2)});
}

Value move_axes(Call call) {
    const Array source = call.array("a");
    const std::vector<int> from = with_listed(call, "source").axes(source.rank(), "source");
    const std::vector<int> to = with_listed(call, "destination").axes(source.rank(), "destination");
    if (from.size() != to.size())
        call.translator.fail("ValueError",
                             "`source` and `destination` arguments must have the same number of elements");
    Order axes(source.rank(), -1);
    for (size_t i = 0; i < from.size(); i++) axes[to[i]] = from[i];
    for (int axis = 0; axis < source.rank(); axis++) {
        if (std::ranges::find(from, axis) == from.end()) *std::ranges::find(axes, -1) = axis;
    }
    return transpose(source, axes);
}

Value roll_axis(Call call) {
    const Array source = target_of(call, "a");
    const int axis = call.axis(source.rank());
    const int start =
        call.constant("start") == source.rank() ? source.rank() : call.axis(source.rank(), "start");
    return call.numpy("moveaxis",
                      {source, python_number(axis), python_number(axis < start ? start - 1 : start)});
}

Value expand_dims(Call call) {
    Array result = call.array("a");
    std::vector<int> axes = call.axes(result.rank() + std::ssize(items_or_self(call["axis"])));
    std::ranges::sort(axes);
    for (const int axis : axes) result = insert_axis(result, axis);
    return result;
}

Value squeeze(Call call) {
    if (call["a"].is<Number>() && !call["a"].as<Number>()->weak && !call.has("axis")) return call["a"];
    Array result = call.array("a");
    if (result.rank() == 0 && call.has("axis"))
        call.translator.unsupported("np.squeeze of a number along an axis");
    const std::vector<int> axes = call.has("axis") ? call.axes(result.rank()) : row_major(result.rank());
    for (int axis = result.rank() - 1; axis >= 0; axis--) {
        if (std::ranges::find(axes, axis) == axes.end()) continue;
        const Expr is_single = eq(result.shape[axis], 1);
        if (call.has("axis"))
            call.translator.check(is_single, "ValueError",
                                  "cannot select an axis to squeeze out which has size not equal to one");
        if (call.has("axis") || call.translator.constant_of(is_single, "np.squeeze of a shape") != 0)
            result = pick(result, axis, 0);
    }
    return result;
}

Value flip_array(Call call) {
    Array result = call.array("m");
    std::vector<int> axes = call.has("axis") ? call.axes(result.rank()) : row_major(result.rank());
    if (call.name != "numpy.flip") axes = {call.name == "numpy.fliplr" ? 1 : 0};
    for (const int axis : axes) {
        if (axis >= result.rank()) call.translator.fail("ValueError", "Input must be >= {}-d.", {axis + 1});
        result = flip(result, axis);
    }
    return collapse(call.translator, result);
}

Value rotate(Call call) {
    Translator& translator = call.translator;
    const Array source = call.array("m");
    Order plane;
    for (const Expr each : call.has("axes") ? to_integers(translator, call["axes"]) : Exprs{0, 1}) {
        const int64_t axis = translator.constant_of(each, "an axis");
        if (axis < -source.rank() || axis >= source.rank())
            translator.fail("ValueError", "Axes out of range for array of ndim={}.", {source.rank()});
        plane.push_back(normalise_axis(translator, axis, source.rank()));
    }
    if (plane.size() != 2 || plane[0] == plane[1])
        translator.fail("ValueError", "There must be two different axes.");
    const int64_t turns = translator.constant_of(call.index("k", 1) % 4, "np.rot90 with a value of 'k'");
    Order swapped = row_major(source.rank());
    std::swap(swapped[plane[0]], swapped[plane[1]]);
    Array result = slice(translator, source, 0, {});
    for (int64_t turn = 0; turn < turns; turn++) result = transpose(flip(result, plane[1]), swapped);
    return result;
}

Value at_least(Call call) {
    const int rank = call.name[call.name.size() - 2] - '0';
    Tuple results;
    for (const Value& each : rest_of(call)) {
        const Array array = to_array(call.translator, each);
        results.items.emplace_back(rank == 3 ? with_depth(array) : with_rank(array, rank));
    }
    return results.items.size() == 1 ? results.items[0] : results;
}

Value broadcast_one(Call call) {
    const Array source = call.array("array");
    Array result = broadcast_to(call.translator, source, to_shape(call.translator, call["shape"]));
    result.writability = Writability::ReadOnly;
    result.is_view = true;
    return result;
}

Value broadcast_all(Call call) {
    Translator& translator = call.translator;
    const bool has_arrays = call.name == "numpy.broadcast_arrays";
    std::vector<Array> arrays;
    std::vector<Exprs> shapes;
    for (const Value& each : rest_of(call))
        shapes.push_back(has_arrays ? arrays.emplace_back(to_array(translator, each)).shape
                                    : to_shape(translator, each));
    const Exprs shape = broadcast_shapes(translator, shapes);
    if (!has_arrays) return tuple_of(shape);
    Tuple results;
    for (const Array& array : arrays) {
        Array wide = stretch(translator, array, shape);
        const bool is_same =
            translator.constant_of(have_one_shape(array, wide), "np.broadcast_arrays of a shape") != 0;
        wide.is_view = true;
        if (wide.writability == Writability::Writable) wide.writability = Writability::SelfOverlapping;
        results.items.emplace_back(is_same ? array : wide);
    }
    return results;
}

// Every element that it can reach must be one of the array's own.
Value with_strides(Call call) {
    Translator& translator = call.translator;
    const Array source = call.array("x");
    const Exprs shape = call.has("shape") ? to_shape(translator, call["shape"]) : source.shape;
    Exprs strides = to_integers(translator, call["strides"]);
    if (strides.size() != shape.size())
        translator.fail("ValueError", "mismatch in length of strides and shape");
    bool is_inside = translator.insist(is_dense(source, source.order));
    Expr reach = 0;
    for (size_t axis = 0; axis < shape.size(); axis++) {
        const Expr whole = translator.index(strides[axis] / size_of(source.type()));
        is_inside = is_inside && translator.insist(eq(strides[axis] % size_of(source.type()), 0)) &&
                    translator.insist(le(0, whole)) &&
                    translator.insist(~apply(Op::MulOverflows, {shape[axis], whole})) &&
                    translator.insist(le((shape[axis] - 1) * whole, source.size()));
        strides[axis] = whole;
        reach = reach + (shape[axis] - 1) * whole;
    }
    if (!is_inside || !translator.insist(lt(reach, source.size()) | eq(product(shape), 0)))
        translator.unsupported("as_strided that may reach outside its array, or of one with gaps");
    Array result = restride(translator, source, shape, strides);
    const bool is_writable = source.writability != Writability::ReadOnly && call.flag("writeable", true);
    result.writability = is_writable ? Writability::SelfOverlapping : Writability::ReadOnly;
    return result;
}

}  // namespace

Definitions numpy_shapes() {
    return {
        {"numpy.reshape", "a shape order? * copy?", reshape_array},
        {"ndarray.reshape number.reshape", "a *rest order? copy?", reshape_array},
        {"numpy.ravel ndarray.ravel ndarray.flatten number.ravel number.flatten", "a order?", flatten},
        {"numpy.transpose", "a axes?", transpose_array},
        {"ndarray.transpose", "a *rest", transpose_array},
        {"numpy.swapaxes ndarray.swapaxes", "a axis1 axis2", swap_axes},
        {"numpy.matrix_transpose", "x", transpose_matrices},
        {"numpy.moveaxis", "a source destination", move_axes},
        {"numpy.rollaxis", "a axis start?", roll_axis},
        {"numpy.expand_dims", "a axis", expand_dims},
        {"numpy.squeeze ndarray.squeeze number.squeeze", "a axis?", squeeze},
        {"numpy.flip", "m axis?", flip_array},
        {"numpy.flipud numpy.fliplr", "m", flip_array},
        {"numpy.rot90", "m k? axes?", rotate},
        {"numpy.atleast_1d numpy.atleast_2d numpy.atleast_3d", "*rest", at_least},
        {"numpy.broadcast_to", "array shape subok?", broadcast_one},
        {"numpy.broadcast_arrays", "*rest subok?", broadcast_all},
        {"numpy.broadcast_shapes", "*rest", broadcast_all},
        {"numpy.lib.stride_tricks.as_strided", "x shape? strides subok? writeable?", with_strides},
    };
}

}  // namespace thalweg::python
