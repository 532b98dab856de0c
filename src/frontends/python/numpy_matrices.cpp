// NumPy's functions on diagonals and triangles.
#include "array/elementwise.h"
#include "array/formulas.h"
#include "array/reshape.h"
#include "frontends/python/array_arguments.h"
#include "frontends/python/frame.h"

namespace thalweg::python {
namespace {

using Call = const Invocation&;

Exprs matrix_shape(Call call, std::string_view rows, std::string_view columns) {
    return to_shape(call.translator, Tuple{{call[rows], call[call.has(columns) ? columns : rows]}});
}

// Zeros, which need not be touched, and the values along one diagonal.
Array with_diagonal(Call call, const Exprs& shape, const Array& values) {
    Translator& translator = call.translator;
    Array result = allocate(translator, values.type(), shape, order_of(call, 2, 'C'));
    fill(translator, result, 0);
    const Array line = diagonal(translator, result, call.index("k", 0), 0, 1);
    assign(translator, values.rank() == 0 ? line : narrow(line, 0, 0, values.shape[0]), values);
    return result;
}

Value make_identity(Call call) {
    const Exprs shape = matrix_shape(call, call.name == "numpy.eye" ? "N" : "n", "M");
    const Expr offset = call.index("k", 0);
    const Scalar type = call.dtype().value_or(Scalar::F64);
    return generate(call.translator, shape, order_of(call, 2, 'C'),
                    [&](const Exprs& at) { return cast(type, eq(at[1] - at[0], offset)); });
}

// NumPy counts a negative extent as none here.
Array triangle_mask(Call call, const Value& rows, const Value& columns, bool is_upper) {
    Translator& translator = call.translator;
    const Expr offset = call.index("k", 0);
    Tuple extents;
    for (const Value& each : {rows, columns.is<None>() ? rows : columns}) {
        const Expr extent = Invocation{translator, call.name, {{"N", each}}}.index("N");
        extents.items.push_back(python_number(translator.choose(le(0, extent), extent, 0)));
    }
    return generate(translator, to_shape(translator, extents), {}, [&](const Exprs& at) {
        return is_upper ? le(offset, at[1] - at[0]) : le(at[1] - at[0], offset);
    });
}

Value make_triangle(Call call) {
    Array source = call.array("m");
    if (source.rank() == 0) call.translator.unsupported("a triangle of a number");
    if (source.rank() == 1) source = stretch(call.translator, source, {source.shape[0], source.shape[0]});
    const Expr offset = call.index("k", 0);
    // NumPy's mask is row-major, which wins among the last two axes.
    const Array mask = generate(
        call.translator, Exprs(source.shape.end() - 2, source.shape.end()), {}, [&](const Exprs& at) {
            return call.name == "numpy.triu" ? le(offset, at[1] - at[0]) : le(at[1] - at[0], offset);
        });
    return map(call.translator, {mask, source},
               [&](const Exprs& x) { return select(x[0], x[1], integer(source.type(), 0)); });
}

Value make_diagonal(Call call) {
    Translator& translator = call.translator;
    const Array source = call.name == "numpy.diagflat" ? ravel(translator, call.array("v")) : call.array("v");
    const Expr offset = call.index("k", 0);
    if (source.rank() == 2) return call.numpy("diagonal", {source, python_number(offset)});
    if (source.rank() != 1) translator.fail("ValueError", "Input must be 1- or 2-d.");
    const Value side = python_number(source.shape[0] + apply(Op::Abs, {offset}));
    return with_diagonal(call, to_shape(translator, Tuple{{side, side}}), source);
}

Value diagonal_of(Call call) {
    const Array source = call.array("a");
    if (source.rank() < 2)
        call.translator.fail("ValueError", "diag requires an array of at least two dimensions");
    const int first = call.axis(source.rank(), "axis1", 0);
    const int second = call.axis(source.rank(), "axis2", 1);
    if (first == second) call.translator.fail("ValueError", "axis1 and axis2 cannot be the same");
    Array result = diagonal(call.translator, source, call.index("offset", 0), first, second);
    result.writability = Writability::ReadOnly;
    return result;
}

void check_cube(Call call, const Array& array) {
    if (array.rank() < 2) call.translator.fail("ValueError", "array must be at least 2-d");
    for (const Expr extent : array.shape)
        call.translator.check(eq(extent, array.shape[0]), "ValueError",
                              "All dimensions of input must be of equal length");
}

Value fill_diagonal(Call call) {
    Translator& translator = call.translator;
    const Array whole = target_of(call, "a");
    if (whole.rank() != 2) check_cube(call, whole);
    if (whole.rank() == 2 && call.flag("wrap")) {
        set_item(translator, get_attribute(translator, whole, "flat"), Slice{{}, {}, whole.shape[1] + 1},
                 call["val"]);
        return None{};
    }
    Array line = whole;
    while (line.rank() > 1) line = diagonal(translator, line, 0, 0, 1);
    set_item(translator, get_attribute(translator, line, "flat"), Slice{}, call["val"]);
    return None{};
}

Value diagonal_positions(Call call) {
    const bool is_from = call.name.ends_with("from");
    if (is_from) check_cube(call, target_of(call, "arr"));
    const int64_t rank = is_from ? call.array("arr").rank() : call.constant("ndim", 2);
    if (rank < 0 || rank > max_unrolled) call.translator.unsupported("np.diag_indices with this 'ndim'");
    return Tuple{Values(
        rank, call.numpy("arange", {python_number(is_from ? call.array("arr").shape[0] : call.index("n"))}))};
}

Value triangle_positions(Call call) {
    Values sides{call["n"], call["m"]};
    if (call.name.ends_with("from")) {
        const Array model = target_of(call, "arr");
        if (model.rank() != 2) call.translator.fail("ValueError", "input array must be 2-d");
        sides = items_or_self(tuple_of(model.shape));
    }
    return call.numpy("nonzero",
                      {triangle_mask(call, sides[0], sides[1], call.name.starts_with("numpy.triu"))});
}

Value masked_positions(Call call) {
    const Value ones = call.numpy("ones", {Tuple{{call["n"], call["n"]}}, Dtype{Scalar::I64}});
    const Value offset = call.given.contains("k") ? call["k"] : python_number(0);
    return call.numpy("nonzero", {python::call(call.translator, call["mask_func"], {{ones, offset}, {}})});
}

Value make_powers(Call call) {
    Translator& translator = call.translator;
    const Array x = call.array("x");
    if (x.rank() != 1) translator.fail("ValueError", "x must be a one-dimensional array or sequence.");
    const Expr count = to_shape(translator, python_number(call.index("N", x.shape[0])))[0];
    const Scalar type = promote(x.type(), Scalar::I64);
    Array result = allocate(translator, type, {x.shape[0], count});
    const Array rising = call.flag("increasing") ? result : flip(result, 1);
    Builder& b = translator.b;
    b.map(x.shape[0], [&](Expr i) {
        const Expr base = b.let(cast(type, x({i})));
        const Expr power = b.declare_register(type, "power");
        b.store(power, integer(type, 1));
        b.loop(0, count, [&](Expr k) {
            b.store(rising({i, k}), power);
            b.store(power, select(eq(k, 0), base, formulas::multiply(power, base, false)));
        });
    });
    return result;
}

}  // namespace

Definitions numpy_matrices() {
    return {
        {"numpy.eye", "N M? k? dtype? order?", make_identity},
        {"numpy.identity", "n dtype?", make_identity},
        {"numpy.tri", "N M? k? dtype?",
         [](Call call) {
             return to_array(call.translator, triangle_mask(call, call["N"], call["M"], false),
                             call.dtype().value_or(Scalar::F64));
         }},
        {"numpy.triu numpy.tril", "m k?", make_triangle},
        {"numpy.diag numpy.diagflat", "v k?", make_diagonal},
        {"numpy.diagonal ndarray.diagonal", "a offset? axis1? axis2?", diagonal_of},
        {"numpy.fill_diagonal", "a val wrap?", fill_diagonal},
        {"numpy.diag_indices", "n ndim?", diagonal_positions},
        {"numpy.diag_indices_from", "arr", diagonal_positions},
        {"numpy.triu_indices numpy.tril_indices", "n k? m?", triangle_positions},
        {"numpy.triu_indices_from numpy.tril_indices_from", "arr k?", triangle_positions},
        {"numpy.mask_indices", "n mask_func k?", masked_positions},
        {"numpy.vander", "x N? increasing?", make_powers},
    };
}

}  // namespace thalweg::python
