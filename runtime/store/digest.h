#pragma once

#include <string>
#include <string_view>

namespace thalweg::store {

// XXH3's 128 bits, as 32 hexadecimal digits.
std::string digest(std::string_view bytes);
constexpr size_t digest_length = 32;

}  // namespace thalweg::store
