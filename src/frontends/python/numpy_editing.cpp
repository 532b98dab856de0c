// NumPy's functions that build an array from positions, or with elements put in or taken out.
#include "array/elementwise.h"
#include "array/reshape.h"
#include "frontends/python/frame.h"
#include "frontends/python/functions.h"

namespace thalweg::python {
namespace {

using Call = const Invocation&;

Array along_or_flat(Call call) {
    return call.has("axis") ? call.array("arr") : ravel(call.translator, call.array("arr"));
}

Value insert_at(Call call) {
    Translator& translator = call.translator;
    const Array source = along_or_flat(call);
    const int axis = call.axis(source.rank());
    const Expr extent = source.shape[axis];
    const Expr given = call.index("obj");
    translator.check(le(-extent, given) & le(given, extent), "IndexError",
                     "index {} is out of bounds for axis {} with size {}", {given, axis, extent});
    const Expr position = translator.index(translator.choose(le(0, given), given, given + extent));
    Array values = to_array(translator, call["values"], source.type());
    if (values.rank() > 1 || (values.rank() == 1 && source.rank() > 2))
        translator.unsupported("np.insert of values with this many axes");
    if (source.rank() > 1 || values.rank() == 0) {
        values = insert_axis(broadcast_to(translator, values, pick(source, axis, 0).shape), axis);
    }
    const Array after = narrow(source, axis, position, translator.index(extent - position));
    return concatenate(translator, {narrow(source, axis, 0, position), values, after}, axis, source.type());
}

Value delete_at(Call call) {
    Translator& translator = call.translator;
    const Array source = along_or_flat(call);
    const int axis = call.axis(source.rank());
    const Expr extent = source.shape[axis];
    if (!call["obj"].is<Number>() || call.number("obj").type() == Scalar::Bool)
        translator.unsupported("np.delete of anything but one position");
    const Expr position = checked_position(translator, call.index("obj"), extent, axis);
    const Array after = narrow(source, axis, position + 1, translator.index(extent - position - 1));
    return concatenate(translator, {narrow(source, axis, 0, position), after}, axis, source.type());
}

Value copy_into(Call call) {
    if (!call["dst"].is<Array>()) call.translator.unsupported("np.copyto into " + describe(call["dst"]));
    const Array target = call.array("dst");
    Operand source = call.operand("src");
    if (!is_same_kind_cast(is_weak(source) ? common_type({target, source}) : type_of(source), target.type()))
        call.translator.fail("TypeError", "Cannot cast the data according to the rule 'same_kind'");
    if (is_weak(source)) source = Number{adopt(call.translator, std::get<Number>(source), target.type())};
    assign(call.translator, target, as_array(call.translator, source));
    return None{};
}

Value from_function(Call call) {
    const Exprs shape = to_shape(call.translator, call["shape"]);
    const Scalar type = call.dtype().value_or(Scalar::F64);
    Arguments grids;
    for (size_t axis = 0; axis < shape.size(); axis++) {
        grids.positional.emplace_back(
            generate(call.translator, shape, {}, [&](const Exprs& at) { return cast(type, at[axis]); }));
    }
    return python::call(call.translator, call["function"], grids);
}

Value open_mesh(Call call) {
    const Values& lines = call["rest"].as<Tuple>()->items;
    Tuple grids;
    for (const Value& each : lines) {
        Array line = to_array(call.translator, each);
        if (line.rank() != 1) call.translator.fail("ValueError", "Cross index must be 1 dimensional");
        if (line.type() == Scalar::Bool) line = to_array(call.translator, call.numpy("flatnonzero", {line}));
        if (!is_integer(line.type())) call.translator.unsupported("np.ix_ of " + dtype_name(line.type()));
        for (size_t axis = 0; axis < lines.size(); axis++) {
            if (axis != grids.items.size()) line = insert_axis(line, static_cast<int>(axis));
        }
        grids.items.emplace_back(line);
    }
    return grids;
}

Value positions_by_row(Call call) {
    const Value rows = call.numpy("stack", {call.numpy("nonzero", {call["a"]})});
    return call.numpy("transpose", {rows});
}

Value diagonal_positions(Call call) {
    const Value line = call.numpy("arange", {python_number(call.index("n"))});
    return Tuple{{line, line}};
}

}  // namespace

Definitions numpy_editing() {
    return {
        {"numpy.insert", "arr obj values axis?", insert_at},
        {"numpy.delete", "arr obj axis?", delete_at},
        {"numpy.copyto", "dst src", copy_into},
        {"numpy.fromfunction", "function shape * dtype?", from_function},
        {"numpy.ix_", "*rest", open_mesh},
        {"numpy.argwhere", "a", positions_by_row},
        {"numpy.diag_indices", "n", diagonal_positions},
    };
}

}  // namespace thalweg::python
