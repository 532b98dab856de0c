// What thalweg._dask needs of src/blocks.
#pragma once

#include <nanobind/nanobind.h>

namespace thalweg::bindings {

// Plans, and their tasks.
void define_block_plans(nanobind::module_& module);
// Calls whose arrays are not at hand.
void define_block_calls(nanobind::module_& module);

}  // namespace thalweg::bindings
