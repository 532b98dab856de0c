// The runtime's C headers, which the build embeds so that generated code includes nothing.
#pragma once

#include <string_view>

namespace thalweg::codegen {

extern const std::string_view abi_header;
extern const std::string_view arithmetic_header;
extern const std::string_view offload_header;
extern const std::string_view standalone_header;
extern const std::string_view weights_header;

}  // namespace thalweg::codegen
