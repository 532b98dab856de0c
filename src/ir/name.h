// Interned strings: copied and compared as one pointer, ordered and hashed by their text so that
// the compiler's output never depends on addresses.
#pragma once

#include <cstddef>
#include <functional>
#include <string>
#include <string_view>

namespace thalweg {

class Name {
public:
    Name() = default;
    explicit Name(std::string_view text);

    const std::string& text() const;
    size_t hash() const { return entry_ != nullptr ? entry_->second : 0; }
    explicit operator bool() const { return entry_ != nullptr; }
    bool operator==(const Name&) const = default;
    bool operator<(const Name& other) const { return entry_ != other.entry_ && text() < other.text(); }

private:
    const std::pair<const std::string, size_t>* entry_ = nullptr;
};

struct Location {
    Name file;
    int line = 0;

    bool operator==(const Location&) const = default;
};

// "file:line", or "<unknown>".
std::string to_string(const Location& location);

}  // namespace thalweg

template <>
struct std::hash<thalweg::Name> {
    size_t operator()(thalweg::Name name) const noexcept { return name.hash(); }
};
