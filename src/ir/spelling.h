// The names that stored programs and pictures give to the IR's enumerations.
#pragma once

#include <optional>
#include <string_view>

#include "ir/program.h"

namespace thalweg {

std::string_view to_string(Space space);
std::string_view to_string(Level level);
std::optional<Space> parse_space(std::string_view text);
std::optional<Level> parse_level(std::string_view text);
// "f64" or "f64x8", with at most limits::lanes.
std::optional<Type> parse_type(std::string_view text);

}  // namespace thalweg
