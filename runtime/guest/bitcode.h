// The runtime of C programs, as the build embeds it in the plugin.
#pragma once

#include <string_view>

namespace thalweg::runtime {

extern const std::string_view guest_bitcode;

}  // namespace thalweg::runtime
