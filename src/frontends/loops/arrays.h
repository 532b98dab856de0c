// Turns accesses through pointers into elements of array parameters.
#pragma once

#include "frontends/loops/memory.h"
#include "ir/rewrite.h"

namespace thalweg::c {

// Adds the parameters and their placements, and puts their elements in the body. Throws UserError if it
// cannot be told, at the entry, what memory an access may reach.
void recover_arrays(Lifted& lifted, Memory& memory, Assumptions& assumptions, NameSource& names);

}  // namespace thalweg::c
