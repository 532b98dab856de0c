#pragma once

#include <string>

#include "support/inputs.h"

namespace thalweg::harness {

// "" if the steps are accepted for the function `f` and keep its meaning at these sizes, and otherwise why
// not.
std::string replayed(const Program& program, std::string_view steps, const std::vector<Scalars>& sizes);

}  // namespace thalweg::harness
