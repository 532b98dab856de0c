// NumPy's functions that make or convert arrays.
#include <algorithm>

#include "array/elementwise.h"
#include "array/ranges.h"
#include "array/reshape.h"
#include "frontends/python/functions.h"

namespace thalweg::python {
namespace {

using Call = const Invocation&;

// The memory order that the `order` argument asks for. 'K' keeps that of `model`.
Order order_of(Call call, int rank, const char* usual, const Array* model = nullptr) {
    const auto* given = call["order"].as<std::string>();
    const std::string letter = given != nullptr ? *given : usual;
    if (letter == "C") return row_major(rank);
    if (letter == "F") return column_major(rank);
    if (letter != "K" || model == nullptr || (given == nullptr && call.has("order")))
        call.translator.unsupported("the order '" + letter + "'");
    return model->rank() == rank ? order_like(*model) : row_major(rank);
}

Array filled(Call call, Scalar type, const Exprs& shape, const Order& order) {
    Translator& translator = call.translator;
    const Array result = allocate(translator, type, shape, order);
    if (call.name.starts_with("numpy.zeros")) fill(translator, result, 0);
    if (call.name.starts_with("numpy.ones")) fill(translator, result, 1);
    if (!call.name.starts_with("numpy.full")) return result;
    const Operand value = call.operand("fill_value");
    if (const auto* number = std::get_if<Number>(&value)) {
        fill(translator, result, adopt(translator, *number, type));
    } else {
        assign(translator, result, std::get<Array>(value));
    }
    return result;
}

Value make_new(Call call) {
    const Exprs shape = to_shape(call.translator, call["shape"]);
    const Scalar usual =
        call.name == "numpy.full" && !call.has("dtype") ? type_of(call.operand("fill_value")) : Scalar::F64;
    return filled(call, call.dtype().value_or(usual), shape, order_of(call, std::ssize(shape), "C"));
}

Value make_like(Call call) {
    const Array model = call.array("a");
    const Exprs shape = call.has("shape") ? to_shape(call.translator, call["shape"]) : model.shape;
    return filled(call, call.dtype().value_or(model.type()), shape,
                  order_of(call, std::ssize(shape), "K", &model));
}

Value make_copy(Call call) {
    Array source =
        call["a"].is<Array>() ? call.array("a") : to_array(call.translator, call["a"], call.dtype());
    const Scalar type = call.dtype().value_or(call.name.ends_with("astype") ? Scalar::F64 : source.type());
    if (type == source.type() && !call.has("order") && (!call["a"].is<Array>() || !call.flag("copy", true)))
        return source;
    if (!call.flag("copy", true) && (call.has("order") || call.name == "numpy.array"))
        call.translator.unsupported(std::string(call.name) + " with this value of 'copy'");
    return copy(call.translator, source, type,
                order_of(call, source.rank(), call.name == "ndarray.copy" ? "C" : "K", &source));
}

Value make_dense(Call call) {
    Array source = to_array(call.translator, call["a"], call.dtype());
    if (source.rank() == 0) source = insert_axis(source, 0);
    const Order order =
        call.name == "numpy.asfortranarray" ? column_major(source.rank()) : row_major(source.rank());
    const std::optional<bool> dense = call.translator.decide(is_dense(source, order));
    if (dense.value_or(false) || (!dense && call.translator.insist(is_dense(source, order)))) return source;
    if (!dense && !call.translator.insist(~is_dense(source, order)))
        call.translator.unsupported(std::string(call.name) + " of an array whose layout varies");
    return copy(call.translator, source, source.type(), order);
}

// np.float32(x) and its kin.
Value make_scalar(Call call) {
    const Scalar type = *call.dtype();
    if (call["value"].is<BigInteger>())
        return collapse(call.translator, to_array(call.translator, call["value"], type));
    const Operand value = call.given.contains("value") ? call.operand("value") : Number{0, true};
    const auto* number = std::get_if<Number>(&value);
    if (number == nullptr) return collapse(call.translator, to_array(call.translator, call["value"], type));
    return Number{number->weak ? to_element(call.translator, *number, type) : number->as(type)};
}

Value make_range(Call call) {
    const Number step = call.has("step") ? call.number("step") : Number{1, true};
    if (!call.has("stop"))
        return arange(call.translator, {0, true}, call.number("start"), step, call.dtype());
    return arange(call.translator, call.has("start") ? call.number("start") : Number{0, true},
                  call.number("stop"), step, call.dtype());
}

Value make_spaced(Call call) {
    if (call.flag("retstep")) call.translator.unsupported("np.linspace with 'retstep'");
    return linspace(call.translator, call.number("start"), call.number("stop"), call.index("num", 50),
                    call.flag("endpoint", true), call.dtype());
}

// np.eye, np.identity and np.tri: ones on, or on and under, a diagonal.
Value make_band(Call call) {
    const Exprs shape = to_shape(call.translator, Tuple{{call["N"], call[call.has("M") ? "M" : "N"]}});
    const Expr offset = call.index("k", 0);
    const Scalar type = call.dtype().value_or(Scalar::F64);
    return generate(call.translator, shape, {}, [&](const Exprs& at) {
        return cast(type, apply(call.name == "numpy.tri" ? Op::Le : Op::Eq, {at[1] - at[0], offset}));
    });
}

Value make_triangle(Call call) {
    Array source = call.array("m");
    if (source.rank() == 0) call.translator.unsupported("a triangle of a number");
    if (source.rank() == 1) source = stretch(call.translator, source, {source.shape[0], source.shape[0]});
    const Expr offset = call.index("k", 0);
    return generate(call.translator, source.shape, {}, [&](const Exprs& at) {
        const Expr band = at.back() - at[at.size() - 2];
        return select(call.name == "numpy.triu" ? le(offset, band) : le(band, offset), source(at),
                      integer(source.type(), 0));
    });
}

Value make_diagonal(Call call) {
    Translator& translator = call.translator;
    const Array source = call.array("v");
    const Expr offset = call.index("k", 0);
    if (source.rank() == 2)
        return call_builtin(translator, "numpy.diagonal", {source, python_number(offset)});
    if (source.rank() != 1) translator.fail("ValueError", "Input must be 1- or 2-d.");
    const Value side = python_number(source.shape[0] + apply(Op::Abs, {offset}));
    Array result = allocate(translator, source.type(), to_shape(translator, Tuple{{side, side}}));
    fill(translator, result, 0);
    assign(translator, narrow(diagonal(translator, result, offset, 0, 1), 0, 0, source.shape[0]), source);
    return result;
}

Value make_mesh(Call call) {
    const Value indexing = call.has("indexing") ? call["indexing"] : std::string("xy");
    if (!(indexing == std::string("xy")) && !(indexing == std::string("ij")))
        call.translator.unsupported("this indexing of a meshgrid");
    std::vector<Array> lines;
    for (const Value& each : call["rest"].as<Tuple>()->items)
        lines.push_back(ravel(call.translator, to_array(call.translator, each)));
    Order axes = row_major(std::ssize(lines));
    if (indexing == std::string("xy") && axes.size() > 1) std::swap(axes[0], axes[1]);
    Exprs shape;
    for (const int axis : axes) shape.push_back(lines[axis].shape[0]);
    Tuple grids;
    for (size_t i = 0; i < lines.size(); i++) {
        Exprs own(shape.size(), 1);
        own[axes[i]] = shape[axes[i]];
        grids.items.emplace_back(generate(call.translator, call.flag("sparse") ? own : shape, {},
                                          [&](const Exprs& at) { return lines[i]({at[axes[i]]}); }));
    }
    return grids;
}

Value make_logarithmic(Call call) {
    const Array exponents = linspace(call.translator, call.number("start"), call.number("stop"),
                                     call.index("num", 50), call.flag("endpoint", true), {});
    const Value base = call.has("base") ? call.number("base") : python_number(number(Scalar::F64, 10));
    return to_array(call.translator, call_builtin(call.translator, "numpy.power", {base, exponents}),
                    call.dtype());
}

Value make_indices(Call call) {
    const Exprs shape = to_shape(call.translator, call["dimensions"]);
    const Scalar type = call.dtype().value_or(Scalar::I64);
    Exprs stacked = shape;
    stacked.insert(stacked.begin(), std::ssize(shape));
    Array result = allocate(call.translator, type, stacked);
    for (int axis = 0; axis < std::ssize(shape); axis++) {
        assign(call.translator, pick(result, 0, axis),
               generate(call.translator, shape, {}, [&](const Exprs& at) { return at[axis]; }));
    }
    return result;
}

Value result_type_of(Call call) {
    Operands operands;
    for (const Value& each : call["rest"].as<Tuple>()->items) {
        const bool is_value = each.is<Number>() || each.is<Array>();
        operands.push_back(is_value
                               ? to_operand(call.translator, each)
                               : Number{integer(to_dtype(call.translator, each).value_or(Scalar::F64), 0)});
    }
    if (operands.empty()) call.translator.fail("ValueError", "at least one array or dtype is required");
    return Dtype{common_type(operands)};
}

Value quiet_errors(Call call) {
    for (const auto& [kind, mode] : call.given) {
        const bool is_quiet = mode.is<None>() || mode == std::string("ignore") || mode == std::string("warn");
        if (!is_quiet) call.translator.unsupported("np.errstate that does more than warn");
    }
    return Builtin{"numpy.errstate()", {}};
}

Value limits_of(Call call) {
    const Scalar type =
        call["dtype"].is<Number>() ? call.number("dtype").type() : call.dtype().value_or(Scalar::Bool);
    if (call.name == "numpy.iinfo" ? !is_integer(type) : kind_of(type) < 2)
        call.translator.fail("ValueError", "invalid data type " + dtype_name(type));
    return Dtype{real_part(type), Dtype::Form::Limits};
}

Value fill_in_place(Call call) {
    const Array target = call.array("a");
    prepare_write(call.translator, target);
    fill(call.translator, target, to_element(call.translator, call.number("value"), target.type()));
    return None{};
}

Value fill_diagonal(Call call) {
    if (!call["a"].is<Array>() || call.array("a").rank() != 2)
        call.translator.unsupported("np.fill_diagonal of anything but a matrix");
    const Array target = diagonal(call.translator, call.array("a"), 0, 0, 1);
    if (!call["val"].is<Number>()) {
        const Array values = ravel(call.translator, to_array(call.translator, call["val"], target.type()));
        // They repeat if they are too few.
        const auto cycled = [&](const Exprs& at) { return values({at[0] % values.shape[0]}); };
        if (!call.translator.insist(lt(0, values.shape[0])))
            call.translator.unsupported("np.fill_diagonal with values that may be none");
        assign(call.translator, target, generate(call.translator, target.shape, {}, cycled));
        return None{};
    }
    const Number value = call.number("val");
    fill(call.translator, target,
         value.weak ? to_element(call.translator, value, target.type()) : value.value);
    return None{};
}

Value python_item(Call call) {
    const Array source = call.array("a");
    call.translator.check(eq(source.size(), 1), "ValueError",
                          "can only convert an array of size 1 to a Python scalar");
    const Number element{call.translator.let(source(Exprs(source.rank(), 0)))};
    if (is_integer(source.type())) return python_number(to_python_int(call.translator, element));
    return python_number(source.type() == Scalar::Bool ? element.value
                                                       : element.as(promote(source.type(), Scalar::F64)));
}

}  // namespace

Definitions numpy_creation() {
    return {
        {"numpy.empty numpy.zeros numpy.ones", "shape dtype? order?", make_new},
        {"numpy.ndarray", "shape dtype? * order?", make_new},
        {"numpy.full", "shape fill_value dtype? order?", make_new},
        {"numpy.empty_like numpy.zeros_like numpy.ones_like", "a dtype? order? * shape?", make_like},
        {"numpy.full_like", "a fill_value dtype? order? * shape?", make_like},
        {"numpy.array numpy.astype ndarray.astype", "a dtype? * copy? order?", make_copy},
        {"numpy.copy ndarray.copy", "a order?", make_copy},
        {"numpy.asarray numpy.asanyarray", "a dtype?",
         [](Call call) { return to_array(call.translator, call["a"], call.dtype()); }},
        {"numpy.ascontiguousarray numpy.asfortranarray", "a dtype?", make_dense},
        {"numpy.generic()", "dtype value?", make_scalar},
        {"number.astype", "value dtype", make_scalar},
        {"number.copy", "a", [](Call call) { return call["a"]; }},
        {"numpy.arange", "start? stop? step? dtype?", make_range},
        {"numpy.linspace", "start stop num? endpoint? retstep? dtype?", make_spaced},
        {"numpy.logspace", "start stop num? endpoint? base? dtype?", make_logarithmic},
        {"numpy.indices", "dimensions dtype?", make_indices},
        {"numpy.result_type", "*rest", result_type_of},
        {"numpy.errstate", "* all? divide? over? under? invalid?", quiet_errors},
        {"numpy.eye numpy.tri", "N M? k? dtype?", make_band},
        {"numpy.identity", "N dtype?", make_band},
        {"numpy.triu numpy.tril", "m k?", make_triangle},
        {"numpy.diag", "v k?", make_diagonal},
        {"numpy.meshgrid", "*rest indexing? sparse?", make_mesh},
        {"numpy.dtype", "dtype", [](Call call) { return Dtype{call.dtype().value_or(Scalar::F64)}; }},
        {"numpy.finfo numpy.iinfo", "dtype", limits_of},
        {"ndarray.fill", "a value", fill_in_place},
        {"numpy.fill_diagonal", "a val", fill_diagonal},
        {"ndarray.item number.item", "a", python_item},
    };
}

}  // namespace thalweg::python
