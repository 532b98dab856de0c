// NumPy's functions that find positions, and that read or write the elements at them.
#include <algorithm>

#include "array/bins.h"
#include "array/flat.h"
#include "array/reshape.h"
#include "array/ufuncs.h"
#include "frontends/python/array_arguments.h"
#include "frontends/python/subscripts.h"

namespace thalweg::python {
namespace {

using Call = const Invocation&;

// A position that `mode` has brought into range, unless it is "raise".
Expr moved_inside(const std::string& mode, Expr position, Expr extent) {
    if (mode == "raise") return position;
    return mode == "wrap" ? position % max(extent, 1) : max(min(position, extent - 1), 0);
}

std::string mode_of(Call call) {
    return word_of(call, "mode", {"raise", "wrap", "clip"});
}

Value gathered(Call call, const Array& source, int axis, const Array& index) {
    Indices indices(axis, Slice{});
    indices.emplace_back(index);
    Array result = subscript(call.translator, source, indices);
    if (result.order != row_major(result.rank())) result = copy(call.translator, result, result.type(), {});
    return call.deliver_exactly(collapse(call.translator, result));
}

Value take(Call call) {
    const Array source = along_or_flat(call, "a");
    const int axis = call.axis(source.rank());
    const std::string mode = mode_of(call);
    const Array given = positions_of(call, "indices");
    const auto inside = [&](const Exprs& x) {
        return moved_inside(mode, cast(Scalar::I64, x[0]), source.shape[axis]);
    };
    return gathered(call, source, axis, mode == "raise" ? given : map(call.translator, {given}, inside));
}

Value take_where(Call call) {
    Translator& translator = call.translator;
    Array mask = to_array(translator, call.array("condition"), Scalar::Bool);
    if (call.name == "numpy.extract") mask = ravel(translator, mask);
    if (mask.rank() != 1) translator.fail("ValueError", "condition must be a 1-d array");
    const Array source = along_or_flat(call, call.name == "numpy.extract" ? "arr" : "a");
    const int axis = call.axis(source.rank());
    const bool is_whole = translator.assume(eq(mask.size(), source.shape[axis]));
    return gathered(call, source, axis, is_whole ? mask : nonzero(translator, mask)[0]);
}

Indices indices_along(Call call, const Array& source) {
    Translator& translator = call.translator;
    const Array positions = call.array("indices");
    const int along = call.axis(source.rank(), "axis", -1);
    if (!is_integer(positions.type())) translator.fail("IndexError", "`indices` must be an integer array");
    if (positions.rank() != source.rank())
        translator.fail("ValueError", "`indices` and `arr` must have the same number of dimensions");
    Indices indices;
    for (int axis = 0; axis < source.rank(); axis++) {
        Exprs shape(source.rank(), 1);
        shape[axis] = source.shape[axis];
        indices.emplace_back(
            axis == along ? positions
                          : generate(translator, shape, {}, [&](const Exprs& at) { return at[axis]; }));
    }
    return indices;
}

Value take_along(Call call) {
    const Array source = call.given.contains("axis") ? along_or_flat(call, "arr") : call.array("arr");
    return subscript(call.translator, source, indices_along(call, source));
}

// Arrays keep their type; anything else is converted as an assignment does.
Array values_for(Call call, std::string_view parameter, const Array& target) {
    return call[parameter].is<Array>() ? call.array(parameter)
                                       : to_array(call.translator, call[parameter], target.type());
}

Value put_along(Call call) {
    if (!call.has("axis")) call.translator.unsupported("np.put_along_axis with no axis");
    const Array target = target_of(call, "arr");
    const Indices indices = indices_along(call, target);
    assign_subscript(call.translator, target, indices, values_for(call, "values", target));
    return None{};
}

Value put(Call call) {
    Translator& translator = call.translator;
    const Array target = target_of(call, "a");
    prepare_write(translator, target);
    const bool is_method = call.name == "ndarray.put";
    const std::string mode = mode_of(call);
    const Array given = positions_of(call, is_method ? "indices" : "ind");
    translator.check(lt(0, target.size()) | eq(given.size(), 0), "IndexError",
                     "cannot replace elements of an empty array");
    const auto inside = [&](const Exprs& x) {
        return moved_inside(mode, cast(Scalar::I64, x[0]), target.size());
    };
    put_flat(translator, target, map(translator, {given}, inside),
             values_for(call, is_method ? "values" : "v", target));
    return None{};
}

// np.putmask and np.place.
Value put_where(Call call) {
    Translator& translator = call.translator;
    const bool is_place = call.name == "numpy.place";
    const Array target = target_of(call, is_place ? "arr" : "a");
    prepare_write(translator, target);
    const Array given = call.array("mask");
    const Array mask = ravel(translator, copy(translator, given, Scalar::Bool, row_major(given.rank())));
    translator.check(eq(mask.size(), target.size()), "ValueError", "mask and data must be the same size");
    const Array values = values_for(call, is_place ? "vals" : "values", target);
    check_cast(call, values.type(), target.type(), "safe");
    if (is_place && values.rank() > 0) {
        const Array positions = nonzero(translator, mask)[0];
        translator.check(lt(0, values.size()) | eq(positions.size(), 0), "ValueError",
                         "Cannot insert from an empty array!");
        put_flat(translator, target, positions, values);
        return None{};
    }
    const Array line = ravel(translator, copy(translator, values, target.type(), row_major(values.rank())));
    const Expr count = translator.index(translator.choose(lt(0, line.size()), mask.size(), 0));
    const auto place = flat_elements(translator, target);
    const auto value = cycled(translator, line, count);
    translator.b.map(count, [&](Expr i) {
        translator.b.branch(mask({i}), [&] { translator.b.store(place(i), value(i)); });
    });
    return None{};
}

Value copy_into(Call call) {
    Translator& translator = call.translator;
    const Array target = target_of(call, "dst");
    Operand source = call.operand("src");
    check_cast(call, is_weak(source) ? common_type({target, source}) : type_of(source), target.type(),
               "same_kind");
    if (is_weak(source)) source = Number{adopt(translator, std::get<Number>(source), target.type())};
    Array values = as_array(translator, source);
    if (call.given.contains("where")) {
        const Array mask = call.array("where");
        if (mask.type() != Scalar::Bool) translator.unsupported("np.copyto with a 'where' that is not bool");
        values = map(translator,
                     {broadcast_to(translator, mask, target.shape),
                      assignable(translator, values, target, target.shape), target},
                     [&](const Exprs& x) { return select(x[0], cast(target.type(), x[1]), x[2]); });
    }
    assign(translator, target, values);
    return None{};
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

Value positions_by_row(Call call) {
    return call.numpy("transpose", {call.numpy("stack", {call.numpy("nonzero", {call["a"]})})});
}

// How far a step along each axis moves in the flat order.
Exprs weights_of(Call call, const Exprs& shape) {
    Expr overflows = boolean(false);
    Expr size = 1;
    for (const Expr extent : shape) {
        overflows = overflows | apply(Op::MulOverflows, {size, extent});
        size = size * extent;
    }
    call.translator.check(~overflows, "ValueError", "dimensions are too large");
    return dense_strides(shape, order_of(call, std::ssize(shape), 'C'));
}

void check_inside(Call call, const Array& positions, Expr extent, const char* message) {
    const auto is_outside = [&](const Exprs& at) {
        const Expr position = cast(Scalar::I64, positions(at));
        return lt(position, 0) | le(extent, position);
    };
    call.translator.check(~holds_anywhere(call.translator, positions.shape, is_outside), "ValueError",
                          message);
}

Value subscripts_of(Call call) {
    Translator& translator = call.translator;
    const Exprs shape = to_shape(translator, call["shape"]);
    const Array flat = call.array("indices");
    if (!is_integer(flat.type()) || shape.empty())
        translator.unsupported("np.unravel_index with these arguments");
    const Exprs weights = weights_of(call, shape);
    check_inside(call, flat, product(shape), "index is out of bounds for the shape");
    Tuple subscripts;
    for (size_t axis = 0; axis < shape.size(); axis++) {
        const bool is_slowest = order_of(call, std::ssize(shape), 'C')[0] == static_cast<int>(axis);
        subscripts.items.emplace_back(map_as(translator, {flat}, {Scalar::I64}, [&](const Exprs& x) {
            return is_slowest ? x[0] / weights[axis] : x[0] / weights[axis] % shape[axis];
        }));
    }
    return subscripts;
}

Value flat_position(Call call) {
    Translator& translator = call.translator;
    const Exprs shape = to_shape(translator, call["dims"]);
    const Values given = unpack(translator, call["multi_index"], std::ssize(shape));
    if (shape.empty() || !translator.insist(lt(0, product(shape))))
        translator.unsupported("np.ravel_multi_index into no elements");
    const Exprs weights = weights_of(call, shape);
    const Values modes = call["mode"].is<Tuple>() ? unpack(translator, call["mode"], std::ssize(shape))
                                                  : Values(shape.size(), call["mode"]);
    Operand total = Number{0};
    for (size_t axis = 0; axis < shape.size(); axis++) {
        const Invocation own{translator, call.name, {{"mode", modes[axis]}, {"index", given[axis]}}};
        const std::string mode = mode_of(own);
        const Array positions = own.array("index");
        if (!is_integer(positions.type()))
            translator.unsupported("np.ravel_multi_index of what are not integers");
        if (mode == "raise") check_inside(call, positions, shape[axis], "invalid entry in coordinates array");
        total = map_as(translator, {total, positions}, {Scalar::I64, Scalar::I64}, [&](const Exprs& x) {
            return x[0] + moved_inside(mode, x[1], shape[axis]) * weights[axis];
        });
    }
    return total;
}

Value choose_among(Call call) {
    Translator& translator = call.translator;
    Array which = call.array("a");
    if (kind_of(which.type()) > 1 || which.type() == Scalar::U64)
        translator.unsupported("np.choose by " + dtype_name(which.type()));
    Operands choices;
    for (const Value& each : unpack(translator, call["choices"]))
        choices.push_back(to_operand(translator, each));
    if (choices.empty() || choices.size() >= 64) translator.unsupported("np.choose among none, or over 63");
    const Scalar type = common_type(choices);
    const std::string mode = mode_of(call);
    std::vector<Array> operands{which};
    for (const Operand& choice : choices) {
        if (is_weak(choice) && is_integer(type) &&
            !translator.insist(fits(std::get<Number>(choice).value, type)))
            translator.unsupported("np.choose of an integer that its type may not hold");
        operands.push_back(as_array(translator, choice));
    }
    if (mode == "raise") check_inside(call, which, std::ssize(choices), "invalid entry in choice array");
    const Array result = map(translator, operands, [&](const Exprs& x) {
        const Expr position = moved_inside(mode, cast(Scalar::I64, x[0]), std::ssize(choices));
        Expr value = cast(type, x[1]);
        for (int64_t i = 1; i < std::ssize(choices); i++)
            value = select(eq(position, i), cast(type, x[i + 1]), value);
        return value;
    });
    return call.deliver_exactly(
        collapse(translator, copy(translator, result, type, row_major(result.rank()))));
}

}  // namespace

Definitions numpy_positions() {
    return {
        {"numpy.take ndarray.take", "a indices axis? out? mode?", take},
        {"numpy.compress", "condition a axis? out?", take_where},
        {"ndarray.compress", "a condition axis? out?", take_where},
        {"numpy.extract", "condition arr", take_where},
        {"numpy.take_along_axis", "arr indices axis?", take_along},
        {"numpy.choose ndarray.choose", "a choices out? mode?", choose_among},
        {"numpy.put_along_axis", "arr indices values axis", put_along},
        {"numpy.put", "a ind v mode?", put},
        {"ndarray.put", "a indices values mode?", put},
        {"numpy.putmask", "a mask values", put_where},
        {"numpy.place", "arr mask vals", put_where},
        {"numpy.copyto", "dst src casting? where?", copy_into},
        {"numpy.nonzero ndarray.nonzero numpy.flatnonzero", "a", nonzero_positions},
        {"numpy.argwhere", "a", positions_by_row},
        {"numpy.unravel_index", "indices shape order?", subscripts_of},
        {"numpy.ravel_multi_index", "multi_index dims mode? order?", flat_position},
    };
}

}  // namespace thalweg::python
