// The primitives that plugins add to those of primitives.h.
#pragma once

#include "schedule/primitives.h"

namespace thalweg::schedule {

// Among both kinds; null if there is none.
const Primitive* find_primitive(std::string_view name);
// Its name must be new.
void add_primitive(Primitive primitive);

}  // namespace thalweg::schedule
