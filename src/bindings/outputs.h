// Python objects from the cells that compiled code leaves.
#pragma once

#include <nanobind/nanobind.h>

#include <span>

#include "bindings/description.h"

namespace thalweg::bindings {

// An array takes its own reference to the memory in its slot. `inputs` are what it may be a view of.
// `devices` is given for a call that had device arrays. `objects` are the description's.
nanobind::object build_output(const python::Output& output, const thalweg_cell* cells,
                              std::span<PyArrayObject* const> inputs, DeviceCall* devices = nullptr,
                              std::span<PyObject* const> objects = {});

}  // namespace thalweg::bindings
