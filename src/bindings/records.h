// NumPy's structured dtypes, for frontends/python/records.h.
#pragma once

#include "bindings/numpy.h"

namespace thalweg::bindings {

struct KnownRecord {
    PyObject* dtype;  // lives for ever, and is the same for equal dtypes
    Scalar word;
};

// Nothing unless it is structured and holds no objects. No Python code runs.
std::optional<KnownRecord> known_record(PyArray_Descr* descriptor);

void find_record_types();
PyTypeObject* recarray_type();

}  // namespace thalweg::bindings
