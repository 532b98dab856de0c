#include "ir/spelling.h"

#include <algorithm>
#include <array>
#include <charconv>

#include "ir/limits.h"

namespace thalweg {
namespace {

constexpr std::array<std::string_view, 6> spaces{"register", "slot", "heap", "stack", "device", "shared"};
constexpr std::array<std::string_view, 7> levels{"serial", "map",   "thread", "vector",
                                                 "grid",   "block", "warp"};

template <class Enum, class Names>
std::optional<Enum> position_in(const Names& names, std::string_view text) {
    const auto found = std::ranges::find(names, text);
    if (found == names.end()) return std::nullopt;
    return static_cast<Enum>(found - names.begin());
}

}  // namespace

std::string_view to_string(Space space) {
    return spaces[static_cast<size_t>(space)];
}

std::string_view to_string(Level level) {
    return levels[static_cast<size_t>(level)];
}

std::optional<Space> parse_space(std::string_view text) {
    return position_in<Space>(spaces, text);
}

std::optional<Level> parse_level(std::string_view text) {
    return position_in<Level>(levels, text);
}

std::optional<Type> parse_type(std::string_view text) {
    const size_t cross = text.find('x');
    const auto scalar = parse_scalar(text.substr(0, cross));
    if (!scalar) return std::nullopt;
    if (cross == std::string_view::npos) return Type(*scalar);
    int lanes = 0;
    const char* end = text.data() + text.size();
    const bool whole = std::from_chars(text.data() + cross + 1, end, lanes).ptr == end;
    if (!whole || lanes < 1 || lanes > limits::lanes) return std::nullopt;
    return Type(*scalar, lanes);
}

}  // namespace thalweg
