// What compiled code depends on besides its source.
#pragma once

#include <string>
#include <string_view>

namespace thalweg::toolchain {

// XXH3's 128 bits, as 32 hexadecimal digits.
std::string digest(std::string_view bytes);
constexpr size_t digest_length = 32;

// Differs between any two builds of Thalweg.
const std::string& build_identity();
// The processor's model and features, and the C library's version.
const std::string& machine_identity();

}  // namespace thalweg::toolchain
