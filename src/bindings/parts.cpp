// Reads the attributes, entries and items of the objects that a call was given. No Python code runs.
//
// A version's sources are all read before their tokens are compared, so an object may be of any type here.
#include <Python.h>
#include <structmember.h>

#include <algorithm>
#include <cstring>

#include "bindings/description.h"

namespace thalweg::bindings {
namespace {

using python::Part;

// Shorter lists are shapes, axes or coefficients as often as they are data.
constexpr Py_ssize_t max_separate_floats = 8;
constexpr Py_ssize_t max_separate_numbers = 16;

PyObject* inherited(PyTypeObject* type, PyObject* name, int skipped) {
    if (skipped == 0) return _PyType_Lookup(type, name);
    for (Py_ssize_t i = skipped; i < PyTuple_GET_SIZE(type->tp_mro); i++) {
        auto* base = reinterpret_cast<PyTypeObject*>(PyTuple_GET_ITEM(type->tp_mro, i));
        PyObject* found = PyType_HasFeature(base, Py_TPFLAGS_HEAPTYPE)
                              ? PyDict_GetItemWithError(base->tp_dict, name)
                              : _PyType_Lookup(base, name);
        if (found != nullptr) return found;
    }
    return nullptr;
}

PyObject* own_attribute(PyObject* object, PyObject* name) {
    PyObject* descriptor = _PyType_Lookup(Py_TYPE(object), name);
    if (descriptor != nullptr && Py_IS_TYPE(descriptor, &PyMemberDescr_Type)) {
        const PyMemberDef* member = reinterpret_cast<PyMemberDescrObject*>(descriptor)->d_member;
        if ((member->type != T_OBJECT && member->type != T_OBJECT_EX) ||
            PyObject_TypeCheck(object, PyDescr_TYPE(descriptor)) == 0)
            return nullptr;
        PyObject* value = *reinterpret_cast<PyObject**>(reinterpret_cast<char*>(object) + member->offset);
        return value == nullptr && member->type == T_OBJECT ? Py_None : value;
    }
    PyObject** names = _PyObject_GetDictPtr(object);
    return names != nullptr && *names != nullptr ? PyDict_GetItemWithError(*names, name) : nullptr;
}

// The items as a new array, if they are all numbers of one type.
nb::object array_of_numbers(PyObject* items) {
    npy_intp count = PySequence_Fast_GET_SIZE(items);
    if (count <= max_separate_floats || PyTuple_Check(items)) return {};
    const std::span<PyObject*> all(PySequence_Fast_ITEMS(items), count);
    PyTypeObject* type = Py_TYPE(all[0]);
    const bool is_float = PyFloat_Check(all[0]);
    const bool is_number = type == &PyFloat_Type || type == &PyLong_Type || type == &PyBool_Type ||
                           type == &PyComplex_Type ||
                           (PyArray_IsScalar(all[0], Number) && PyArray_CheckAnyScalarExact(all[0]) != 0);
    if (!is_number || (!is_float && count <= max_separate_numbers) ||
        !std::ranges::all_of(all, [&](PyObject* each) { return Py_IS_TYPE(each, type); }))
        return {};
    if (is_float) {
        nb::object array = checked(PyArray_SimpleNew(1, &count, NPY_DOUBLE));
        std::ranges::transform(all, static_cast<double*>(PyArray_DATA(as_array(array))),
                               [](PyObject* each) { return PyFloat_AS_DOUBLE(each); });
        return array;
    }
    PyArray_Descr* wanted = type == &PyLong_Type ? descriptor_of(Scalar::I64) : nullptr;
    nb::object array = nb::steal(PyArray_FromAny(items, wanted, 1, 1, 0, nullptr));
    if (!array.is_valid()) PyErr_Clear();  // an integer beyond 64 bits
    return array;
}

nb::object contents(PyObject* object, Part part) {
    nb::object items;
    if (PyDict_CheckExact(object)) {
        items = checked(part == Part::Keys ? PyDict_Keys(object) : PyDict_Values(object));
    } else if (PyList_CheckExact(object) || PyTuple_Check(object)) {
        items = nb::borrow(object);
    } else if (PyAnySet_CheckExact(object)) {
        items = checked(PySequence_List(object));
    } else {
        return {};
    }
    if (const nb::object array = array_of_numbers(items.ptr()); array.is_valid())
        return nb::make_tuple(array, nb::handle(PySequence_Fast_GET_ITEM(items.ptr(), 0)).type());
    return nb::make_tuple(checked(PyTuple_Check(items.ptr())
                                      ? PyTuple_GetSlice(items.ptr(), 0, PY_SSIZE_T_MAX)
                                      : PyList_AsTuple(items.ptr())));
}

nb::object read_part(const Source& source, std::span<PyObject* const> objects) {
    if (source.kind == Source::Kind::RecursionLimit) return nb::int_(Py_GetRecursionLimit());
    if (source.kind == Source::Kind::Inherited)
        return nb::borrow(
            inherited(reinterpret_cast<PyTypeObject*>(source.owner), source.key, source.from_end));
    if (source.from_end >= std::ssize(objects)) return {};
    PyObject* object = objects[source.from_end];
    if (source.part == Part::Attribute) return nb::borrow(own_attribute(object, source.key));
    if (source.part != Part::Entry) return contents(object, source.part);
    return nb::borrow(PyDict_CheckExact(object) ? PyDict_GetItemWithError(object, source.key) : nullptr);
}

}  // namespace

bool is_callable_instance(PyObject* object) {
    PyTypeObject* type = Py_TYPE(object);
    if (type == &PyMethod_Type || type == &PyStaticMethod_Type) return true;
    if (!PyType_HasFeature(type, Py_TPFLAGS_HEAPTYPE) || PyType_Check(object)) return false;
    static PyObject* const name = PyUnicode_InternFromString("__call__");
    PyObject* call = _PyType_Lookup(type, name);
    return (call != nullptr && !Py_IS_TYPE(call, &PyWrapperDescr_Type)) ||
           std::strcmp(type->tp_name, "functools.partial") == 0;
}

void Description::add_part(const Source& source) {
    const nb::object part = read_part(source, objects);
    if (!part.is_valid()) {
        tokens.emplace_back();
    } else if (PyList_CheckExact(part.ptr())) {
        // Its items are read if they are needed, so that a list which is only appended to may grow freely.
        tokens.push_back({Token::Kind::Instance, 0, {}, Py_NewRef(&PyList_Type)});
        note_object(part.ptr());
    } else {
        add(part.ptr());
    }
}

void Description::note_object(PyObject* object) {
    const auto known = std::ranges::find(objects, object);
    tokens.back().type.order = known - objects.begin();
    if (known == objects.end()) objects.push_back(Py_NewRef(object));
}

}  // namespace thalweg::bindings
