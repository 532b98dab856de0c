// What thalweg.pytorch needs of src/frontends/aten.
#pragma once

#include <nanobind/nanobind.h>

#include "frontends/aten/graph.h"

namespace thalweg::bindings {

// From the tuples that python/thalweg/pytorch/_description.py makes.
aten::Graph read_aten_graph(nanobind::handle description);

void define_aten(nanobind::module_& module);
void define_aten_export(nanobind::module_& module);

}  // namespace thalweg::bindings
