// NumPy's functions that go through elements one by one, or case by case.
#include <algorithm>

#include "array/elementwise.h"
#include "array/reshape.h"
#include "array/ufuncs.h"
#include "frontends/python/array_arguments.h"
#include "frontends/python/flat_iterators.h"
#include "frontends/python/frame.h"

namespace thalweg::python {
namespace {

using Call = const Invocation&;

Value first_that_holds(Call call) {
    Translator& translator = call.translator;
    const Values conditions = unpack(translator, call["condlist"]);
    Operands choices;
    for (const Value& each : unpack(translator, call["choicelist"]))
        choices.push_back(to_operand(translator, each));
    if (conditions.empty() || conditions.size() != choices.size())
        translator.fail("ValueError", "list of cases must be same length as list of conditions");
    choices.push_back(call.given.contains("default") ? call.operand("default") : Number{0, true});
    const Scalar type = common_type(choices);
    for (const Operand& choice : choices) {
        if (is_weak(choice) && is_integer(type) &&
            !translator.insist(fits(std::get<Number>(choice).value, type)))
            translator.unsupported("np.select of an integer that its type may not hold");
    }
    Operand result = choices.back();
    for (size_t i = conditions.size(); i-- > 0;) {
        const Operand condition = to_operand(translator, conditions[i]);
        if (type_of(condition) != Scalar::Bool)
            translator.fail("TypeError", "a condition is not a boolean array");
        result = map_as(translator, {condition, choices[i], result}, {Scalar::Bool, type, type},
                        [](const Exprs& x) { return select(x[0], x[1], x[2]); });
    }
    return as_array(translator, result);
}

Value by_pieces(Call call) {
    Translator& translator = call.translator;
    const Array x = call.array("x");
    if (x.rank() == 0) translator.unsupported("np.piecewise of a number");
    Values given = call["condlist"].is<Array>() && call.array("condlist").rank() == 1
                       ? Values{call["condlist"]}
                       : unpack(translator, call["condlist"]);
    std::vector<Array> conditions;
    for (const Value& each : given) {
        const Array& condition =
            conditions.emplace_back(copy(translator, to_array(translator, each), Scalar::Bool, {}));
        if (!translator.insist(have_one_shape(condition, x)))
            translator.unsupported("np.piecewise with conditions of another shape");
    }
    const Values pieces = unpack(translator, call["funclist"]);
    if (conditions.empty()) translator.unsupported("np.piecewise with no conditions");
    if (pieces.size() == conditions.size() + 1) {
        conditions.push_back(map(translator, conditions, [](const Exprs& each) {
            Expr any = boolean(false);
            for (const Expr holds : each) any = any | holds;
            return ~any;
        }));
    }
    if (pieces.size() != conditions.size())
        translator.fail("ValueError", "a function is expected for each condition, and at most one more");
    Value result = call.numpy("zeros_like", {x});
    for (size_t i = 0; i < pieces.size(); i++) {
        if (pieces[i].is<Number>() || pieces[i].is<Array>()) {
            set_item(translator, result, conditions[i], pieces[i]);
            continue;
        }
        Values arguments = rest_of(call);
        arguments.insert(arguments.begin(), subscript(translator, x, {conditions[i]}));
        const auto apply_piece = [&] {
            set_item(translator, result, conditions[i], python::call(translator, pieces[i], {arguments, {}}));
            return Value();
        };
        conditional(translator, lt(0, arguments[0].as<Array>()->size()), apply_piece, [] { return Value(); });
    }
    return result;
}

Value make_vectorized(Call call) {
    Value type;
    if (call.has("otypes")) {
        const auto* codes = call["otypes"].as<std::string>();
        const Values types = items_or_self(call["otypes"]);
        if (codes != nullptr ? codes->size() != 1 : !call["otypes"].is<Tuple>() || types.size() != 1)
            call.translator.unsupported("np.vectorize with several results");
        type = Dtype{to_dtype(call.translator, types[0]).value_or(Scalar::F64)};
    }
    return Builtin{"numpy.vectorize()", {call["pyfunc"], type}};
}

// As in NumPy, the function is tried on the first elements to find the type, and then gets Python's numbers.
Value call_vectorized(Call call) {
    Translator& translator = call.translator;
    std::vector<Array> arrays;
    std::vector<Exprs> shapes;
    for (const Value& each : rest_of(call))
        shapes.push_back(arrays.emplace_back(to_array(translator, each)).shape);
    if (arrays.empty()) translator.unsupported("a vectorized function of no arguments");
    const auto run = [&](Scalar type) {
        const Exprs shape = broadcast_shapes(translator, shapes);
        std::vector<Array> wide;
        for (const Array& array : arrays) wide.push_back(stretch(translator, array, shape));
        const Order order = common_order(wide, std::ssize(shape));
        Array result = allocate(translator, type, shape, order);
        for_each_index(translator, shape, order, [&](const Exprs& at) {
            Arguments arguments;
            for (const Array& array : wide)
                arguments.positional.push_back(to_python_number(translator, {translator.let(array(at))}));
            store_number(translator, result(at), python::call(translator, call["pyfunc"], arguments));
        });
        return result;
    };
    if (call.has("dtype")) return run(*call.dtype());
    Arguments first;
    for (const Array& array : arrays) {
        translator.check(lt(0, array.size()), "ValueError",
                         "cannot call `vectorize` on size 0 inputs unless `otypes` is set");
        first.positional.emplace_back(Number{translator.let(array(Exprs(array.rank(), 0)))});
    }
    return for_each_case(translator, {python::call(translator, call["pyfunc"], first)}, [&](const Values& x) {
        if (!x[0].is<Number>()) translator.unsupported("a vectorized function that gives " + describe(x[0]));
        return run(x[0].as<Number>()->type());
    });
}

// Each axis has a column of positions, and their rows are the indices.
Value all_indices(Translator& translator, const Exprs& shape) {
    if (shape.empty()) translator.unsupported("a loop over the indices of no axes");
    Values columns;
    for (int axis = 0; axis < std::ssize(shape); axis++)
        columns.emplace_back(Builtin{positions_along_axis, {tuple_of(shape), python_number(axis)}});
    return Iterator{Iterator::Kind::Zip, columns};
}

Value index_iterator(Call call) {
    const Values& rest = rest_of(call);
    const bool is_tuple = rest.size() == 1 && rest[0].is<Tuple>() && !rest[0].as<Tuple>()->is_list;
    return all_indices(call.translator, to_shape(call.translator, is_tuple ? rest[0] : call["rest"]));
}

Value enumerating_iterator(Call call) {
    const Array source = call.array("arr");
    return Iterator{Iterator::Kind::Zip,
                    {all_indices(call.translator, source.shape), Iterator{Iterator::Kind::Flat, {source}}}};
}

// Whether the `op_flags` of one operand let it be written.
bool is_written(Call call, size_t operand) {
    if (!call.has("op_flags")) return false;
    Values flags = items_or_self(call["op_flags"]);
    if (operand < flags.size() && flags[0].is<Tuple>()) flags = items_or_self(flags[operand]);
    const Invocation own{
        call.translator, call.name, {{"op_flags", flags.size() == 1 ? flags[0] : Value(Tuple{})}}};
    return word_of(own, "op_flags", {"readonly", "readwrite", "writeonly"}) != "readonly";
}

Value element_iterator(Call call) {
    Translator& translator = call.translator;
    std::vector<Array> arrays;
    std::vector<Exprs> shapes;
    for (const Value& each : items_or_self(call["op"]))
        shapes.push_back(arrays.emplace_back(to_array(translator, each)).shape);
    const Exprs shape = broadcast_shapes(translator, shapes);
    if (arrays.empty() || order_letter(call, 'K') == 'A')
        translator.unsupported("np.nditer with these arguments");
    translator.check(lt(0, product(shape)), "ValueError", "Iteration of zero-sized operands is not enabled");
    for (size_t i = 0; i < arrays.size(); i++) {
        // Which way NumPy goes through other layouts depends on the signs and sizes of their strides.
        const bool is_followed =
            order_letter(call, 'K') != 'K' || translator.insist(is_dense(arrays[i], arrays[i].order));
        const Array wide = stretch(translator, arrays[i], shape);
        const bool is_changed = is_written(call, i);
        if (!is_followed || (is_changed && (wide.writability != Writability::Writable ||
                                            !translator.insist(have_one_shape(wide, arrays[i])))))
            translator.unsupported("np.nditer over an array with gaps, or that writes to a broadcast one");
        arrays[i] = wide;
        if (!is_changed) arrays[i].writability = Writability::ReadOnly;
    }
    const int rank = static_cast<int>(shape.size());
    const Order order =
        order_letter(call, 'K') == 'K' ? common_order(arrays, rank) : order_of(call, rank, 'C');
    Values columns;
    for (const Array& array : arrays)
        columns.emplace_back(Iterator{Iterator::Kind::Flat, {transpose(array, order), None{}}});
    return columns.size() == 1 ? columns[0] : Iterator{Iterator::Kind::Zip, columns};
}

}  // namespace

Definitions numpy_selection() {
    return {
        {"numpy.select", "condlist choicelist default?", first_that_holds},
        {"numpy.piecewise", "x condlist funclist *rest", by_pieces},
        {"numpy.vectorize", "pyfunc otypes?", make_vectorized},
        {"numpy.vectorize()", "pyfunc dtype *rest", call_vectorized},
        {"numpy.ndindex", "*rest", index_iterator},
        {"numpy.ndenumerate", "arr", enumerating_iterator},
        {"numpy.nditer", "op * op_flags? order?", element_iterator},
    };
}

}  // namespace thalweg::python
