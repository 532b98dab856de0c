// What thalweg._export needs of src/export.
#pragma once

#include <nanobind/nanobind.h>

#include "export/export.h"

namespace thalweg::bindings {

// The header, and then the source or, given its file's name, the library. Errors become Python's.
nanobind::tuple exported(const std::function<exporting::Request()>& describe, const std::string& library);

void define_export(nanobind::module_& module);

}  // namespace thalweg::bindings
