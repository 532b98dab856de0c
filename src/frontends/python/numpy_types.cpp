// NumPy's functions that ask about types, or see memory as another.
#include <algorithm>
#include <map>

#include "array/elementwise.h"
#include "array/reshape.h"
#include "frontends/python/array_arguments.h"
#include "frontends/python/lists.h"

namespace thalweg::python {
namespace {

using Call = const Invocation&;

Value answer(bool holds) {
    return python_number(boolean(holds));
}

// An array stands for its dtype.
Scalar type_in(Call call, std::string_view parameter) {
    const Value& value = call[parameter];
    if (value.is<Array>() || (value.is<Number>() && !value.as<Number>()->weak))
        return type_of(call.operand(parameter));
    return to_dtype(call.translator, value).value_or(Scalar::F64);
}

Scalar dtype_in(Call call, std::string_view parameter) {
    return to_dtype(call.translator, call[parameter]).value_or(Scalar::F64);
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

Value limits_of(Call call) {
    const Scalar type =
        call["dtype"].is<Number>() ? call.number("dtype").type() : call.dtype().value_or(Scalar::Bool);
    if (call.name == "numpy.iinfo" ? !is_integer(type) : kind_of(type) < 2)
        call.translator.fail("ValueError", "invalid data type " + dtype_name(type));
    return Dtype{real_part(type), Dtype::Form::Limits};
}

Value is_subtype(Call call) {
    const Scalar type = dtype_in(call, "arg1");
    const auto* family = call["arg2"].as<Builtin>();
    if (family == nullptr) return answer(type == dtype_in(call, "arg2"));
    const std::map<std::string, bool> answers{{"numpy.generic", true},
                                              {"numpy.number", type != Scalar::Bool},
                                              {"numpy.integer", is_integer(type)},
                                              {"numpy.signedinteger", is_signed(type)},
                                              {"numpy.unsignedinteger", is_unsigned(type)},
                                              {"numpy.inexact", kind_of(type) > 1},
                                              {"numpy.floating", is_float(type)},
                                              {"numpy.complexfloating", is_complex(type)},
                                              {"numpy.flexible", false},
                                              {"numpy.character", false}};
    if (!answers.contains(family->name)) call.translator.unsupported("np.issubdtype of " + family->name);
    return answer(answers.at(family->name));
}

bool is_of_kind(Call call, Scalar type, const Value& kind) {
    const auto* name = kind.as<std::string>();
    if (name == nullptr) return to_dtype(call.translator, kind) == type;
    const std::map<std::string, bool> answers{
        {"bool", type == Scalar::Bool},          {"signed integer", is_signed(type)},
        {"unsigned integer", is_unsigned(type)}, {"integral", is_integer(type)},
        {"real floating", is_float(type)},       {"complex floating", is_complex(type)},
        {"numeric", type != Scalar::Bool}};
    if (!answers.contains(*name))
        call.translator.fail("ValueError", "kind argument is not a known kind name");
    return answers.at(*name);
}

Value is_dtype(Call call) {
    const auto is_numpys = [](const Value& x) {
        return x.is<Dtype>() && x.as<Dtype>()->form != Dtype::Form::PythonClass;
    };
    bool holds = false;
    for (const Value& kind : items_or_self(call["kind"])) {
        if (!is_numpys(call["dtype"]) || !(is_numpys(kind) || kind.is<std::string>()))
            call.translator.unsupported("np.isdtype of anything but NumPy's types");
        holds = is_of_kind(call, *call.dtype(), kind) || holds;
    }
    return answer(holds);
}

// np.isscalar and np.iterable.
Value is_single_or_many(Call call) {
    const Value& value = call["x"];
    const bool is_text = value.is<std::string>();
    const bool is_number = value.is<Number>() || value.is<BigInteger>();
    const bool is_sequence = value.is<Tuple>() || value.is<Range>() || is_grown(value);
    if (!is_text && !is_number && !is_sequence && !value.is<Array>() && !value.is<None>())
        call.translator.unsupported(std::string(call.name) + " of " + describe(value));
    if (call.name == "numpy.isscalar") return answer(is_text || is_number);
    return answer(is_text || is_sequence || (value.is<Array>() && value.as<Array>()->rank() > 0));
}

Value attribute_of_array(Call call) {
    const bool keeps_numbers = call.name == "numpy.real" || call.name == "numpy.imag";
    const Value object = keeps_numbers && call["a"].is<Number>() ? call["a"] : call.array("a");
    if (call.has("axis")) {
        const Array& array = *object.as<Array>();
        return python_number(array.shape[call.axis(array.rank())]);
    }
    return get_attribute(call.translator, object, std::string(call.name.substr(call.name.find('.') + 1)));
}

Value view_as(Call call) {
    const Array source = call.array("a");
    if (call.given.contains("dtype") && !call.has("dtype")) call.translator.unsupported("view() with None");
    Array result = reinterpret(call.translator, source, call.dtype().value_or(source.type()));
    if (!call["a"].is<Number>()) return result;
    return collapse(call.translator, result);
}

// A copy, for as long as only np.frombuffer reads it.
Value to_bytes(Call call) {
    const Array source = call.array("a");
    const Order order =
        order_letter(call, 'C', &source) == 'F' ? column_major(source.rank()) : row_major(source.rank());
    const Array dense = copy(call.translator, source, source.type(), order);
    return Builtin{bytes_of_array, {ravel(call.translator, transpose(dense, order))}};
}

Value from_buffer(Call call) {
    Translator& translator = call.translator;
    const auto* bytes = call["buffer"].as<Builtin>();
    const bool is_bytes = bytes != nullptr && bytes->name == bytes_of_array;
    Array source = is_bytes ? *bytes->bound[0].as<Array>() : target_of(call, "buffer");
    if (is_bytes) source.writability = Writability::ReadOnly;
    translator.check(is_dense(source, row_major(source.rank())), "ValueError", "ndarray is not C-contiguous");
    const Scalar type = call.dtype().value_or(Scalar::F64);
    const Array all =
        reinterpret(translator, restride(translator, source, {translator.index(source.size())}, {1}), type);
    const Expr offset = call.index("offset", 0);
    if (!translator.insist(eq(offset % size_of(type), 0)))
        translator.unsupported("np.frombuffer at an unaligned offset");
    const Expr first = translator.index(offset / size_of(type));
    translator.check(le(0, first) & le(first, all.shape[0]), "ValueError",
                     "offset must be non-negative and no greater than buffer length");
    const Expr count = call.index("count", -1);
    const Expr left = all.shape[0] - first;
    translator.check(le(count, left), "ValueError", "buffer is smaller than requested size");
    return narrow(all, 0, first, translator.index(translator.choose(lt(count, 0), left, count)));
}

}  // namespace

Definitions numpy_types() {
    return {
        {"numpy.dtype", "dtype", [](Call call) { return Dtype{dtype_in(call, "dtype")}; }},
        {"numpy.finfo numpy.iinfo", "dtype", limits_of},
        {"numpy.result_type", "*rest", result_type_of},
        {"numpy.promote_types", "type1 type2",
         [](Call call) { return Dtype{promote(dtype_in(call, "type1"), dtype_in(call, "type2"))}; }},
        {"numpy.can_cast", "from_ to casting?",
         [](Call call) {
             return answer(can_cast(call, type_in(call, "from_"), dtype_in(call, "to"), "safe"));
         }},
        {"numpy.issubdtype", "arg1 arg2", is_subtype},
        {"numpy.isdtype", "dtype kind", is_dtype},
        {"numpy.isscalar numpy.iterable", "x", is_single_or_many},
        {"numpy.iscomplexobj numpy.isrealobj", "x",
         [](Call call) {
             return answer(is_complex(type_of(call.operand("x"))) == (call.name == "numpy.iscomplexobj"));
         }},
        {"numpy.isfortran", "a",
         [](Call call) { return python_number(is_only_fortran(target_of(call, "a"))); }},
        {"numpy.shape numpy.ndim numpy.real numpy.imag", "a", attribute_of_array},
        {"numpy.size", "a axis?", attribute_of_array},
        {"ndarray.view number.view", "a dtype?", view_as},
        {"ndarray.tobytes", "a order?", to_bytes},
        {"numpy.frombuffer", "buffer dtype? count? offset?", from_buffer},
    };
}

}  // namespace thalweg::python
