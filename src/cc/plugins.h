// Tells build tools and caches that objects depend on the contents of plugins, which only a flag names.
#pragma once

#include "frontends/llvm/words.h"

namespace thalweg::c {

// Throws std::runtime_error for a file that cannot be read.
std::string digest_of_plugins(const Words& paths);
// For Clang. `preprocesses` is for -E, from whose output ccache learns what a compilation reads.
Words flags_for_caches(const Words& paths, bool preprocesses);

}  // namespace thalweg::c
