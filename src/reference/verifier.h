// Checks that a program keeps the rules written in ir/program.h.
#pragma once

#include "ir/program.h"

namespace thalweg {

// Throws a UserError at the first statement that breaks one.
void verify(const Program& program);

// Whether a view of one type may reinterpret memory of the other: both are real numbers of one size.
bool may_view_bits(Type view, Type root);

}  // namespace thalweg
