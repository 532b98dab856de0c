// Checks that a program keeps the rules written in ir/program.h.
#pragma once

#include "ir/program.h"

namespace thalweg {

// Throws a UserError at the first statement that breaks one.
void verify(const Program& program);

}  // namespace thalweg
