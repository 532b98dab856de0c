// Rewrites the syntax that other syntax can say.
#pragma once

#include "frontends/python/syntax.h"

namespace thalweg::python {

// `match` becomes `if`. `import` becomes an assignment of an "Imported", which has a "module", a "level",
// and perhaps a "name" in it or "top". Private attributes get the name of the class, which may be empty.
void desugar(Node& node, const std::string& class_name);

}  // namespace thalweg::python
