// NumPy's C interface, and its dtypes as the IR's types.
#pragma once

#include <nanobind/nanobind.h>

#define NPY_NO_DEPRECATED_API NPY_2_0_API_VERSION
#define NPY_TARGET_VERSION NPY_2_0_API_VERSION
#define PY_ARRAY_UNIQUE_SYMBOL thalweg_numpy_api
#ifndef THALWEG_IMPORTS_NUMPY
#define NO_IMPORT_ARRAY
#endif
#include <numpy/arrayobject.h>

#include <array>
#include <optional>

#include "ir/type.h"

namespace thalweg::bindings {

namespace nb = nanobind;

// Takes over a new reference from the C interface, or throws the error that it set.
inline nb::object checked(PyObject* object) {
    if (object == nullptr) throw nb::python_error();
    return nb::steal(object);
}

inline PyArrayObject* as_array(nb::handle object) {
    return reinterpret_cast<PyArrayObject*>(object.ptr());
}

// In the order of Scalar. NumPy has no bf16.
constexpr std::array<int, 15> type_numbers{NPY_BOOL,   NPY_INT8,   NPY_INT16,  NPY_INT32,  NPY_INT64,
                                           NPY_UINT8,  NPY_UINT16, NPY_UINT32, NPY_UINT64, NPY_HALF,
                                           NPY_NOTYPE, NPY_FLOAT,  NPY_DOUBLE, NPY_CFLOAT, NPY_CDOUBLE};

// A new reference.
inline PyArray_Descr* descriptor_of(Scalar type) {
    return PyArray_DescrFromType(type_numbers[static_cast<size_t>(type)]);
}

inline std::optional<Scalar> scalar_of(const PyArray_Descr* descriptor) {
    if (!PyArray_ISNBO(descriptor->byteorder)) return std::nullopt;
    if (descriptor->type_num == NPY_LONGLONG) return Scalar::I64;
    if (descriptor->type_num == NPY_ULONGLONG) return Scalar::U64;
    for (size_t i = type_numbers.size(); i-- > 0;) {
        if (type_numbers[i] == descriptor->type_num) return static_cast<Scalar>(i);
    }
    return std::nullopt;
}

}  // namespace thalweg::bindings
