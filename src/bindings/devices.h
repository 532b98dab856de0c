// The part of thalweg._core that concerns devices.
#pragma once

#include <nanobind/nanobind.h>

namespace thalweg::bindings {

void define_devices(nanobind::module_& module);

}  // namespace thalweg::bindings
