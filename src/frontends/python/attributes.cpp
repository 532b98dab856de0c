// `object.name`.
#include <cmath>
#include <limits>

#include "array/elementwise.h"
#include "frontends/python/functions.h"
#include "frontends/python/join.h"
#include "frontends/python/records.h"
#include "ir/complex.h"

namespace thalweg::python {
namespace {

using Attribute = std::optional<Value>;

Attribute of_layout(Translator& translator, Scalar type, const Exprs& shape, const std::string& name) {
    if (name == "shape") return tuple_of(shape);
    if (name == "ndim") return python_number(std::ssize(shape));
    if (name == "size") return python_number(translator.index(product(shape)));
    if (name == "dtype") return Dtype{type};
    if (name == "itemsize") return python_number(size_of(type));
    if (name == "nbytes") return python_number(translator.index(product(shape) * size_of(type)));
    return std::nullopt;
}

// NumPy gives an axis of one element, or any of an empty array, a stride that depends on the array's history.
Value strides_of(Translator& translator, const Array& array) {
    Exprs strides = array.strides();
    for (int axis = 0; axis < array.rank(); axis++) {
        if (!translator.insist(lt(1, array.shape[axis])))
            translator.unsupported("the strides of an array that may have under two elements along an axis");
        strides[axis] = translator.index(strides[axis] * size_of(array.type()));
    }
    return tuple_of(strides);
}

Attribute of_flags(const Array& array, const std::string& name) {
    const Expr by_rows = is_dense(array, row_major(array.rank()));
    const Expr by_columns = is_dense(array, column_major(array.rank()));
    if (name == "c_contiguous" || name == "contiguous") return python_number(by_rows);
    if (name == "f_contiguous" || name == "fortran") return python_number(by_columns);
    if (name == "fnc") return python_number(by_columns & ~by_rows);
    if (name == "forc") return python_number(by_columns | by_rows);
    if (name == "aligned") return python_number(boolean(true));
    if (name == "writeable" && array.writability != Writability::SelfOverlapping)
        return python_number(boolean(array.writability == Writability::Writable));
    return std::nullopt;
}

Attribute of_array(Translator& translator, const Array& array, const std::string& name) {
    if (name == "T") return transpose(array, column_major(array.rank()));
    if (name == "mT") return call_builtin(translator, "numpy.matrix_transpose", {array});
    if (name == "flat") return Iterator{Iterator::Kind::Flat, {array}};
    if (name == "flags") return Builtin{array_flags, {array}};
    if (name == "strides") return strides_of(translator, array);
    if ((name == "real" || name == "imag") && is_complex(array.type()))
        return part(translator, array, name == "imag");
    if (name == "real") return array;
    if (name == "imag") {
        Array zeros = generate(translator, array.shape, array.order,
                               [&](const Exprs&) { return integer(array.type(), 0); });
        zeros.writability = Writability::ReadOnly;
        return zeros;
    }
    if (is_defined("ndarray." + name)) return Builtin{"ndarray." + name, {array}};
    return of_layout(translator, array.type(), array.shape, name);
}

Attribute of_number(Translator& translator, const Number& number, const std::string& name) {
    const Expr value = number.weak && number.type() == Scalar::Bool ? number.as(Scalar::I64) : number.value;
    if (name == "real") return Number{is_complex(number.type()) ? real(value) : value, number.weak};
    if (name == "imag")
        return Number{is_complex(number.type()) ? imag(value) : integer(value.type(), 0), number.weak};
    if (is_defined("number." + name) && (!number.weak || name == "conjugate"))
        return Builtin{"number." + name, {number}};
    if (number.weak) return std::nullopt;
    return name == "T" ? number : of_layout(translator, number.type(), {}, name);
}

Attribute of_integer_limits(Scalar type, const std::string& name) {
    if (name == "kind") return dtype_name(type).substr(0, 1);
    if (name != "min" && name != "max") return std::nullopt;
    if (type == Scalar::U64 && name == "max") return BigInteger{std::numeric_limits<uint64_t>::max()};
    return python_number(
        cast(Scalar::I64, combiner_of(name == "max" ? Op::Min : Op::Max, type)->identity[0]));
}

Attribute of_limits(Scalar type, const std::string& name) {
    if (name == "bits") return python_number(8 * size_of(type));
    if (name == "dtype") return Dtype{type};
    if (is_integer(type)) return of_integer_limits(type, name);
    const auto by_size = [&](int half, int single, int wide) {
        return size_of(type) == 2 ? half : size_of(type) == 4 ? single : wide;
    };
    const int fraction = by_size(10, 23, 52);
    const int exponent = by_size(5, 8, 11);
    const int digits = by_size(3, 6, 15);
    const int highest = (1 << (exponent - 1)) - 1;
    const std::map<std::string, int> counts{
        {"nmant", fraction},     {"nexp", exponent},      {"iexp", exponent},    {"precision", digits},
        {"maxexp", highest + 1}, {"minexp", 1 - highest}, {"machep", -fraction}, {"negep", -fraction - 1}};
    if (counts.contains(name)) return python_number(counts.at(name));
    const double largest = std::ldexp(2 - std::ldexp(1, -fraction), highest);
    const std::map<std::string, double> values{{"eps", std::ldexp(1, -fraction)},
                                               {"epsneg", std::ldexp(1, -fraction - 1)},
                                               {"max", largest},
                                               {"min", -largest},
                                               {"resolution", std::pow(10.0, -digits)},
                                               {"tiny", std::ldexp(1, 1 - highest)},
                                               {"smallest_normal", std::ldexp(1, 1 - highest)},
                                               {"smallest_subnormal", std::ldexp(1, 1 - highest - fraction)}};
    return values.contains(name) ? Attribute(Number{number(type, values.at(name))}) : std::nullopt;
}

Attribute of_dtype(const Dtype& dtype, const std::string& name) {
    if (dtype.form == Dtype::Form::Limits) return of_limits(dtype.type, name);
    if (dtype.form != Dtype::Form::Descriptor) return std::nullopt;
    if (name == "type") return Dtype{dtype.type, Dtype::Form::NumpyClass};
    if (name == "itemsize") return python_number(size_of(dtype.type));
    if (name == "name") return dtype_name(dtype.type);
    if (name == "kind") return dtype_name(dtype.type).substr(0, 1);
    if (name == "isnative") return python_number(boolean(true));
    if (name == "names" || name == "fields") return Value();
    // The letter of a 64-bit integer tells `long` from `long long`, which one type stands for here.
    if (name == "char" && kind_of(dtype.type) > 1) {
        const int size = size_of(real_part(dtype.type));
        return std::string(1, is_complex(dtype.type) ? "FD"[size / 8] : "efd"[size / 4]);
    }
    return std::nullopt;
}

Attribute of_case(Translator& translator, const Value& object, const std::string& name) {
    if (Attribute found = records_attribute(translator, object, name)) return found;
    if (const auto* array = object.as<Array>()) return of_array(translator, *array, name);
    if (const auto* number = object.as<Number>()) return of_number(translator, *number, name);
    if (const auto* dtype = object.as<Dtype>()) return of_dtype(*dtype, name);
    if (const auto* flags = object.as<Builtin>(); flags != nullptr && flags->name == array_flags)
        return of_flags(*flags->bound[0].as<Array>(), name);
    if (const auto* builtin = object.as<Builtin>();
        builtin != nullptr && is_defined(builtin->name + "." + name)) {
        return Builtin{builtin->name + "." + name, builtin->bound.empty() ? Values{} : Values{object}};
    }
    if (const auto* module = object.as<Object>(); module != nullptr && module->kind == Object::Kind::Module) {
        return translator.host.attribute(translator, *module, name);
    }
    if (object.is<None>() && !name.starts_with("__"))
        translator.fail("AttributeError", "'NoneType' object has no attribute '" + name + "'");
    return std::nullopt;
}

}  // namespace

Value get_attribute(Translator& translator, const Value& object, const std::string& name) {
    return for_each_case(translator, {object}, [&](const Values& x) {
        const Attribute found = of_case(translator, x[0], name);
        if (!found) translator.unsupported("the attribute '" + name + "' of " + describe(x[0]));
        return *found;
    });
}

}  // namespace thalweg::python
