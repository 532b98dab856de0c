// Memory that an iteration allocates and frees, as a local std::vector does. It becomes a variable of the
// loops' own, so that a thread needs it only once.
#pragma once

#include "frontends/llvm/outline.h"

namespace thalweg::c {

// Whether it is a call of malloc, calloc, free, new or delete that the language lets a compiler leave out.
bool manages_scratch(const llvm::CallBase& call);
// Leaves the calls whose memory is not simply freed.
void replace_scratch(Outline& outline);

}  // namespace thalweg::c
