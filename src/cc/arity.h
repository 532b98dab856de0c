// How many of the words after a flag are its values. These are never flags, whatever they look like.
#pragma once

#include <string_view>

namespace thalweg::c {

using Arity = int (*)(std::string_view flag);

int clang_arity(std::string_view flag);
int lld_arity(std::string_view flag);

}  // namespace thalweg::c
