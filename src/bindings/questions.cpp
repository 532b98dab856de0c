// Constants of the front end as Python's objects and back, for the questions that it asks of the host.
#include "bindings/host.h"

namespace thalweg::bindings {

using namespace python;

namespace {

nb::object question(const char* name) {
    return nb::module_::import_("thalweg._questions").attr(name);
}

nb::object dtype_object(Scalar type) {
    return checked(reinterpret_cast<PyObject*>(descriptor_of(type)));
}

nb::object number_object(const Number& number) {
    const Scalar type = number.type();
    nb::object value = nb::int_(1);
    if (number.value.is(ExprKind::Constant)) {
        const Constant& known = number.value->constant;
        value = is_complex(type)    ? checked(PyComplex_FromDoubles(known.real, known.imag))
                : is_float(type)    ? checked(PyFloat_FromDouble(known.real))
                : is_unsigned(type) ? checked(PyLong_FromUnsignedLongLong(known.integer))
                                    : checked(PyLong_FromLongLong(known.integer));
    }
    const nb::object scalar = dtype_object(type).attr("type")(value);
    return number.weak ? scalar.attr("item")() : scalar;
}

}  // namespace

nb::object PythonHost::object_of(Translator& translator, const Value& value) {
    if (value.is<None>()) return nb::none();
    if (value.is<Ellipsis>()) return nb::borrow(Py_Ellipsis);
    if (const auto* text = value.as<std::string>()) return nb::str(text->data(), text->size());
    if (const auto* number = value.as<Number>()) return number_object(*number);
    if (const auto* array = value.as<Array>())
        return question("sample_array")(dtype_object(array->type()), array->rank());
    if (const auto* dtype = value.as<Dtype>(); dtype != nullptr && dtype->form != Dtype::Form::Limits) {
        if (dtype->form == Dtype::Form::PythonClass)
            return nb::borrow(number_object({integer(dtype->type, 0), true}).type());
        const nb::object descriptor = dtype_object(dtype->type);
        return dtype->form == Dtype::Form::Descriptor ? descriptor : descriptor.attr("type");
    }
    if (const auto* tuple = value.as<Tuple>()) {
        nb::list items;
        for (const Value& item : tuple->items) items.append(object_of(translator, item));
        if (tuple->named_class)
            return nb::handle(reinterpret_cast<PyObject*>(&PyTuple_Type))
                .attr("__new__")(kept[*tuple->named_class], items);
        return tuple->is_list ? nb::object(items) : nb::tuple(items);
    }
    const auto* builtin = value.as<Builtin>();
    if (builtin != nullptr && builtin->bound.empty() && builtins_.contains(builtin->name))
        return kept[builtins_.at(builtin->name)];
    const auto* object = value.as<Object>();
    if (object == nullptr || object->kind == Object::Kind::Closure || object->kind == Object::Kind::Instance)
        translator.unsupported("this use of " + describe(value));
    return kept[object->id];
}

Value PythonHost::constant_of(nb::handle object) {
    PyObject* value = object.ptr();
    if (PyBool_Check(value)) return python_number(boolean(value == Py_True));
    if (PyFloat_CheckExact(value)) return python_number(number(Scalar::F64, PyFloat_AS_DOUBLE(value)));
    int64_t whole = 0;
    if (PyLong_CheckExact(value) && nb::try_cast(object, whole)) return python_number(whole);
    if (!PyTuple_CheckExact(value) && !PyList_CheckExact(value)) return classify(object);
    Tuple tuple{{}, PyList_CheckExact(value) != 0};
    for (const nb::handle item : object) tuple.items.push_back(constant_of(item));
    return tuple;
}

Value PythonHost::ask(Translator& translator, const std::string& name, const Values& arguments) {
    try {
        const nb::object answer = question(name == "class_named" ? "named" : name.c_str())(
            *object_of(translator, Tuple{arguments}));
        // Even a class that the tables know as a function.
        if (name == "class_named")
            return Object{Object::Kind::Class, keep(answer), text_of(answer.attr("__qualname__"))};
        return constant_of(answer);
    } catch (const nb::python_error& error) {
        if (!error.matches(PyExc_Exception)) throw;
        const std::string text = text_of(nb::str(error.value()));
        translator.unsupported(error.matches(PyExc_NotImplementedError) ? text
                                                                        : "what raises '" + text + "'");
    }
}

void* PythonHost::address_of(Translator& translator, const Value& constant) {
    const nb::object object = object_of(translator, constant);
    keep(object);
    return object.ptr();
}

}  // namespace thalweg::bindings
