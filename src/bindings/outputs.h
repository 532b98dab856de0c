// Python objects from the cells that compiled code leaves.
#pragma once

#include <nanobind/nanobind.h>

#include <span>

#include "bindings/description.h"

namespace thalweg::bindings {

// An array takes its own reference to the memory in its slot. `inputs` are what it may be a view of.
nanobind::object build_output(const python::Output& output, const thalweg_cell* cells,
                              std::span<PyArrayObject* const> inputs);

}  // namespace thalweg::bindings
