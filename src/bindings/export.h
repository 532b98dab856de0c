// What thalweg._export needs of src/export.
#pragma once

#include <nanobind/nanobind.h>

namespace thalweg::bindings {

void define_export(nanobind::module_& module);

}  // namespace thalweg::bindings
