// `object.name`.
#include <cmath>

#include "array/elementwise.h"
#include "frontends/python/functions.h"
#include "frontends/python/join.h"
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

Attribute of_array(Translator& translator, const Array& array, const std::string& name) {
    if (name == "T") return transpose(array, column_major(array.rank()));
    if (name == "mT")
        return call_builtin(translator, "numpy.swapaxes", {array, python_number(-1), python_number(-2)});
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

Attribute of_limits(Scalar type, const std::string& name) {
    if (name == "bits") return python_number(8 * size_of(type));
    if (is_integer(type)) {
        if ((name != "min" && name != "max") || (type == Scalar::U64 && name == "max")) return std::nullopt;
        return python_number(
            cast(Scalar::I64, combiner_of(name == "max" ? Op::Min : Op::Max, type)->identity[0]));
    }
    const auto by_size = [&](int half, int single, int wide) {
        return size_of(type) == 2 ? half : size_of(type) == 4 ? single : wide;
    };
    const double epsilon = std::ldexp(1, -by_size(10, 23, 52));
    const int highest_exponent = by_size(15, 127, 1023);
    const double largest = std::ldexp(2 - epsilon, highest_exponent);
    if (name == "eps") return Number{number(type, epsilon)};
    if (name == "max" || name == "min") return Number{number(type, name == "max" ? largest : -largest)};
    if (name == "tiny" || name == "smallest_normal")
        return Number{number(type, std::ldexp(1, 1 - highest_exponent))};
    return std::nullopt;
}

Attribute of_dtype(const Dtype& dtype, const std::string& name) {
    if (dtype.form == Dtype::Form::Limits) return of_limits(dtype.type, name);
    if (dtype.form != Dtype::Form::Descriptor) return std::nullopt;
    if (name == "type") return Dtype{dtype.type, Dtype::Form::NumpyClass};
    if (name == "itemsize") return python_number(size_of(dtype.type));
    if (name == "name") return dtype_name(dtype.type);
    if (name == "kind") return dtype_name(dtype.type).substr(0, 1);
    return std::nullopt;
}

Attribute of_case(Translator& translator, const Value& object, const std::string& name) {
    if (const auto* array = object.as<Array>()) return of_array(translator, *array, name);
    if (const auto* number = object.as<Number>()) return of_number(translator, *number, name);
    if (const auto* dtype = object.as<Dtype>()) return of_dtype(*dtype, name);
    if (const auto* builtin = object.as<Builtin>();
        builtin != nullptr && is_defined(builtin->name + "." + name)) {
        return Builtin{builtin->name + "." + name, {}};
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
