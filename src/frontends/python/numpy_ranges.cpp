// NumPy's evenly spaced values and grids.
#include <limits>

#include "array/elementwise.h"
#include "array/ranges.h"
#include "array/reshape.h"
#include "array/ufuncs.h"
#include "frontends/python/array_arguments.h"
#include "frontends/python/frame.h"
#include "frontends/python/operators.h"

namespace thalweg::python {
namespace {

using Call = const Invocation&;

Value make_range(Call call) {
    const Number step = call.has("step") ? call.number("step") : Number{1, true};
    if (!call.has("stop"))
        return arange(call.translator, {0, true}, call.number("start"), step, call.dtype());
    return arange(call.translator, call.has("start") ? call.number("start") : Number{0, true},
                  call.number("stop"), step, call.dtype());
}

struct Spacing {
    Array values;  // along the first axis
    Operand step;
};

Spacing spaced(Call call, const Operand& start, const Operand& stop, Expr count) {
    Translator& translator = call.translator;
    const bool endpoint = call.flag("endpoint", true);
    const Scalar type = common_type({start, stop, Number{number(Scalar::F64, 0), true}});
    const auto typed = [&](const Operand& end) {
        return map_as(translator, {end}, {type}, [](const Exprs& x) { return x[0]; });
    };
    translator.check(le(0, count), "ValueError", "Number of samples, {}, must be non-negative.", {count});
    const Operand first = typed(start);
    const Operand last = typed(stop);
    const Operand distance = call.ufunc("subtract", {last, first});
    const Number gaps{translator.let(max(endpoint ? count - 1 : count, 1)), true};
    const Operand step = call.ufunc("divide", {distance, gaps});
    const auto* steps = std::get_if<Array>(&step);
    if (steps == nullptr && (type == Scalar::F32 || type == Scalar::F64))
        return {linspace(translator, std::get<Number>(first), std::get<Number>(last), count, endpoint, {}),
                step};
    if (is_half(type)) translator.unsupported(std::string(call.name) + " of float16");
    Exprs shape(steps != nullptr ? steps->rank() + 1 : 1, 1);
    shape[0] = count;
    const Array position =
        generate(translator, shape, {}, [&](const Exprs& at) { return cast(type, at[0]); });
    const Array is_last = generate(translator, shape, {}, [&](const Exprs& at) {
        return boolean(endpoint) & eq(at[0], count - 1) & lt(1, count);
    });
    // A step that underflows anywhere changes the formula everywhere.
    const Value underflows = call.numpy("any", {call.ufunc("equal", {step, Number{0, true}})});
    const Value way = call.numpy(
        "where", {underflows, call.ufunc("multiply", {call.ufunc("divide", {position, gaps}), distance}),
                  call.ufunc("multiply", {position, step})});
    const Operand values = call.ufunc("add", {to_array(translator, way), first});
    return {to_array(translator, call.numpy("where", {is_last, last, values})), step};
}

// The samples run along `axis`, and have the `dtype`.
Array placed(Call call, const Value& values) {
    Array result = to_array(call.translator, values, call.dtype());
    if (call.constant("axis") == 0) return result;
    return to_array(call.translator, call.numpy("moveaxis", {result, python_number(0), call["axis"]}));
}

Value make_spaced(Call call) {
    Translator& translator = call.translator;
    const Expr count = call.index("num", 50);
    const Spacing spacing = spaced(call, call.operand("start"), call.operand("stop"), count);
    const bool is_floored = is_integer(call.dtype().value_or(Scalar::F64));
    Array values = placed(call, is_floored ? call.ufunc("floor", {spacing.values}) : spacing.values);
    if (!call.flag("retstep")) return values;
    const Value step = conditional(
        translator,
        translator.choose(lt(call.flag("endpoint", true) ? 1 : 0, count), boolean(true), boolean(false)),
        [&] { return spacing.step; },
        [] { return python_number(number(Scalar::F64, std::numeric_limits<double>::quiet_NaN())); });
    return Tuple{{values, step}};
}

Value make_logarithmic(Call call) {
    const Number base = call.has("base") ? call.number("base") : Number{number(Scalar::F64, 10), true};
    const Spacing spacing = spaced(call, call.operand("start"), call.operand("stop"), call.index("num", 50));
    return placed(call, call.ufunc("power", {base, spacing.values}));
}

Value make_geometric(Call call) {
    Translator& translator = call.translator;
    const Array start = call.array("start");
    const Array stop = call.array("stop");
    const Scalar wanted = call.dtype().value_or(Scalar::F64);
    const Scalar type = promote(promote(start.type(), stop.type()), wanted);
    // The last bit of a logarithm would decide which integer a power is cut down to.
    if (!is_float(wanted) || !is_float(type))
        translator.unsupported("np.geomspace of complex numbers, or with a dtype of integers");
    translator.check(
        truth(translator, call.numpy("all", {start})) & truth(translator, call.numpy("all", {stop})),
        "ValueError", "Geometric sequence cannot include zero");
    const Operand sign = call.ufunc("sign", {to_array(translator, start, type)});
    const Operand first = call.ufunc("divide", {start, sign});
    const Operand last = call.ufunc("divide", {stop, sign});
    const Expr count = call.index("num", 50);
    const Array exponents =
        spaced(call, call.ufunc("log10", {first}), call.ufunc("log10", {last}), count).values;
    const Array powers =
        as_array(translator, call.ufunc("power", {Number{number(Scalar::F64, 10), true}, exponents}));
    const auto set_end = [&](Expr position, const Operand& value) {
        const Expr has_end = cast(Scalar::I64, lt(position == Expr(0) ? 0 : 1, count));
        assign(translator, narrow(powers, 0, position, translator.index(has_end)),
               as_array(translator, value));
    };
    set_end(0, first);
    if (call.flag("endpoint", true) && count != Expr(1)) set_end(count - 1, last);
    return placed(call, call.ufunc("multiply", {powers, sign}));
}

// Each vector along an axis of its own, and unless `is_sparse` repeated along the others.
std::vector<Array> mesh(Translator& translator, const std::vector<Array>& lines, const Order& axes,
                        bool is_sparse) {
    Exprs shape;
    for (const int axis : axes) shape.push_back(lines[axis].shape[0]);
    std::vector<Array> grids;
    for (size_t i = 0; i < lines.size(); i++) {
        Array grid = lines[i];
        for (int axis = 0; axis < std::ssize(lines); axis++) {
            if (axis != axes[i]) grid = insert_axis(grid, axis);
        }
        grids.push_back(is_sparse ? grid : stretch(translator, grid, shape));
    }
    return grids;
}

Value make_mesh(Call call) {
    Translator& translator = call.translator;
    std::vector<Array> lines;
    for (const Value& each : rest_of(call)) {
        const Array line = to_array(translator, each);
        lines.push_back(reshape(translator, line, {translator.index(line.size())}));
    }
    Order axes = row_major(std::ssize(lines));
    if (word_of(call, "indexing", {"xy", "ij"}) == "xy" && axes.size() > 1) std::swap(axes[0], axes[1]);
    const bool is_sparse = call.flag("sparse");
    const bool copies = call.flag("copy", true);
    // Some releases then give a list, and others a tuple.
    if (is_sparse && !copies) translator.unsupported("np.meshgrid that is sparse and not copied");
    Tuple grids;
    for (Array& grid : mesh(translator, lines, axes, is_sparse)) {
        if (grid.writability == Writability::Writable) grid.writability = Writability::SelfOverlapping;
        grids.items.emplace_back(copies ? copy(translator, grid, grid.type(), row_major(grid.rank())) : grid);
    }
    return grids;
}

// A tuple of the sparse grids, or else the dense ones in one array.
Value coordinates(Translator& translator, const std::vector<Array>& lines, bool is_sparse) {
    const std::vector<Array> grids = mesh(translator, lines, row_major(std::ssize(lines)), is_sparse);
    if (is_sparse) return Tuple{Values(grids.begin(), grids.end())};
    if (grids.empty()) translator.unsupported("a grid of no axes");
    Exprs shape = grids[0].shape;
    shape.insert(shape.begin(), std::ssize(grids));
    Array result = allocate(translator, lines[0].type(), shape);
    for (int axis = 0; axis < std::ssize(grids); axis++)
        assign(translator, pick(result, 0, axis), grids[axis]);
    return result;
}

std::vector<Array> index_lines(Call call, std::string_view parameter, Scalar usual) {
    const Scalar type = call.dtype().value_or(usual);
    std::vector<Array> lines;
    for (const Expr extent : to_shape(call.translator, call[parameter]))
        lines.push_back(arange(call.translator, {0, true}, {extent, true}, {1, true}, type));
    return lines;
}

Value from_function(Call call) {
    const std::vector<Array> lines = index_lines(call, "shape", Scalar::F64);
    Arguments grids;
    for (const Array& grid : mesh(call.translator, lines, row_major(std::ssize(lines)), false))
        grids.positional.emplace_back(copy(call.translator, grid, grid.type(), row_major(grid.rank())));
    return python::call(call.translator, call["function"], grids);
}

Value open_mesh(Call call) {
    std::vector<Array> lines;
    for (const Value& each : rest_of(call)) {
        Array line = to_array(call.translator, each);
        if (line.rank() != 1) call.translator.fail("ValueError", "Cross index must be 1 dimensional");
        if (line.type() == Scalar::Bool) line = to_array(call.translator, call.numpy("flatnonzero", {line}));
        if (!is_integer(line.type())) call.translator.unsupported("np.ix_ of " + dtype_name(line.type()));
        lines.push_back(narrow(line, 0, 0, line.shape[0]));
    }
    return coordinates(call.translator, lines, true);
}

// A slice in np.mgrid and its kin. An imaginary step is a number of points, with both ends among them.
struct Span {
    Number start;
    Number stop;
    Number step;
    Expr points;  // only with such a step, which is then its magnitude
};

Span span_of(Call call, const Value& slice) {
    Translator& translator = call.translator;
    const Values bounds = bounds_of_slice(slice);
    if (bounds.empty() || bounds[1].is<None>())
        translator.unsupported("this index of " + std::string(call.name));
    const auto bound = [&](size_t i, int usual) {
        return bounds[i].is<None>() ? Number{usual, true} : to_number(translator, bounds[i]);
    };
    Span span{bound(0, 0), bound(1, 0), bound(2, 1)};
    if (is_complex(span.step.type())) {
        span.step = to_number(translator, unary_operator(translator, "absolute", span.step));
        span.points = translator.let(to_python_int(translator, span.step));
    }
    return span;
}

Array grid_line(Call call, const Span& span, Scalar type) {
    Translator& translator = call.translator;
    const auto quotient = [&](const Value& divisor) {
        const Value distance = binary_operator(translator, "subtract", span.stop, span.start);
        return to_number(translator, binary_operator(translator, "divide", distance, divisor));
    };
    Number step = span.step;
    Expr count = span.points;
    if (count) {
        step = quotient(python_number(cast(Scalar::F64, select(eq(count, 1), 1, count - 1))));
    } else if (is_integer(type)) {
        const Expr by = step.as(Scalar::I64);
        translator.check(ne(by, 0), "ZeroDivisionError", "division by zero");
        const Expr distance = span.stop.as(Scalar::I64) - span.start.as(Scalar::I64);
        count = translator.index(by == Expr(1) ? distance : -(-distance / by));
    } else {
        count = to_python_int(translator, {apply(Op::Ceil, {quotient(step).value})});
    }
    count = translator.index(count->loads || !is_integer(type) ? translator.let(count) : count);
    if (call.name != "numpy.ogrid[]")
        translator.check(le(0, count), "ValueError", "negative dimensions are not allowed");
    const Array positions = arange(translator, {0, true}, {count, true}, {1, true}, type);
    return as_array(translator, call.ufunc("add", {call.ufunc("multiply", {positions, step}), span.start}));
}

Value make_grid(Call call) {
    std::vector<Span> spans;
    Operands numbers{Number{0, true}};
    for (const Value& each : items_or_self(call["key"])) {
        const Span& span = spans.emplace_back(span_of(call, each));
        numbers.insert(numbers.end(), {span.start, span.stop, span.step});
    }
    if (!call["key"].is<Tuple>() && !spans[0].points)
        return arange(call.translator, spans[0].start, spans[0].stop, spans[0].step, {});
    const Scalar type = common_type(numbers);
    if (type != Scalar::I64 && type != Scalar::F64)
        call.translator.unsupported("a grid of " + dtype_name(type));
    std::vector<Array> lines;
    lines.reserve(spans.size());
    for (const Span& span : spans) lines.push_back(grid_line(call, span, type));
    return call["key"].is<Tuple>() ? coordinates(call.translator, lines, call.name == "numpy.ogrid[]")
                                   : lines[0];
}

// np.r_ and np.c_.
Value join_items(Call call) {
    Translator& translator = call.translator;
    const auto* several = call["key"].as<Tuple>();
    Operands operands;
    for (const Value& each : several != nullptr && !several->is_list ? several->items : Values{call["key"]}) {
        if (bounds_of_slice(each).empty()) {
            operands.push_back(to_operand(translator, each));
            continue;
        }
        const Span span = span_of(call, each);
        operands.emplace_back(span.points ? spaced(call, span.start, span.stop, span.points).values
                                          : arange(translator, span.start, span.stop, span.step, {}));
    }
    const bool by_columns = call.name == "numpy.c_[]";
    const Scalar type = common_type(operands);
    std::vector<Array> parts;
    for (const Operand& operand : operands) {
        Array part = is_weak(operand) ? to_array(translator, operand, type) : as_array(translator, operand);
        while (part.rank() < (by_columns ? 2 : 1)) part = insert_axis(part, part.rank());
        parts.push_back(part);
    }
    return concatenate(translator, parts, by_columns ? -1 : 0, type);
}

}  // namespace

Definitions numpy_ranges() {
    return {
        {"numpy.arange", "start? stop? step? dtype?", make_range},
        {"numpy.linspace", "start stop num? endpoint? retstep? dtype? axis?", make_spaced},
        {"numpy.logspace", "start stop num? endpoint? base? dtype? axis?", make_logarithmic},
        {"numpy.geomspace", "start stop num? endpoint? dtype? axis?", make_geometric},
        {"numpy.meshgrid", "*rest copy? sparse? indexing?", make_mesh},
        {"numpy.indices", "dimensions dtype? sparse?",
         [](Call call) {
             return coordinates(call.translator, index_lines(call, "dimensions", Scalar::I64),
                                call.flag("sparse"));
         }},
        {"numpy.fromfunction", "function shape * dtype?", from_function},
        {"numpy.ix_", "*rest", open_mesh},
        {"numpy.mgrid[] numpy.ogrid[]", "key", make_grid},
        {"numpy.r_[] numpy.c_[]", "key", join_items},
    };
}

}  // namespace thalweg::python
