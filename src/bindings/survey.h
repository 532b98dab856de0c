// What Python is told of a translation, so that it can decide whether the C compiler should see it.
#pragma once

#include "bindings/version.h"

namespace thalweg::bindings {

// Shows a version that is not yet compiled to `self._screen()`, which may give it a refusal.
void screen_version(nb::handle self, Version& version, const Settings& settings);

void define_partial_compilation(nb::module_& module);

}  // namespace thalweg::bindings
