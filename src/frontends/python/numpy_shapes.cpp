// NumPy's functions that rearrange elements without computing with them.
#include <algorithm>

#include "array/bins.h"
#include "array/elementwise.h"
#include "array/reshape.h"
#include "frontends/python/functions.h"
#include "frontends/python/lists.h"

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

// Column-major order is row-major order of the transpose.
Array in_order(Call call, const std::function<Array(const Array&, bool)>& change) {
    const Array source = call.array("a");
    if (!call.has("order") || call["order"] == std::string("C")) return change(source, false);
    if (!(call["order"] == std::string("F")))
        call.translator.unsupported(std::string(call.name) + " with this order");
    const Array result = change(transpose(source, column_major(source.rank())), true);
    return transpose(result, column_major(result.rank()));
}

Value reshape_array(Call call) {
    return in_order(call, [&](const Array& source, bool is_transposed) {
        Exprs shape = to_integers(call.translator, gathered(call, "shape")["shape"]);
        if (is_transposed) std::ranges::reverse(shape);
        return reshape(call.translator, source, shape);
    });
}

Value flatten(Call call) {
    return in_order(call, [&](const Array& source, bool) {
        if (call.name != "ndarray.flatten") return ravel(call.translator, source);
        return ravel(call.translator, copy(call.translator, source, source.type(), row_major(source.rank())));
    });
}

Value transpose_array(Call given) {
    const Invocation call = gathered(given, "axes");
    const Array source = call.array("a");
    if (call.has("axes") && std::ssize(items_or_self(call["axes"])) != source.rank())
        call.translator.fail("ValueError", "axes don't match array");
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

Value move_axes(Call call) {
    const Array source = call.array("a");
    const std::vector<int> from = call.axes(source.rank(), "source");
    const std::vector<int> to = call.axes(source.rank(), "destination");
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

Value expand_dims(Call call) {
    Array result = call.array("a");
    std::vector<int> axes = call.axes(result.rank() + std::ssize(items_or_self(call["axis"])));
    std::ranges::sort(axes);
    for (const int axis : axes) result = insert_axis(result, axis);
    return result;
}

Value squeeze(Call call) {
    Array result = call.array("a");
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

Array with_rank(Array array, int rank) {
    while (array.rank() < rank) array = insert_axis(array, 0);
    return array;
}

Array with_depth(const Array& array) {
    return array.rank() < 3 ? insert_axis(with_rank(array, 2), 2) : array;
}

Value rotate(Call call) {
    const Array source = call.array("m");
    if (source.rank() < 2)
        call.translator.fail("ValueError", "Axes=(0, 1) out of range for array of ndim={}.", {source.rank()});
    const int64_t turns = call.translator.constant_of(call.index("k", 1) % 4, "np.rot90 with a value of 'k'");
    Order swapped = row_major(source.rank());
    std::swap(swapped[0], swapped[1]);
    Array result = slice(call.translator, source, 0, {});
    for (int64_t turn = 0; turn < turns; turn++) result = transpose(flip(result, 1), swapped);
    return result;
}

Array read_only(Array array) {
    array.writability = Writability::ReadOnly;
    array.is_view = true;
    return array;
}

Value diagonal_of(Call call) {
    const Array source = call.array("a");
    if (source.rank() < 2)
        call.translator.fail("ValueError", "diag requires an array of at least two dimensions");
    const int first = call.axis(source.rank(), "axis1", 0);
    const int second = call.axis(source.rank(), "axis2", 1);
    if (first == second) call.translator.fail("ValueError", "axis1 and axis2 cannot be the same");
    return read_only(diagonal(call.translator, source, call.index("offset", 0), first, second));
}

Value join_arrays(Call call) {
    Translator& translator = call.translator;
    if (call.name == "numpy.stack" && (call["arrays"].is<Iterator>() || as_grown_list(call["arrays"])) &&
        call.constant("axis") == 0)
        return call.array("arrays");
    std::vector<Array> parts;
    Operands operands;
    for (const Value& each : unpack(translator, call["arrays"])) {
        Array part = to_array(translator, each);
        if (call.name == "numpy.hstack") part = with_rank(part, 1);
        if (call.name == "numpy.vstack") part = with_rank(part, 2);
        if (call.name == "numpy.dstack") part = with_depth(part);
        if (call.name == "numpy.column_stack" && part.rank() < 2) part = insert_axis(with_rank(part, 1), 1);
        if (call.given.contains("axis") && !call.has("axis") && call.name == "numpy.concatenate") {
            if (each.is<Number>()) translator.unsupported("np.concatenate of numbers");
            part = ravel(translator, part);
        }
        parts.push_back(part);
        operands.emplace_back(part);
    }
    const bool is_sideways = call.name == "numpy.column_stack" ||
                             (call.name == "numpy.hstack" && !parts.empty() && parts[0].rank() > 1);
    const int64_t axis = call.name == "numpy.dstack" ? 2 : call.constant("axis", is_sideways ? 1 : 0);
    if (call.name == "numpy.stack") return stack(translator, parts, axis, common_type(operands));
    return concatenate(translator, parts, axis, common_type(operands));
}

Value append(Call call) {
    const Value parts = Tuple{{call.array("arr"), call.array("values")}};
    return call_builtin(call.translator, "numpy.concatenate", {parts, call["axis"]});
}

// A row-major copy of `source` stretched to `wide`, seen in the given shape.
Array spread(Translator& translator, const Array& source, const Exprs& wide, const Exprs& shape) {
    const Array dense =
        copy(translator, stretch(translator, source, wide), source.type(), row_major(source.rank()));
    return restride(translator, dense, shape, dense_strides(shape));
}

Array repeat_each(Translator& translator, const Array& source, int axis, const Array& given) {
    if (kind_of(given.type()) > 1 || given.type() == Scalar::U64 || given.rank() > 1)
        translator.unsupported("np.repeat with these counts");
    const Array counts =
        broadcast_to(translator, to_array(translator, given, Scalar::I64), {source.shape[axis]});
    const auto [fewest, most] = extremes(translator, counts);
    translator.check(le(0, fewest), "ValueError", "repeats may not contain negative values.");
    translator.check(~apply(Op::MulOverflows, {max(most, 0), counts.shape[0]}), "MemoryError",
                     "too many repeats");
    const Value total = call_builtin(translator, "numpy.sum", {counts});
    Exprs shape = source.shape;
    shape[axis] = to_shape(translator, total)[0];
    const Array origins = allocate(translator, Scalar::I64, {shape[axis]});
    Builder& b = translator.b;
    const Expr filled = b.declare_register(Scalar::I64, "filled");
    b.store(filled, 0);
    const Container ends = b.declare(Scalar::I64, counts.shape, {}, "ends");
    b.loop(0, counts.shape[0], [&](Expr i) {
        b.store(filled, filled + counts({i}));
        b.store(ends({i}), filled);
    });
    // No count is negative, so the runs do not meet.
    b.map(counts.shape[0], [&](Expr i) {
        const Expr end = b.let(ends({i}), "end");
        b.loop(b.let(end - counts({i}), "begin"), end, [&](Expr k) { b.store(origins({k}), i); });
    });
    return generate(translator, shape, {}, [&](Exprs at) {
        at[axis] = origins({at[axis]});
        return source(at);
    });
}

Value repeat(Call call) {
    Translator& translator = call.translator;
    const Array source = call.has("axis") ? call.array("a") : ravel(translator, call.array("a"));
    const int axis = call.axis(source.rank());
    if (!call["repeats"].is<Number>()) return repeat_each(translator, source, axis, call.array("repeats"));
    const Expr count = to_shape(translator, python_number(call.index("repeats")))[0];
    const Array split = insert_axis(source, axis + 1);
    Exprs wide = split.shape;
    Exprs shape = source.shape;
    wide[axis + 1] = count;
    shape[axis] = translator.index(shape[axis] * count);
    return spread(translator, split, wide, shape);
}

Value tile(Call call) {
    Exprs counts = to_shape(call.translator, call["reps"]);
    Array split = with_rank(call.array("A"), std::ssize(counts));
    counts.insert(counts.begin(), split.shape.size() - counts.size(), 1);
    Exprs wide;
    Exprs shape = split.shape;
    for (int axis = 0; axis < std::ssize(counts); axis++) {
        wide.insert(wide.end(), {counts[axis], shape[axis]});
        shape[axis] = call.translator.index(shape[axis] * counts[axis]);
        split = insert_axis(split, 2 * axis);
    }
    return spread(call.translator, split, wide, shape);
}

// Two block copies, which vectorise where a subscript modulo the extent would not.
Array roll_along(Translator& translator, const Array& source, int axis, Expr shift) {
    const Expr extent = source.shape[axis];
    // A step to a neighbour is a subscript that wraps, which fuses into a stencil.
    constexpr int64_t neighbourhood = 8;
    if (const auto step = as_integer(shift); step && *step >= -neighbourhood && *step <= neighbourhood) {
        return generate(translator, source.shape, order_like(source), [&](Exprs at) {
            at[axis] = (at[axis] - shift) % extent;
            return source(at);
        });
    }
    const bool is_forward = translator.assume(le(0, shift) & le(shift, extent));
    const bool is_backward = !is_forward && translator.assume(le(-extent, shift) & le(shift, 0));
    const Expr wrapped = translator.index(is_forward ? shift : is_backward ? extent + shift : shift % extent);
    const Expr kept = translator.index(extent - wrapped);
    const Array result = allocate(translator, source.type(), source.shape, order_like(source));
    assign(translator, narrow(result, axis, wrapped, kept), narrow(source, axis, 0, kept));
    assign(translator, narrow(result, axis, 0, wrapped), narrow(source, axis, kept, wrapped));
    return result;
}

Value roll(Call call) {
    Translator& translator = call.translator;
    const Array source = call.array("a");
    const Values axes = call.has("axis") ? items_or_self(call["axis"]) : Values{python_number(0)};
    Exprs shifts;
    for (const Value& each : items_or_self(call["shift"]))
        shifts.push_back(Invocation{translator, call.name, {{"shift", each}}}.index("shift"));
    if (axes.empty() || (shifts.size() != 1 && shifts.size() != axes.size()))
        translator.unsupported("np.roll with these shifts and axes");
    Array result = call.has("axis") ? source : ravel(translator, source);
    for (size_t i = 0; i < axes.size(); i++) {
        const int axis =
            normalise_axis(translator, to_constant(translator, axes[i], "an axis"), result.rank());
        result = roll_along(translator, result, axis, shifts[i % shifts.size()]);
    }
    return call.has("axis") ? result : reshape(translator, result, source.shape);
}

Value take(Call call) {
    const Array source = call.has("axis") ? call.array("a") : ravel(call.translator, call.array("a"));
    const Array positions = call.array("indices");
    if (!is_integer(positions.type()))
        call.translator.unsupported("np.take with indices that are not integers");
    Indices indices(call.axis(source.rank()), Slice{});
    indices.emplace_back(positions);
    const Array result = subscript(call.translator, source, indices);
    return collapse(call.translator, copy(call.translator, result, result.type(), row_major(result.rank())));
}

Value nonzero_positions(Call call) {
    Translator& translator = call.translator;
    const bool is_flat = call.name == "numpy.flatnonzero";
    Array mask = is_flat ? ravel(translator, call.array("a")) : call.array("a");
    if (mask.rank() == 0) translator.unsupported("np.nonzero of a number");
    if (mask.type() != Scalar::Bool) mask = copy(translator, mask, Scalar::Bool, mask.order);
    Tuple all;
    // The positions may be in use by a subscript too, and the caller may change these.
    for (const Array& positions : nonzero(translator, mask))
        all.items.emplace_back(copy(translator, positions));
    return is_flat ? all.items[0] : all;
}

Value attribute_of_array(Call call) {
    const bool keeps_numbers = call.name == "numpy.real" || call.name == "numpy.imag";
    const Value object = keeps_numbers && call["a"].is<Number>() ? call["a"] : call.array("a");
    return get_attribute(call.translator, object, std::string(call.name.substr(call.name.find('.') + 1)));
}

}  // namespace

Definitions numpy_shapes() {
    return {
        {"numpy.reshape", "a shape order?", reshape_array},
        {"ndarray.reshape", "a *rest order?", reshape_array},
        {"numpy.ravel ndarray.ravel ndarray.flatten", "a order?", flatten},
        {"numpy.transpose", "a axes?", transpose_array},
        {"ndarray.transpose", "a *rest", transpose_array},
        {"numpy.swapaxes ndarray.swapaxes", "a axis1 axis2", swap_axes},
        {"numpy.moveaxis", "a source destination", move_axes},
        {"numpy.expand_dims", "a axis", expand_dims},
        {"numpy.squeeze ndarray.squeeze", "a axis?", squeeze},
        {"numpy.flip", "m axis?", flip_array},
        {"numpy.flipud numpy.fliplr", "m", flip_array},
        {"numpy.atleast_1d", "a", [](Call call) { return with_rank(call.array("a"), 1); }},
        {"numpy.atleast_2d", "a", [](Call call) { return with_rank(call.array("a"), 2); }},
        {"numpy.broadcast_to", "array shape",
         [](Call call) {
             const Array source = call.array("array");
             return read_only(
                 broadcast_to(call.translator, source, to_shape(call.translator, call["shape"])));
         }},
        {"numpy.diagonal ndarray.diagonal", "a offset? axis1? axis2?", diagonal_of},
        {"numpy.concatenate numpy.stack", "arrays axis?", join_arrays},
        {"numpy.append", "arr values axis?", append},
        {"numpy.rot90", "m k?", rotate},
        {"numpy.atleast_3d", "a", [](Call call) { return with_depth(call.array("a")); }},
        {"numpy.dstack numpy.hstack numpy.vstack numpy.column_stack", "arrays", join_arrays},
        {"numpy.repeat ndarray.repeat", "a repeats axis?", repeat},
        {"numpy.tile", "A reps", tile},
        {"numpy.roll", "a shift axis?", roll},
        {"numpy.take ndarray.take", "a indices axis?", take},
        {"numpy.nonzero ndarray.nonzero numpy.flatnonzero", "a", nonzero_positions},
        {"numpy.shape numpy.size numpy.ndim numpy.real numpy.imag", "a", attribute_of_array},
    };
}

}  // namespace thalweg::python
